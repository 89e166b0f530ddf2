// Stage 2 of a QR factorisation: reduces a matrix to R, which it writes out row by row.
//
// Columns pass only from a block to those after it, and no block waits for an answer. So the steps
// form a pipeline, in which a trip through L2 delays the work once for each block, not each column.
#pragma once

#include "factor/householder.cuh"
#include "factor/load.cuh"

template <class Tile>
class Triangulariser {
  using T = typename Tile::T;
  using Column = typename Tile::Column;
  static constexpr int STAMP = 0;  // Each column has its own place in the mail.

  struct Shared {
    T column[2][Tile::ROWS];  // Steps take turns: one may be written while the other is read.
    ReflectShared<Tile> reflect;
    T factors[Tile::WARPS][PANEL];
    LoadShared<Tile> load;
  };
  static_assert(sizeof(Shared) <= Tile::SHARED_BYTES);

  const Job& job;
  const FactorParams& p = job.p;
  Shared& shared = *reinterpret_cast<Shared*>(dynamic_shared());
  Patience patience{p.patience};
  Tile tile{job};
  double unscale;  // of the quad_column

 public:
  GT_DEVICE explicit Triangulariser(const Job& job) : job(job) {}

  GT_DEVICE void run() {
    unscale = load_scaled_columns(job, tile, shared.load);
    Column column, early;
    if (job.block > 0) look_ahead(0, early);
    int end = min(tile.block_start + Tile::COLUMNS, p.order);
    for (int step = 0; step < end; ++step) {
      if (step < tile.block_start) {
        receive_column(step, column, early);
      } else {
        share_own_column(step, column);
      }
      if (tile.is_busy(step, p.columns)) reflect(step, column);
    }
    write_zeros();
    if (job.block > 0) patience.report(job);
  }

 private:
  GT_DEVICE T* mail(int step, int r) const {
    return reinterpret_cast<T*>(job.mail()) + step * p.sides[0].pitch + tile.row(r);
  }

  GT_DEVICE bool in_play(int step, int r) const {
    return step <= tile.row(r) && tile.row(r) < p.rows;
  }

  GT_DEVICE void look_ahead(int step, Column& early) const {
    GT_UNROLL
    for (int r = 0; r < Tile::LANE_ROWS; ++r) {
      early[r] = in_play(step, r) ? load_relaxed(mail(step, r)) : T{};
    }
  }

  // Each column is asked for a step early, or the followers would be slower than the leader.
  GT_DEVICE void receive_column(int step, Column& column, Column& early) {
    int stale = 0;
    GT_UNROLL
    for (int r = 0; r < Tile::LANE_ROWS; ++r) {
      column[r] = early[r];
      stale |= is_stale(early[r], STAMP);
    }
    if (stale) {
      receive(
          column, STAMP, patience, [&](int r) { return in_play(step, r); },
          [&](int r) { return mail(step, r); });
    }
    __syncthreads();
    if (step + 1 < min(tile.block_start, p.order)) look_ahead(step + 1, early);
  }

  GT_DEVICE void share_own_column(int step, Column& column) const {
    T* shared_column = shared.column[step & 1];
    tile.visit_column(step, [&](int r, T entry) { shared_column[tile.row(r)] = entry; });
    __syncthreads();
    bool has_followers = job.block + 1 < p.blocks_per_matrix;
    GT_UNROLL
    for (int r = 0; r < Tile::LANE_ROWS; ++r) {
      column[r] = in_play(step, r) ? shared_column[tile.row(r)] : T{};
      if (!has_followers) continue;
      column[r] = stamped(column[r], STAMP);
      if (tile.holds(step) && in_play(step, r)) post(mail(step, r), column[r], STAMP);
    }
  }

  GT_DEVICE void reflect(int step, Column& column) {
    Reflection<T> reflection = find_reflection(tile, column, step, shared.reflect);
    T* factors = shared.factors[tile.warp];
    if (tile.leads_quad()) factors[tile.quad] = reflection.factor;
    __syncwarp();
    tile.add_outer_product(column, [&](int c) { return factors[c]; });
    save_reflector(job, tile, column, reflection.reflector.weight, step);
    if (tile.speaks_for_column()) write_row_entry(step, reflection);
  }

  // The diagonal is real. Unless it is to be non-negative, its sign is chosen by LAPACK's rule.
  GT_DEVICE void write_row_entry(int step, const Reflection<T>& reflection) const {
    int column = tile.quad_column();
    if (column < step || column >= p.columns) return;
    const Reflector<T>& reflector = reflection.reflector;
    double sign = copysign(1.0, real(reflector.phase)) * (reflection.is_flip ? 1 : -1);
    if (p.nonnegative || reflector.norm == 0) sign = 1;
    // Q's column takes this phase, and R's row gives it up.
    T phase = reflector.norm == 0 ? convert<T>(1.0) : -sign * reflector.phase;
    T entry = conjugate(phase) * reflection.pivot_entry;
    if (column == step) {
      entry = convert<T>(sign * reflector.norm);
      job.at<T>(p.sides[0].phases)[step] = phase;
    }
    with_matrix<T>(job, p.values, [&](auto r) { r.set(step, column, unscale * entry); });
  }

  GT_DEVICE void write_zeros() const {
    int column = tile.block_start + threadIdx.x % Tile::COLUMNS;
    with_matrix<T>(job, p.values, [&](auto r) {
      constexpr int ROW_STEP = Tile::THREADS / Tile::COLUMNS;
      GT_NO_UNROLL
      for (int row = column + 1 + threadIdx.x / Tile::COLUMNS; row < p.order; row += ROW_STEP) {
        r.set(row, column, T{});
      }
    });
  }
};
