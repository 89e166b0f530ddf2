// Stage 2 of eigh: reduces a Hermitian matrix to a real tridiagonal one.
//
// The tiles hold both triangles. So entry c of A v is the product of v with column c, which the
// column's own block can form: the one exchange in a step only passes these entries round, along
// with the next column, and nothing is added up across blocks.
#pragma once

#include "factor/householder.cuh"
#include "factor/load.cuh"
#include "factor/records.cuh"

template <class Tile>
class Tridiagonaliser {
  using T = typename Tile::T;
  using Column = typename Tile::Column;
  enum : int { NEXT_COLUMN, IMAGE, VECTORS };  // of an exchange; the image is u = -weight^2 A v

  struct alignas(16) Entries {
    T v;
    T u;
  };

  struct Shared {
    T exchanged[2][VECTORS][Tile::ROWS];  // the mail of a block that is left alone
    ReflectShared<Tile> reflect;
    Entries of_columns[Tile::COLUMN_WARPS][PANEL];
    Entries of_pivot[Tile::COLUMN_WARPS];
    double overlaps[Tile::COLUMN_WARPS][Tile::ROW_WARPS];
    LoadShared<Tile> load;
  };
  static_assert(sizeof(Shared) <= Tile::SHARED_BYTES);

  const Job& job;
  const FactorParams& p = job.p;
  Shared& shared = *reinterpret_cast<Shared*>(dynamic_shared());
  Patience patience{p.patience};
  Tile tile{job};
  Column column;              // the next to be reflected, below the diagonal
  T phase = convert<T>(1.0);  // the running product that makes the off-diagonal real

 public:
  GT_DEVICE explicit Tridiagonaliser(const Job& job) : job(job) {}

  GT_DEVICE void run() {
    load_scaled_matrix<Storage::LOWER_TRIANGLE>(job, tile, column, shared.load, patience);
    split_off_diagonal(0);
    if (keeps_records() && tile.row(0) == 0) start_hermitian_record(job, phase);
    int end = min(tile.block_start + Tile::COLUMNS, p.order);
    for (int pivot = 1; pivot < min(end, p.stop + 1); ++pivot) {
      double weight = 0;
      if (tile.is_busy(pivot, p.order)) weight = reflect_and_send(pivot);
      if (is_alone(pivot)) __syncthreads();
      // Only who sends at the next step may read at this one. The last gives a diagonal entry.
      int next = min(pivot + 1, p.order - 1);
      if (next < end && tile.is_busy(next, p.order)) receive_and_update(pivot, weight);
    }
    hand_over_rest(job, tile);
    if (!Tile::HOLDS_SQUARE) patience.report(job);
  }

 private:
  // The warps that last to the end write down the tridiagonal matrix.
  GT_DEVICE bool keeps_records() const { return tile.holds(p.order - 1); }

  GT_DEVICE bool is_alone(int pivot) const {
    return Tile::HOLDS_SQUARE || pivot / Tile::COLUMNS == (p.order - 1) / Tile::COLUMNS;
  }

  GT_DEVICE StepMail<T, Tile::ROWS> mail(int pivot) const { return {job, pivot - 1}; }

  GT_DEVICE void send(int pivot, int vector, int row, T x) const {
    if (is_alone(pivot)) {
      shared.exchanged[pivot & 1][vector][row] = x;
    } else {
      mail(pivot).send(vector, row, x);
    }
  }

  GT_DEVICE void split_off_diagonal(int index) {
    GT_UNROLL
    for (int r = 0; r < Tile::LANE_ROWS; ++r) {
      if (tile.row(r) != index) continue;
      if (keeps_records()) job.at<double>(p.diagonal)[index] = real(column[r]);
      column[r] = T{};
    }
  }

  // Turns `column` into v, and returns the reflector's weight.
  GT_DEVICE double reflect_and_send(int pivot) {
    if (tile.holds(pivot)) {
      Column next;
      tile.visit_column(pivot, [&](int r, T entry) { next[r] = entry; });
      GT_UNROLL
      for (int r = 0; r < Tile::LANE_ROWS; ++r) send(pivot, NEXT_COLUMN, tile.row(r), next[r]);
    }
    Reflection<T> reflection = find_reflection(tile, column, pivot, shared.reflect);
    if (tile.speaks_for_column()) {
      send(pivot, IMAGE, tile.quad_column(), conjugate(reflection.factor));
    }
    const Reflector<T>& reflector = reflection.reflector;
    save_reflector(job, tile, column, reflector.weight, pivot);
    if (keeps_records() && tile.row(0) == 0) {
      record_hermitian_reflector(job, phase, pivot, reflector);
    }
    return reflector.weight;
  }

  GT_DEVICE void receive_vectors(int pivot, Column& next, Column& u) {
    T letters[VECTORS * Tile::LANE_ROWS];
    auto row = [&](int k) { return tile.row(k / VECTORS); };
    auto in_play = [&](int k) { return pivot <= row(k) && row(k) < p.order; };
    if (is_alone(pivot)) {
      GT_UNROLL
      for (int k = 0; k < VECTORS * Tile::LANE_ROWS; ++k) {
        letters[k] = in_play(k) ? shared.exchanged[pivot & 1][k % VECTORS][row(k)] : T{};
      }
    } else {
      auto step_mail = mail(pivot);
      receive(letters, step_mail.stamp, patience, in_play,
              [&](int k) { return step_mail.at(k % VECTORS, row(k)); });
    }
    GT_UNROLL
    for (int r = 0; r < Tile::LANE_ROWS; ++r) {
      next[r] = letters[VECTORS * r + NEXT_COLUMN];
      u[r] = letters[VECTORS * r + IMAGE];
    }
  }

  // Returns v^H u, and shares the entries of v and u that go with the panel's columns.
  GT_DEVICE double share_entries(int pivot, const Column& v, const Column& u) const {
    double overlap = 0;
    GT_UNROLL
    for (int r = 0; r < Tile::LANE_ROWS; ++r) {
      int row = tile.row(r);
      overlap += real(conjugate(v[r]) * u[r]);
      if (tile.holds(row)) shared.of_columns[tile.column_warp][row % PANEL] = {v[r], u[r]};
      if (row == pivot) shared.of_pivot[tile.column_warp] = {v[r], u[r]};
    }
    overlap = mma_sum<WARP_SIZE>(overlap);
    double* overlaps = shared.overlaps[tile.column_warp];
    if (Tile::ROW_WARPS > 1 && tile.lane == 0) overlaps[tile.row_warp] = overlap;
    sync_warps<Tile::ROW_WARPS>();
    if constexpr (Tile::ROW_WARPS == 1) return overlap;
    return tree_sum<Tile::ROW_WARPS>([&](int w) { return overlaps[w]; });
  }

  // Reflecting on both sides adds t v^H + v u^H to A, where t = u - weight^2 (v^H u) v.
  GT_DEVICE void receive_and_update(int pivot, double weight) {
    Column& v = column;
    Column next, u, t;
    receive_vectors(pivot, next, u);
    double along_v = -weight * weight * share_entries(pivot, v, u);
    GT_UNROLL
    for (int r = 0; r < Tile::LANE_ROWS; ++r) t[r] = along_v * v[r] + u[r];

    const Entries* of_columns = shared.of_columns[tile.column_warp];
    tile.add_outer_product(v, [&](int c) { return conjugate(of_columns[c].u); });
    tile.add_outer_product(t, [&](int c) { return conjugate(of_columns[c].v); });
    Entries of_pivot = shared.of_pivot[tile.column_warp];
    GT_UNROLL
    for (int r = 0; r < Tile::LANE_ROWS; ++r) {
      next[r] = multiply_add(v[r], conjugate(of_pivot.u), next[r]);
      column[r] = multiply_add(t[r], conjugate(of_pivot.v), next[r]);
    }
    split_off_diagonal(pivot);
  }
};
