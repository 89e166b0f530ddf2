// Norms and variances, each in one pass.
#pragma once

#include "reduce/sums.cuh"

// Squares of single precision fit in a double, whatever their size.
template <class T>
struct Norm : Additive<T, double> {
  static GT_DEVICE void add(double& sum, T x, uint32_t) {
    sum += abs_squared(convert<Wide<Own<T>>>(x));
  }

  static GT_DEVICE void finish(const ReduceParams& p, char* out, double sum) {
    store_real<Real<T>>(p, out, sqrt(sum), 1);
  }
};

// One sum of squares at three scales, of which at least one is in range.
struct ScaledSquares {
  double plain;
  double shrunk;
  double grown;
};

GT_DEVICE ScaledSquares operator+(ScaledSquares a, ScaledSquares b) {
  return {a.plain + b.plain, a.shrunk + b.shrunk, a.grown + b.grown};
}

template <class T>
struct ScaledNorm : Additive<T, ScaledSquares> {
  static constexpr double GROW = 0x1p600;
  static constexpr double SHRINK = 0x1p-600;

  // Above this sum, squares that underflowed are too small to matter. Below it, none of the grown
  // squares can overflow.
  static constexpr double TINY = 0x1p-900;
  static constexpr double LARGE = 0x1p1000;

  static GT_DEVICE void add(ScaledSquares& sums, T x, uint32_t) {
    sums = sums + ScaledSquares{abs_squared(x), abs_squared(SHRINK * x), abs_squared(GROW * x)};
  }

  static GT_DEVICE void finish(const ReduceParams& p, char* out, ScaledSquares sums) {
    bool large = sums.plain > LARGE;
    bool tiny = sums.plain < TINY;
    double sum = large ? sums.shrunk : tiny ? sums.grown : sums.plain;
    store_real<float64>(p, out, sqrt(sum) * (large ? GROW : tiny ? SHRINK : 1), 1);
  }
};

template <>
struct Norm<float64> : ScaledNorm<float64> {};

template <>
struct Norm<complex128> : ScaledNorm<complex128> {};

// Sums of x - pivot and of its square. They cancel little while the pivot is near the mean, so a
// run pivots on its first element and every merge moves the pivot to the mean so far.
template <class T>
struct Deviations {
  T pivot;
  T sum;
  Real<T> squares;
};

template <class T>
struct FloatVariance : Operation {
  using Element = T;
  using Partial = Deviations<Wide<T>>;
  using Double = Wide<Wide<T>>;

  struct State {
    Double pivot;
    Double sum;
    double squares;
    double count;
  };

  static GT_DEVICE Partial start() { return {}; }

  static GT_DEVICE void add(Partial& partial, T element, uint32_t step) {
    auto x = convert<Wide<T>>(element);
    if (step == 0) partial.pivot = x;
    partial.sum = partial.sum + (x - partial.pivot);
    partial.squares += abs_squared(x - partial.pivot);
  }

  template <class IndexOf>
  static GT_DEVICE State widen(const ReduceParams&, Partial partial, uint32_t count, IndexOf) {
    return {partial.pivot, partial.sum, partial.squares, double(count)};
  }

  static GT_DEVICE State about(State state, Double pivot) {
    Double shift = pivot - state.pivot;
    Double sum = state.sum - state.count * shift;
    return {pivot, sum, state.squares - real(conjugate(shift) * (state.sum + sum)), state.count};
  }

  static GT_DEVICE State merge(State a, State b) {
    if (a.count == 0) return b;
    if (b.count == 0) return a;
    double count = a.count + b.count;
    // Any pivot near the mean will do, so the division can be a cheap one.
    double weight = 1.0f / float(count);
    Double pivot = a.pivot + weight * (a.sum + b.sum + b.count * (b.pivot - a.pivot));
    a = about(a, pivot);
    b = about(b, pivot);
    return {pivot, a.sum + b.sum, a.squares + b.squares, count};
  }

  static GT_DEVICE void finish(const ReduceParams& p, char* out, State state) {
    double squares = state.squares - real(conjugate(state.sum) * divide(state.sum, state.count));
    if (squares < 0) squares = 0;
    // Finite data whose squares overflow leave inf - inf.
    if (is_nan(squares) && !is_nan(state.sum - state.sum)) squares = infinity();
    double variance = divide(squares, p.divisor);
    store_real<Real<T>>(p, out, p.take_root ? sqrt(variance) : variance, 1);
  }
};

template <class T>
struct Variance : FloatVariance<T> {};

// Narrow integers have exact sums. The bias that makes them unsigned leaves the variance alone.
template <class T, class Squares>
struct ExactVariance : FloatVariance<float64> {
  static constexpr bool MASKED = true;
  using Element = T;

  struct Partial {
    uint32_t sum;
    Squares squares;
  };

  static GT_DEVICE Partial start() { return {}; }

  static GT_DEVICE void add(Partial& partial, T x, uint32_t) {
    partial.sum += x;
    partial.squares += Squares(x) * x;
  }

  template <class IndexOf>
  static GT_DEVICE State widen(const ReduceParams&, Partial partial, uint32_t count, IndexOf) {
    State exact = {0, double(partial.sum), double(partial.squares), double(count)};
    return about(exact, count ? partial.sum / count : 0);
  }
};

template <>
struct Variance<uint8> : ExactVariance<uint8, uint32> {};

template <>
struct Variance<uint16> : ExactVariance<uint16, uint64> {};
