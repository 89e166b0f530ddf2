// count_nonzero, any and all, by element size.
// for GT_TYPE in uint8 uint16 uint32 uint64 uint128
#include "reduce/kernels.cuh"
#include "reduce/sums.cuh"

GT_REDUCE_KERNELS(Count<GT_TYPE>)
