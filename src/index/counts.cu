// Running totals of counts: for each tile, and for each count.

#include "index/counts.cuh"

// A warp takes each tile.
GT_KERNEL(sum_tiles, Counts, COUNT_THREADS) {
  int64_t tile = (int64_t(blockIdx.x) * COUNT_THREADS + threadIdx.x) / WARP_SIZE;
  if (tile >= p.tiles) return;
  uint64_t total = 0;
  visit_counts(p, [&](auto zero) {
    constexpr int STEP = WARP_SIZE * COUNTS_PER_THREAD;
    int64_t first = tile * COUNT_TILE + lane_id() * COUNTS_PER_THREAD;
    for (int step = 0; step < COUNT_TILE; step += STEP) {
      total = AddCounts{}(total, uint64_t(read_counts<decltype(zero)>(p, first + step).sum));
    }
  });
  for (int bit = 1; bit < WARP_SIZE; bit *= 2) total = AddCounts{}(total, shuffle_xor(total, bit));
  if (lane_id() == 0) p.tile_ends[tile] = total;
}

// One block turns the tiles' sums into running totals, and checks the last.
GT_KERNEL(scan_tiles, Counts, COUNT_THREADS) {
  constexpr int ITEMS = 16;
  __shared__ uint64_t warp_sums[COUNT_THREADS / WARP_SIZE];
  AddCounts add;
  uint64_t total = 0;
  for (int64_t start = 0; start < p.tiles; start += COUNT_THREADS * ITEMS) {
    int64_t first = start + threadIdx.x * ITEMS;
    uint64_t sums[ITEMS];
    GT_UNROLL
    for (int i = 0; i < ITEMS; ++i) sums[i] = first + i < p.tiles ? p.tile_ends[first + i] : 0;
    GT_UNROLL
    for (int i = 1; i < ITEMS; ++i) sums[i] = add(sums[i - 1], sums[i]);
    auto prefix = block_prefix<COUNT_THREADS>(sums[ITEMS - 1], warp_sums, add);
    uint64_t before = add(total, prefix.before);
    GT_UNROLL
    for (int i = 0; i < ITEMS; ++i) {
      if (first + i < p.tiles) p.tile_ends[first + i] = add(before, sums[i]);
    }
    total = add(total, prefix.total);
    __syncthreads();
  }
  check_total(p, total);
}

// After an error all the runs are empty.
GT_KERNEL(find_run_ends, RunEnds, COUNT_THREADS) {
  visit_counts(p.counts, [&](auto zero) {
    auto tile = scan_tile<decltype(zero)>(p.counts, blockIdx.x);
    int64_t first = int64_t(blockIdx.x) * COUNT_TILE + threadIdx.x * COUNTS_PER_THREAD;
    uint64_t end = tile.start;
    GT_UNROLL
    for (int i = 0; i < COUNTS_PER_THREAD; ++i) {
      end += tile.batch.at[i];
      if (first + i < p.counts.length) p.ends[first + i] = tile.sound ? end : 0;
    }
  });
}
