// The reduction of eigh as a launch of its own, for up to GT_ROWS rows.
// for GT_TYPE in float64 complex128
// for GT_ROWS in 64 128 256 512 1024
#include "factor/tridiagonalise.cuh"

using Part = Tile<GT_TYPE, GT_ROWS>;

GT_KERNEL(tridiagonalise, FactorParams, Part::THREADS, 1) {
  Tridiagonaliser<Part>(job_in_global_memory(p)).run();
}
