// Kernels of their own for short operations. For halves the general ones measure as fast or faster.
//
// for GT_GROUP in unary arithmetic
// for GT_TYPE in float32 float64
#include "map/direct.cuh"
