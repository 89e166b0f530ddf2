// How a kernel moves through operands that disagree in memory order or in alignment.
//
// A tile is a box that holds the fastest few axes of every operand. In each operand's memory it is
// a set of rows: runs of neighbouring bytes, which may span several axes. A block copies each
// input's rows to shared memory as aligned 16-byte words, then writes the output's rows as aligned
// words too, gathering the elements of each from shared memory.
//
// An input's strides in shared memory equal its global ones modulo 16. So words are copied whole
// however the rows are aligned, and an element's place is still linear in its indices.
//
// A sector that two blocks each write part of is slow. So where output rows are not aligned, a tile
// reaches a little into the next one, and the seam between them moves on to a sector's edge.
#pragma once

#include "common/axes.h"

constexpr int TILE_INPUTS = 3;
constexpr int MOST_TILE_THREADS = 512;
constexpr int SECTOR_BYTES = 32;  // the least that moves between the caches and memory

// A tile has at most 2^ROW_RANK rows in each operand.
constexpr int ROW_RANK = 10;

// Axes that a tile holds only part of. The last tile along each may be short.
constexpr int MAX_SPLITS = 1 + TILE_INPUTS;

constexpr int GRID_RANK = 24;

// Places in shared memory are 16 bits wide, so that one instruction works on two.
constexpr int MAX_STAGED_BYTES = 1 << 16;

// The most places in an entry of a column table.
constexpr int ENTRY_PLACES = 8;

// A row, as the tables in shared memory hold it.
struct alignas(16) TileRow {
  int64_t offset;  // from the tile's first row
  // The row's index along each split axis, in fields that each have a spare bit above them.
  uint16_t position;
  // Of an output row, its place in each input. Of an input row, the first is its own.
  uint16_t place[TILE_INPUTS];
};

// One operand's part of one tile.
struct alignas(16) TileCorner {
  int64_t offset;  // from the first tile
  uint16_t limit;  // the last row's position, with the spare bits set
  uint16_t begin;  // the bytes of each row that exist
  uint32_t end;
  uint16_t begin_seam;  // the bits to clear by moving that end of an output row on
  uint16_t end_seam;
};

// What a short tile takes from each field of its corner.
struct TileCut {
  uint32_t limit;
  uint32_t begin;
  uint32_t end;
};

struct TileSplit {
  Divisor step;   // tiles from one to the next along this axis
  Divisor count;  // tiles along this axis
};

// How a block's threads share rows. Neighbours take a strip of words from each of some rows, and
// any threads that are left take the strips after it.
struct TileStrips {
  Divisor width;   // in words
  Divisor height;  // in rows
  uint32_t step;   // the words of one row that are taken at once
};

// How a tile lies in one operand's memory.
struct TileSide {
  char* data;  // the lowest byte of the first tile's first row
  uint32_t row_count;
  uint32_t row_bytes;
  uint32_t limit;
  uint32_t spare_bits;
  uint32_t row_table;  // where in shared memory
  TileStrips strips;
  TileCut cut[MAX_SPLITS];
  Axes<3, ROW_RANK> rows;  // offset, position and, for an input, place
};

struct TileInput {
  TileSide side;
  uint32_t buffer;  // where in shared memory
  uint32_t column_table;

  // Three bits of a place, this far above the word's number, change the word's bank.
  uint32_t swizzle_shift;
  uint32_t swizzle_mask;

  // An output element's place is that of its row plus that of its column.
  // The origins keep both from being negative.
  uint32_t row_origin;
  uint32_t column_origin;
  int32_t period_step;   // from one period of columns to the next
  uint32_t consecutive;  // whether the columns are neighbours here too
  Axes<1, ROW_RANK> output_rows;
  Axes<1, ROW_RANK> output_columns;
};

// A kernel declares only as many inputs as it can take.
struct TileWalk {
  uint32_t tile_count;
  uint32_t corner_table;
  uint32_t split_count;
  TileSplit split[MAX_SPLITS];
  int32_t seam_split;      // along which tiles overlap, or -1
  uint32_t overlap_bytes;  // of an output row
  Axes<1 + TILE_INPUTS, GRID_RANK> grid;

  TileSide output;
  uint32_t element_shift;    // log2 of an output element's size
  uint32_t strip_alignment;  // in bytes, at least a word
  Divisor period;            // the elements of an output row that its slowest axis steps over
};

template <int Inputs>
struct TilePlan {
  TileWalk walk;
  TileInput input[Inputs];
};

using FullTilePlan = TilePlan<TILE_INPUTS>;
