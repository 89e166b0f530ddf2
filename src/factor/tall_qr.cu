// Real panels fit in registers at twice the rows of complex ones, which QR has a use for.
#include "factor/back_transform.cuh"
#include "factor/triangularise.cuh"

using Part = Tile<float64, MAX_REAL_QR_ROWS>;

GT_KERNEL(triangularise, FactorParams, Part::THREADS, 1) {
  Triangulariser<Part>(job_in_global_memory(p)).run();
}

GT_KERNEL(back_transform, FactorParams, BACK_TRANSFORM_THREADS) {
  back_transform_panel<float64, MAX_REAL_QR_ROWS>(job_in_global_memory(p));
}
