// Copies and fills, each checked against the allocation that it touches.
#include <cstring>

#include "driver/allocations.h"
#include "driver/streams.h"

namespace emulator {
namespace {

void* on_device(CUdeviceptr address, size_t size) {
  void* pointer = reinterpret_cast<void*>(address);
  check_range(pointer, size);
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

}  // namespace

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

DRIVER_CALL(cuMemcpyDtoH, void* target, CUdeviceptr source, size_t size) {
  cuMemcpyDtoHAsync_body(target, source, size, nullptr);
}

DRIVER_CALL(cuMemsetD8Async, CUdeviceptr target, unsigned char value, size_t count,
            CUstream stream) {
  current_context();
  void* bytes = on_device(target, count);
  enqueue(stream, [=] { memset(bytes, value, count); });
}

}  // namespace emulator
