// The parameters of the elementwise kernels.
#pragma once

#include "common/axes.h"
#include "common/error_word.h"
#include "tiles/plan.h"

constexpr int MAP_THREADS = 256;

// How many items a thread loads before it uses any.
constexpr int MAP_ITEMS_PER_THREAD = 2;

struct MapOperand {
  char* data;          // null for a constant
  uint32_t dtype_bit;  // 1 << dtype
  int16_t itemsize;
  int16_t repeats;       // one element stands for a whole vector
  uint32_t constant[4];  // repeated to fill a vector
};

struct MapCall {
  int32_t code;  // the operation's position in its module's list
  ErrorSink errors;
  MapOperand operand[4];  // the output first
  double setting[3];
};

template <int Operands, int Capacity>
struct MapParams {
  MapCall call;
  uint64_t count;  // of items: vectors or elements, as the kernel takes them
  Axes<Operands, Capacity> axes;
};

template <int Inputs>
struct MapTileParams {
  MapCall call;
  TilePlan<Inputs> tiles;
};

// A second output is the last operand, and has the strides of the first.
struct DirectParams {
  MapCall call;
  uint32_t count;         // of vectors, below 2^31
  int32_t last_elements;  // in the last of them
  Divisor row_items;
  int64_t row_stride[3];
};

// The host fills these. A kernel with fewer operands or axes reads a prefix.
using LargestMapParams = MapParams<4, FULL_RANK>;
using LargestMapTileParams = MapTileParams<TILE_INPUTS>;
