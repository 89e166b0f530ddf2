// A C++ type for each dtype, under NumPy's name, and NumPy's casts between them.
#pragma once

#include "common/complex.cuh"
#include "common/dtype.h"
#include "common/half.cuh"

// Not `bool`: imported memory may hold any byte, and every nonzero one is true.
struct boolean {
  uint8_t byte;
};

using int8 = int8_t;
using int16 = int16_t;
using int32 = int32_t;
using int64 = int64_t;
using uint8 = uint8_t;
using uint16 = uint16_t;
using uint32 = uint32_t;
using uint64 = uint64_t;
using float32 = float;
using float64 = double;
using complex64 = Complex<float>;
using complex128 = Complex<double>;

template <class A, class B>
constexpr bool is_same = false;

template <class A>
constexpr bool is_same<A, A> = true;

template <class T>
constexpr bool is_float = is_same<T, float32> || is_same<T, float64>;

template <class T>
constexpr bool is_half = is_same<T, float16> || is_same<T, bfloat16>;

template <class T>
constexpr bool is_integer = !is_float<T> && !is_half<T> && !is_complex<T> && !is_same<T, boolean>;

// Calls `f` with a zero of the type that `dtype` names.
template <class F>
GT_DEVICE void visit_dtype(DType dtype, F f) {
  // clang-format off
  switch (dtype) {
    case DT_BOOL: return f(boolean{});
    case DT_INT8: return f(int8{});
    case DT_INT16: return f(int16{});
    case DT_INT32: return f(int32{});
    case DT_INT64: return f(int64{});
    case DT_UINT8: return f(uint8{});
    case DT_UINT16: return f(uint16{});
    case DT_UINT32: return f(uint32{});
    case DT_UINT64: return f(uint64{});
    case DT_FLOAT16: return f(float16{});
    case DT_BFLOAT16: return f(bfloat16{});
    case DT_FLOAT32: return f(float32{});
    case DT_FLOAT64: return f(float64{});
    case DT_COMPLEX64: return f(complex64{});
    default: return f(complex128{});
  }
  // clang-format on
}

// NumPy's astype. Complex to real keeps the real part.
template <class To, class From>
GT_DEVICE To convert(From x) {
  if constexpr (is_same<From, boolean>) {
    return convert<To>(int32(x.byte != 0));
  } else if constexpr (is_same<To, From>) {
    return x;
  } else if constexpr (is_half<From>) {
    return convert<To>(to_float(x));
  } else if constexpr (is_same<To, boolean>) {
    return {is_nonzero(x)};
  } else if constexpr (is_complex<To>) {
    return {Real<To>(real(x)), Real<To>(imag(x))};
  } else if constexpr (is_complex<From>) {
    return convert<To>(x.re);
  } else if constexpr (is_same<To, float16> && is_same<From, float64>) {
    return to_float16(x);
  } else if constexpr (is_same<To, float16>) {
    return to_float16(float(x));
  } else if constexpr (is_same<To, bfloat16>) {
    return to_bfloat16(float(x));
  } else if constexpr (is_float<From> && is_integer<To>) {
    // A GPU's own conversion saturates. Going through 64 bits wraps, as NumPy's does.
    return is_same<To, uint64> && x >= 0 ? To(uint64(x)) : To(int64(x));
  } else {
    return To(x);
  }
}
