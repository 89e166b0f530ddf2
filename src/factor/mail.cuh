// Passes numbers between the blocks of a cooperative launch, with no flags and no fences.
//
// The last bit of each double is a stamp, which tells a reader whether the number is the one it is
// waiting for. That costs at most an ulp, and every block computes with the same stamped value.
// Mail starts with all bits set, so the first stamp in any place is 0.
#pragma once

#include "common/polling.cuh"
#include "factor/job.cuh"

GT_DEVICE double stamped(double x, int stamp) {
  return __hiloint2double(__double2hiint(x), (__double2loint(x) & ~1) | stamp);
}

// The stamp for a place that is written once and starts with no bit set: only 0 changes, to -0.
struct AnyBit {};

GT_DEVICE int is_stale(double x, AnyBit) { return __double_as_longlong(x) == 0; }

GT_DEVICE double stamped(double x, AnyBit) { return is_stale(x, AnyBit{}) ? -0.0 : x; }

template <class Stamp>
GT_DEVICE complex128 stamped(complex128 x, Stamp stamp) {
  return {stamped(x.re, stamp), stamped(x.im, stamp)};
}

GT_DEVICE int is_stale(double x, int stamp) { return (__double2loint(x) ^ stamp) & 1; }

template <class Stamp>
GT_DEVICE int is_stale(complex128 x, Stamp stamp) {
  return is_stale(x.re, stamp) | is_stale(x.im, stamp);
}

template <class T, class Stamp>
GT_DEVICE void post(T* address, T x, Stamp stamp) {
  store_relaxed(address, stamped(x, stamp));
}

// Bounds all the waits of one thread. Once it has run out, the thread goes on with whatever it
// has read, and the caller learns from the status that the result is void.
struct Patience {
  int polls_left;

  GT_DEVICE bool wait() {
    let_others_run();
    return --polls_left > 0;
  }

  GT_DEVICE void report(const Job& job) const {
    if (polls_left <= 0) *job.p.status = FACTOR_TIMED_OUT;
  }
};

// Waits for the letters at `address(k)` for which `wanted(k)` holds. The others come back as zero.
template <class T, int COUNT, class Stamp, class Wanted, class Address>
GT_DEVICE void receive(T (&letters)[COUNT], Stamp stamp, Patience& patience, Wanted wanted,
                       Address address) {
  GT_UNROLL
  for (int k = 0; k < COUNT; ++k) letters[k] = T{};
  int stale;
  do {
    // All loads are in flight before any is looked at.
    GT_UNROLL
    for (int k = 0; k < COUNT; ++k) {
      if (wanted(k)) letters[k] = load_relaxed(address(k));
    }
    stale = 0;
    GT_UNROLL
    for (int k = 0; k < COUNT; ++k) {
      if (wanted(k)) stale |= is_stale(letters[k], stamp);
    }
  } while (stale && patience.wait());
}

// The same for the first `count` of many letters. All their addresses are read, since there are
// too few predicate registers to keep that many conditional loads in flight.
template <class T, int COUNT, class Address>
GT_DEVICE void receive_first(T (&letters)[COUNT], int count, int stamp, Patience& patience,
                             Address address) {
  int stale;
  do {
    GT_UNROLL
    for (int k = 0; k < COUNT; ++k) letters[k] = load_relaxed(address(k));
    stale = 0;
    GT_UNROLL
    for (int k = 0; k < COUNT; ++k) stale |= is_stale(letters[k], stamp) << k;
  } while ((stale & ((1 << count) - 1)) && patience.wait());
  GT_UNROLL
  for (int k = 0; k < COUNT; ++k) {
    if (k >= count) letters[k] = T{};
  }
}

// The vectors of one step of an exchange in which all blocks both send and receive.
//
// Two sets take turns, and the stamp flips each time that a set is reused. No reader falls two
// steps behind, because whoever reads at one step sends at the next, and all wait for that.
template <class T, int ROWS>
struct StepMail {
  T* vectors;
  int stamp;

  GT_DEVICE StepMail(const Job& job, int step) : stamp(step >> 1 & 1) {
    vectors = reinterpret_cast<T*>(job.mail + MAIL_HEADER_BYTES) + (step & 1) * ROWS;
  }

  GT_DEVICE T* at(int vector, int row) const { return vectors + row + vector * 2 * ROWS; }

  GT_DEVICE void send(int vector, int row, T x) const { post(at(vector, row), x, stamp); }
};
