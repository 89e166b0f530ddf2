// Included ahead of every kernel source: the host form of what nvcc provides.
#ifndef GT_EMULATOR_SHIM
#define GT_EMULATOR_SHIM

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <type_traits>

#define __host__
#define __device__
#define __constant__ const
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) ((void)0)
// Other threads write through such pointers while this one waits at a barrier.
#define __restrict__
#define __shared__ static

#include "arithmetic.h"
#include "bits.h"
#include "memory_access.h"
#include "runtime.h"
#include "synchronization.h"
#include "vectors.h"

#define GT_DEVICE inline
#define GT_OUTLINED __attribute__((noinline))
#define GT_UNROLL
#define GT_NO_UNROLL

// The second macro lets `name` itself be a macro.
#define GT_KERNEL(name, Params, ...) GT_EMULATED_KERNEL(name, Params, __VA_ARGS__)
#define GT_EMULATED_KERNEL(name, Params, ...)                                                   \
  static void gt_body_##name(const Params& p);                                                  \
  extern "C" __attribute__((visibility("default"))) const emulator::Kernel gt_kernel_##name = { \
      reinterpret_cast<void (*)(const void*)>(gt_body_##name), sizeof(Params),                  \
      emulator::max_threads(__VA_ARGS__)};                                                      \
  static void gt_body_##name(const Params& p)

inline char* dynamic_shared() { return emulator::dynamic_shared_memory; }

namespace emulator {

constexpr unsigned max_threads(unsigned threads, unsigned /*min_blocks*/ = 0) { return threads; }

// A module's only mutable statics are its __shared__ variables, so they make up its .bss.
extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[];
extern "C" __attribute__((visibility("default"))) const Span gt_static_shared = {__bss_start, _end};

}  // namespace emulator

#endif
