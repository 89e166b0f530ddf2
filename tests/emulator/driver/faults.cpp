// Turns a kernel's bad accesses into launch errors.
#include <csignal>

#include "driver/allocations.h"
#include "driver/block.h"

namespace emulator {
namespace {

constexpr int FAULT_SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
struct sigaction previous_actions[NSIG];

// Kernels run only on the thread that holds the lock, but any thread may crash.
bool is_kernel_fault() { return Block::running && Block::running->host_thread == pthread_self(); }

void on_fault(int number, siginfo_t* info, void*) {
  if (!is_kernel_fault()) {
    // Pass it on once only: Python's faulthandler may in turn pass it back here.
    sigaction(number, &previous_actions[number], nullptr);
    previous_actions[number] = {};
    raise(number);
    return;
  }
  if (number == SIGFPE) {
    Block::running->abandon(CUDA_ERROR_LAUNCH_FAILED, "integer division by zero or overflow");
  }
  if (number == SIGILL) trap();
  Block::running->abandon(CUDA_ERROR_ILLEGAL_ADDRESS,
                          "illegal access to " + describe_address(info->si_addr) + ",");
}

// The start of what -fsanitize=alignment passes to its handler.
struct AlignmentCheck {
  const char* file;
  uint32_t line, column;
  const void* type;
  unsigned char log_alignment;
};

}  // namespace

void catch_kernel_faults() {
  struct sigaction action = {};
  action.sa_sigaction = on_fault;
  // The handler leaves by switching stacks, which would not unblock the signal.
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  for (int number : FAULT_SIGNALS) {
    struct sigaction previous;
    sigaction(number, &action, &previous);
    if (previous.sa_sigaction != on_fault) previous_actions[number] = previous;
  }
}

void trap() { Block::running->abandon(CUDA_ERROR_LAUNCH_FAILED, "trap"); }

EXPORTED void __ubsan_handle_type_mismatch_v1_abort(void* data, void* address) {
  auto& check = *static_cast<AlignmentCheck*>(data);
  char reason[512];
  snprintf(reason, sizeof reason, "%s:%u: misaligned %d-byte access to %p", check.file, check.line,
           1 << check.log_alignment, address);
  Block::running->abandon(CUDA_ERROR_MISALIGNED_ADDRESS, reason);
}

}  // namespace emulator
