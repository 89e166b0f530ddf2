// The parameters of the contraction kernels.
//
// A contraction walks several groups of axes, whose ranks vary widely but add up to little. So the
// groups lie back to back in one `axes` array, and fields ending in `_at` say where each starts.
#pragma once

#include "common/axes.h"

constexpr int COMPACT_AXES_BYTES = 384;
constexpr int FULL_AXES_BYTES = 2560;
constexpr int TILES_AXES_BYTES = 1024;
constexpr int STREAM_AXES_BYTES = 1408;

struct ContractOperands {
  const char* a;
  const char* b;
  char* out;
  char* partials;      // one sum for each result and split, when there are several splits
  uint32_t* arrivals;  // one counter for each group of splits, zero between launches
};

// Thread numbers hold, from the lowest bit up: a result, a term, and more of the result.
struct DotsPlan {
  ContractOperands data;
  uint64_t results;
  uint64_t terms;
  uint64_t terms_per_split;
  Divisor groups;  // of the results that one block takes at a time
  uint32_t splits;
  uint32_t low_result_bits;
  uint32_t term_bits;
  uint32_t terms_at;  // over (a, b); the results come first, over (a, b, out)
};

template <int AxesBytes>
struct DotsParams {
  DotsPlan plan;
  alignas(8) char axes[AxesBytes];
};

using CompactDotsParams = DotsParams<COMPACT_AXES_BYTES>;
using FullDotsParams = DotsParams<FULL_AXES_BYTES>;

struct TilesParams {
  ContractOperands data;
  Divisor row_tiles;
  Divisor column_tiles;
  Divisor groups;  // of the tiles that one block takes
  uint32_t rows;
  uint32_t columns;
  uint32_t terms;
  uint32_t tiles;
  uint32_t terms_per_warp;
  uint32_t share_bits;  // 2^share_bits warps of a block share a tile's terms
  uint32_t splits;
  uint32_t rows_first;  // whether consecutive tiles go down the rows
  uint32_t columns_at;  // over (b, out); the rows come first, over (a, out)
  uint32_t terms_at;    // over (a, b)
  uint32_t batch_at;    // over (a, b, out)
  alignas(8) char axes[TILES_AXES_BYTES];
};

constexpr int PANEL_THREADS = 256;
constexpr int PANEL_ROWS = 128;    // the most in a tile
constexpr int PANEL_COLUMNS = 64;  // the most, and half as many if they are complex
constexpr int PANEL_WARP_ROWS = 32;
constexpr int PANEL_WARP_COLUMNS = 32;  // likewise
constexpr int PANEL_LINE_BYTES = 128;
constexpr int PANEL_STAGES = 3;   // more take room from the L1 cache, and were up to 18% slower
constexpr int PANEL_PADDING = 5;  // of a finished tile's columns, against bank conflicts

// The threads that share a line of a panel.
#define PANEL_TERM_LANES(itemsize) ((itemsize) == 16 ? 8 : 16)

// The planner keeps these within 32 bits.
struct alignas(8) ElementOffsets {
  int32_t of[2];
};

struct PanelTables {
  ElementOffsets lines[PANEL_ROWS + PANEL_COLUMNS];  // in (a or b, out)
  ElementOffsets terms[2 * PANEL_THREADS];           // in (a, b)
};

struct PanelsParams {
  ContractOperands data;
  Divisor tiles;
  Divisor row_tiles;
  Divisor column_tiles;
  uint32_t rows;
  uint32_t columns;
  uint32_t terms;
  uint32_t row_bits;  // a tile has 2^row_bits rows
  uint32_t tile_columns;
  uint32_t terms_per_split;
  uint32_t splits;
  uint32_t stage_bytes;
  uint32_t low_line_bits[2];  // 2^this consecutive threads gather consecutive lines of (a, b)
  uint32_t stores_down;       // whether consecutive threads store consecutive rows
  uint32_t store_bits;        // 2^store_bits of them do
  uint32_t partial_size;      // the elements that one split of a tile leaves
  uint32_t columns_at;        // the groups are those of TilesParams
  uint32_t terms_at;
  uint32_t batch_at;
  alignas(8) char axes[TILES_AXES_BYTES];
};

constexpr int STREAM_THREADS = 256;
constexpr int STREAM_COLUMNS = 4;  // that a thread computes together

// The rows that it computes together. Wider elements would spill.
#define STREAM_ROWS(itemsize) ((itemsize) == 4 ? 2 : 1)

#define STREAM_BOX_ELEMENTS(itemsize) (STREAM_THREADS * ((itemsize) == 16 ? 4 : 8))

// An axis of which a box holds only a piece. The last piece is moved back to fit, so it repeats
// some of the work of the one before.
struct StreamCut {
  Divisor pieces;
  int64_t step[2];  // in (a, out)
  int64_t last[2];  // where the last piece starts
};

// A box is `rows` rows of `a` with all their terms. A place in it is its row + (term or column)
// * STREAM_LINE.
constexpr int STREAM_LINE = 1 << 16;

struct StreamParams {
  ContractOperands data;
  StreamCut cuts[2];
  int64_t centre[2];  // of a box, in elements of (a, out) from its start
  Divisor band;       // the rows that consecutive threads take
  uint32_t rows;
  uint32_t boxes;
  uint32_t terms;
  uint32_t columns;
  uint32_t pitch;     // of a term or column in shared memory
  uint32_t store_at;  // over (out, place); the loads come first, over (a, place)
  uint32_t small_at;  // over (b, position in shared memory)
  uint32_t boxes_at;  // over (a, out), for the axes that a box takes one step of
  alignas(8) char axes[STREAM_AXES_BYTES];
};
