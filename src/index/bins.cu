// Accumulates into a small target. Each warp sums its share into bins of its own, then each block
// joins its warps, and a second kernel joins the blocks.

#include "index/lookup.cuh"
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
  T* all_bins = reinterpret_cast<T*>(dynamic_shared());
  T* bins = all_bins + threadIdx.x / WARP_SIZE * p.bins;
  for (int bin = lane_id(); bin < p.bins; bin += WARP_SIZE) bins[bin] = empty_total<Value>();
  __syncwarp();

  constexpr uint64_t STEP = SUM_THREADS * BIN_ITEMS;
  bool rejected = false;
  GT_NO_UNROLL
  for (uint64_t first = blockIdx.x * STEP; first < p.count; first += gridDim.x * STEP) {
    Places<BIN_ITEMS> places = {};
    int64_t rows[BIN_ITEMS] = {};
    Value values[BIN_ITEMS];
    int items = 0;
    GT_UNROLL
    for (int i = 0; i < BIN_ITEMS; ++i) {
      uint64_t item = first + i * SUM_THREADS + threadIdx.x;
      values[i] = empty_total<Value>();
      if (item >= p.count) continue;
      auto offsets = offsets_at(p.axes, item);
      rows[i] = offsets.of[SLOT];
      values[i] = load<Value>(p.values + offsets.of[VALUE_OFFSET] + rows[i] * p.value_stride);
      places.offset[i] = offsets.of[COLUMN];
      places.valid[i] = true;
      ++items;
    }
    follow_index(places, p.lookups, 0, [&](int i) { return rows[i] * p.index_stride; });
    GT_UNROLL
    for (int i = 0; i < BIN_ITEMS; ++i) {
      rejected |= i < items && !places.valid[i];
      uint32_t bin = places.valid[i] ? places.offset[i] : 0;
      unsigned alike = lanes_alike(bin, p.bin_bits);
      T total = sum_alike(T(values[i]), alike);
      if (rank_among(alike) == 0) bins[bin] += total;
      __syncwarp();
    }
  }

  T* block_bins = reinterpret_cast<T*>(p.block_bins) + blockIdx.x;
  rejected = __syncthreads_or(rejected);
  if (threadIdx.x == 0) block_bins[p.bins * p.blocks] = rejected;
  for (int bin = threadIdx.x; bin < p.bins; bin += SUM_THREADS) {
    T total = all_bins[bin];
    for (int warp = 1; warp < WARPS; ++warp) total += all_bins[warp * p.bins + bin];
    block_bins[bin * p.blocks] = total;
  }
}

// A warp takes each bin, and the slots are keys.
template <class Value>
GT_DEVICE void empty_bins(const Sums& p) {
  using T = Total<Value>;
  uint64_t item = blockIdx.x * WARPS + threadIdx.x / WARP_SIZE;
  if (item >= p.count) return;
  auto offsets = offsets_at(p.axes, item);
  int64_t bin = offsets.of[SLOT] * p.columns + offsets.of[COLUMN];
  const T* block_bins = reinterpret_cast<const T*>(p.block_bins);
  bool rejected = false;
  T total = empty_total<Value>();
  for (int block = lane_id(); block < p.blocks; block += WARP_SIZE) {
    total += block_bins[bin * p.blocks + block];
    rejected |= block_bins[p.bins * p.blocks + block] != 0;
  }
  if (__any_sync(ALL_LANES, rejected)) return;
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
