// The table of device and pinned allocations.
#pragma once

#include "driver/devices.h"

namespace emulator {

// Fails unless the bytes lie in one live allocation: pinned, or else on `device` if one is given.
constexpr CUdevice ANY_DEVICE = -1;
__attribute__((visibility("default"))) void check_range(const void* address, size_t size,
                                                        CUdevice device = ANY_DEVICE);

bool is_allocated(const void* address);
__attribute__((visibility("default"))) bool is_device_memory(const void* address);

// Checks the red zones of the allocation that `address` points into, if there is one.
void check_red_zones(const void* address);

// Says where `address` is in relation to the nearest allocation below it.
std::string describe_address(const void* address);

}  // namespace emulator
