// Complex numbers and their arithmetic. The helpers also take real numbers, so that one kernel
// serves both.
#pragma once

#include "common/kernel.cuh"

template <class R>
struct alignas(2 * sizeof(R)) Complex {
  R re;
  R im;
};

template <class T>
struct RealPart {
  using type = T;
};

template <class R>
struct RealPart<Complex<R>> {
  using type = R;
};

template <class T>
using Real = typename RealPart<T>::type;

template <class T>
constexpr bool is_complex = sizeof(T) != sizeof(Real<T>);

template <class R>
GT_DEVICE Complex<R> operator+(Complex<R> a, Complex<R> b) {
  return {a.re + b.re, a.im + b.im};
}

template <class R>
GT_DEVICE Complex<R> operator-(Complex<R> a, Complex<R> b) {
  return {a.re - b.re, a.im - b.im};
}

template <class R>
GT_DEVICE Complex<R> operator-(Complex<R> a) {
  return {-a.re, -a.im};
}

template <class R>
GT_DEVICE Complex<R> operator*(Complex<R> a, Complex<R> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

template <class R>
GT_DEVICE Complex<R> operator*(R a, Complex<R> b) {
  return {a * b.re, a * b.im};
}

template <class R>
GT_DEVICE Complex<R> operator*(Complex<R> a, R b) {
  return b * a;
}

template <class R>
GT_DEVICE bool operator==(Complex<R> a, Complex<R> b) {
  return a.re == b.re && a.im == b.im;
}

template <class R>
GT_DEVICE bool operator!=(Complex<R> a, Complex<R> b) {
  return !(a == b);
}

// NumPy orders complex numbers by real part, then imaginary part. A NaN in either is unordered.
template <class R>
GT_DEVICE bool operator<(Complex<R> a, Complex<R> b) {
  return (a.re < b.re && a.im == a.im && b.im == b.im) || (a.re == b.re && a.im < b.im);
}

template <class R>
GT_DEVICE bool operator<=(Complex<R> a, Complex<R> b) {
  return a < b || a == b;
}

template <class T>
GT_DEVICE Real<T> real(T x) {
  if constexpr (is_complex<T>) {
    return x.re;
  } else {
    return x;
  }
}

template <class T>
GT_DEVICE Real<T> imag(T x) {
  if constexpr (is_complex<T>) {
    return x.im;
  } else {
    return 0;
  }
}

template <class T>
GT_DEVICE T conjugate(T x) {
  if constexpr (is_complex<T>) x.im = -x.im;
  return x;
}

// |x|^2, with no scaling: it can overflow where |x| would not.
template <class T>
GT_DEVICE Real<T> abs_squared(T x) {
  if constexpr (is_complex<T>) {
    return x.re * x.re + x.im * x.im;
  } else {
    return x * x;
  }
}

template <class T>
GT_DEVICE bool is_nan(T x) {
  return x != x;
}

template <class T>
GT_DEVICE bool is_nonzero(T x) {
  return x != T{};
}
