// Applies one of a module's operations, chosen at run time, to values in registers.
//
// A module defines GT_OPERATIONS (its list in operations.h), GT_INPUTS and GT_TYPE first. It also
// defines GT_LONG_OPERATIONS if they are too long to repeat for each element that a thread holds.
#pragma once

#include "map/operations.h"
#include "map/scalar_math.cuh"
#include "map/walk_params.h"

#define GT_OPERATION_CODE(name, ...) name,
enum class Operation : int { GT_OPERATIONS(GT_OPERATION_CODE) };

#define GT_OPERATION_CASE(name, domain, ...)                                        \
  case Operation::name:                                                             \
    if constexpr (domain) {                                                         \
      GT_UNROLL                                                                     \
      for (int i = 0; i < Count; ++i) {                                             \
        [[maybe_unused]] T a = x[0][i], b = x[Inputs / 2][i], c = x[Inputs - 1][i]; \
        result[i] = convert<T>(__VA_ARGS__);                                        \
      }                                                                             \
    }                                                                               \
    break;

template <class T, int Inputs, int Count>
GT_DEVICE void apply_inline(int code, [[maybe_unused]] const MapCall& call, T (&result)[Count],
                            const T (&x)[Inputs][Count]) {
  [[maybe_unused]] constexpr bool ANY = true, REAL = !is_complex<T>, INTEGER = is_integer<T>,
                                  FLOAT = is_float<T>, INEXACT = !is_integer<T>;
  switch (Operation(code)) { GT_OPERATIONS(GT_OPERATION_CASE) }
}

// The code comes by value, since a load through `call` would be a slow, generic one here.
template <class T>
GT_OUTLINED T apply_to_one(int code, const MapCall& call, T a, T b) {
  T result[1] = {};
  T x[2][1] = {{a}, {b}};
  apply_inline(code, call, result, x);
  return result[0];
}

template <class T, int Inputs, int Count>
GT_DEVICE void apply(const MapCall& call, T (&result)[Count], const T (&x)[Inputs][Count]) {
#ifdef GT_LONG_OPERATIONS
  GT_UNROLL
  for (int i = 0; i < Count; ++i)
    result[i] = apply_to_one(call.code, call, x[0][i], x[Inputs - 1][i]);
#else
  apply_inline(call.code, call, result, x);
#endif
}
