// Maxima and their positions. `flip` turns them into minima, and makes integers unsigned.
#pragma once

#include "reduce/operation.cuh"

template <class T>
GT_DEVICE T lowest() {
  if constexpr (is_complex<T>) {
    return {-infinity(), -infinity()};
  } else if constexpr (is_float<T>) {
    return -infinity();
  } else {
    return 0;
  }
}

// NaN beats every number, and ties with NaN.
template <class T>
GT_DEVICE bool beats(T x, T best) {
  return !(x <= best) & !is_nan(best);
}

// Narrow integers are compared in whole registers.
template <class T>
struct Comparable {
  using type = Own<T>;
};

template <>
struct Comparable<uint8> {
  using type = uint32;
};

template <>
struct Comparable<uint16> : Comparable<uint8> {};

template <class T>
struct Max : Operation {
  static constexpr bool MASKED = true;
  using Element = T;
  using Partial = typename Comparable<T>::type;
  using State = Partial;

  static GT_DEVICE State start() { return lowest<State>(); }

  static GT_DEVICE State merge(State a, State b) { return beats(b, a) ? b : a; }

  static GT_DEVICE void add(State& best, T x, uint32_t) { best = merge(best, convert<State>(x)); }

  template <class IndexOf>
  static GT_DEVICE State widen(const ReduceParams&, Partial best, uint32_t, IndexOf) {
    return best;
  }

  static GT_DEVICE void finish(const ReduceParams& p, char* out, State best) {
    store(out, masked(convert<T>(best), p.keep, p.flip));
  }
};

template <class T>
struct Located : Operation {
  static constexpr bool MASKED = true;
  static constexpr uint64_t NOWHERE = ~uint64_t(0);
  using Element = T;
  using Value = typename Comparable<T>::type;

  struct State {
    Value value;
    uint64_t index;
  };

  static GT_DEVICE State merge(State a, State b) {
    bool takes_b = b.index < a.index ? !beats(a.value, b.value) : beats(b.value, a.value);
    return takes_b ? b : a;
  }

  static GT_DEVICE void finish(const ReduceParams& p, char* out, State best) {
    store_result<int64>(p, out, best.index);
  }
};

// The logical index grows along a run, so there the first of equal values wins.
template <class T>
struct Argmax : Located<T> {
  using typename Located<T>::State;
  using typename Located<T>::Value;

  struct Partial {
    Value value;
    uint32_t step;
  };

  static GT_DEVICE Partial start() { return {lowest<Value>(), 0}; }

  static GT_DEVICE void add(Partial& best, T element, uint32_t step) {
    Value x = convert<Value>(element);
    if (beats(x, best.value)) best = {x, step};
  }

  template <class IndexOf>
  static GT_DEVICE State widen(const ReduceParams&, Partial best, uint32_t count,
                               IndexOf index_of) {
    return {best.value, count ? index_of(best.step) : Located<T>::NOWHERE};
  }
};

// A narrow integer shares a register with its step, counted down, and one maximum finds both.
template <class T>
struct PackedArgmax : Located<T> {
  static constexpr uint32_t LAST_STEP = 0xffff;
  using typename Located<T>::State;
  using Partial = uint32_t;

  static GT_DEVICE Partial start() { return 0; }

  static GT_DEVICE void add(Partial& best, uint32_t x, uint32_t step) {
    uint32_t key = x * (LAST_STEP + 1) + (LAST_STEP - step);
    best = key > best ? key : best;
  }

  template <class IndexOf>
  static GT_DEVICE State widen(const ReduceParams&, Partial best, uint32_t count,
                               IndexOf index_of) {
    return {best >> 16, count ? index_of(~best & LAST_STEP) : Located<T>::NOWHERE};
  }
};

template <>
struct Argmax<uint8> : PackedArgmax<uint8> {};

template <>
struct Argmax<uint16> : PackedArgmax<uint16> {};

// Every nonzero byte is true, which no flip of bits can reverse: the minimum has its own kernels.
template <bool Sought>
struct FirstBool : PackedArgmax<uint8> {
  static constexpr bool MASKED = false;

  static GT_DEVICE void add(Partial& best, uint8 x, uint32_t step) {
    PackedArgmax<uint8>::add(best, (x != 0) == Sought, step);
  }
};
