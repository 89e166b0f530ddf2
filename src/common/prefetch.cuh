// A hint that global memory will soon be read.
#pragma once

#include "common/kernel.cuh"

GT_DEVICE void prefetch_to_l1([[maybe_unused]] const void* address) {
#ifdef __CUDACC__
  asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
#endif
}
