// The parameters of the elementwise kernels.
#pragma once

#include "common/axes.h"
#include "common/dtype.h"
#include "common/error_word.h"

constexpr int MAP_THREADS = 256;

// How many items a thread of each kernel loads before it uses any.
constexpr int MAP_VECTORS_PER_THREAD = 2;
constexpr int MAP_ELEMENTS_PER_THREAD = 4;

struct MapOperand {
  char* data;  // null for a constant
  DType dtype;
  int16_t itemsize;
  int16_t repeats;  // one element stands for a whole vector
  uint64_t constant[2];
};

template <int Operands, int Capacity>
struct MapParams {
  uint64_t count;  // of items: vectors or elements, as the kernel takes them
  int32_t code;    // the operation's position in its module's list
  ErrorSink errors;
  MapOperand operand[4];  // the output first
  Axes<Operands, Capacity> axes;
};

// The host fills this one. A kernel with fewer operands or axes reads a prefix of it.
using LargestMapParams = MapParams<4, FULL_RANK>;
