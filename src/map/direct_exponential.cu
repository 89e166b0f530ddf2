// Kernels of their own for exponentials and logarithms, which are common in every inexact dtype.
//
// for GT_TYPE in float16 bfloat16 float32 float64 complex64 complex128
#define GT_GROUP exponential
#include "map/direct.cuh"
