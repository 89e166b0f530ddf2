// Running totals. They have 64 bits, so that narrower elements are rounded only once.
#pragma once

#include "common/types.cuh"

template <class T>
struct Wide {
  using type = float64;
};

template <>
struct Wide<int64> {
  using type = uint64;
};

template <class R>
struct Wide<Complex<R>> {
  using type = complex128;
};

template <class T>
struct sums {
  using Total = typename Wide<T>::type;

  static GT_DEVICE Total empty() { return -Total{}; }  // -0.0, which keeps the sign of a zero
  static GT_DEVICE Total from(T x) { return convert<Total>(x); }
  static GT_DEVICE Total join(Total a, Total b) { return a + b; }
  static GT_DEVICE T result(Total total) { return convert<T>(total); }
};

// Products keep their exponents apart. Otherwise a stretch of a line could overflow by itself, and
// spoil products from the line's start that are in range, or zero.
template <class Number>
struct Scaled {
  Number mantissa;
  int64_t exponent;
};

GT_DEVICE float64 times_power_of_two(float64 x, int power) { return ldexp(x, power); }

GT_DEVICE complex128 times_power_of_two(complex128 z, int power) {
  return {ldexp(z.re, power), ldexp(z.im, power)};
}

template <class Number>
GT_OUTLINED Scaled<Number> normalized(Number x, int64_t exponent) {
  float64 size = fmax(fabs(real(x)), fabs(imag(x)));
  int power = 0;
  if (size - size == 0) frexp(size, &power);
  return {times_power_of_two(x, -power), exponent + power};
}

template <class Number>
GT_OUTLINED Number unscaled(Scaled<Number> x) {
  constexpr int64_t BEYOND_RANGE = 4096;
  int64_t power = x.exponent < BEYOND_RANGE ? x.exponent : BEYOND_RANGE;
  return times_power_of_two(x.mantissa, power > -BEYOND_RANGE ? power : -BEYOND_RANGE);
}

template <class T>
struct products {
  using Number = typename Wide<T>::type;
  using Total = Scaled<Number>;

  // A marker rather than 1, since 1 + 0j times an infinity is NaN.
  static constexpr int64_t EMPTY = INT64_MIN;

  static GT_DEVICE Total empty() { return {{}, EMPTY}; }
  static GT_DEVICE Total from(T x) { return normalized(convert<Number>(x), 0); }
  static GT_DEVICE Total join(Total a, Total b) {
    if (a.exponent == EMPTY) return b;
    if (b.exponent == EMPTY) return a;
    return normalized(a.mantissa * b.mantissa, a.exponent + b.exponent);
  }
  static GT_DEVICE T result(Total total) { return convert<T>(unscaled(total)); }
};

template <>
struct products<int64> {
  using Total = uint64;

  static GT_DEVICE Total empty() { return 1; }
  static GT_DEVICE Total from(int64 x) { return x; }
  static GT_DEVICE Total join(Total a, Total b) { return a * b; }
  static GT_DEVICE int64 result(Total total) { return total; }
};
