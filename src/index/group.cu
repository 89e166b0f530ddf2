// Brings equal keys together, and finds their runs.

#include "common/prefix.cuh"
#include "index/sums.h"

constexpr int WARPS = GROUP_THREADS / WARP_SIZE;
constexpr int KEYS_IN_FLIGHT = 8;

GT_KERNEL(find_key_runs, KeyRuns, SUM_THREADS) {
  int64_t slot = int64_t(blockIdx.x) * SUM_THREADS + threadIdx.x;
  if (slot >= p.runs) return;
  int64_t key = p.sparse ? p.sorted[slot] : slot;
  bool last = p.sparse && (slot + 1 == p.count || p.sorted[slot + 1] != key);
  p.ends[slot] = last ? slot + 1 : count_up_to(p.sorted, p.count, key);
}

// Calls `f` for the keys of this warp's stretch, in order and with all lanes. Past the end, as for
// a bad index, the key is above any other.
template <class F>
GT_DEVICE void for_each_key(const KeyRuns& p, F f) {
  constexpr int STEP = WARP_SIZE * KEYS_IN_FLIGHT;
  int stretch = (int(p.count) + WARPS * STEP - 1) / (WARPS * STEP) * STEP;
  int begin = threadIdx.x / WARP_SIZE * stretch;
  GT_NO_UNROLL
  for (int first = begin; first < begin + stretch && first < p.count; first += STEP) {
    uint32_t keys[KEYS_IN_FLIGHT];
    GT_UNROLL
    for (int i = 0; i < KEYS_IN_FLIGHT; ++i) {
      int position = first + i * WARP_SIZE + lane_id();
      keys[i] = position < p.count ? p.keys[position] : UINT32_MAX;
    }
    GT_UNROLL
    for (int i = 0; i < KEYS_IN_FLIGHT; ++i) f(keys[i], first + i * WARP_SIZE + lane_id());
  }
}

// A stable counting sort in one launch. Each block reads all the keys twice, first to count and
// then to place those in its own range.
GT_KERNEL(group_keys, KeyRuns, GROUP_THREADS) {
  __shared__ uint32_t starts[WARPS][GROUP_THREADS];
  __shared__ uint64_t warp_sums[WARPS];
  uint32_t range = 1 << p.range_bits;
  uint32_t lowest = blockIdx.x * range;
  uint32_t* own_starts = starts[threadIdx.x / WARP_SIZE];
  for (uint32_t k = lane_id(); k < range; k += WARP_SIZE) own_starts[k] = 0;
  __syncwarp();
  uint32_t below = 0;
  for_each_key(p, [&](uint32_t key, int) {
    below += key < lowest;
    if (key - lowest < range) atomicAdd(&own_starts[key - lowest], 1);
  });
  __syncthreads();

  bool has_key = threadIdx.x < range && lowest + threadIdx.x < p.runs;
  uint32_t total = 0;
  for (int warp = 0; has_key && warp < WARPS; ++warp) total += starts[warp][threadIdx.x];
  auto both = block_prefix<GROUP_THREADS>(uint64_t(below) << 32 | total, warp_sums);
  uint32_t start = uint32_t(both.total >> 32) + uint32_t(both.before);
  for (int warp = 0; has_key && warp < WARPS; ++warp) {
    uint32_t count = starts[warp][threadIdx.x];
    starts[warp][threadIdx.x] = start;
    start += count;
  }
  if (has_key) p.ends[lowest + threadIdx.x] = start;
  __syncthreads();

  for_each_key(p, [&](uint32_t key, int position) {
    bool ours = key - lowest < range;
    unsigned lanes = __ballot_sync(ALL_LANES, ours);
    if (!lanes) return;
    if (lanes & (lanes - 1)) lanes &= lanes_alike(key, p.range_bits);
    uint32_t place = ours ? own_starts[key - lowest] + rank_among(lanes) : 0;
    __syncwarp();
    if (ours) {
      p.order[place] = position;
      p.sorted[place] = key;
      if (rank_among(lanes) == 0) own_starts[key - lowest] = place + __popc(lanes);
    }
    __syncwarp();
  });
}
