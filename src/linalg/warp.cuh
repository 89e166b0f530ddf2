// A warp's place in its block, and a maximum that every lane receives.
#pragma once

#include "common/warp.cuh"

GT_DEVICE int lane_index() { return threadIdx.x % WARP_SIZE; }
GT_DEVICE int warp_index() { return threadIdx.x / WARP_SIZE; }
GT_DEVICE int warp_count() { return blockDim.x / WARP_SIZE; }

template <class T>
GT_DEVICE T warp_max(T value) {
  for (int bit = 1; bit < WARP_SIZE; bit *= 2) {
    T other = shuffle_xor(value, bit);
    value = other > value ? other : value;
  }
  return value;
}
