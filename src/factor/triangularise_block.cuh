// One block of reflectors of a large QR factorisation. Matrix products apply it to later columns.
//
// The workspace holds the conjugates of the scaled columns, so that those products need none. As
// in triangularise.cuh the steps form a pipeline. Its mail is the saved reflectors, zero at first.
#pragma once

#include "factor/long_columns.cuh"
#include "factor/records.cuh"

// A block for each column.
template <class Columns>
GT_DEVICE void load_conjugate_column(const Job& job) {
  Columns columns(job);
  typename Columns::Column entries;
  columns.template read_input<Storage::FULL>(job.block, entries);
  auto& shared = *reinterpret_cast<typename Columns::Shared*>(dynamic_shared());
  Scaling scaling{columns.block_peak(Columns::peak_of(entries), shared)};
  GT_UNROLL
  for (auto& entry : entries) entry = scaling.scale() * conjugate(entry);
  columns.write(columns.in_workspace(job.block), entries);
  if (columns.thread == 0) job.at<double>(job.p.unscales)[job.block] = scaling.unscale();
}

template <class Columns>
class BlockTriangulariser {
  using T = typename Columns::T;
  using Column = typename Columns::Column;
  static constexpr int LANE_ROWS = Columns::LANE_ROWS;
  static constexpr int WIDTH = block_columns(Columns::ROWS, sizeof(T));
  static_assert(REFLECTOR_BLOCK <= STREAM_THREADS);

  struct Shared {
    typename Columns::Shared columns;
    T dots[2][WIDTH][Columns::WARPS];  // Steps take turns.
  };
  static_assert(sizeof(Shared) <= STREAM_SHARED_BYTES);

  const Job& job;
  const FactorParams& p = job.p;
  Shared& shared = *reinterpret_cast<Shared*>(dynamic_shared());
  Patience patience{p.patience};
  Columns columns{job};
  int start = job.block * WIDTH;
  Column own[WIDTH];

 public:
  GT_DEVICE explicit BlockTriangulariser(const Job& job) : job(job) {}

  GT_DEVICE void run() {
    GT_UNROLL
    for (int k = 0; k < WIDTH; ++k) {
      columns.read(columns.in_workspace(start + k), own[k], start + k < p.stop);
      GT_UNROLL
      for (T& entry : own[k]) entry = conjugate(entry);
    }
    Column v, early;
    if (start > 0) look_ahead(0, early);
    for (int step = 0; step < start; ++step) {
      receive_reflector(step, v, early);
      reflect(step, v, 0);
    }
    GT_UNROLL
    for (int k = 0; k < WIDTH; ++k) {
      if (start + k >= p.stop) break;
      finish_column(start + k, own[k]);
      if (k + 1 < WIDTH) reflect(start + k, own[k], k + 1);
    }
    patience.report(job);
  }

 private:
  GT_DEVICE T* mail(int step, int r) const {
    return columns.reflector(step) + columns.thread + r * STREAM_THREADS;
  }

  GT_DEVICE void look_ahead(int step, Column& early) const {
    GT_UNROLL
    for (int r = 0; r < LANE_ROWS; ++r) {
      early[r] = columns.in_play(r, step) ? load_relaxed(mail(step, r)) : T{};
    }
  }

  GT_DEVICE void receive_reflector(int step, Column& v, Column& early) {
    int stale = 0;
    GT_UNROLL
    for (int r = 0; r < LANE_ROWS; ++r) {
      v[r] = early[r];
      stale |= columns.in_play(r, step) & is_stale(v[r], AnyBit{});
    }
    if (stale) {
      receive(
          v, AnyBit{}, patience, [&](int r) { return columns.in_play(r, step); },
          [&](int r) { return mail(step, r); });
    }
    if (step + 1 < start) look_ahead(step + 1, early);
  }

  // Applies I - v v^H to the block's columns from `first` on.
  GT_DEVICE void reflect(int step, const Column& v, int first) {
    auto& warp_dots = shared.dots[step & 1];
    T dots[WIDTH];
    GT_UNROLL
    for (int k = first; k < WIDTH; ++k) dots[k] = Columns::warp_dot(v, own[k]);
    GT_UNROLL
    for (int k = first; k < WIDTH; ++k) {
      if (columns.lane == 0) warp_dots[k][columns.warp] = dots[k];
    }
    __syncthreads();
    GT_UNROLL
    for (int k = first; k < WIDTH; ++k) {
      T dot = tree_sum<Columns::WARPS>([&](int w) { return warp_dots[k][w]; });
      Columns::add_multiple(own[k], v, -dot);
    }
  }

  // Leaves its part of R in the workspace, and turns the column into its reflector.
  GT_DEVICE void finish_column(int index, Column& column) {
    if (columns.thread < index) {
      columns.in_workspace(index)[columns.thread] = conjugate(column[0]);
      column[0] = T{};
    }
    auto found = columns.find_reflection(column, index, shared.columns);
    GT_UNROLL
    for (int r = 0; r < LANE_ROWS; ++r) {
      if (!columns.in_play(r, index)) continue;
      column[r] = found.reflector.weight * column[r];
      post(mail(index, r), column[r], AnyBit{});
    }
    if (columns.thread != 0) return;
    RealDiagonal<T> diagonal(job, found.reflector, found.is_flip);
    job.at<double>(p.diagonal)[index] = diagonal.entry;
    job.at<T>(p.sides[0].phases)[index] = diagonal.phase;
  }
};
