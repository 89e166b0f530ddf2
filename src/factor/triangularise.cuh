// Stage 2 of a QR factorisation: reduces a matrix to R.
//
// Columns pass only from a block to those after it, and no block waits for an answer. So the steps
// form a pipeline, in which a trip through L2 delays the work once for each block, not each column.
#pragma once

#include "factor/householder.cuh"
#include "factor/load.cuh"
#include "factor/records.cuh"

template <class Tile>
class Triangulariser {
  using T = typename Tile::T;
  using Column = typename Tile::Column;
  static constexpr int STAMP = 0;  // Each column has its own place in the mail.

  struct alignas(16) Pivot {
    double diagonal;  // of R
    double weight;    // of the reflector
  };

  struct Shared {
    T phases[Tile::ROWS];
    Pivot pivots[Tile::COLUMNS];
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

 public:
  GT_DEVICE explicit Triangulariser(const Job& job) : job(job) {}

  GT_DEVICE void run() {
    double unscale = load_scaled_columns(job, tile, shared.load);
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
    __syncthreads();
    GT_NO_UNROLL
    for (int c = 0; c < min(PANEL, p.columns - tile.panel_start); ++c) {
      int index = tile.panel_start + c;
      tile.visit_column(index, [&](int r, T entry) { column[r] = entry; });
      write_r(index, column, shuffle(unscale, c * QUAD_SIZE));
      if (index < p.order) write_reflector(index, column);
    }
    if (job.block > 0) patience.report(job);
  }

 private:
  GT_DEVICE T* mail(int step, int r) const {
    return reinterpret_cast<T*>(job.mail) + step * p.sides[0].pitch + tile.row(r);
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

  // A finished column stays as it is: R above the diagonal, and its reflector's x from there on.
  GT_DEVICE void reflect(int step, Column& column) {
    Reflection<T> reflection = find_reflection(tile, column, step, shared.reflect);
    T* factors = shared.factors[tile.warp];
    if (tile.leads_quad()) factors[tile.quad] = tile.quad_column() > step ? reflection.factor : T{};
    __syncwarp();
    tile.add_outer_product(column, [&](int c) { return factors[c]; });
    int last_column = min(tile.block_start + Tile::COLUMNS, p.columns) - 1;
    if (tile.holds(last_column) && tile.row(0) == 0) record(step, reflection);
  }

  GT_DEVICE void record(int step, const Reflection<T>& reflection) const {
    RealDiagonal<T> diagonal(job, reflection.reflector, reflection.is_flip);
    shared.phases[step] = diagonal.phase;
    if (step < tile.block_start) return;
    shared.pivots[step - tile.block_start] = {diagonal.entry, reflection.reflector.weight};
  }

  GT_DEVICE Pivot pivot_of(int index) const { return shared.pivots[index - tile.block_start]; }

  GT_DEVICE void write_r(int index, const Column& column, double unscale) const {
    with_matrix<T>(job, p.values, [&](auto r_factor) {
      GT_UNROLL
      for (int r = 0; r < Tile::LANE_ROWS; ++r) {
        int row = tile.row(r);
        if (row >= p.order) return;
        T entry = {};
        if (row < index) entry = unscale * (conjugate(shared.phases[row]) * column[r]);
        if (row == index) entry = convert<T>(unscale * pivot_of(index).diagonal);
        r_factor.set(row, index, entry);
      }
    });
  }

  GT_DEVICE void write_reflector(int index, Column& column) const {
    Pivot pivot = pivot_of(index);
    T phase = shared.phases[index];
    if (tile.row(0) == 0) job.at<T>(p.sides[0].phases)[index] = phase;
    GT_UNROLL
    for (int r = 0; r < Tile::LANE_ROWS; ++r) {
      if (tile.row(r) < index) column[r] = T{};
      if (tile.row(r) == index) column[r] = column[r] - pivot.diagonal * phase;
    }
    save_reflector(job, tile, column, pivot.weight, index);
  }
};
