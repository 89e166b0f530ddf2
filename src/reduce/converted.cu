// The rare pairs of operation and dtype, and calls that ask for another kind of dtype.
// for GT_TYPE in uint64 float64 complex128
#include "reduce/runs.cuh"
#include "reduce/sums.cuh"

GT_CONVERTED_KERNEL(converted_sum, Sum<GT_TYPE>)
GT_CONVERTED_KERNEL(converted_prod, Product<GT_TYPE>)
GT_CONVERTED_KERNEL(converted_dot, Dot<GT_TYPE>)
