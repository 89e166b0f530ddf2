// The elementwise operations whose NumPy meaning is not one C++ expression.
#pragma once

#include "common/complex_math.cuh"
#include "common/errors.cuh"
#include "common/types.cuh"

template <class T>
constexpr bool is_signed = is_integer<T> && !is_same<T, uint64>;

template <class T>
GT_DEVICE bool is_negative(T x) {
  if constexpr (is_same<T, uint64>) {
    return false;
  } else {
    return x < 0;
  }
}

// Signed overflow is undefined in C++, so integer arithmetic is done unsigned.
template <class T>
GT_DEVICE auto wrapping(T x) {
  if constexpr (is_same<T, int32>) {
    return uint32(x);
  } else if constexpr (is_same<T, int64>) {
    return uint64(x);
  } else {
    return x;
  }
}

template <class T>
GT_DEVICE T negative(T x) {
  if constexpr (is_integer<T>) {
    return T(0 - wrapping(x));
  } else {
    return -x;
  }
}

template <class T>
GT_DEVICE Real<T> absolute(T x) {
  if constexpr (is_complex<T>) {
    return modulus(x);
  } else if constexpr (is_float<T>) {
    return fabs(x);
  } else {
    return is_negative(x) ? negative(x) : x;
  }
}

template <class R>
GT_OUTLINED Complex<R> direction(Complex<R> z) {
  if (isinf(z.re) && isinf(z.im)) return {R(NAN), R(NAN)};
  if (isinf(z.re)) return {copysign(R(1), z.re), 0};
  if (isinf(z.im)) return {0, copysign(R(1), z.im)};
  if (!is_nonzero(z)) return {};
  if (larger_part(z) > Limits<R>::huge) z = R(0.25) * z;
  if (larger_part(z) < Limits<R>::tiny) z = R(0x1p60) * z;
  return z / Complex<R>{modulus(z), 0};
}

template <class T>
GT_DEVICE T sign(T x) {
  if constexpr (is_complex<T>) {
    return direction(x);
  } else {
    return is_nan(x) ? x : is_negative(x) ? T(0) - T(1) : T(is_nonzero(x));
  }
}

template <class T>
GT_DEVICE bool sign_bit(T x) {
  if constexpr (is_float<T>) {
    return signbit(x);
  } else {
    return is_negative(x);
  }
}

template <class T>
GT_DEVICE bool is_infinite(T x) {
  if constexpr (is_integer<T>) {
    return false;
  } else {
    return isinf(real(x)) || isinf(imag(x));
  }
}

// Applies a rounding to each part of a float; an integer is already whole.
template <class T, class Rounding>
GT_DEVICE T rounded(T x, Rounding rounding) {
  if constexpr (is_complex<T>) {
    return {rounding(x.re), rounding(x.im)};
  } else if constexpr (is_float<T>) {
    return rounding(x);
  } else {
    return x;
  }
}

template <class T>
GT_DEVICE T maximum(T a, T b) {
  return is_nan(a) || b <= a ? a : b;
}

template <class T>
GT_DEVICE T minimum(T a, T b) {
  return is_nan(a) || a <= b ? a : b;
}

template <class T>
GT_DEVICE T left_shift(T x, T count) {
  return wrapping(count) < 8 * sizeof(T) ? T(wrapping(x) << count) : 0;
}

template <class T>
GT_DEVICE T right_shift(T x, T count) {
  return wrapping(count) < 8 * sizeof(T) ? x >> count : T(0) - T(is_negative(x));
}

template <class T>
GT_DEVICE T reciprocal(T x) {
  if constexpr (is_integer<T>) {
    return absolute(x) == 1 ? x : 0;
  } else {
    return convert<T>(1) / x;
  }
}

template <class T>
GT_DEVICE T truncated_remainder(T a, T b) {
  if constexpr (is_float<T>) {
    return fmod(a, b);
  } else {
    return b == 0 || (is_signed<T> && b + 1 == 0) ? 0 : a % b;
  }
}

template <class T>
struct FloorDivision {
  T quotient;
  T remainder;
};

template <class R>
GT_OUTLINED FloorDivision<R> divide_any_floats(R a, R b) {
  R rest = fmod(a, b);
  if (b == 0) return {a / b, rest};
  bool adjust = is_nonzero(rest) && is_negative(rest) != is_negative(b);
  R quotient = (a - rest) / b - R(adjust);
  R whole = floor(quotient);
  whole = quotient == 0 ? copysign(R(0), a / b) : whole + R(quotient - whole > R(0.5));
  return {whole, rest == 0 ? copysign(R(0), b) : adjust ? rest + b : rest};
}

// Python's divmod, with NumPy's values for a zero divisor.
template <class T>
GT_DEVICE FloorDivision<T> floor_division(T a, T b) {
  if constexpr (is_float<T>) {
    // Rounding can only carry a modest quotient up to the next whole number, and the sign of the
    // fused remainder shows when it has. This gives the same bits as fmod and a second division.
    constexpr T MODEST = sizeof(T) == 8 ? 0x1p49 : 0x1p20;
    T whole = floor(a / b);
    if (!(fabs(whole) < MODEST) || isinf(b)) return divide_any_floats(a, b);
    T rest = fma(-whole, b, a);
    if (rest != 0 && is_negative(rest) != is_negative(b)) {
      whole -= 1;
      rest = fma(-whole, b, a);
    }
    return {whole, copysign(rest, b)};
  } else {
    if (b == 0) return {0, 0};
    if (is_signed<T> && b + 1 == 0) return {negative(a), 0};
    T quotient = a / b, rest = a - quotient * b;
    bool adjust = rest != 0 && is_negative(rest) != is_negative(b);
    return {quotient - T(adjust), adjust ? rest + b : rest};
  }
}

template <class T>
GT_DEVICE T power(T base, T exponent, const ErrorSink& errors) {
  if constexpr (is_integer<T>) {
    if (is_negative(exponent)) {
      report(errors, exponent);
      return 0;
    }
    auto result = wrapping(T(1));
    for (auto square = wrapping(base); exponent; exponent >>= 1, square *= square) {
      if (exponent & 1) result *= square;
    }
    return T(result);
  } else {
    return pow(base, exponent);
  }
}

template <class T>
GT_DEVICE T log_add_exp(T a, T b) {
  // Equal infinities have no difference.
  return a == b ? a + T(LN2) : maximum(a, b) + log1p(exp(-fabs(a - b)));
}

// nextafter among the values of a 16-bit float, which a and b are.
template <class Half, class T>
GT_DEVICE T next_half(T a, T b) {
  if (is_nan(a) || is_nan(b)) return a + b;
  if (a == b) return b;
  bool outwards = a == 0 || (a < b) == (a > 0);
  Half half = convert<Half>(a == 0 ? copysign(T(0), b) : a);
  half.bits += outwards ? 1 : -1;
  return convert<T>(half);
}

// The settings replace NaN, infinity and its negative.
template <class T>
GT_DEVICE T made_finite(T x, const double* setting) {
  if constexpr (is_complex<T>) {
    return {made_finite(x.re, setting), made_finite(x.im, setting)};
  } else {
    return is_nan(x) ? T(setting[0]) : isinf(x) ? T(x > 0 ? setting[1] : setting[2]) : x;
  }
}

// Rounded by itself, as NumPy's is, and never fused with an addition.
template <class T>
GT_DEVICE T unfused_product(T a, T b) {
  if constexpr (is_complex<T>) {
    return {unfused_product(a.re, b.re) - unfused_product(a.im, b.im),
            unfused_product(a.re, b.im) + unfused_product(a.im, b.re)};
  } else if constexpr (is_same<T, float64>) {
    return __dmul_rn(a, b);
  } else if constexpr (is_same<T, float32>) {
    return __fmul_rn(a, b);
  } else {
    return a * b;
  }
}

template <class T>
GT_DEVICE Real<T> allowance(T b, Real<T> rtol, Real<T> atol) {
  return unfused_product(absolute(b), rtol) + atol;
}

template <class T>
GT_DEVICE bool is_within(T a, T b, Real<T> limit) {
  return a == b || (absolute(a - b) <= limit && !is_infinite(b));
}

// The settings are rtol, atol and equal_nan.
template <class T>
GT_DEVICE bool is_close(T a, T b, const double* setting) {
  return is_within(a, b, allowance(b, setting[0], setting[1])) ||
         (setting[2] != 0 && is_nan(a) && is_nan(b));
}
