// Short operations on two inputs.
//
// for GT_TYPE in int8 int16 int32 int64 uint64 float16 float32 float64 complex64 complex128
#define GT_OPERATIONS GT_ARITHMETIC
#define GT_INPUTS 2
#include "map/walk.cuh"
