#include "driver/fibers.h"

#include <sys/mman.h>

#include <cstdlib>
#include <vector>

#include "driver/calls.h"

// Only the callee-saved registers: kernels never change the floating-point control words.
asm(R"(
  .pushsection .text
  .globl switch_fiber
  .hidden switch_fiber
  .type switch_fiber, @function
switch_fiber:
  push %rbp
  push %rbx
  push %r12
  push %r13
  push %r14
  push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15
  pop %r14
  pop %r13
  pop %r12
  pop %rbx
  pop %rbp
  ret
  .popsection
)");

namespace emulator {
namespace {

constexpr int SAVED_REGISTERS = 6;

// Not a power of two, or the tops of all stacks would compete for the same cache sets.
constexpr size_t STACK_SIZE = (64 << 10) + 448;
constexpr size_t STACKS_PER_MAPPING = 1024;

auto& all_stacks = immortal<std::vector<char*>>();
auto& released_stacks = immortal<std::vector<char*>>();
size_t stacks_taken = 0;

void map_more_stacks() {
  size_t size = STACK_SIZE * STACKS_PER_MAPPING;
  void* mapping = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) {
    perror("emulator: mapping stacks");
    abort();
  }
  // Most of each stack is never touched.
  madvise(mapping, size, MADV_NOHUGEPAGE);
  for (size_t i = 1; i <= STACKS_PER_MAPPING; ++i) {
    all_stacks.push_back(static_cast<char*>(mapping) + i * STACK_SIZE);
  }
}

}  // namespace

char* take_stack() {
  if (!released_stacks.empty()) {
    char* top = released_stacks.back();
    released_stacks.pop_back();
    return top;
  }
  if (stacks_taken == all_stacks.size()) map_more_stacks();
  return all_stacks[stacks_taken++];
}

void release_stack(char* top) { released_stacks.push_back(top); }

void release_all_stacks() {
  released_stacks.clear();
  stacks_taken = 0;
}

void* start_fiber(char* stack_top, void (*entry)()) {
  void** frame = reinterpret_cast<void**>(stack_top);
  *--frame = nullptr;  // Where `entry` would return to, which also aligns its frame.
  *--frame = reinterpret_cast<void*>(entry);
  return frame - SAVED_REGISTERS;
}

}  // namespace emulator
