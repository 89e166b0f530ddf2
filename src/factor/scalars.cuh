// Arithmetic that reads the same for real and complex entries.
#pragma once

#include "common/reciprocal.cuh"
#include "common/types.cuh"
#include "common/warp.cuh"

GT_DEVICE double multiply_add(double a, double b, double c) { return fma(a, b, c); }

GT_DEVICE complex128 multiply_add(complex128 a, complex128 b, complex128 c) {
  return {fma(a.re, b.re, fma(-a.im, b.im, c.re)), fma(a.re, b.im, fma(a.im, b.re, c.im))};
}

// `keep ? x : 0`, in a form that the compiler does not turn into a branch around x's computation.
GT_DEVICE double or_zero(double x, bool keep) {
  return __longlong_as_double(__double_as_longlong(x) & -static_cast<long long>(keep));
}

GT_DEVICE complex128 or_zero(complex128 x, bool keep) {
  return {or_zero(x.re, keep), or_zero(x.im, keep)};
}

// x / |x|, or a phase of no consequence if x is next to nothing.
GT_DEVICE double phase_of(double x) { return copysign(1.0, x); }

GT_DEVICE complex128 phase_of(complex128 x) {
  constexpr double NEGLIGIBLE_SQUARE = 1e-280;
  if (abs_squared(x) <= NEGLIGIBLE_SQUARE) x.re = 1;
  return quick_rsqrt(abs_squared(x)) * x;
}

// The product of two phases. A running one would drift off the unit circle, at a cost in
// orthogonality, so a Newton step pulls it back.
template <class T>
GT_DEVICE T phase_product(T a, T b) {
  T product = a * b;
  return is_complex<T> ? (1.5 - 0.5 * abs_squared(product)) * product : product;
}

template <class T>
using Pair = Vector<T, 2>;

// term(FIRST) + ... + term(FIRST + COUNT - 1), by the shortest chain of additions.
template <int COUNT, int FIRST = 0, class Term>
GT_DEVICE auto tree_sum(Term term) {
  if constexpr (COUNT == 1) {
    return term(FIRST);
  } else {
    constexpr int HALF = COUNT / 2;
    return tree_sum<HALF, FIRST>(term) + tree_sum<COUNT - HALF, FIRST + HALF>(term);
  }
}
