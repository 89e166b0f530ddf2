// Shared memory by its own 32-bit addresses, and copies into it that pass through no register.
//
// With pointers, ptxas works out the base of shared memory again for every access.
#pragma once

#include "common/vector.cuh"

// The first address in dynamic shared memory that is a multiple of `alignment`.
GT_DEVICE uint32_t aligned_shared_address(uint32_t alignment) {
#ifdef __CUDACC__
  return (uint32_t(__cvta_generic_to_shared(dynamic_shared())) + alignment - 1) & -alignment;
#else
  return 0;
#endif
}

template <class T>
GT_DEVICE T* shared_pointer(uint32_t address) {
#ifdef __CUDACC__
  return static_cast<T*>(__cvta_shared_to_generic(address));
#else
  return reinterpret_cast<T*>(dynamic_shared() + address);
#endif
}

// Copies source[index], of 4, 8 or 16 bytes, through the L1 cache. Writes zeros unless `wanted`.
template <class T>
GT_DEVICE void start_copy(uint32_t target, const T* source, int32_t index, bool wanted) {
#ifdef __CUDACC__
  asm volatile(
      "{ .reg .u64 address; mad.wide.s32 address, %2, %3, %1;"
      " cp.async.ca.shared.global [%0], [address], %3, %4; }" ::"r"(target),
      "l"(source), "r"(index), "n"(sizeof(T)), "r"(wanted ? uint32_t(sizeof(T)) : 0)
      : "memory");
#else
  *shared_pointer<T>(target) = wanted ? source[index] : T{};
#endif
}

// Closes a group of this thread's copies, which may be empty.
GT_DEVICE void end_copy_group() {
#ifdef __CUDACC__
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all but the latest `Pending` of this thread's groups.
template <int Pending>
GT_DEVICE void finish_copy_groups() {
#ifdef __CUDACC__
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}
