// Columns that are too long for a tile, as the threads of one block share their rows.
#pragma once

#include "factor/householder.cuh"
#include "factor/load.cuh"

template <class Scalar, int MAX_ROWS>
struct LongColumns {
  using T = Scalar;
  static constexpr int ROWS = MAX_ROWS;
  static constexpr int WARPS = STREAM_THREADS / WARP_SIZE;
  static constexpr int LANE_ROWS = ROWS / STREAM_THREADS;

  // This thread's rows of a column.
  using Column = T[LANE_ROWS];

  struct Shared {
    int peaks[WARPS];
    double squares[WARPS];
    T head;
  };

  struct Found {
    Reflector<T> reflector;
    T v_head;
    bool is_flip;
  };

  const Job& job;
  const FactorParams& p = job.p;
  int thread = threadIdx.x;
  int lane = thread % WARP_SIZE;
  int warp = thread / WARP_SIZE;

  GT_DEVICE explicit LongColumns(const Job& job) : job(job) {}

  GT_DEVICE int row(int r) const { return r * STREAM_THREADS + thread; }

  GT_DEVICE T* in_workspace(int column) const {
    return job.at<T>(p.streamed) + column * p.sides[0].pitch;
  }

  GT_DEVICE T* reflector(int index) const {
    return job.at<T>(p.sides[0].reflectors) + index * p.sides[0].pitch;
  }

  GT_DEVICE void read(const T* place, Column& entries, bool exists = true) const {
    int end = exists ? p.rows - thread : 0;
    GT_UNROLL
    for (int r = 0; r < LANE_ROWS; ++r) entries[r] = r * STREAM_THREADS < end ? place[row(r)] : T{};
  }

  GT_DEVICE void write(T* place, const Column& entries, bool exists = true) const {
    int end = exists ? p.rows - thread : 0;
    GT_UNROLL
    for (int r = 0; r < LANE_ROWS; ++r) {
      if (r * STREAM_THREADS < end) place[row(r)] = entries[r];
    }
  }

  template <Storage STORAGE>
  GT_DEVICE void read_input(int column, Column& entries) const {
    with_matrix<T>(job, p.input, [&](auto input) {
      GT_UNROLL
      for (int r = 0; r < LANE_ROWS; ++r) {
        entries[r] = input_entry<STORAGE>(job, input, row(r), column);
      }
    });
  }

  static GT_DEVICE int peak_of(const Column& x) {
    int peak = 0;
    GT_UNROLL
    for (T entry : x) peak = max(peak, magnitude_key(entry));
    return peak;
  }

  // The largest of the threads' peaks. Reports one that is not finite.
  GT_DEVICE int block_peak(int peak, Shared& shared) const {
    Scaling own{__reduce_max_sync(ALL_LANES, peak)};
    if (lane == 0) {
      own.report(job);
      shared.peaks[warp] = own.peak;
    }
    __syncthreads();
    return __reduce_max_sync(ALL_LANES, shared.peaks[lane % WARPS]);
  }

  // Finds the reflection that maps x, which is zero above `pivot`, onto that row, and turns x into
  // its v. The pivot is among the threads' first rows. A barrier must separate two calls.
  GT_DEVICE Found find_reflection(Column& x, int pivot, Shared& shared) const {
    double squares = tree_sum<LANE_ROWS>([&](int r) { return abs_squared(x[r]); });
    squares = mma_sum<WARP_SIZE>(squares);
    if (lane == 0) shared.squares[warp] = squares;
    if (thread == pivot) shared.head = x[0];
    __syncthreads();
    T head = shared.head;
    squares = tree_sum<WARPS>([&](int w) { return shared.squares[w]; });
    Reflector<T> reflector(head, squares);
    T v_head = head + reflector.lift();
    if (thread == pivot) x[0] = v_head;
    return {reflector, v_head, squares == real(head) * real(head)};
  }

  static GT_DEVICE void scale(Column& x, double factor) {
    GT_UNROLL
    for (T& entry : x) entry = factor * entry;
  }

  // The warp's part of x^H y.
  static GT_DEVICE T warp_dot(const Column& x, const Column& y) {
    T chains[2] = {};
    GT_UNROLL
    for (int r = 0; r < LANE_ROWS; ++r) {
      chains[r % 2] = multiply_add(conjugate(x[r]), y[r], chains[r % 2]);
    }
    return mma_sum<WARP_SIZE>(chains[0] + chains[1]);
  }

  static GT_DEVICE void add_multiple(Column& y, const Column& x, T factor) {
    GT_UNROLL
    for (int r = 0; r < LANE_ROWS; ++r) y[r] = multiply_add(x[r], factor, y[r]);
  }

  // Whether row r is in the matrix, and not above `first`.
  GT_DEVICE bool in_play(int r, int first) const {
    return (r > 0 || thread >= first) && row(r) < p.rows;
  }
};
