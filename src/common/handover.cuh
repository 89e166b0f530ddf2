// Handing results from the blocks of a grid to the last of them.
#pragma once

#include "common/kernel.cuh"

// Counts an arrival, and returns whether it is the last of `expected`, which resets the counter.
// The last to arrive sees all that the others had written, or seen through a barrier.
GT_DEVICE bool arrive(uint32_t* counter, uint32_t expected) {
  uint32_t earlier;
#ifdef __CUDACC__
  // __threadfence would add a sequentially consistent fence, which is slower.
  asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;"
               : "=r"(earlier)
               : "l"(counter), "r"(expected - 1)
               : "memory");
#else
  earlier = *counter;
  *counter = (earlier + 1) % expected;
#endif
  return earlier == expected - 1;
}
