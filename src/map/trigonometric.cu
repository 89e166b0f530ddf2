// Circular and hyperbolic functions and their inverses.
//
// for GT_TYPE in float16 float32 float64 complex64 complex128
#define GT_OPERATIONS GT_TRIGONOMETRIC
#define GT_INPUTS 1
#define GT_LONG_OPERATIONS
#include "map/walk.cuh"
