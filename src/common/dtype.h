// The element types, as both the host and the kernels number them.
#pragma once

enum DType : int {
  DT_BOOL,
  DT_INT8,
  DT_INT16,
  DT_INT32,
  DT_INT64,
  DT_UINT8,
  DT_UINT16,
  DT_UINT32,
  DT_UINT64,
  DT_FLOAT16,
  DT_BFLOAT16,
  DT_FLOAT32,
  DT_FLOAT64,
  DT_COMPLEX64,
  DT_COMPLEX128,
  DTYPE_COUNT
};
