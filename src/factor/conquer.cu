// The divide and conquer as a launch of its own, with a warp for each root.
#include "factor/conquer.cuh"

static_assert(CONQUER_THREADS == CONQUER_SLOTS * WARP_SIZE);

GT_KERNEL(conquer_bidiagonal, FactorParams, CONQUER_THREADS, 2) {
  Conqueror<Spectrum::SINGULAR_VALUES, CONQUER_SLOTS, WARP_SIZE>(job_in_global_memory(p)).run();
}

GT_KERNEL(conquer_tridiagonal, FactorParams, CONQUER_THREADS, 2) {
  Conqueror<Spectrum::EIGENVALUES, CONQUER_SLOTS, WARP_SIZE>(job_in_global_memory(p)).run();
}
