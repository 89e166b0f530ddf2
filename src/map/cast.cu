// Casts and fills. The compute type holds every value of the source, and is as wide as the output.
//
// for GT_TYPE in int8 int16 int32 int64 uint64 float16 float32 float64 complex64 complex128
#define GT_OPERATIONS GT_CAST
#define GT_INPUTS 1
#define GT_STORES_ANY_DTYPE
#include "map/walk.cuh"
