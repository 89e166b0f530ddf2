// Products.
// for GT_TYPE in float16 bfloat16 float32 float64 complex64 complex128
#include "reduce/kernels.cuh"
#include "reduce/sums.cuh"

GT_REDUCE_KERNELS(Product<GT_TYPE>)
