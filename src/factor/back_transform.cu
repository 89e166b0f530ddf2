// The back-transformation as a launch of its own, for up to GT_ROWS rows.
// for GT_TYPE in float64 complex128
// for GT_ROWS in 64 128 256 512 1024
#include "factor/back_transform.cuh"

constexpr int WARPS = back_transform_warps(GT_ROWS);
using Transformer = BackTransformer<GT_TYPE, GT_ROWS, WARPS>;

// The largest SVD has two blocks for each multiprocessor. Only real ones fit there together.
GT_KERNEL(back_transform, FactorParams, Transformer::THREADS, is_complex<GT_TYPE> ? 1 : 2) {
  back_transform_panel<Transformer>(job_in_global_memory(p));
}
