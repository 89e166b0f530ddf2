// Stacks, and switching between them, on x86-64.
#pragma once

namespace emulator {

// Saves the running context in `*from` and continues `to`.
extern "C" void switch_fiber(void** from, void* to);

// Returns the top of a free stack.
char* take_stack();
void release_stack(char* top);

// Frees every stack, including those of a launch that was abandoned.
void release_all_stacks();

// A context that calls `entry`, which must never return.
void* start_fiber(char* stack_top, void (*entry)());

}  // namespace emulator
