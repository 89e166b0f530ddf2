// Division and the elementary functions of complex numbers, with NumPy's branch cuts.
#pragma once

#include "common/complex.cuh"

template <class R>
struct Limits;

template <>
struct Limits<float> {
  static constexpr float huge = 0x1p125f;
  static constexpr float tiny = 0x1p-100f;
  static constexpr float inverse_epsilon = 0x1p24f;
  static constexpr float exp_overflow = 80;
};

template <>
struct Limits<double> {
  static constexpr double huge = 0x1p1021;
  static constexpr double tiny = 0x1p-960;
  static constexpr double inverse_epsilon = 0x1p54;
  static constexpr double exp_overflow = 700;
};

constexpr double LN2 = 0.693147180559945309417;
constexpr double LOG2_E = 1.442695040888963407360;
constexpr double LOG10_E = 0.434294481903251827651;
constexpr double HALF_PI = 1.570796326794896619231;

template <class R>
GT_DEVICE R larger_part(Complex<R> z) {
  return fmax(fabs(z.re), fabs(z.im));
}

template <class R>
GT_DEVICE Complex<R> times_i(Complex<R> z) {
  return {-z.im, z.re};
}

template <class R>
GT_DEVICE Complex<R> over_i(Complex<R> z) {
  return {z.im, -z.re};
}

template <class R>
GT_OUTLINED R modulus(Complex<R> z) {
  return hypot(z.re, z.im);
}

// Smith's method, scaled first so that its sums cannot overflow.
template <class R>
GT_OUTLINED Complex<R> operator/(Complex<R> a, Complex<R> b) {
  if (fmax(larger_part(a), larger_part(b)) > Limits<R>::huge && larger_part(b) > Limits<R>::tiny) {
    a = R(0.25) * a;
    b = R(0.25) * b;
  }
  if (fabs(b.re) < fabs(b.im)) {
    a = over_i(a);
    b = over_i(b);
  }
  R scale = fabs(b.re);
  if (is_nonzero(b)) {
    R ratio = b.im / b.re;
    scale = b.re + b.im * ratio;
    a = {a.re + a.im * ratio, a.im - a.re * ratio};
  }
  return {a.re / scale, a.im / scale};
}

template <class R>
GT_OUTLINED Complex<R> sqrt(Complex<R> z) {
  if (isinf(z.im)) return {R(INFINITY), z.im};
  if (!is_nonzero(z)) return {0, z.im};
  R size = larger_part(z);
  R root_scale = size > Limits<R>::huge ? R(2) : size < Limits<R>::tiny ? R(0x1p-30) : R(1);
  z = (1 / (root_scale * root_scale)) * z;
  R large = isinf(z.re) ? R(INFINITY) : sqrt((fabs(z.re) + modulus(z)) / 2);
  R small = fabs(z.im) / (2 * large);
  return root_scale * (z.re >= 0 ? Complex<R>{large, copysign(small, z.im)}
                                 : Complex<R>{small, copysign(large, z.im)});
}

// cos(angle) + i sin(angle). One copy, because the reduction of a large angle is long.
template <class R>
GT_OUTLINED Complex<R> phase(R angle) {
  return {cos(angle), sin(angle)};
}

// e^x * z, where e^x alone may overflow.
template <class R>
GT_OUTLINED Complex<R> times_exp(R x, Complex<R> z) {
  if (!(x > Limits<R>::exp_overflow)) return exp(x) * z;
  R root = exp(x / 2);
  return {z.re * root * root, z.im == 0 ? z.im : z.im * root * root};
}

template <class R>
GT_DEVICE Complex<R> exp(Complex<R> z) {
  if (isinf(z.re) && !isfinite(z.im)) return z.re < 0 ? Complex<R>{} : Complex<R>{z.re, R(NAN)};
  Complex<R> power = times_exp(z.re, phase(z.im));
  return {power.re, z.im == 0 ? z.im : power.im};
}

template <class R>
GT_DEVICE Complex<R> exp2(Complex<R> z) {
  return exp(R(LN2) * z);
}

template <class R>
GT_DEVICE Complex<R> expm1(Complex<R> z) {
  if (!(fabs(z.re) < 1)) return exp(z) - Complex<R>{1, 0};
  Complex<R> half = phase(z.im / 2);
  R growth = expm1(z.re) + 0;  // -0 gives +0
  R drop = 2 * half.im * half.im;
  return {growth * (1 - drop) - drop, (1 + growth) * 2 * half.re * half.im};
}

template <class R>
GT_OUTLINED R angle(R y, R x) {
  return atan2(y, x);
}

template <class R>
GT_OUTLINED R log_modulus(Complex<R> z) {
  R large = larger_part(z);
  if (large > R(0.5) && large < 2 && !is_nan(z)) {
    R small = fmin(fabs(z.re), fabs(z.im));
    return log1p(fma(small, small, (large - 1) * (large + 1))) / 2;
  }
  if (large > Limits<R>::huge) return log(modulus(R(0.25) * z)) + R(2 * LN2);
  if (large < Limits<R>::tiny) return log(modulus(R(0x1p60) * z)) - R(60 * LN2);
  return log(modulus(z));
}

template <class R>
GT_DEVICE Complex<R> log(Complex<R> z) {
  return {log_modulus(z), angle(z.im, z.re)};
}

template <class R>
GT_DEVICE Complex<R> log2(Complex<R> z) {
  return R(LOG2_E) * log(z);
}

template <class R>
GT_DEVICE Complex<R> log10(Complex<R> z) {
  return R(LOG10_E) * log(z);
}

template <class R>
GT_DEVICE Complex<R> log1p(Complex<R> z) {
  Complex<R> result = log(Complex<R>{1 + z.re, z.im});
  if (larger_part(z) < R(0.5)) result.re = log1p(fma(z.im, z.im, z.re * (2 + z.re))) / 2;
  return result;
}

// Small whole exponents multiply, so that (1 + 2i)^2 is exact.
template <class R>
GT_DEVICE Complex<R> pow(Complex<R> base, Complex<R> exponent) {
  if (!is_nonzero(exponent)) return {1, 0};
  if (!is_nonzero(base)) return exponent.re > 0 ? Complex<R>{} : Complex<R>{R(NAN), R(NAN)};
  bool whole = exponent.im == 0 && fabs(exponent.re) < 100 && exponent.re == rint(exponent.re);
  if (!whole) return exp(exponent * log(base));
  int bits = int(fabs(exponent.re));
  for (; !(bits & 1); bits >>= 1) base = base * base;
  Complex<R> power = base;
  while (bits >>= 1) {
    base = base * base;
    if (bits & 1) power = power * base;
  }
  return exponent.re < 0 ? Complex<R>{1, 0} / power : power;
}

// sinh(z) if `odd`, else cosh(z).
template <class R>
GT_OUTLINED Complex<R> hyperbolic(Complex<R> z, bool odd) {
  Complex<R> turn = phase(z.im);
  Complex<R> result;
  if (fabs(z.re) > 40) {
    R sign = copysign(R(1), z.re);
    result = times_exp(fabs(z.re), (odd ? sign : 1) / 2 * Complex<R>{turn.re, sign * turn.im});
  } else {
    R sine = sinh(z.re);
    R cosine = cosh(z.re);
    result = {(odd ? sine : cosine) * turn.re, (odd ? cosine : sine) * turn.im};
  }
  // Values on the axes stay on the axes, whatever the other part is.
  if (z.im == 0 && is_nan(result.im)) result.im = z.im;
  if (z.re == 0 && is_nan(turn.re)) (odd ? result.re : result.im) = z.re;
  if (isinf(z.re) && is_nan(turn.re)) result.re = R(INFINITY);
  return result;
}

template <class R>
GT_DEVICE Complex<R> sinh(Complex<R> z) {
  return hyperbolic(z, true);
}

template <class R>
GT_DEVICE Complex<R> cosh(Complex<R> z) {
  return hyperbolic(z, false);
}

// This and the inverse functions use the forms in Kahan's "Branch cuts for complex elementary
// functions", which do not cancel.
template <class R>
GT_OUTLINED Complex<R> tanh(Complex<R> z) {
  Complex<R> turn = phase(z.im);
  if (fabs(z.re) > 20) {
    if (isinf(z.re) && !isfinite(z.im)) return {copysign(R(1), z.re), 0};
    if (!isfinite(z.im)) return {R(NAN), R(NAN)};
    return {copysign(R(1), z.re), 4 * turn.re * turn.im * exp(-2 * fabs(z.re))};
  }
  R sine = sinh(z.re);
  R scale = 1 / (turn.re * turn.re + sine * sine);
  return {z.re == 0 ? z.re : sine * sqrt(1 + sine * sine) * scale,
          z.im == 0 ? z.im : turn.re * turn.im * scale};
}

template <class R>
GT_DEVICE Complex<R> sin(Complex<R> z) {
  return over_i(sinh(times_i(z)));
}

template <class R>
GT_DEVICE Complex<R> cos(Complex<R> z) {
  return cosh(times_i(z));
}

template <class R>
GT_DEVICE Complex<R> tan(Complex<R> z) {
  return over_i(tanh(times_i(z)));
}

// asin(z) if `sine`, else acos(z). Their imaginary parts are opposite.
template <class R>
GT_OUTLINED Complex<R> arc(Complex<R> z, bool sine) {
  R height;
  R across = fabs(z.im);
  if (larger_part(z) > Limits<R>::inverse_epsilon) {
    height = copysign(log_modulus(z) + R(LN2), z.im);
  } else {
    Complex<R> below = sqrt(Complex<R>{1 - z.re, -z.im});
    Complex<R> above = sqrt(Complex<R>{1 + z.re, z.im});
    height = asinh(below.re * above.im - below.im * above.re);
    across = below.re * above.re - below.im * above.im;
  }
  if (z.re == 0) across = 1;  // the real part is known even if the imaginary one is NaN
  return sine ? Complex<R>{angle(z.re, across), height} : Complex<R>{angle(across, z.re), -height};
}

template <class R>
GT_DEVICE Complex<R> asin(Complex<R> z) {
  return arc(z, true);
}

template <class R>
GT_DEVICE Complex<R> acos(Complex<R> z) {
  return arc(z, false);
}

template <class R>
GT_DEVICE Complex<R> asinh(Complex<R> z) {
  return over_i(asin(times_i(z)));
}

template <class R>
GT_DEVICE Complex<R> acosh(Complex<R> z) {
  Complex<R> arc = acos(z);
  return {fabs(arc.im), copysign(arc.re, z.im)};
}

template <class R>
GT_OUTLINED Complex<R> atanh(Complex<R> z) {
  R x = fabs(z.re);
  R y = fabs(z.im);
  Complex<R> result;
  if (larger_part(z) > Limits<R>::inverse_epsilon) {
    result.re = isinf(larger_part(z)) ? 0 : (Complex<R>{1, 0} / Complex<R>{x, y}).re;
    result.im = is_nan(y) || (is_nan(x) && !isinf(y)) ? R(NAN) : R(HALF_PI);
  } else {
    // Beside the pole the squared distance to it underflows.
    result.re = x == 1 && y < 1 / Limits<R>::inverse_epsilon
                    ? (R(LN2) - log_modulus(Complex<R>{0, y})) / 2
                    : log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4;
    result.im = angle(2 * y, (1 - x) * (1 + x) - y * y) / 2;
    if (x == 1 && y > 0) result.im = angle(R(2), -y) / 2;
  }
  return {x == 0 ? z.re : copysign(result.re, z.re), copysign(result.im, z.im)};
}

template <class R>
GT_DEVICE Complex<R> atan(Complex<R> z) {
  return over_i(atanh(times_i(z)));
}
