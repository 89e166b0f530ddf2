// The emulated devices, each modelled on an H100, and their primary contexts.
#pragma once

#include "driver/calls.h"

struct CUctx_st {
  CUdevice device;
};

namespace emulator {

constexpr int DEVICE_COUNT = 2;
constexpr int MAX_BLOCK_THREADS = 1024;
constexpr int MAX_BLOCK_DEPTH = 64;
constexpr int MAX_GRID_X = 0x7fffffff;
constexpr int MAX_GRID_YZ = 65535;
constexpr int THREADS_PER_SM = 2048;
constexpr int BLOCKS_PER_SM = 32;
constexpr int SHARED_PER_SM = 228 << 10;
constexpr int SHARED_RESERVED_PER_BLOCK = 1 << 10;
constexpr int SHARED_BY_DEFAULT = 48 << 10;
constexpr int SHARED_BY_OPT_IN = 227 << 10;

inline int multiprocessors = 132;
inline size_t capacity = size_t(4) << 30;

CUcontext primary_context(CUdevice device);

// Fails if the calling thread has none.
__attribute__((visibility("default"))) CUcontext current_context();

}  // namespace emulator
