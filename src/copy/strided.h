// Parameters of the copy that finds each word by itself.
#pragma once

#include "common/axes.h"

constexpr int COPY_THREADS = 256;
constexpr int COPY_WORDS_PER_THREAD = 2;

template <int Capacity>
struct StridedCopy {
  char* target;
  const char* source;
  uint64_t count;
  Axes<2, Capacity> axes;
};

using CompactCopy = StridedCopy<COMPACT_RANK>;
using FullCopy = StridedCopy<FULL_RANK>;
