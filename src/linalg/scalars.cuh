// Arithmetic that stays in range, for real and complex numbers alike.
#pragma once

#include "common/complex.cuh"

// Within a factor of sqrt(2) of |x|.
template <class T>
GT_DEVICE Real<T> largest_part(T x) {
  return fmax(fabs(real(x)), fabs(imag(x)));
}

template <class T>
GT_DEVICE bool is_finite(T x) {
  return x - x == T{};
}

template <class T>
GT_DEVICE T divide_by_real(T x, Real<T> divisor) {
  if constexpr (is_complex<T>) {
    return {x.re / divisor, x.im / divisor};
  } else {
    return x / divisor;
  }
}
