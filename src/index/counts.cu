// Running totals of counts: for each tile, and for each count.

#include "index/counts.cuh"

// Going backwards leaves the first tiles in the cache for the kernel that reads them again.
GT_KERNEL(sum_tiles, Counts, COUNT_THREADS) {
  __shared__ uint64_t warp_sums[COUNT_THREADS / WARP_SIZE];
  int64_t tile = p.tiles - 1 - blockIdx.x;
  int64_t batch = tile * COUNT_THREADS + threadIdx.x;
  uint64_t sum = p.dtype == DT_BOOL ? MaskBatch(p, batch).sum : CountBatch(p, batch).sum;
  bool spoiled = sum == SPOILED;
  sum = warp_sum(sum);
  if (lane_id() == 0) warp_sums[threadIdx.x / WARP_SIZE] = sum;
  spoiled = __syncthreads_or(spoiled);
  if (threadIdx.x) return;
  for (int warp = 1; warp < COUNT_THREADS / WARP_SIZE; ++warp) sum += warp_sums[warp];
  p.tile_ends[tile] = spoiled ? SPOILED : sum;
}

// One block turns the tiles' sums into running totals, and checks the last. They pass through
// shared memory, so that threads take consecutive ones and yet move them side by side.
GT_KERNEL(scan_tiles, Counts, COUNT_THREADS) {
  constexpr int ITEMS = 17;  // odd, for no bank conflicts
  __shared__ uint64_t sums[COUNT_THREADS * ITEMS];
  __shared__ uint64_t warp_sums[COUNT_THREADS / WARP_SIZE];
  uint64_t* own = sums + threadIdx.x * ITEMS;
  AddCounts add;
  uint64_t total = 0;
  for (int64_t first = threadIdx.x; first - threadIdx.x < p.tiles; first += COUNT_THREADS * ITEMS) {
    GT_UNROLL
    for (int at = 0; at < COUNT_THREADS * ITEMS; at += COUNT_THREADS) {
      sums[at + threadIdx.x] = first + at < p.tiles ? p.tile_ends[first + at] : 0;
    }
    __syncthreads();
    uint64_t running = 0;
    GT_UNROLL
    for (int i = 0; i < ITEMS; ++i) running = add(running, own[i]);
    auto prefix = block_prefix<COUNT_THREADS>(running, warp_sums, add);
    running = add(total, prefix.before);
    GT_UNROLL
    for (int i = 0; i < ITEMS; ++i) own[i] = running = add(running, own[i]);
    total = add(total, prefix.total);
    __syncthreads();
    GT_UNROLL
    for (int at = 0; at < COUNT_THREADS * ITEMS; at += COUNT_THREADS) {
      if (first + at < p.tiles) p.tile_ends[first + at] = sums[at + threadIdx.x];
    }
  }
  check_total(p, total);
}

// After an error all the runs are empty.
GT_KERNEL(find_run_ends, RunEnds, COUNT_THREADS) {
  auto scanned = scan_tile<CountBatch>(p.counts, blockIdx.x);
  int64_t first = (int64_t(blockIdx.x) * COUNT_THREADS + threadIdx.x) * COUNTS_PER_THREAD;
  uint64_t end = scanned.start;
  Vector<int64_t, COUNTS_PER_THREAD> ends;
  GT_UNROLL
  for (int i = 0; i < COUNTS_PER_THREAD; ++i) {
    end += scanned.batch.at[i];
    ends.at[i] = scanned.sound ? end : 0;
  }
  if (first < p.counts.length) *reinterpret_cast<decltype(ends)*>(p.ends + first) = ends;
}
