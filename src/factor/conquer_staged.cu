// The divide and conquer of a matrix with more roots than the card has room for warps.
//
// Each barrier of conquer.cuh is the end of a launch here, and the planner goes through the levels.
// for GT_SPECTRUM in SINGULAR_VALUES EIGENVALUES
#include "factor/conquer.cuh"

using Level = MergeLevel<Spectrum::GT_SPECTRUM, CONQUER_SLOTS, WARP_SIZE, true>;

GT_DEVICE Level level_of(const Job& job) {
  Level level{job};
  level.span = job.p.span;
  level.buffer ^= __clz(level.span) % 2 != __clz(2) % 2;
  return level;
}

GT_KERNEL(start, FactorParams, CONQUER_THREADS) {
  Job job = job_in_global_memory(p);
  start_leaves(Level{job});
}

// A block for each node, or for each panel of smaller ones.
GT_KERNEL(sort, FactorParams, CONQUER_THREADS) {
  Job job = job_in_global_memory(p);
  job.block *= max(p.span / CONQUER_SLOTS, 1);
  sort_poles(level_of(job));
}

GT_KERNEL(find_roots, FactorParams, CONQUER_THREADS, 2) {
  Job job = job_in_global_memory(p);
  Level level = level_of(job);
  MergeNode node = level.node_of(level.slot);
  bool has_root = node.has_root(level.slot);
  SecularRoot root = find_root(level, node, has_root);
  if (!node.merges || level.member != 0) return;
  double value = has_root ? value_of(level, node, root) : 0;
  job.at<SecularRoot>(p.roots)[level.slot] = root;
  job.at<double>(p.node_values)[level.slot] = value;
  if (level.span >= p.order) write_value(level, value);
}

GT_KERNEL(find_weights, FactorParams, CONQUER_THREADS, 2) {
  Job job = job_in_global_memory(p);
  Level level = level_of(job);
  recompute_weight(level, level.node_of(level.slot));
}

GT_KERNEL(combine, FactorParams, CONQUER_THREADS, 2) {
  Job job = job_in_global_memory(p);
  Level level = level_of(job);
  MergeNode node = level.node_of(level.slot);
  bool has_root = node.has_root(level.slot);
  SecularRoot root = has_root ? job.at<SecularRoot>(p.roots)[level.slot] : SecularRoot{};
  find_coefficients(level, node, has_root, root);
  if (level.span >= PRODUCT_SPAN && p.side_count > 0) return;
  __syncthreads();
  multiply_vectors(level);
}

// The products of large nodes. A warp has 4 x 4 tiles, so that it uses each operand four times.
GT_KERNEL(multiply, FactorParams, CONQUER_THREADS, 2) {
  constexpr int TILES = 4;
  constexpr int WARP_ROWS = TILES * PANEL;
  constexpr int ROW_WARPS = PRODUCT_ROWS / WARP_ROWS;
  static_assert(ROW_WARPS * PRODUCT_COLUMNS / WARP_ROWS == CONQUER_SLOTS);
  Job job = job_in_global_memory(p);
  Level level = level_of(job);
  int size = level.padded_order;
  int warp = threadIdx.x / WARP_SIZE;
  int lane = threadIdx.x % WARP_SIZE;
  int column_blocks = (min(level.span, size) + PRODUCT_COLUMNS - 1) / PRODUCT_COLUMNS;
  int row_blocks = (size + PRODUCT_ROWS - 1) / PRODUCT_ROWS;
  int side = job.block / column_blocks / row_blocks;
  int row = job.block / column_blocks % row_blocks * PRODUCT_ROWS + warp % ROW_WARPS * WARP_ROWS;
  int column = level.window_start(row) + job.block % column_blocks * PRODUCT_COLUMNS +
               warp / ROW_WARPS * WARP_ROWS;
  if (row >= size || column >= size) return;

  const double* old_vectors[TILES];
  const double* coefficients[TILES];
  GT_UNROLL
  for (int i = 0; i < TILES; ++i) {
    int tile_row = min(row + i * PANEL, size - PANEL);
    int slot = min(column + i * PANEL, size - PANEL) + lane / QUAD_SIZE;
    old_vectors[i] = level.vectors(side, level.buffer) + panel_index(tile_row, 0, size) + 2 * lane;
    coefficients[i] = level.coefficients(side, slot) + lane % QUAD_SIZE * 2;
  }
  double sums[TILES][TILES][2] = {};
  int start = row & -(level.span / 2);
  GT_NO_UNROLL
  for (int k = start; k < min(start + level.span / 2, size); k += PANEL) {
    Pair<double> a[TILES], b[TILES];
    GT_UNROLL
    for (int i = 0; i < TILES; ++i) {
      a[i] = load<Pair<double>>(old_vectors[i] + panel_index(0, k, size));
      b[i] = load<Pair<double>>(coefficients[i] + k);
    }
    GT_UNROLL
    for (int half = 0; half < 2; ++half) {
      GT_UNROLL
      for (int i = 0; i < TILES; i += 2) {
        GT_UNROLL
        for (int j = 0; j < TILES; ++j) {
          mma_16x8(sums[i][j], sums[i + 1][j], a[i].at[half], a[i + 1].at[half], b[j].at[half]);
        }
      }
    }
  }
  GT_UNROLL
  for (int i = 0; i < TILES; ++i) {
    GT_UNROLL
    for (int j = 0; j < TILES; ++j) {
      if (row + i * PANEL >= size || column + j * PANEL >= size) continue;
      store_tile(level, side, row + i * PANEL, column + j * PANEL, sums[i][j]);
    }
  }
}
