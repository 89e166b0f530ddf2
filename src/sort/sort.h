// Parameters of the sorts and the search. Rows are dense, and elements have 4 or 8 bytes.
#pragma once

#include <stdint.h>

constexpr int LONGEST_SHORT_ROW = 2048;
constexpr int RADIX_BITS = 8;
constexpr int RADIX = 1 << RADIX_BITS;
constexpr int RADIX_THREADS = 512;
constexpr int RADIX_ITEMS = 8;
constexpr int RADIX_TILE = RADIX_THREADS * RADIX_ITEMS;
constexpr int SEARCH_THREADS = 256;
constexpr int SEARCH_ITEMS = 4;

enum Encoding : int32_t { ENCODING_UNSIGNED, ENCODING_SIGNED, ENCODING_FLOAT, ENCODING_COMPLEX };

// Each thread takes two elements, and each row is padded to 2^row_bits.
struct ShortSort {
  const char* source;
  char* values;    // may be null
  int64_t* order;  // may be null
  int64_t rows;
  int32_t length;
  int32_t row_bits;
  Encoding encoding;
};

// A stable sort by one digit. The last three arrays start as zeros, and serve all the passes.
struct RadixPass {
  const char* source;
  const uint32_t* source_order;  // null in the first pass
  char* values;                  // may be null
  char* order;                   // may be null; int64 in the last pass, else uint32
  uint64_t* notes;               // [row][tile][digit], by which tiles tell later ones their counts
  uint32_t* totals;              // [row][pass][digit]
  uint32_t* tiles_taken;         // [pass]
  int64_t length;
  uint32_t tiles;     // in a row
  uint32_t counters;  // the blocks that count the digits of a row
  int32_t pass;
  int32_t passes;
  Encoding encoding;
};

// A block's shared memory in a pass.
template <class Bits>
struct RadixTile {
  Bits values[RADIX_TILE];
  uint32_t order[RADIX_TILE];
  uint16_t starts[RADIX_THREADS / 32][RADIX];  // for each warp and digit, in the tile
  uint32_t moves[RADIX];                       // from the tile to the row
  uint64_t warp_sums[RADIX_THREADS / 32];
  uint32_t tile;  // among those of all the rows
};

using NarrowRadixTile = RadixTile<uint32_t>;
using WideRadixTile = RadixTile<uint64_t>;

enum Answer : int32_t { FIRST_PLACE, LAST_PLACE, IS_PRESENT };

struct Search {
  char* out;  // int64 places, or bools
  const char* haystack;
  const char* needles;
  int64_t length;
  int64_t count;
  Answer answer;
  Encoding encoding;
};
