// The divide and conquer as a launch of its own, with a warp for each root.
// for GT_SPECTRUM in SINGULAR_VALUES EIGENVALUES
#include "factor/conquer.cuh"

static_assert(CONQUER_THREADS == CONQUER_SLOTS * WARP_SIZE);

GT_KERNEL(conquer, FactorParams, CONQUER_THREADS, 2) {
  divide_and_conquer<Spectrum::GT_SPECTRUM, CONQUER_SLOTS, WARP_SIZE>(job_in_global_memory(p));
}
