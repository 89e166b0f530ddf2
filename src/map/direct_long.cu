// Kernels of their own for long operations on real floats.
//
// for GT_GROUP in division trigonometric
// for GT_TYPE in float16 bfloat16 float32 float64
#include "map/direct.cuh"
