// The part of a matrix that one thread keeps in registers throughout a reduction.
#pragma once

#include "common/mma.cuh"
#include "factor/job.cuh"
#include "factor/scalars.cuh"

template <class Scalar, int MAX_ROWS>
struct Tile {
  using T = Scalar;
  static constexpr TileShape SHAPE = tile_shape(MAX_ROWS, is_complex<T>);
  static constexpr int ROWS = SHAPE.rows();
  static constexpr int COLUMNS = SHAPE.columns();  // of one block
  static constexpr int THREADS = SHAPE.threads();
  static constexpr int LANE_ROWS = SHAPE.rows_per_lane;
  static constexpr int ROW_WARPS = SHAPE.row_warps;
  static constexpr int COLUMN_WARPS = SHAPE.column_warps;
  static constexpr int WARPS = ROW_WARPS * COLUMN_WARPS;
  static constexpr int DIRECT_SENDERS = SHAPE.direct_senders;
  static constexpr bool SCATTERS = SHAPE.scatters();
  static constexpr int SHARED_BYTES = SHAPE.shared_bytes(sizeof(T));
  static constexpr bool HOLDS_SQUARE = COLUMNS == ROWS;

  // This thread's rows of a column. Rows are dealt out in turn, so no warp runs out early.
  using Column = T[LANE_ROWS];

  T entries[LANE_ROWS][PANEL] = {};
  int lane = threadIdx.x % WARP_SIZE;
  int warp = threadIdx.x / WARP_SIZE;
  int quad = lane / QUAD_SIZE;
  int row_warp = warp % ROW_WARPS;
  int column_warp = COLUMN_WARPS == 1 ? 0 : warp / ROW_WARPS;
  int block_start;  // the block's first column
  int panel_start;  // the warp's first column

  GT_DEVICE explicit Tile(const Job& job)
      : block_start(job.block * COLUMNS), panel_start(block_start + column_warp * PANEL) {}

  GT_DEVICE int row(int r) const { return (r * ROW_WARPS + row_warp) * WARP_SIZE + lane; }

  GT_DEVICE bool holds(int column) const { return (column & -PANEL) == panel_start; }

  // A number that belongs to a column is kept by one quad of each warp.
  GT_DEVICE int quad_column() const { return panel_start + quad; }

  GT_DEVICE bool leads_quad() const { return lane % QUAD_SIZE == 0; }

  // True for one of the threads that share a quad_column.
  GT_DEVICE bool speaks_for_column() const { return row_warp == 0 && leads_quad(); }

  // Whether the warp takes part in a step that changes columns `first` and up. Warps that share
  // rows meet at the block's barrier, so they can stop only together with their block.
  GT_DEVICE bool is_busy(int first, int columns) const {
    return ROW_WARPS > 1 || (first < panel_start + PANEL && panel_start < columns);
  }

  // Calls `use(r, entry)` for each of this thread's entries of `column`, if it has any.
  template <class Use>
  GT_DEVICE void visit_column(int column, Use use) const {
    if (!holds(column)) return;
    // Only a constant index keeps the entries in registers.
    GT_UNROLL
    for (int c = 0; c < PANEL; ++c) {
      if (panel_start + c != column) continue;
      GT_UNROLL
      for (int r = 0; r < LANE_ROWS; ++r) use(r, entries[r][c]);
    }
  }

  // Adds x times factor(c) to each column c of the panel.
  template <class Factor>
  GT_DEVICE void add_outer_product(const Column& x, Factor factor) {
    GT_UNROLL
    for (int c = 0; c < PANEL; ++c) {
      T y = factor(c);
      GT_UNROLL
      for (int r = 0; r < LANE_ROWS; ++r) entries[r][c] = multiply_add(x[r], y, entries[r][c]);
    }
  }
};
