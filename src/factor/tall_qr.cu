// Real panels fit in registers at twice the rows of complex ones, which QR has a use for.
#include "factor/back_transform.cuh"
#include "factor/triangularise.cuh"

using Part = Tile<float64, MAX_REAL_QR_ROWS>;

GT_KERNEL(triangularise, FactorParams, Part::THREADS, 1) {
  Triangulariser<Part>(job_in_global_memory(p)).run();
}

constexpr int WARPS = back_transform_warps(MAX_REAL_QR_ROWS);
using Transformer = BackTransformer<float64, MAX_REAL_QR_ROWS, WARPS>;

GT_KERNEL(back_transform, FactorParams, Transformer::THREADS) {
  back_transform_panel<Transformer>(job_in_global_memory(p));
}
