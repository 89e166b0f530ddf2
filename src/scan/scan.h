// Parameters of the running sums and products.
#pragma once

#include "common/axes.h"

constexpr int SCAN_THREADS = 256;
constexpr int SCAN_LANE_BYTES = 32;   // consecutive elements that a lane takes in each step
constexpr int SCAN_TOTAL_BYTES = 32;  // room for any running total

// A warp takes one chunk of 2^line_bits neighbouring lines, and its other lanes lie along them.
// If lines have several chunks, a first launch with `totals_only` sums each chunk.
struct Scan {
  char* out;
  const char* source;
  int64_t out_stride;
  int64_t source_stride;
  int64_t length;
  int64_t lines;
  int64_t line_groups;
  int64_t chunks;
  int64_t chunk_length;
  char* totals;  // [line][chunk]
  int32_t line_bits;
  int32_t totals_only;
  int32_t in_vectors;
  Axes<2, FULL_RANK> axes;  // across the lines
};
