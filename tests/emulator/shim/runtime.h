// What a compiled kernel module needs from the stand-in driver, and what it offers to it.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct uint3 {
  unsigned x, y, z;
};

#pragma GCC visibility push(default)

// Plain globals are enough: one launch runs at a time, on one host thread.
extern uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

// GT_KERNEL exports one of these as `gt_kernel_<name>`.
struct Kernel {
  void (*body)(const void* params);
  size_t params_size;
  unsigned max_threads;
};

struct Span {
  char* begin;
  char* end;
};

enum class Reduction { add, min, max, bit_and, bit_or, bit_xor };

extern char* dynamic_shared_memory;
extern int lane;

// Returns how many threads voted true.
int block_barrier(bool vote);
void yield();
[[noreturn]] void trap();

void warp_barrier(unsigned mask);
uint64_t warp_shuffle(unsigned mask, uint64_t value, int source_lane);
unsigned warp_ballot(unsigned mask, bool vote);
unsigned warp_match(unsigned mask, uint64_t value);
int64_t warp_reduce(unsigned mask, int64_t value, Reduction reduction);

// One rendezvous of the whole warp, after which `all_lanes` holds each lane's `size` bytes.
void warp_gather(const void* mine, size_t size, void* all_lanes);

}  // namespace emulator

#pragma GCC visibility pop
