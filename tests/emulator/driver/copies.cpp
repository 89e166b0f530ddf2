// Copies and fills, each checked against the allocation that it touches.
#include <algorithm>
#include <cstring>

#include "driver/allocations.h"
#include "driver/streams.h"

namespace emulator {
namespace {

void* on_device(CUdeviceptr address, size_t size, CUdevice device = ANY_DEVICE) {
  void* pointer = reinterpret_cast<void*>(address);
  check_range(pointer, size, device);
  return pointer;
}

template <class Pointer>
Pointer on_host(Pointer address) {
  REQUIRE(!is_device_memory(address), CUDA_ERROR_INVALID_VALUE);
  return address;
}

void copy(void* target, const void* source, size_t size, CUstream stream) {
  current_context();
  if (size == 0) return;
  for (const void* side : {static_cast<const void*>(target), source}) {
    if (is_allocated(side)) {
      check_range(side, size);
    } else {
      forbid_capture(stream, "copying pageable host memory");
    }
  }
  auto distance = static_cast<char*>(target) - static_cast<const char*>(source);
  bool overlaps = distance != 0 && size_t(std::abs(distance)) < size;
  REQUIRE(!overlaps, CUDA_ERROR_INVALID_VALUE);
  enqueue(stream, [=] { memmove(target, source, size); });
}

template <class T>
void fill(CUdeviceptr address, T value, size_t count, CUstream stream) {
  current_context();
  REQUIRE(address % sizeof(T) == 0, CUDA_ERROR_INVALID_VALUE);
  T* target = static_cast<T*>(on_device(address, count * sizeof(T)));
  enqueue(stream, [=] { std::fill_n(target, count, value); });
}

}  // namespace

DRIVER_CALL(cuMemcpyAsync, CUdeviceptr target, CUdeviceptr source, size_t size, CUstream stream) {
  copy(reinterpret_cast<void*>(target), reinterpret_cast<void*>(source), size, stream);
}

DRIVER_CALL(cuMemcpyHtoDAsync, CUdeviceptr target, const void* source, size_t size,
            CUstream stream) {
  copy(on_device(target, size), on_host(source), size, stream);
}

DRIVER_CALL(cuMemcpyDtoHAsync, void* target, CUdeviceptr source, size_t size, CUstream stream) {
  copy(on_host(target), on_device(source, size), size, stream);
}

DRIVER_CALL(cuMemcpyDtoDAsync, CUdeviceptr target, CUdeviceptr source, size_t size,
            CUstream stream) {
  copy(on_device(target, size), on_device(source, size), size, stream);
}

DRIVER_CALL(cuMemcpyPeerAsync, CUdeviceptr target, CUcontext target_context, CUdeviceptr source,
            CUcontext source_context, size_t size, CUstream stream) {
  REQUIRE(target_context && source_context, CUDA_ERROR_INVALID_CONTEXT);
  copy(on_device(target, size, target_context->device),
       on_device(source, size, source_context->device), size, stream);
}

DRIVER_CALL(cuMemcpy, CUdeviceptr target, CUdeviceptr source, size_t size) {
  cuMemcpyAsync_body(target, source, size, nullptr);
}

DRIVER_CALL(cuMemcpyHtoD, CUdeviceptr target, const void* source, size_t size) {
  cuMemcpyHtoDAsync_body(target, source, size, nullptr);
}

DRIVER_CALL(cuMemcpyDtoH, void* target, CUdeviceptr source, size_t size) {
  cuMemcpyDtoHAsync_body(target, source, size, nullptr);
}

DRIVER_CALL(cuMemcpyDtoD, CUdeviceptr target, CUdeviceptr source, size_t size) {
  cuMemcpyDtoDAsync_body(target, source, size, nullptr);
}

DRIVER_CALL(cuMemcpyPeer, CUdeviceptr target, CUcontext target_context, CUdeviceptr source,
            CUcontext source_context, size_t size) {
  cuMemcpyPeerAsync_body(target, target_context, source, source_context, size, nullptr);
}

#define FILL_CALLS(bits, T)                                                      \
  DRIVER_CALL(cuMemsetD##bits##Async, CUdeviceptr target, T value, size_t count, \
              CUstream stream) {                                                 \
    fill(target, value, count, stream);                                          \
  }
FILL_CALLS(8, unsigned char)
FILL_CALLS(16, unsigned short)
FILL_CALLS(32, unsigned)
#undef FILL_CALLS

DRIVER_CALL(cuMemsetD8, CUdeviceptr target, unsigned char value, size_t count) {
  fill(target, value, count, nullptr);
}

DRIVER_CALL(cuMemsetD32, CUdeviceptr target, unsigned value, size_t count) {
  fill(target, value, count, nullptr);
}

}  // namespace emulator
