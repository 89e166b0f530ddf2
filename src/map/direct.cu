// Kernels of their own for the operations on float32 and float64.
//
// for GT_GROUP in unary arithmetic division trigonometric
// for GT_TYPE in float32 float64
#include "map/direct.cuh"
