// Running totals of counts: for each tile, and for each count.

#include "index/counts.cuh"

GT_KERNEL(sum_tiles, Counts, COUNT_THREADS) {
  __shared__ uint64_t warp_sums[COUNT_THREADS / WARP_SIZE];
  int64_t batch = int64_t(blockIdx.x) * COUNT_THREADS + threadIdx.x;
  uint64_t sum = p.dtype == DT_BOOL ? MaskBatch(p, batch).sum : CountBatch(p, batch).sum;
  bool spoiled = sum == SPOILED;
  sum = warp_sum(sum);
  if (lane_id() == 0) warp_sums[threadIdx.x / WARP_SIZE] = sum;
  spoiled = __syncthreads_or(spoiled);
  if (threadIdx.x) return;
  for (int warp = 1; warp < COUNT_THREADS / WARP_SIZE; ++warp) sum += warp_sums[warp];
  p.tile_ends[blockIdx.x] = spoiled ? SPOILED : sum;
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
  auto scanned = scan_tile<CountBatch>(p.counts, blockIdx.x);
  int64_t first = (int64_t(blockIdx.x) * COUNT_THREADS + threadIdx.x) * COUNTS_PER_THREAD;
  uint64_t end = scanned.start;
  GT_UNROLL
  for (int i = 0; i < COUNTS_PER_THREAD; ++i) {
    end += scanned.batch.at[i];
    if (first + i < p.counts.length) p.ends[first + i] = scanned.sound ? end : 0;
  }
}
