// Householder reflections of the columns of a tile: the step that all three reductions share.
#pragma once

#include "factor/tile.cuh"

// I - weight^2 v v^H, with v = x + lift e, maps x to -lift e. Here e is the unit vector of x's
// first entry, its head.
template <class T>
struct Reflector {
  // The input has been scaled to about 1. Below this, x counts as zero and is left alone.
  static constexpr double NEGLIGIBLE_SQUARE = 1e-200;

  T phase;
  double norm;
  double weight;

  Reflector() = default;

  GT_DEVICE Reflector(T head, double norm_squared) : phase(phase_of(head)) {
    // Selecting afterwards leaves no branch, so other work can fill the gaps in this long chain.
    double root = norm_squared * quick_rsqrt(norm_squared);
    double head_magnitude = is_complex<T> ? real(conjugate(phase) * head) : fabs(real(head));
    double inverse_length = quick_rsqrt(fma(root, head_magnitude, norm_squared));
    bool reflects = norm_squared > NEGLIGIBLE_SQUARE;
    norm = or_zero(root, reflects);
    weight = or_zero(inverse_length, reflects);
  }

  GT_DEVICE T lift() const { return norm * phase; }
};

// What a reflection does to a thread's quad_column.
template <class T>
struct Reflection {
  Reflector<T> reflector;
  T factor;       // The column gains this times v.
  T pivot_entry;  // its entry in the pivot row afterwards
  bool is_flip;   // x had only a real head, so just the sign of the pivot row changes
};

template <class Tile>
struct ReflectShared {
  using T = typename Tile::T;
  T dots[Tile::COLUMN_WARPS][Tile::ROW_WARPS][WARP_SIZE];
  Pair<T> pivot_row[Tile::COLUMN_WARPS][PANEL / 2];
  T head[Tile::COLUMN_WARPS];
  double squares[Tile::COLUMN_WARPS][Tile::ROW_WARPS];
};

// Adds up 8 sums at once, so that the four lanes of quad c are left with the parts of sum c. Each
// round halves the sums that a lane holds, so this takes 7 shuffles and not 24.
template <class T>
GT_DEVICE T gather_sums_in_quads(T (&sums)[PANEL], int quad) {
  GT_UNROLL
  for (int half = PANEL / 2; half > 0; half /= 2) {
    bool keeps_upper = quad & half;
    GT_UNROLL
    for (int c = 0; c < PANEL / 2; ++c) {
      if (c >= half) continue;
      // Choosing between copies, not between places, keeps the sums in registers.
      T lower = sums[c];
      T upper = sums[c + half];
      T kept = keeps_upper ? upper : lower;
      T given = keeps_upper ? lower : upper;
      sums[c] = kept + shuffle_xor(given, half * QUAD_SIZE);
    }
  }
  return sums[0];
}

// Finds the reflection that maps x, which is zero above `pivot`, onto that row, and turns x into
// its v. The tile is not changed yet. A barrier must separate two calls.
//
// The products of the columns with x, not v, are summed along with x's norm, and corrected
// afterwards. So one sum across the rows is enough.
template <class Tile, class T = typename Tile::T>
GT_DEVICE Reflection<T> find_reflection(const Tile& tile, typename Tile::Column& x, int pivot,
                                        ReflectShared<Tile>& shared) {
  Pair<T>* pivot_row = shared.pivot_row[tile.column_warp];
  T dots[PANEL] = {};
  double squares = 0;
  GT_UNROLL
  for (int r = 0; r < Tile::LANE_ROWS; ++r) {
    const T(&entries)[PANEL] = tile.entries[r];
    squares += abs_squared(x[r]);
    GT_UNROLL
    for (int c = 0; c < PANEL; ++c) dots[c] = multiply_add(conjugate(x[r]), entries[c], dots[c]);
    if (tile.row(r) == pivot) {
      shared.head[tile.column_warp] = x[r];
      GT_UNROLL
      for (int c = 0; c < PANEL; c += 2) pivot_row[c / 2] = {entries[c], entries[c + 1]};
    }
  }
  squares = mma_sum<WARP_SIZE>(squares);
  T dot = gather_sums_in_quads(dots, tile.quad);

  if constexpr (Tile::ROW_WARPS > 1) {
    auto& warp_dots = shared.dots[tile.column_warp];
    auto& warp_squares = shared.squares[tile.column_warp];
    warp_dots[tile.row_warp][tile.lane] = dot;
    if (tile.lane == 0) warp_squares[tile.row_warp] = squares;
    __syncthreads();
    dot = tree_sum<Tile::ROW_WARPS>([&](int w) { return warp_dots[w][tile.lane]; });
    squares = tree_sum<Tile::ROW_WARPS>([&](int w) { return warp_squares[w]; });
  } else {
    __syncwarp();
  }

  T head = shared.head[tile.column_warp];
  T old_entry = pivot_row[tile.quad / 2].at[tile.quad % 2];
  dot = mma_sum<QUAD_SIZE>(dot);
  Reflector<T> reflector(head, squares);
  T v_head = head + reflector.lift();
  T v_dot = multiply_add(conjugate(reflector.lift()), old_entry, dot);
  T factor = -reflector.weight * reflector.weight * v_dot;
  GT_UNROLL
  for (int r = 0; r < Tile::LANE_ROWS; ++r) {
    if (tile.row(r) == pivot) x[r] = v_head;
  }
  bool is_flip = squares == real(head) * real(head);
  return {reflector, factor, multiply_add(v_head, factor, old_entry), is_flip};
}

// Keeps weight * v as reflector `pivot` of the first side, for the back-transformation.
template <class Tile>
GT_DEVICE void save_reflector(const Job& job, const Tile& tile, const typename Tile::Column& v,
                              double weight, int pivot) {
  if (!tile.holds(pivot)) return;
  const FactorSide& side = job.p.sides[0];
  auto* saved = job.at<typename Tile::T>(side.reflectors) + pivot * side.pitch;
  GT_UNROLL
  for (int r = 0; r < Tile::LANE_ROWS; ++r) {
    if (tile.row(r) < round_up_to_panel(job.p.rows)) saved[tile.row(r)] = weight * v[r];
  }
}
