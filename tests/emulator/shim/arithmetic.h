// The mathematical functions that CUDA has and <math.h> lacks.
#pragma once

#include <math.h>
#include <limits>

// CUDA's overloads, no more: a call that nvcc finds ambiguous is ambiguous here too.
#define GT_MIN_MAX(Result, A, B)                        \
  inline Result min(A a, B b) { return a < b ? a : b; } \
  inline Result max(A a, B b) { return a > b ? a : b; }
#define GT_INTEGER_MIN_MAX(T)                    \
  GT_MIN_MAX(T, T, T)                            \
  GT_MIN_MAX(unsigned T, unsigned T, unsigned T) \
  GT_MIN_MAX(unsigned T, T, unsigned T)          \
  GT_MIN_MAX(unsigned T, unsigned T, T)
GT_INTEGER_MIN_MAX(int)
GT_INTEGER_MIN_MAX(long)
GT_INTEGER_MIN_MAX(long long)
#undef GT_INTEGER_MIN_MAX
#undef GT_MIN_MAX

#define GT_FLOAT_MIN_MAX(A, B)                     \
  inline auto min(A a, B b) { return fmin(a, b); } \
  inline auto max(A a, B b) { return fmax(a, b); }
GT_FLOAT_MIN_MAX(float, float)
GT_FLOAT_MIN_MAX(float, double)
GT_FLOAT_MIN_MAX(double, float)
GT_FLOAT_MIN_MAX(double, double)
#undef GT_FLOAT_MIN_MAX

namespace emulator {

// Reduces by quarter turns first, so that multiples of 1/2 give exact results.
inline void sincospi(double x, double* sine, double* cosine) {
  int quadrant = 0;
  long double angle = M_PIl * remquo(x, 0.5, &quadrant);
  double s = sinl(angle), c = cosl(angle);
  double cycle[] = {s, c, 0.0 - s, -c};
  *sine = cycle[quadrant & 3];
  *cosine = cycle[(quadrant + 1) & 3];
}

// Conversions to an integer saturate on a GPU. NaN gives 0 only from float to 32 bits.
template <class Integer, class Real>
Integer saturate(Real x) {
  using Limits = std::numeric_limits<Integer>;
  if (x != x) {
    bool narrow = sizeof(Real) == 4 && sizeof(Integer) == 4;
    return narrow ? 0 : Integer(1) << (8 * sizeof(Integer) - 1);
  }
  if (x <= Real(Limits::min())) return Limits::min();
  return x >= Real(Limits::max()) ? Limits::max() : Integer(x);
}

}  // namespace emulator

inline double rsqrt(double x) { return 1 / sqrtl(x); }
inline double rcbrt(double x) { return 1 / cbrtl(x); }
inline double rhypot(double x, double y) { return 1 / hypotl(x, y); }
inline void sincospi(double x, double* s, double* c) { emulator::sincospi(x, s, c); }
inline double sinpi(double x) noexcept {
  double s, c;
  sincospi(x, &s, &c);
  return s;
}
inline double cospi(double x) noexcept {
  double s, c;
  sincospi(x, &s, &c);
  return c;
}

#define GT_FLOAT_FORMS(name)                                         \
  inline float name##f(float x) noexcept { return name(double(x)); } \
  inline float name(float x) { return name##f(x); }
GT_FLOAT_FORMS(rsqrt)
GT_FLOAT_FORMS(rcbrt)
GT_FLOAT_FORMS(sinpi)
GT_FLOAT_FORMS(cospi)
#undef GT_FLOAT_FORMS

inline float exp10(float x) { return exp10f(x); }
inline float rhypotf(float x, float y) { return rhypot(x, y); }
inline void sincos(float x, float* s, float* c) { sincosf(x, s, c); }
inline void sincospif(float x, float* s, float* c) {
  *s = sinpif(x);
  *c = cospif(x);
}
inline void sincospi(float x, float* s, float* c) { sincospif(x, s, c); }
inline float __fdividef(float a, float b) { return a / b; }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }

#define GT_ROUND_TO_NEAREST(letter, T)                    \
  inline T __##letter##add_rn(T a, T b) { return a + b; } \
  inline T __##letter##sub_rn(T a, T b) { return a - b; } \
  inline T __##letter##mul_rn(T a, T b) { return a * b; } \
  inline T __##letter##div_rn(T a, T b) { return a / b; } \
  inline T __##letter##rcp_rn(T x) { return 1 / x; }      \
  inline T __##letter##sqrt_rn(T x) { return sqrt(x); }
GT_ROUND_TO_NEAREST(f, float)
GT_ROUND_TO_NEAREST(d, double)
#undef GT_ROUND_TO_NEAREST

#define GT_CONVERSIONS(Real, name, Integer)                                                       \
  inline Integer __##Real##2##name##_rn(Real x) { return emulator::saturate<Integer>(rint(x)); }  \
  inline Integer __##Real##2##name##_rz(Real x) { return emulator::saturate<Integer>(trunc(x)); } \
  inline Integer __##Real##2##name##_rd(Real x) { return emulator::saturate<Integer>(floor(x)); } \
  inline Integer __##Real##2##name##_ru(Real x) { return emulator::saturate<Integer>(ceil(x)); }  \
  inline Real __##name##2##Real##_rn(Integer x) { return x; }
GT_CONVERSIONS(float, int, int)
GT_CONVERSIONS(float, uint, unsigned)
GT_CONVERSIONS(float, ll, long long)
GT_CONVERSIONS(float, ull, unsigned long long)
GT_CONVERSIONS(double, int, int)
GT_CONVERSIONS(double, uint, unsigned)
GT_CONVERSIONS(double, ll, long long)
GT_CONVERSIONS(double, ull, unsigned long long)
#undef GT_CONVERSIONS

inline float __double2float_rn(double x) { return x; }
inline float __double2float_rz(double x) {
  float nearest = x;
  return fabs(nearest) > fabs(x) ? nextafterf(nearest, 0) : nearest;
}
