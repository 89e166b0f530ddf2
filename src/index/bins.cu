// Accumulates into a small target. Each warp sums its share into bins of its own, then each block
// joins its warps, and a second kernel joins the blocks.

#include "index/sums.cuh"

constexpr int WARPS = SUM_THREADS / WARP_SIZE;

// Gives the first of each set of `alike` lanes their sum, pairing them off in rounds.
template <class T>
GT_DEVICE T sum_alike(T value, unsigned alike) {
  int rank = rank_among(alike);
  unsigned later = alike & (~1u << lane_id());
  for (; __any_sync(ALL_LANES, later); rank /= 2) {
    T next = __shfl_sync(ALL_LANES, value, __ffs(later) - 1);
    if (later) value += next;
    later &= ~__ballot_sync(ALL_LANES, rank % 2);
  }
  return value;
}

template <class Value>
GT_DEVICE void fill_bins(const Sums& p) {
  using T = Total<Value>;
  if (p.rejected && *p.rejected) return;
  T* all_bins = reinterpret_cast<T*>(dynamic_shared());
  T* bins = all_bins + threadIdx.x / WARP_SIZE * p.bins;
  for (int bin = lane_id(); bin < p.bins; bin += WARP_SIZE) bins[bin] = empty_total<Value>();
  __syncwarp();

  constexpr uint64_t STEP = SUM_THREADS * BIN_ITEMS;
  GT_NO_UNROLL
  for (uint64_t first = blockIdx.x * STEP; first < p.count; first += gridDim.x * STEP) {
    uint32_t keys[BIN_ITEMS] = {};
    uint32_t columns[BIN_ITEMS] = {};
    Value values[BIN_ITEMS];
    GT_UNROLL
    for (int i = 0; i < BIN_ITEMS; ++i) {
      uint64_t item = first + i * SUM_THREADS + threadIdx.x;
      values[i] = empty_total<Value>();
      if (item >= p.count) continue;
      auto offsets = offsets_at(p.axes, item);
      int64_t row = offsets.of[SLOT];
      keys[i] = p.keys[row];
      columns[i] = offsets.of[COLUMN];
      values[i] = load<Value>(p.values + offsets.of[VALUE_OFFSET] + row * p.value_stride);
    }
    GT_UNROLL
    for (int i = 0; i < BIN_ITEMS; ++i) {
      uint32_t bin = keys[i] * uint32_t(p.columns) + columns[i];
      unsigned alike = lanes_alike(bin, p.bin_bits);
      T total = sum_alike(T(values[i]), alike);
      if (rank_among(alike) == 0) bins[bin] += total;
      __syncwarp();
    }
  }

  __syncthreads();
  for (int bin = threadIdx.x; bin < p.bins; bin += SUM_THREADS) {
    T total = all_bins[bin];
    for (int warp = 1; warp < WARPS; ++warp) total += all_bins[warp * p.bins + bin];
    reinterpret_cast<T*>(p.block_bins)[bin * p.blocks + blockIdx.x] = total;
  }
}

// A warp takes each bin, and the slots are keys.
template <class Value>
GT_DEVICE void empty_bins(const Sums& p) {
  using T = Total<Value>;
  uint64_t item = blockIdx.x * WARPS + threadIdx.x / WARP_SIZE;
  if (item >= p.count || (p.rejected && *p.rejected)) return;
  auto offsets = offsets_at(p.axes, item);
  int64_t bin = offsets.of[SLOT] * p.columns + offsets.of[COLUMN];
  const T* totals = reinterpret_cast<const T*>(p.block_bins) + bin * p.blocks;
  T total = empty_total<Value>();
  for (int block = lane_id(); block < p.blocks; block += WARP_SIZE) total += totals[block];
  total = warp_sum(total);
  // A key that never occurs may not be the address of an element at all.
  if (lane_id() || reinterpret<uint64>(total) == reinterpret<uint64>(empty_total<Value>())) return;
  deposit<Value>(p, p.target + offsets.of[TARGET_OFFSET] + offsets.of[SLOT] * p.target_stride,
                 total);
}

#define BIN_KERNELS(Value)                                                 \
  GT_KERNEL(fill_bins_##Value, Sums, SUM_THREADS) { fill_bins<Value>(p); } \
  GT_KERNEL(empty_bins_##Value, Sums, SUM_THREADS) { empty_bins<Value>(p); }

BIN_KERNELS(int64)
BIN_KERNELS(float32)
BIN_KERNELS(float64)
