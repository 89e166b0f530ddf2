// Parameters of the kernels that turn counts into runs. A mask is a vector of counts of 0 and 1.
#pragma once

#include "common/axes.h"
#include "common/dtype.h"
#include "common/error_word.h"

constexpr int COUNT_THREADS = 256;
constexpr int COUNTS_PER_THREAD = 8;
constexpr int FLAGS_PER_THREAD = 32;  // of a mask
constexpr int LARGEST_PIECE = 8192;   // words that one block writes

struct Counts {
  const char* data;  // contiguous, and aligned to 16 bytes
  int64_t length;
  DType dtype;          // bool, int32 or int64
  int32_t tile_length;  // what one block reads
  int64_t tiles;
  int64_t* tile_ends;  // running totals; not needed for a single tile
  int64_t total;       // what they must sum to, or -1
  ErrorSink errors;    // for a bad count; the next fault is for a wrong total
};

// Not for a mask.
struct RunEnds {
  Counts counts;
  int64_t* ends;  // with room for a multiple of COUNTS_PER_THREAD
};

// The dense output is cut into pieces wherever a tile's runs begin, and if those are longer than
// `piece_words`, at its multiples too. So neither huge counts nor long stretches of zeros leave one
// block with much to do. Each tile but the first has a block, and then each multiple has one.
struct Repeat {
  Counts counts;
  char* out;
  const char* source;  // null for the positions, which are -1 after an error
  int64_t row_stride;
  int64_t word_stride;
  Divisor row_words;
  int32_t word_bytes;
  int32_t piece_words;
};
