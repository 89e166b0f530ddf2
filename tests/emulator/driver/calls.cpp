// The entry table, and the counters and injected failures that tests control.
#include "driver/calls.h"

#include <chrono>
#include <cstdarg>
#include <cstdio>
#include <thread>

namespace emulator {
namespace {

using Counts = std::map<std::string, long, std::less<>>;

auto& call_counts = immortal<Counts>();
auto& launch_counts = immortal<Counts>();
auto& injected_failures = immortal<std::multimap<std::string, int, std::less<>>>();
auto& injected_delays = immortal<std::map<std::string, double, std::less<>>>();
auto& last_error = immortal<std::string>();

std::map<std::string, void*>& entries() {
  static auto& table = immortal<std::map<std::string, void*>>();
  return table;
}

// The text stays valid until the calling thread asks again.
const char* lend(std::string text) {
  thread_local std::string lent;
  lent = std::move(text);
  return lent.c_str();
}

const char* list(const Counts& counts) {
  std::lock_guard guard(the_lock);
  std::string lines;
  for (auto& [name, count] : counts) lines += name + " " + std::to_string(count) + "\n";
  return lend(lines);
}

}  // namespace

std::mutex& the_lock = immortal<std::mutex>();

void fail(int status, const char* format, ...) {
  char message[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  throw Failure{status, message};
}

int serve(const char* name, const std::function<void()>& body) {
  std::unique_lock guard(the_lock);
  ++call_counts[name];
  if (auto delay = injected_delays.find(name); delay != injected_delays.end()) {
    std::chrono::duration<double> seconds(injected_delays.extract(delay).mapped());
    guard.unlock();
    std::this_thread::sleep_for(seconds);
    guard.lock();
  }
  auto [injected, end] = injected_failures.equal_range(name);
  if (injected != end) return injected_failures.extract(injected).mapped();
  try {
    body();
    return 0;
  } catch (const Failure& failure) {
    last_error = name + (": " + failure.message);
    // A status alone rarely says enough. Failures that programs expect stay quiet.
    bool expected = failure.status == CUDA_ERROR_OUT_OF_MEMORY || failure.message.empty();
    if (!expected) fprintf(stderr, "emulator: %s\n", last_error.c_str());
    return failure.status;
  }
}

void count_launch(const std::string& name) { ++launch_counts[name]; }

void add_entry(const char* name, void* address) { entries()[name] = address; }

EXPORTED const char* emulator_calls() { return list(call_counts); }

EXPORTED const char* emulator_launched() { return list(launch_counts); }

EXPORTED const char* emulator_last_error() {
  std::lock_guard guard(the_lock);
  return lend(last_error);
}

EXPORTED void emulator_fail_next(const char* name, int status) {
  std::lock_guard guard(the_lock);
  injected_failures.emplace(name, status);
}

EXPORTED void emulator_delay_next(const char* name, double seconds) {
  std::lock_guard guard(the_lock);
  injected_delays[name] = seconds;
}

}  // namespace emulator

// Callers ask for a name without its suffix. Those that CUDA 13 revised have both forms here.
EXPORTED CUresult cuGetProcAddress(const char* name, void** address, int version, cuuint64_t,
                                   CUdriverProcAddressQueryResult* result) {
  auto& table = emulator::entries();
  auto found = version >= 13000 ? table.find(name + std::string("_v2")) : table.end();
  if (found == table.end()) found = table.find(name);
  *address = found == table.end() ? nullptr : found->second;
  if (result) {
    *result = *address ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  }
  return CUDA_SUCCESS;
}

// nvmath-python looks this one up with dlsym.
EXPORTED CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

namespace emulator {
DRIVER_CALL(cuDriverGetVersion, int* version) { ::cuDriverGetVersion(version); }
}  // namespace emulator
