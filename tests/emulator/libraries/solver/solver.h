// Shared by the cuSOLVER routines.
#pragma once

#include <cstring>
#include <optional>

#include "driver/guarded_buffer.h"
#include "libraries/library.h"

namespace emulator {

struct SolverParams {};

// The stand-ins need no workspace, but ask for some to check that the caller provides it.
constexpr size_t DEVICE_WORKSPACE = 1024;
constexpr size_t HOST_WORKSPACE = 64;

struct Workspace {
  void* device;
  size_t device_size;
  void* host;
  size_t host_size;

  void check() const {
    VALID(device_size >= DEVICE_WORKSPACE && host_size >= HOST_WORKSPACE);
    VALID(host && !is_device_memory(host));
    check_range(device, device_size, current_context()->device);
  }
};

inline int report_workspace(const char* name, Handle* handle, size_t* device, size_t* host) {
  return library_call(name, [&] {
    use(handle);
    *device = DEVICE_WORKSPACE;
    *host = HOST_WORKSPACE;
  });
}

// Enough for any LAPACK routine here to use its blocked form, so that none needs a size query.
template <class T>
std::vector<T> lapack_work(int64_t m, int64_t n) {
  int64_t small = std::min(m, n), large = std::max(m, n);
  return std::vector<T>(5 * small * small + 128 * large + 8192);
}

template <class T>
bool is_finite(T value) {
  return std::isfinite(std::real(value)) && std::isfinite(std::imag(value));
}

// `triangle` is 'L' or 'U', or anything else for the whole matrix.
template <class T>
bool is_finite(Matrix<T> matrix, char triangle = 'A') {
  bool finite = true;
  matrix.for_each([&](int64_t row, int64_t column, T value) {
    bool unread = (triangle == 'L' && row < column) || (triangle == 'U' && row > column);
    finite &= unread || is_finite(value);
  });
  return finite;
}

template <class... Matrices>
void fill_with_nan(Matrices... matrices) {
  auto poison = [](int64_t, int64_t, auto& value) { memset((void*)&value, POISON, sizeof value); };
  (matrices.for_each(poison), ...);
}

// The `info` that a test has asked the next call of `name` to give along with NaN factors.
std::optional<int> take_spoiling(const char* name);

// What the routines that iterate return for non-finite input: the least helpful outcome that the
// real ones may have, which is NaN factors and no complaint.
constexpr int NOT_FINITE = -1000;

// Enqueues `compute`, which fills in `factors` and returns LAPACK's `info`.
template <class Compute, class... Matrices>
void run_solver(const char* name, const Handle& handle, void* workspace, int* info_address,
                Compute compute, Matrices... factors) {
  Matrix<int> info(info_address, 1);
  std::optional<int> spoiling = take_spoiling(name);
  enqueue(handle.stream, [=] {
    if (workspace) memset(workspace, POISON, DEVICE_WORKSPACE);
    info(0) = compute();
    if (spoiling || info(0) == NOT_FINITE) {
      fill_with_nan(factors...);
      info(0) = spoiling.value_or(0);
    }
  });
}

// Serves a routine of the generic interface. `body` gets a value of the type that it computes in,
// and run_solver with its first three arguments bound.
template <class Body>
int generic_call(const char* name, Handle* handle, cudaDataType type, cudaDataType compute_type,
                 const Workspace& workspace, Body body) {
  return library_call(name, [&] {
    use(handle);
    VALID(compute_type == type);
    workspace.check();
    with_type(type, [&](auto zero) {
      body(zero, [&](int* info, auto compute, auto... factors) {
        run_solver(name, *handle, workspace.device, info, compute, factors...);
      });
    });
  });
}

}  // namespace emulator
