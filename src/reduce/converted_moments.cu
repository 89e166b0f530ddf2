// Norms and variances of the dtypes that have no kernels of their own.
#include "reduce/moments.cuh"
#include "reduce/runs.cuh"

GT_CONVERTED_KERNEL(converted_norm, Norm<float64>)
GT_CONVERTED_KERNEL(converted_variance, Variance<float64>)
