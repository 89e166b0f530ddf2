// What the contraction kernels have in common.
#pragma once

#include "common/offsets.cuh"
#include "common/types.cuh"
#include "common/vector.cuh"
#include "contract/params.h"

template <int Operands>
GT_DEVICE const Axes<Operands, FULL_RANK>& group_at(const char* axes, uint32_t at) {
  return *reinterpret_cast<const Axes<Operands, FULL_RANK>*>(axes + at);
}

// sum + a * b, written so that every product fuses with an addition.
template <class T>
GT_DEVICE T multiply_add(T a, T b, T sum) {
  if constexpr (is_complex<T>) {
    return {sum.re + a.re * b.re - a.im * b.im, sum.im + a.re * b.im + a.im * b.re};
  } else {
    return sum + a * b;
  }
}

// Whether this block is the last of `blocks` to get here, in which case it can read what they all
// wrote. Which block that is varies, but the order in which it adds their sums does not.
GT_DEVICE bool arrives_last(uint32_t* arrivals, uint32_t blocks) {
  __syncthreads();
  bool last = false;
  if (threadIdx.x == 0) {
    __threadfence();
    last = atomicInc(arrivals, blocks - 1) == blocks - 1;
    __threadfence();
  }
  return __syncthreads_or(last);
}
