// Stage 2 of an SVD: reduces a matrix with rows >= columns to a real upper bidiagonal one.
//
// Step j reflects column j onto the diagonal from the left, and then row j onto the entry beside
// it from the right. Every block has a copy of column j, so the left reflection needs no exchange.
// It yields row j, r. The right reflection needs only the product A r^H and column j + 1, since
// their entries j are the squared norm of r and its head. So there is one exchange in a step, from
// which each block works out the right reflector, and its copy of the next column, for itself.
#pragma once

#include "factor/all_reduce.cuh"
#include "factor/householder.cuh"
#include "factor/load.cuh"

template <class Tile>
class Bidiagonaliser {
  using T = typename Tile::T;

  struct alignas(16) ColumnStep {
    T factor;     // of the left reflection
    T row_entry;  // of r
  };

  struct Shared {
    AllReduceShared<Tile> exchange;
    ReflectShared<Tile> reflect;
    ColumnStep steps[Tile::WARPS][PANEL];
    LoadShared<Tile> load;
  };
  static_assert(sizeof(Shared) <= Tile::SHARED_BYTES);

  const Job& job;
  const FactorParams& p = job.p;
  Shared& shared = *reinterpret_cast<Shared*>(dynamic_shared());
  Patience patience{p.patience};
  Tile tile{job};
  typename Tile::Column column;  // the next to be reflected; the tile's own copy goes stale
  T phase = convert<T>(1.0);     // the running product that makes the two diagonals real

 public:
  GT_DEVICE explicit Bidiagonaliser(const Job& job) : job(job) {}

  GT_DEVICE void run() {
    if (Tile::SCATTERS && tile.block_start >= p.columns) {
      only_add_up();
    } else {
      reduce();
    }
    if (!Tile::HOLDS_SQUARE) patience.report(job);
  }

 private:
  GT_DEVICE void reduce() {
    load_scaled_matrix<Storage::FULL>(job, tile, column, shared.load, patience);
    // The sums take in every warp's partial product, and an idle warp writes none.
    GT_UNROLL
    for (int r = 0; r < Tile::LANE_ROWS; ++r) partial_product()[tile.row(r)] = T{};
    for (int step = 0;; ++step) {
      if (tile.is_busy(step, p.columns)) reflect_from_left(step);
      if (step == p.columns - 1) return;
      __syncthreads();
      bool has_columns_left = step + 1 < tile.block_start + Tile::COLUMNS;
      AllReduce<Tile>(job, tile, shared.exchange, patience, step).run(has_columns_left);
      if (!has_columns_left) return;
      __syncthreads();
      if (tile.is_busy(step + 1, p.columns)) reflect_from_right(step);
    }
  }

  // A tall matrix has more panels of rows to add up than blocks with columns.
  GT_DEVICE void only_add_up() {
    for (int step = 0; step < p.columns - 1; ++step) {
      AllReduce<Tile> all_reduce(job, tile, shared.exchange, patience, step);
      if (!all_reduce.takes_two_trips()) return;
      all_reduce.add_up_own_rows();
      __syncthreads();
    }
  }

  GT_DEVICE T* partial_product() const { return shared.exchange.partial[tile.column_warp]; }

  // One thread, of those that last to the end, writes down the bidiagonal matrix.
  GT_DEVICE bool keeps_records() const { return tile.holds(p.columns - 1) && tile.row(0) == 0; }

  // Also leaves the warp's part of A r^H, and the next column, in shared memory.
  GT_DEVICE void reflect_from_left(int step) {
    Reflection<T> reflection = find_reflection(tile, column, step, shared.reflect);
    ColumnStep* steps = shared.steps[tile.warp];
    T row_entry = tile.quad_column() > step ? reflection.pivot_entry : T{};
    if (tile.leads_quad()) steps[tile.quad] = {reflection.factor, row_entry};
    __syncwarp();

    T* next_column = shared.exchange.next_column[step & 1];
    T product[Tile::LANE_ROWS] = {};
    GT_UNROLL
    for (int c = 0; c < PANEL; ++c) {
      ColumnStep column_step = steps[c];
      GT_UNROLL
      for (int r = 0; r < Tile::LANE_ROWS; ++r) {
        T& entry = tile.entries[r][c];
        entry = multiply_add(column[r], column_step.factor, entry);
        product[r] = multiply_add(entry, conjugate(column_step.row_entry), product[r]);
        if (tile.panel_start + c == step + 1) next_column[tile.row(r)] = entry;
      }
    }
    GT_UNROLL
    for (int r = 0; r < Tile::LANE_ROWS; ++r) partial_product()[tile.row(r)] = product[r];

    const Reflector<T>& reflector = reflection.reflector;
    save_reflector(job, tile, column, reflector.weight, step);
    if (keeps_records()) {
      job.at<double>(p.diagonal)[step] = reflector.norm;
      job.at<T>(p.sides[1].phases)[step] = phase;
      phase = -(phase * reflector.phase);
      job.at<T>(p.sides[0].phases)[step] = phase;
    }
  }

  // With v = r + lift e, A becomes A - weight^2 (A v^H) v.
  GT_DEVICE void reflect_from_right(int step) {
    const T* product = shared.exchange.product;
    const T* next_column = shared.exchange.next_column[step & 1];
    const ColumnStep* steps = shared.steps[tile.warp];
    Reflector<T> reflector(next_column[step], real(product[step]));
    T v_head = next_column[step] + reflector.lift();

    typename Tile::Column update;
    GT_UNROLL
    for (int r = 0; r < Tile::LANE_ROWS; ++r) {
      int row = tile.row(r);
      bool in_play = step < row && row < p.rows;
      T next = in_play ? next_column[row] : T{};
      T v_dot = multiply_add(conjugate(reflector.lift()), next, in_play ? product[row] : T{});
      update[r] = -reflector.weight * reflector.weight * v_dot;
      column[r] = multiply_add(update[r], v_head, next);
    }
    tile.add_outer_product(update, [&](int c) { return steps[c].row_entry; });

    const FactorSide& side = p.sides[1];
    int own_column = tile.quad_column();
    if (tile.speaks_for_column() && own_column < side.pitch) {
      T v_entry = own_column == step + 1 ? v_head : steps[tile.quad].row_entry;
      T* saved = job.at<T>(side.reflectors) + (step + 1) * side.pitch;
      saved[own_column] = reflector.weight * conjugate(v_entry);
    }
    if (keeps_records()) {
      job.at<double>(p.off_diagonal)[step] = reflector.norm;
      phase = -(phase * conjugate(reflector.phase));
    }
  }
};
