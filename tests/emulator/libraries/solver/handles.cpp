// cuSOLVER handles and their settings, and the bad results that tests ask for.
#include "libraries/solver/solver.h"

namespace emulator {
namespace {

// An empty name stands for any routine.
auto& spoilings = immortal<std::multimap<std::string, int>>();

}  // namespace

const Statuses STATUS = {
    .not_initialized = 1, .invalid_value = 3, .execution_failed = 6, .not_supported = 9};

std::optional<int> take_spoiling(const char* name) {
  for (const char* key : {name, ""}) {
    auto [first, end] = spoilings.equal_range(key);
    if (first != end) return spoilings.extract(first).mapped();
  }
  return std::nullopt;
}

EXPORTED void emulator_spoil_next(const char* name, int info) {
  std::lock_guard guard(the_lock);
  spoilings.emplace(name, info);
}

EXPORTED int cusolverDnCreate(Handle** handle) {
  return library_call(__func__, [&] { *handle = new Handle; });
}

EXPORTED int cusolverDnDestroy(Handle* handle) {
  return library_call(__func__, [&] { delete handle; });
}

EXPORTED int cusolverDnSetStream(Handle* handle, CUstream stream) {
  return library_call(__func__, [&] { use(handle).stream = stream; });
}

EXPORTED int cusolverDnCreateParams(SolverParams** params) {
  return library_call(__func__, [&] { *params = new SolverParams; });
}

}  // namespace emulator
