#include "driver/devices.h"

#include <cstdio>
#include <vector>

namespace emulator {
namespace {

bool initialized = false;
CUctx_st contexts[DEVICE_COUNT] = {{0}, {1}};
thread_local std::vector<CUcontext> context_stack;

int device_attribute(CUdevice_attribute attribute) {
  switch (attribute) {
#define ATTRIBUTE(name, value)     \
  case CU_DEVICE_ATTRIBUTE_##name: \
    return value;
    ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR, 9)
    ATTRIBUTE(COMPUTE_CAPABILITY_MINOR, 0)
    ATTRIBUTE(MULTIPROCESSOR_COUNT, multiprocessors)
    ATTRIBUTE(WARP_SIZE, 32)
    ATTRIBUTE(MAX_THREADS_PER_BLOCK, MAX_BLOCK_THREADS)
    ATTRIBUTE(MAX_BLOCK_DIM_X, MAX_BLOCK_THREADS)
    ATTRIBUTE(MAX_BLOCK_DIM_Y, MAX_BLOCK_THREADS)
    ATTRIBUTE(MAX_BLOCK_DIM_Z, MAX_BLOCK_DEPTH)
    ATTRIBUTE(MAX_GRID_DIM_X, MAX_GRID_X)
    ATTRIBUTE(MAX_GRID_DIM_Y, MAX_GRID_YZ)
    ATTRIBUTE(MAX_GRID_DIM_Z, MAX_GRID_YZ)
    ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR, THREADS_PER_SM)
    ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR, BLOCKS_PER_SM)
    ATTRIBUTE(MAX_REGISTERS_PER_BLOCK, 65536)
    ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR, 65536)
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK, SHARED_BY_DEFAULT)
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, SHARED_BY_OPT_IN)
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, SHARED_PER_SM)
    ATTRIBUTE(RESERVED_SHARED_MEMORY_PER_BLOCK, SHARED_RESERVED_PER_BLOCK)
    ATTRIBUTE(L2_CACHE_SIZE, 50 << 20)
    ATTRIBUTE(CLOCK_RATE, 1980000)
    ATTRIBUTE(MEMORY_CLOCK_RATE, 2619000)
    ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH, 5120)
    ATTRIBUTE(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 2)
    ATTRIBUTE(COMPUTE_MODE, CU_COMPUTEMODE_DEFAULT)
    ATTRIBUTE(COOPERATIVE_LAUNCH, 1)
    ATTRIBUTE(MEMORY_POOLS_SUPPORTED, 1)
    ATTRIBUTE(UNIFIED_ADDRESSING, 1)
    ATTRIBUTE(CAN_MAP_HOST_MEMORY, 1)
#undef ATTRIBUTE
    default:
      fail(CUDA_ERROR_INVALID_VALUE, "attribute %d is not emulated", attribute);
  }
}

}  // namespace

CUcontext primary_context(CUdevice device) {
  REQUIRE(initialized, CUDA_ERROR_NOT_INITIALIZED);
  REQUIRE(0 <= device && device < DEVICE_COUNT, CUDA_ERROR_INVALID_DEVICE);
  return &contexts[device];
}

CUcontext current_context() {
  REQUIRE(initialized, CUDA_ERROR_NOT_INITIALIZED);
  if (context_stack.empty()) fail(CUDA_ERROR_INVALID_CONTEXT, "this thread has no context");
  return context_stack.back();
}

EXPORTED void emulator_set_multiprocessors(int count) { multiprocessors = count; }

DRIVER_CALL(cuInit, unsigned flags) {
  REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE);
  initialized = true;
}

DRIVER_CALL(cuDeviceGetCount, int* count) {
  REQUIRE(initialized, CUDA_ERROR_NOT_INITIALIZED);
  *count = DEVICE_COUNT;
}

DRIVER_CALL(cuDeviceGetName, char* name, int length, CUdevice device) {
  snprintf(name, length, "Emulated GPU %d", primary_context(device)->device);
}

DRIVER_CALL(cuDeviceTotalMem, size_t* bytes, CUdevice device) {
  primary_context(device);
  *bytes = capacity;
}

DRIVER_CALL(cuDeviceGetAttribute, int* value, CUdevice_attribute attribute, CUdevice device) {
  primary_context(device);
  *value = device_attribute(attribute);
}

DRIVER_CALL(cuDevicePrimaryCtxRetain, CUcontext* context, CUdevice device) {
  *context = primary_context(device);
}

DRIVER_CALL(cuCtxGetCurrent, CUcontext* context) {
  REQUIRE(initialized, CUDA_ERROR_NOT_INITIALIZED);
  *context = context_stack.empty() ? nullptr : context_stack.back();
}

DRIVER_CALL(cuCtxSetCurrent, CUcontext context) {
  if (!context_stack.empty()) context_stack.pop_back();
  if (context) context_stack.push_back(context);
}

DRIVER_CALL(cuCtxPushCurrent, CUcontext context) {
  REQUIRE(context, CUDA_ERROR_INVALID_VALUE);
  context_stack.push_back(context);
}

DRIVER_CALL(cuCtxPopCurrent, CUcontext* context) {
  CUcontext popped = current_context();
  context_stack.pop_back();
  if (context) *context = popped;
}

}  // namespace emulator
