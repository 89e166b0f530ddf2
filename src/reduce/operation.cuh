// What a reduction supplies to the kernels, and how results are stored.
//
//   Element                             what is read
//   Partial, start(), add(partial, x, step)
//                                       a cheap accumulator for one run, whose steps count from 0
//   State, widen(p, partial, count, index_of)
//                                       a full one; index_of(step) gives the logical index
//   merge(a, b)                         joins two states, either of which may be empty
//   finish(p, out, state)               stores the result
#pragma once

#include "common/types.cuh"
#include "common/vector.cuh"
#include "reduce/params.h"

struct Operation {
  static constexpr bool MASKED = false;  // reads through `keep` and `flip`
  static constexpr bool PAIRED = false;  // add takes an element of each operand
};

// The type that arithmetic on T is done in.
template <class T>
struct Arithmetic {
  using Own = T;
  using Wide = T;
};

template <>
struct Arithmetic<float16> {
  using Own = float;
  using Wide = float;
};

template <>
struct Arithmetic<bfloat16> : Arithmetic<float16> {};

// Memory is the limit, so single precision gets double accumulators for free.
template <>
struct Arithmetic<float32> {
  using Own = float;
  using Wide = double;
};

template <>
struct Arithmetic<complex64> {
  using Own = complex64;
  using Wide = complex128;
};

template <class T>
using Own = typename Arithmetic<T>::Own;

template <class T>
using Wide = typename Arithmetic<T>::Wide;

// (value & keep) ^ flip, with the masks repeated as far as the value reaches.
template <class T>
GT_DEVICE T masked(const T& value, uint64_t keep, uint64_t flip) {
  constexpr int WORDS = (sizeof(T) + 3) / 4;
  auto words = reinterpret<Vector<uint32_t, WORDS>>(value);
  GT_UNROLL
  for (int i = 0; i < WORDS; ++i) {
    int shift = i % 2 * 32;
    words.at[i] = (words.at[i] & uint32_t(keep >> shift)) ^ uint32_t(flip >> shift);
  }
  return reinterpret<T>(words);
}

GT_DEVICE float infinity() { return __uint_as_float(0x7f800000); }

static GT_OUTLINED double divide(double a, double b) { return a / b; }

template <class R>
GT_DEVICE Complex<R> divide(Complex<R> a, double b) {
  return {R(divide(a.re, b)), R(divide(a.im, b))};
}

static GT_OUTLINED void store_rare_real(char* out, DType dtype, double value, double divisor) {
  if (divisor != 1) value /= divisor;
  if (dtype == DT_FLOAT64) store(out, value);
  if (dtype == DT_FLOAT32) store(out, float(value));
  if (dtype == DT_FLOAT16) store(out, convert<float16>(value));
  if (dtype == DT_BFLOAT16) store(out, convert<bfloat16>(value));
}

static GT_OUTLINED void store_rare_integer(char* out, DType dtype, int64_t value, double divisor) {
  if (dtype == DT_BOOL) store(out, uint8(value != 0));
  if (dtype == DT_INT8 || dtype == DT_UINT8) store(out, uint8(value));
  if (dtype == DT_INT16 || dtype == DT_UINT16) store(out, uint16(value));
  if (dtype == DT_INT32 || dtype == DT_UINT32) store(out, uint32(value));
  if (dtype >= DT_FLOAT16) store_rare_real(out, dtype, double(value), divisor);
}

// Stores value / divisor as the output's dtype. `Usual` is the one that gets a short cut.
template <class Usual>
GT_DEVICE void store_real(const ReduceParams& p, char* out, double value, double divisor) {
  constexpr DType USUAL = is_same<Usual, float64>   ? DT_FLOAT64
                          : is_same<Usual, float32> ? DT_FLOAT32
                          : is_same<Usual, float16> ? DT_FLOAT16
                                                    : DT_BFLOAT16;
  if (p.out_dtype == USUAL && divisor == 1) {
    store(out, convert<Usual>(value));
  } else {
    store_rare_real(out, p.out_dtype, value, divisor);
  }
}

template <class Usual, class T>
GT_DEVICE void store_result(const ReduceParams& p, char* out, T value) {
  if constexpr (is_complex<T>) {
    if (p.divisor != 1) value = divide(value, p.divisor);
    if (p.out_dtype == DT_COMPLEX128) {
      store(out, value);
    } else {
      store(out, convert<complex64>(value));
    }
  } else if constexpr (is_float<T>) {
    store_real<Usual>(p, out, value, p.divisor);
  } else if (p.out_dtype == DT_INT64 || p.out_dtype == DT_UINT64) {
    store(out, int64(value));
  } else {
    store_rare_integer(out, p.out_dtype, value, p.divisor);
  }
}
