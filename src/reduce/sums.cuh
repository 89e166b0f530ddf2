// Sums, products, dot products and counts.
#pragma once

#include "reduce/operation.cuh"

template <class T, class Accumulator, class Total = Accumulator>
struct Additive : Operation {
  using Element = T;
  using Partial = Accumulator;
  using State = Total;

  static GT_DEVICE Partial start() { return {}; }

  template <class IndexOf>
  static GT_DEVICE State widen(const ReduceParams&, Partial partial, uint32_t, IndexOf) {
    return partial;
  }

  static GT_DEVICE State merge(State a, State b) { return a + b; }

  static GT_DEVICE void finish(const ReduceParams& p, char* out, State state) {
    store_result<T>(p, out, state);
  }
};

template <class T>
struct Sum : Additive<T, Wide<T>> {
  static GT_DEVICE void add(Wide<T>& sum, T x, uint32_t) { sum = sum + convert<Wide<T>>(x); }
};

// Flipping the sign bit adds a bias that makes a signed integer unsigned.
template <class T, class Accumulator>
struct BiasedSum : Additive<T, Accumulator, uint64> {
  static constexpr bool MASKED = true;

  static GT_DEVICE void add(Accumulator& sum, T x, uint32_t) { sum += x; }

  template <class IndexOf>
  static GT_DEVICE uint64 widen(const ReduceParams& p, Accumulator sum, uint32_t count, IndexOf) {
    return sum - uint64(count) * T(p.flip);
  }
};

template <>
struct Sum<uint8> : BiasedSum<uint8, uint32> {};

template <>
struct Sum<uint16> : BiasedSum<uint16, uint32> {};

template <>
struct Sum<uint32> : BiasedSum<uint32, uint64> {};

// Counts the elements that have a bit set in `keep`.
template <class T>
struct Count : Additive<T, uint32, uint64> {
  static constexpr bool MASKED = true;

  static GT_DEVICE void add(uint32& count, T x, uint32_t) { count += is_nonzero(x); }

  static GT_DEVICE void finish(const ReduceParams& p, char* out, uint64 count) {
    if (p.out_dtype == DT_BOOL) {
      store(out, uint8(count >= p.threshold));
    } else {
      store_result<T>(p, out, count);
    }
  }
};

using uint128 = Complex<uint64>;

template <class T>
struct Dot : Additive<T, Wide<T>> {
  static constexpr bool PAIRED = true;

  static GT_DEVICE void add(Wide<T>& sum, T x, T y) {
    sum = sum + conjugate(convert<Wide<T>>(x)) * convert<Wide<T>>(y);
  }
};

template <class T>
struct Product : Additive<T, Wide<T>> {
  using State = Wide<T>;

  static GT_DEVICE State start() { return convert<State>(1); }

  static GT_DEVICE void add(State& product, T x, uint32_t) {
    product = product * convert<State>(x);
  }

  static GT_DEVICE State merge(State a, State b) { return a * b; }
};
