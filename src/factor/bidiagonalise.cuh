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
#include "factor/records.cuh"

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
  Reflector<T> left = {};
  Reflector<T> right = {};
  T right_entry = {};  // of the right reflection's v, in the quad_column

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
    if (p.resumes && keeps_records()) phase = job.at<T>(p.sides[1].phases)[0];
    for (int step = 0; step < p.stop; ++step) {
      bool is_busy = tile.is_busy(step, p.columns);
      bool is_last = step == p.columns - 1;
      if (is_busy) reflect_from_left(step);
      __syncthreads();
      AllReduce<Tile> all_reduce(job, tile, shared.exchange, patience, step);
      if (!is_last) all_reduce.send();
      if (is_busy) {  // while the mail is on its way
        record_right(step);
        record_left(step);
      }
      if (is_last) return;
      bool has_columns_left = step + 1 < tile.block_start + Tile::COLUMNS;
      all_reduce.complete(has_columns_left);
      if (!has_columns_left) return;
      __syncthreads();
      if (tile.is_busy(step + 1, p.columns)) reflect_from_right(step);
    }
    if constexpr (!Tile::HOLDS_SQUARE) hand_over();
  }

  GT_DEVICE void hand_over() {
    record_right(p.stop);
    if (tile.holds(p.stop)) {
      GT_UNROLL
      for (int r = 0; r < Tile::LANE_ROWS; ++r) tile.entries[r][0] = column[r];
    }
    hand_over_rest(job, tile);
  }

  // A tall matrix has more panels of rows to add up than blocks with columns.
  GT_DEVICE void only_add_up() {
    for (int step = 0; step < min(p.stop, p.columns - 1); ++step) {
      AllReduce<Tile> all_reduce(job, tile, shared.exchange, patience, step);
      if (!all_reduce.takes_two_trips()) return;
      all_reduce.add_up_own_rows();
      __syncthreads();
    }
  }

  GT_DEVICE T* partial_product() const { return shared.exchange.partial[tile.column_warp]; }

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
    left = reflection.reflector;
  }

  // With v = r + lift e, A becomes A - weight^2 (A v^H) v.
  GT_DEVICE void reflect_from_right(int step) {
    const T* product = shared.exchange.product;
    const T* next_column = shared.exchange.next_column[step & 1];
    const ColumnStep* steps = shared.steps[tile.warp];
    right = Reflector<T>(next_column[step], real(product[step]));
    T v_head = next_column[step] + right.lift();

    typename Tile::Column update;
    GT_UNROLL
    for (int r = 0; r < Tile::LANE_ROWS; ++r) {
      int row = tile.row(r);
      bool in_play = step < row && row < p.rows;
      T next = in_play ? next_column[row] : T{};
      T v_dot = multiply_add(conjugate(right.lift()), next, in_play ? product[row] : T{});
      update[r] = -right.weight * right.weight * v_dot;
      column[r] = multiply_add(update[r], v_head, next);
    }
    tile.add_outer_product(update, [&](int c) { return steps[c].row_entry; });
    right_entry = tile.quad_column() == step + 1 ? v_head : steps[tile.quad].row_entry;
  }

  // One thread, of those that last to the end, writes down the bidiagonal matrix.
  GT_DEVICE bool keeps_records() const { return tile.holds(p.columns - 1) && tile.row(0) == 0; }

  GT_DEVICE void record_left(int step) {
    save_reflector(job, tile, column, left.weight, step);
    if (keeps_records()) record_left_reflector(job, phase, step, left);
  }

  GT_DEVICE void record_right(int step) {
    const FactorSide& side = p.sides[1];
    if (step > 0 && tile.speaks_for_column() && tile.quad_column() < round_up_to_panel(p.columns)) {
      T* saved = job.at<T>(side.reflectors);
      saved[step * side.pitch + tile.quad_column()] = right.weight * conjugate(right_entry);
    }
    if (keeps_records()) record_right_reflector(job, phase, step, right);
  }
};
