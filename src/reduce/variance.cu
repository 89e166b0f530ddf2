// Variances and standard deviations.
// for GT_TYPE in uint8 uint16 float16 bfloat16 float32 float64 complex64 complex128
#include "reduce/kernels.cuh"
#include "reduce/moments.cuh"

GT_REDUCE_KERNELS(Variance<GT_TYPE>)
