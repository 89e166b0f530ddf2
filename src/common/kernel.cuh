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

// Parameters arrive through a cache that starts cold. Asking for its lines together, rather than
// each as it is needed, takes 0.1 us off a small kernel (H100).
template <class Params>
GT_DEVICE void prefetch_parameters(const Params& p) {
  constexpr int LINE_WORDS = 16, MOST_WORDS = 160, FIRST_BLOCKS = 128;
  if (blockIdx.x >= FIRST_BLOCKS) return;
  uint32_t bits = 0;
  GT_UNROLL
  for (int word = 0; word < MOST_WORDS && word < sizeof(Params) / 4; word += LINE_WORDS) {
    bits ^= reinterpret_cast<const uint32_t*>(&p)[word];
  }
  if (bits == 0x9e3779b9) __nanosleep(1);  // a harmless use, or the loads would be dropped
}

// The driver takes 0.3 us longer over parameters that are not a multiple of 16 bytes (H100).
template <class Params>
struct ParameterPadding {
  char unused[16 - sizeof(Params) % 16];
};

// Every kernel takes one struct by value, named `p`. The trailing arguments are its launch bounds.
#define GT_KERNEL(name, Params, ...) \
  GT_KERNEL_AFTER(wait_for_predecessor(), name, Params, __VA_ARGS__)

// A kernel that works out its offsets first, and calls `wait_for_predecessor` itself.
#define GT_EAGER_KERNEL(name, Params, ...) GT_KERNEL_AFTER(, name, Params, __VA_ARGS__)

#define GT_KERNEL_AFTER(first_step, name, Params, ...)                   \
  GT_DEVICE void name##_body(const Params& p);                           \
  extern "C" __global__ void __launch_bounds__(__VA_ARGS__)              \
      name(const __grid_constant__ Params p, ParameterPadding<Params>) { \
    prefetch_parameters(p);                                              \
    first_step;                                                          \
    name##_body(p);                                                      \
  }                                                                      \
  GT_DEVICE void name##_body(const Params& p)

// The block's dynamic shared memory, aligned to 16 bytes.
GT_DEVICE char* dynamic_shared() {
  extern __shared__ __align__(16) char gt_dynamic_shared[];
  return gt_dynamic_shared;
}

#else
#define GT_EAGER_KERNEL GT_KERNEL
#endif

// On compute capability 9.0 and later the comments below become instructions, and a kernel is
// launched as a programmatic dependent of its predecessor. It must wait before it touches global
// memory. Loads through __ldg or __restrict__ could be hoisted above the wait, so none uses them.
GT_DEVICE void wait_for_predecessor() {
#ifdef __CUDACC__
  asm volatile("// sm_90: griddepcontrol.wait;" ::: "memory");
  // A small grid lets its successor start up meanwhile. A large one would crowd the successor's
  // blocks onto the few multiprocessors that it leaves free.
  if (gridDim.x <= 32) asm volatile("// sm_90: griddepcontrol.launch_dependents;");
#endif
}

constexpr int WARP_SIZE = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;
