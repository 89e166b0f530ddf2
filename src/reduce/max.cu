// Maxima and minima.
// for GT_TYPE in uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64 complex64 complex128
#include "reduce/extrema.cuh"
#include "reduce/kernels.cuh"

GT_REDUCE_KERNELS(Max<GT_TYPE>)
