// How kernels and device functions are declared.
//
// The emulator compiles the same sources with a host compiler and supplies its own form of
// everything in the __CUDACC__ branch.
#pragma once

#include <stdint.h>

#ifdef __CUDACC__

#define GT_DEVICE __device__ __forceinline__

// For long functions with several callers: one copy keeps the driver's compile time short.
#define GT_OUTLINED __device__ __noinline__

#define GT_UNROLL _Pragma("unroll")
#define GT_NO_UNROLL _Pragma("unroll 1")

// On compute capability 9.0 and later the comments below become instructions, and a kernel is
// launched as a programmatic dependent of its predecessor. Loads through __ldg or __restrict__
// could be hoisted above the wait, so kernels use neither.
GT_DEVICE void follow_predecessor() {
  asm volatile("// sm_90: griddepcontrol.wait;" ::: "memory");
  // A small grid lets its successor start up meanwhile. A large one would crowd the successor's
  // blocks onto the few multiprocessors that it leaves free.
  if (gridDim.x <= 32) asm volatile("// sm_90: griddepcontrol.launch_dependents;");
}

// Every kernel takes one struct by value, named `p`. The trailing arguments are its launch bounds.
#define GT_KERNEL(name, Params, ...)                        \
  GT_DEVICE void name##_body(const Params& p);              \
  extern "C" __global__ void __launch_bounds__(__VA_ARGS__) \
      name(const __grid_constant__ Params p) {              \
    follow_predecessor();                                   \
    name##_body(p);                                         \
  }                                                         \
  GT_DEVICE void name##_body(const Params& p)

// The block's dynamic shared memory, aligned to 16 bytes.
GT_DEVICE char* dynamic_shared() {
  extern __shared__ __align__(16) char gt_dynamic_shared[];
  return gt_dynamic_shared;
}

#endif

constexpr int WARP_SIZE = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;
