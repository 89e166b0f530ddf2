// Loaded modules and their kernels.
#pragma once

#include "driver/devices.h"
#include "shim/runtime.h"

struct CUfunc_st {
  std::string name;  // "module:kernel"
  CUcontext context;
  const emulator::Kernel* kernel;
  emulator::Span module_shared;
  int static_shared;
  int max_dynamic_shared;
  uint64_t runs = 0;
};

namespace emulator {

int blocks_per_multiprocessor(CUfunction function, int threads, size_t dynamic_shared);

}  // namespace emulator
