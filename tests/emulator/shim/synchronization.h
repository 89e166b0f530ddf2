// Barriers, votes and shuffles.
#pragma once

#include "runtime.h"

constexpr int warpSize = 32;

inline void __syncthreads() { emulator::block_barrier(false); }
inline int __syncthreads_count(int vote) { return emulator::block_barrier(vote); }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
inline int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }
inline void __nanosleep(unsigned) { emulator::yield(); }
[[noreturn]] inline void __trap() { emulator::trap(); }

inline void __syncwarp(unsigned mask = ~0u) { emulator::warp_barrier(mask); }
inline unsigned __ballot_sync(unsigned mask, int vote) { return emulator::warp_ballot(mask, vote); }
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

// No convergence is promised, so a lane may always find itself alone.
inline unsigned __activemask() { return 1u << emulator::lane; }

namespace emulator {

template <class T>
uint64_t to_word(T value) {
  static_assert(sizeof(T) <= sizeof(uint64_t));
  uint64_t word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  return word;
}

// A source past the end of the caller's segment of `width` lanes gives its own value back.
template <class T>
T shuffle(unsigned mask, T value, int source, int width) {
  bool reachable = source < (lane & -width) + width;
  uint64_t word = warp_shuffle(mask, to_word(value), reachable ? source : lane);
  __builtin_memcpy(&value, &word, sizeof value);
  return value;
}

}  // namespace emulator

// The unary plus promotes narrow integers, as CUDA's overloads do.
template <class T>
auto __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  return emulator::shuffle(mask, +value, (emulator::lane & -width) | (source & (width - 1)), width);
}

template <class T>
auto __shfl_xor_sync(unsigned mask, T value, int flip, int width = warpSize) {
  return emulator::shuffle(mask, +value, emulator::lane ^ (flip & 31), width);
}

template <class T>
auto __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  return emulator::shuffle(mask, +value, emulator::lane + (delta & 31), width);
}

template <class T>
auto __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  int source = emulator::lane - (delta & 31);
  bool reachable = source >= (emulator::lane & -width);
  return emulator::shuffle(mask, +value, reachable ? source : emulator::lane, width);
}

template <class T>
unsigned __match_any_sync(unsigned mask, T value) {
  return emulator::warp_match(mask, emulator::to_word(+value));
}

#define GT_WARP_REDUCTION(T, name, reduction)                                  \
  inline T __reduce_##name##_sync(unsigned mask, T value) {                    \
    return emulator::warp_reduce(mask, value, emulator::Reduction::reduction); \
  }
GT_WARP_REDUCTION(int, add, add)
GT_WARP_REDUCTION(int, min, min)
GT_WARP_REDUCTION(int, max, max)
GT_WARP_REDUCTION(unsigned, add, add)
GT_WARP_REDUCTION(unsigned, min, min)
GT_WARP_REDUCTION(unsigned, max, max)
GT_WARP_REDUCTION(unsigned, and, bit_and)
GT_WARP_REDUCTION(unsigned, or, bit_or)
GT_WARP_REDUCTION(unsigned, xor, bit_xor)
#undef GT_WARP_REDUCTION
