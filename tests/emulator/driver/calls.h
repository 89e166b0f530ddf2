// How a call enters the emulator: it is serialised, counted, and turns a Failure into a status.
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <functional>
#include <map>
#include <mutex>
#include <string>

#define EXPORTED extern "C" __attribute__((visibility("default")))

#pragma GCC visibility push(default)
namespace emulator {

struct Failure {
  int status;
  std::string message;
};

[[noreturn]] __attribute__((format(printf, 2, 3))) void fail(int status, const char* format, ...);

// Runs `body` under the emulator's lock, unless a test has injected a failure for `name`.
int serve(const char* name, const std::function<void()>& body);

}  // namespace emulator
#pragma GCC visibility pop

#define REQUIRE(condition, status) \
  ((condition) ? void() : emulator::fail(status, "needs %s", #condition))

namespace emulator {

// State is never destroyed, since other threads may still call while the process exits.
template <class T>
T& immortal() {
  return *new T();
}

// Never wait for Python's GIL while holding this: a caller that holds the GIL may be waiting here.
__attribute__((visibility("default"))) extern std::mutex& the_lock;

void count_launch(const std::string& name);
void add_entry(const char* name, void* address);

template <auto body, class... Arguments>
bool add_driver_call(const char* name, CUresult (* /*declared in cuda.h*/)(Arguments...)) {
  static_assert(std::is_same_v<decltype(body), void (*)(Arguments...)>);
  static const char* const stored_name = name;
  CUresult (*entry)(Arguments...) = [](Arguments... arguments) {
    return CUresult(serve(stored_name, [&] { body(arguments...); }));
  };
  add_entry(name, reinterpret_cast<void*>(entry));
  return true;
}

}  // namespace emulator

// Defines a driver function and lists it for cuGetProcAddress. The body fails by throwing.
#define DRIVER_CALL(name, ...)                                                             \
  static void name##_body(__VA_ARGS__);                                                    \
  static const bool name##_added = add_driver_call<name##_body>(#name, decltype(&name){}); \
  static void name##_body(__VA_ARGS__)
