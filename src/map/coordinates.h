// Parameters of the operations that depend on where an element lies in the last axes. A coordinate
// is found like an offset, as an operand whose strides count positions.
#pragma once

#include "common/axes.h"

constexpr int COORDINATE_THREADS = 256;
constexpr int TRIANGLE_ITEMS = 4;  // for each thread
constexpr int CROSS_ITEMS = 2;

// Both tensors are dense. The axes' operand is the number of the diagonal, or its negative.
struct Triangle {
  char* out;
  const char* source;
  uint64_t count;
  int64_t lowest;  // of those numbers that are kept
  Axes<1, 3> axes;
};

// The axes' operands are the output, the two factors, and the component.
struct Cross {
  char* out;
  const char* factor[2];
  int64_t component_stride[2];
  uint64_t count;
  Axes<4, FULL_RANK> axes;
};
