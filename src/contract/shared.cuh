// What the contraction kernels have in common.
#pragma once

#include "common/handover.cuh"
#include "common/offsets.cuh"
#include "common/types.cuh"
#include "common/vector.cuh"
#include "contract/params.h"

// Hides that a value never changes. The compiler would otherwise keep it widened to a 64-bit byte
// offset, which spills.
GT_DEVICE int32_t afresh(int32_t value) {
  asm volatile("" : "+r"(value));
  return value;
}

// Lets the next kernel start up, once every block has got this far. It still waits for our results.
// Called near the end, this takes about 0.7 us off a short kernel (H100).
GT_DEVICE void release_successor() {
#ifdef __CUDACC__
  asm volatile("// sm_90: griddepcontrol.launch_dependents;");
#endif
}

template <int Operands>
GT_DEVICE const Axes<Operands, FULL_RANK>& group_at(const char* axes, uint32_t at) {
  return *reinterpret_cast<const Axes<Operands, FULL_RANK>*>(axes + at);
}

// Accesses that nvcc keeps whole. Through `store`, a tensor core's sum leaves in 32-bit pieces.
template <class T>
GT_DEVICE T element_at(const void* address) {
  return *static_cast<const T*>(address);
}

template <class T>
GT_DEVICE void set_element(void* address, T value) {
  if constexpr (is_same<T, complex64>) {
    *static_cast<uint64_t*>(address) =
        uint64_t(__float_as_uint(value.im)) << 32 | __float_as_uint(value.re);
  } else {
    *static_cast<T*>(address) = value;
  }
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
  return __syncthreads_or(threadIdx.x == 0 && arrive(arrivals, blocks));
}
