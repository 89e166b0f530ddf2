// Schedules the threads of one block.
//
// A thread runs until it waits, and a warp runs as far as it can before the next one starts. That
// is as far from lockstep as the hardware may get, so a missing barrier gives a wrong result.
#pragma once

#include <pthread.h>

#include <vector>

#include "driver/calls.h"
#include "driver/guarded_buffer.h"
#include "shim/runtime.h"

namespace emulator {

constexpr int LANES = 32;

struct Launch {
  const Kernel* kernel;
  const void* params;
  uint3 grid, block;
  size_t dynamic_shared;
  Span static_shared;
  bool cooperative;
  bool backwards;
};

// Completes a warp rendezvous, given the record that each of the `lanes` brought to it.
using Combine = void (*)(void* const records[LANES], unsigned lanes);

class Block {
 public:
  explicit Block(const Launch& launch);

  void start(uint3 index, bool backwards);

  // Runs until every thread has exited (true) or is waiting for one that polls (false).
  bool resume();

  // Grows with each exit, barrier and rendezvous.
  uint64_t progress() const { return progress_; }

  // These are for the running thread.
  static Block* running;
  const pthread_t host_thread = pthread_self();
  int barrier(bool vote);
  void rendezvous(unsigned mask, void* record, Combine combine);
  void yield();
  [[noreturn]] void abandon(int status, const std::string& reason);

 private:
  struct Thread {
    void* context;
    uint3 index;
    int id;
  };

  struct Warp {
    unsigned alive, waiting;
    unsigned masks[LANES];
    Combine combines[LANES];
    void* records[LANES];
  };

  static void run_new_threads();
  void enter(Thread* thread);
  void exit_thread();
  void* next_context();
  void suspend();
  void wake(int warp, unsigned lanes);
  void release_barrier();
  void try_release_warp(int warp, int lane);
  [[noreturn]] void report_deadlock() const;

  const Launch& launch_;
  GuardedBuffer shared_;
  std::vector<Thread> threads_;
  std::vector<Warp> warps_;
  std::vector<Thread*> ready_;  // The last runs first.
  std::vector<Thread*> polling_;
  Thread* current_;
  void* host_context_;
  char* newest_stack_;
  uint3 index_;
  bool backwards_;
  int unstarted_, alive_, at_barrier_, votes_, last_votes_;
  uint64_t progress_ = 0;
  Failure failure_ = {};
};

// Runs the whole grid, and throws a Failure if a thread faults or the grid cannot finish.
void run_grid(const Launch& launch);

// Makes a crash inside a kernel fail its launch instead of ending the process.
void catch_kernel_faults();

}  // namespace emulator
