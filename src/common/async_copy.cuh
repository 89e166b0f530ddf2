// Copies from global to shared memory that pass through no register, so many can be in flight.
#pragma once

#include "common/vector.cuh"

// Moves 16 bytes. Both addresses are aligned to that.
GT_DEVICE void start_async_copy(char* shared, const char* global) {
#ifdef __CUDACC__
  uint32_t target = uint32_t(__cvta_generic_to_shared(shared));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target), "l"(global) : "memory");
#else
  store(shared, load<Word<VECTOR_BYTES> >(global));
#endif
}

// Waits for this thread's copies. Other threads see them after a barrier.
GT_DEVICE void finish_async_copies() {
#ifdef __CUDACC__
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}
