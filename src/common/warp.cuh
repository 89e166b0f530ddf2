// Shuffles of any plain value, and sums over a warp or a block in a fixed order.
#pragma once

#include "common/kernel.cuh"
#include "common/vector.cuh"

// Applies a 32-bit shuffle to each word of `value`.
template <class T, class Shuffle>
GT_DEVICE T shuffle_words(const T& value, Shuffle shuffle_word) {
  constexpr int WORDS = (sizeof(T) + 3) / 4;
  struct Words {
    uint32_t at[WORDS];
  };
  Words words = reinterpret<Words>(value);
  GT_UNROLL
  for (int i = 0; i < WORDS; ++i) words.at[i] = shuffle_word(words.at[i]);
  return reinterpret<T>(words);
}

// The value held by `lane`. All 32 lanes must call this, and each function below.
template <class T>
GT_DEVICE T shuffle(const T& value, int lane) {
  return shuffle_words(value, [=](uint32_t word) { return __shfl_sync(ALL_LANES, word, lane); });
}

// The value held by the lane whose number differs from ours in `bits`.
template <class T>
GT_DEVICE T shuffle_xor(const T& value, int bits) {
  return shuffle_words(value,
                       [=](uint32_t word) { return __shfl_xor_sync(ALL_LANES, word, bits); });
}

// Gives each lane the sum over its aligned group of `width` lanes, a power of two.
template <class T>
GT_DEVICE T warp_sum(T value, int width = WARP_SIZE) {
  for (int bit = 1; bit < width; bit *= 2) value = value + shuffle_xor(value, bit);
  return value;
}

// Gives each thread the sum over a block of whole warps. `shared` has a slot for each warp, and is
// free for reuse on return.
template <class T>
GT_DEVICE T block_sum(T value, T* shared) {
  uint32_t lane = threadIdx.x % WARP_SIZE;
  value = warp_sum(value);
  if (lane == 0) shared[threadIdx.x / WARP_SIZE] = value;
  __syncthreads();
  value = lane < blockDim.x / WARP_SIZE ? shared[lane] : T{};
  __syncthreads();
  return warp_sum(value);
}
