// argmax and argmin of bool.
// for GT_SOUGHT in true false
#include "reduce/extrema.cuh"
#include "reduce/kernels.cuh"

GT_REDUCE_KERNELS(FirstBool<GT_SOUGHT>)
