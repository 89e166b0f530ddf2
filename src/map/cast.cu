// Casts and fills. The compute type is the source's.
//
// for GT_TYPE in int32 int64 uint64 float32 float64 complex64 complex128
#define GT_OPERATIONS GT_CAST
#define GT_INPUTS 1
#define GT_STORES_ANY_DTYPE
#include "map/walk.cuh"
