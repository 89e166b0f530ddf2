// Ranks within a warp, prefix sums within a block, and searches in the result.
#pragma once

#include "common/warp.cuh"

GT_DEVICE int lane_id() { return threadIdx.x % WARP_SIZE; }

// How many of `lanes` come before this one.
GT_DEVICE int rank_among(unsigned lanes) { return __popc(lanes & ((1u << lane_id()) - 1)); }

// The lanes whose label equals ours in its low `bits`. All 32 lanes must call this.
GT_DEVICE unsigned lanes_alike(uint32_t label, int bits) {
  unsigned alike = ALL_LANES;
  for (int bit = 0; bit < bits; ++bit) {
    bool set = label >> bit & 1;
    unsigned votes = __ballot_sync(ALL_LANES, set);
    alike &= set ? votes : ~votes;
  }
  return alike;
}

template <class T>
struct Prefix {
  T before;  // the sum over the threads before this one
  T total;
};

// `shared` has a slot for each warp, and is in use until the block's next barrier.
template <int Threads, class T, class Add>
GT_DEVICE Prefix<T> block_prefix(T value, T* shared, Add add) {
  GT_UNROLL
  for (int step = 1; step < WARP_SIZE; step *= 2) {
    T earlier = __shfl_up_sync(ALL_LANES, value, step);
    if (lane_id() >= step) value = add(earlier, value);
  }
  if (lane_id() == WARP_SIZE - 1) shared[threadIdx.x / WARP_SIZE] = value;
  value = __shfl_up_sync(ALL_LANES, value, 1);
  __syncthreads();
  Prefix<T> prefix = {};
  GT_UNROLL
  for (uint32_t warp = 0; warp < Threads / WARP_SIZE; ++warp) {
    if (warp == threadIdx.x / WARP_SIZE) prefix.before = prefix.total;
    prefix.total = add(prefix.total, shared[warp]);
  }
  if (lane_id()) prefix.before = add(prefix.before, value);
  return prefix;
}

template <int Threads, class T>
GT_DEVICE Prefix<T> block_prefix(T value, T* shared) {
  return block_prefix<Threads>(value, shared, [](T a, T b) { return a + b; });
}

// The first position in [begin, end) where `is_before` fails, which it then does to the end.
template <class Predicate>
GT_DEVICE int64_t partition_point(int64_t begin, int64_t end, Predicate is_before) {
  while (begin < end) {
    int64_t middle = uint64_t(begin + end) / 2;
    if (is_before(middle)) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

// How many of `length` ascending numbers are at most `limit`.
GT_DEVICE int64_t count_up_to(const int64_t* ascending, int64_t length, int64_t limit) {
  return partition_point(0, length, [=](int64_t i) { return ascending[i] <= limit; });
}
