// What the cuBLAS and cuSOLVER stand-ins share. Each is one translation unit with its own copy.
#pragma once

#include <library_types.h>

#include <algorithm>
#include <complex>

#include "driver/allocations.h"
#include "driver/streams.h"

namespace emulator {

using Complex64 = std::complex<float>;
using Complex128 = std::complex<double>;

template <class T>
using RealOf = decltype(std::abs(T()));

template <class T>
constexpr bool is_complex = !std::is_same_v<T, RealOf<T>>;

template <class T>
constexpr cudaDataType type_code = is_complex<T> ? (sizeof(T) == 8 ? CUDA_C_32F : CUDA_C_64F)
                                                 : (sizeof(T) == 4 ? CUDA_R_32F : CUDA_R_64F);

// The two libraries number their statuses differently.
struct Statuses {
  int not_initialized, invalid_value, execution_failed, not_supported;
};
extern const Statuses STATUS;

// Unlike a Failure, which comes from the driver, this holds one of the library's own statuses.
struct Rejection {
  int status;
  const char* condition;
};

#define REJECT_UNLESS(condition, status) \
  ((condition) ? void() : throw Rejection{STATUS.status, #condition})
#define VALID(condition) REJECT_UNLESS(condition, invalid_value)
#define SUPPORTED(condition) REJECT_UNLESS(condition, not_supported)

// Serves the exported function `name`, which is counted without its `_v2`.
inline int library_call(std::string name, const std::function<void()>& body) {
  if (size_t suffix = name.find("_v2"); suffix != name.npos) name.erase(suffix, 3);
  return serve(name.c_str(), [&] {
    try {
      body();
    } catch (const Rejection& rejection) {
      fail(rejection.status, "needs %s", rejection.condition);
    } catch (const Failure& failure) {
      throw Failure{STATUS.execution_failed, failure.message};
    }
  });
}

struct Handle {
  CUcontext context = current_context();
  CUstream stream = nullptr;
};

inline Handle& use(Handle* handle) {
  REJECT_UNLESS(handle, not_initialized);
  REJECT_UNLESS(handle->context == current_context(), execution_failed);
  return *handle;
}

// Calls `visit` with a value of the type.
template <class Visit>
void with_type(cudaDataType type, Visit visit) {
  if (type == CUDA_R_32F) return visit(float());
  if (type == CUDA_R_64F) return visit(double());
  if (type == CUDA_C_32F) return visit(Complex64());
  SUPPORTED(type == CUDA_C_64F);
  visit(Complex128());
}

// A column-major matrix, which checks that it is aligned and lies in the current device's memory.
template <class T>
struct Matrix {
  Matrix(const void* address, int64_t rows, int64_t columns, int64_t leading_dimension)
      : data(static_cast<T*>(const_cast<void*>(address))),
        rows(rows),
        columns(columns),
        ld(leading_dimension) {
    VALID(rows >= 0 && columns >= 0);
    VALID(leading_dimension >= std::max<int64_t>(rows, 1));
    if (rows == 0 || columns == 0) return;
    REJECT_UNLESS(reinterpret_cast<uintptr_t>(address) % sizeof(T) == 0, execution_failed);
    check_range(data, ((columns - 1) * ld + rows) * sizeof(T), current_context()->device);
  }

  Matrix(const void* address, int64_t length)
      : Matrix(address, length, 1, std::max<int64_t>(length, 1)) {}

  T& operator()(int64_t row, int64_t column = 0) const { return data[column * ld + row]; }

  template <class Visit>
  void for_each(Visit visit) const {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = 0; row < rows; ++row) visit(row, column, (*this)(row, column));
    }
  }

  T* data;
  int64_t rows, columns, ld;
};

// The letter that BLAS uses for a value of one of cuBLAS's enumerations.
inline char letter_of(int value, std::string_view letters) {
  VALID(0 <= value && value < int(letters.size()));
  return letters[value];
}
inline char operation_letter(int operation) { return letter_of(operation, "NTC"); }
inline char triangle_letter(int fill_mode) { return letter_of(fill_mode, "LU"); }

inline auto& routines = immortal<std::map<std::string, void*>>();

EXPORTED void emulator_add_routine(const char* name, void* address) { routines[name] = address; }

template <class T>
auto narrowed(T value) {
  if constexpr (std::is_integral_v<T> && sizeof(T) > sizeof(int)) {
    if (value != T(int(value))) fail(CUDA_ERROR_NOT_SUPPORTED, "SciPy takes only 32-bit sizes");
    return int(value);
  } else {
    return value;
  }
}

template <class T>
const void* by_reference(const T& value) {
  if constexpr (std::is_pointer_v<T>) {
    return value;
  } else {
    return &value;
  }
}

// Calls SciPy's BLAS or LAPACK routine for type T, passing everything by reference.
template <class T, class... Arguments>
void fortran(const char* name, Arguments... arguments) {
  std::string prefix = is_complex<T> ? (sizeof(T) == 8 ? "c" : "z") : (sizeof(T) == 4 ? "s" : "d");
  using Routine = void (*)(decltype(by_reference(arguments))...);
  reinterpret_cast<Routine>(routines.at(prefix + name))(by_reference(narrowed(arguments))...);
}

}  // namespace emulator
