#include "driver/allocations.h"

#include <algorithm>

#include "driver/guarded_buffer.h"
#include "driver/streams.h"

// Pools hold nothing back: what they reserve is what is in use.
struct CUmemPoolHandle_st {
  CUdevice device;
  cuuint64_t release_threshold = 0;
  cuuint64_t used = 0;
  cuuint64_t peak = 0;
};

namespace emulator {
namespace {

constexpr size_t ALLOCATION_ALIGNMENT = 256;

struct Allocation {
  Allocation(size_t size, CUcontext context, bool pinned, CUmemoryPool pool)
      : buffer(size, ALLOCATION_ALIGNMENT), context(context), pinned(pinned), pool(pool) {}

  GuardedBuffer buffer;
  CUcontext context;
  bool pinned;
  CUmemoryPool pool;
  std::weak_ptr<Capture> capture;
};

auto& allocations = immortal<std::map<const char*, std::shared_ptr<Allocation>>>();
size_t live_bytes[DEVICE_COUNT];

Allocation* at_or_below(const void* address) {
  auto above = allocations.upper_bound(static_cast<const char*>(address));
  return above == allocations.begin() ? nullptr : std::prev(above)->second.get();
}

size_t offset_in(const Allocation& allocation, const void* address) {
  return static_cast<const char*>(address) - allocation.buffer.data();
}

Allocation* containing(const void* address) {
  Allocation* found = at_or_below(address);
  return found && offset_in(*found, address) < found->buffer.size() ? found : nullptr;
}

Allocation& add_allocation(size_t size, CUcontext context, bool pinned, CUmemoryPool pool) {
  auto allocation = std::make_shared<Allocation>(size, context, pinned, pool);
  return *(allocations[allocation->buffer.data()] = allocation);
}

size_t free_bytes(CUdevice device) { return capacity - std::min(capacity, live_bytes[device]); }

Allocation& allocate_on_device(size_t size, CUdevice device, CUmemoryPool pool) {
  REQUIRE(size <= free_bytes(device), CUDA_ERROR_OUT_OF_MEMORY);
  Allocation& allocation = add_allocation(size, primary_context(device), false, pool);
  live_bytes[device] += size;
  if (pool) {
    pool->used += size;
    pool->peak = std::max(pool->peak, pool->used);
  }
  return allocation;
}

Allocation& starting_at(const void* address, bool pinned) {
  auto found = allocations.find(static_cast<const char*>(address));
  if (found == allocations.end() || found->second->pinned != pinned) {
    fail(CUDA_ERROR_INVALID_VALUE, "cannot free %s", describe_address(address).c_str());
  }
  return *found->second;
}

std::shared_ptr<Allocation> release(Allocation& allocation) {
  auto owner = allocations.extract(allocation.buffer.data()).mapped();
  if (!allocation.pinned) live_bytes[allocation.context->device] -= allocation.buffer.size();
  if (allocation.pool) allocation.pool->used -= allocation.buffer.size();
  allocation.buffer.check("freed memory");
  return owner;
}

}  // namespace

bool is_allocated(const void* address) { return containing(address); }

bool is_device_memory(const void* address) {
  Allocation* allocation = containing(address);
  return allocation && !allocation->pinned;
}

std::string describe_address(const void* address) {
  char text[128];
  Allocation* below = at_or_below(address);
  if (below && offset_in(*below, address) < below->buffer.size() + (1 << 16)) {
    snprintf(text, sizeof text, "%p, byte %zu of an allocation of %zu bytes", address,
             offset_in(*below, address), below->buffer.size());
  } else {
    snprintf(text, sizeof text, "%p, which is in no live allocation", address);
  }
  return text;
}

void check_range(const void* address, size_t size, CUdevice device) {
  if (size == 0) return;
  Allocation* allocation = containing(address);
  if (!allocation || size > allocation->buffer.size() - offset_in(*allocation, address)) {
    fail(CUDA_ERROR_INVALID_VALUE, "cannot access %zu bytes at %s", size,
         describe_address(address).c_str());
  }
  if (device != ANY_DEVICE && !allocation->pinned && allocation->context->device != device) {
    fail(CUDA_ERROR_INVALID_VALUE, "%p is not on device %d", address, device);
  }
}

void check_red_zones(const void* address) {
  if (Allocation* allocation = containing(address)) allocation->buffer.check("device memory");
}

EXPORTED size_t emulator_live_bytes(int device) {
  std::lock_guard guard(the_lock);
  return live_bytes[device];
}

EXPORTED size_t emulator_exchange_capacity(size_t bytes) {
  std::lock_guard guard(the_lock);
  std::swap(capacity, bytes);
  return bytes;
}

DRIVER_CALL(cuMemGetInfo, size_t* free, size_t* total) {
  *free = free_bytes(current_context()->device);
  *total = capacity;
}

DRIVER_CALL(cuMemAlloc, CUdeviceptr* address, size_t size) {
  REQUIRE(size > 0, CUDA_ERROR_INVALID_VALUE);
  forbid_strict_capture();
  *address =
      CUdeviceptr(allocate_on_device(size, current_context()->device, nullptr).buffer.data());
}

DRIVER_CALL(cuMemFree, CUdeviceptr address) {
  forbid_strict_capture();
  if (address) release(starting_at(reinterpret_cast<void*>(address), false));
}

DRIVER_CALL(cuMemAllocFromPoolAsync, CUdeviceptr* address, size_t size, CUmemoryPool pool,
            CUstream stream) {
  REQUIRE(pool, CUDA_ERROR_INVALID_VALUE);
  auto& capture = resolve(stream).capture;
  *address = 0;
  if (size == 0) return;
  Allocation& allocation = allocate_on_device(size, pool->device, pool);
  allocation.capture = capture;
  *address = CUdeviceptr(allocation.buffer.data());
}

DRIVER_CALL(cuMemFreeAsync, CUdeviceptr address, CUstream stream) {
  auto& capture = resolve(stream).capture;
  if (!address) return;
  Allocation& allocation = starting_at(reinterpret_cast<void*>(address), false);
  if (!capture) return void(release(allocation));
  if (allocation.capture.lock() != capture) {
    fail(CUDA_ERROR_INVALID_VALUE, "a capture can free only what it allocated");
  }
  // The graph uses the address at every launch, so the memory lasts as long as the graph.
  std::shared_ptr<void> lease(nullptr, [&allocation](void*) {
    try {
      release(allocation);
    } catch (const Failure& overrun) {
      fprintf(stderr, "emulator: %s\n", overrun.message.c_str());
    }
  });
  enqueue(stream, [lease, &allocation] { allocation.buffer.poison(); });
}

DRIVER_CALL(cuMemHostAlloc, void** address, size_t size, unsigned) {
  forbid_strict_capture();
  *address = add_allocation(size, current_context(), true, nullptr).buffer.data();
}

DRIVER_CALL(cuPointerGetAttribute, void* value, CUpointer_attribute attribute,
            CUdeviceptr address) {
  Allocation* allocation = containing(reinterpret_cast<void*>(address));
  if (!allocation) throw Failure{CUDA_ERROR_INVALID_VALUE};
  auto answer = [value](auto result) { *static_cast<decltype(result)*>(value) = result; };
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return answer(allocation->pool ? nullptr : allocation->context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return answer(allocation->pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return answer(allocation->context->device);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return answer(address);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return answer(0u);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return answer(allocation->buffer.data());
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return answer(allocation->buffer.size());
    default:
      fail(CUDA_ERROR_INVALID_VALUE, "attribute %d is not emulated", attribute);
  }
}

DRIVER_CALL(cuMemPoolCreate, CUmemoryPool* pool, const CUmemPoolProps* properties) {
  REQUIRE(properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED, CUDA_ERROR_INVALID_VALUE);
  REQUIRE(properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE, CUDA_ERROR_INVALID_VALUE);
  *pool = new CUmemPoolHandle_st{primary_context(properties->location.id)->device};
}

DRIVER_CALL(cuMemPoolTrimTo, CUmemoryPool pool, size_t) { REQUIRE(pool, CUDA_ERROR_INVALID_VALUE); }

DRIVER_CALL(cuMemPoolSetAttribute, CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  REQUIRE(pool && value, CUDA_ERROR_INVALID_VALUE);
  if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
    pool->release_threshold = *static_cast<cuuint64_t*>(value);
  } else if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH) {
    pool->peak = pool->used;
  }
}

DRIVER_CALL(cuMemPoolGetAttribute, CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  REQUIRE(pool && value, CUDA_ERROR_INVALID_VALUE);
  auto answer = [value](cuuint64_t result) { *static_cast<cuuint64_t*>(value) = result; };
  switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
      return answer(pool->release_threshold);
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
      return answer(pool->used);
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
      return answer(pool->peak);
    default:
      fail(CUDA_ERROR_INVALID_VALUE, "attribute %d is not emulated", attribute);
  }
}

}  // namespace emulator
