// Stage 1: reads a matrix into registers, and scales it so that no square overflows.
#pragma once

#include "factor/mail.cuh"
#include "factor/tile.cuh"

// Orders magnitudes by their leading bits. Only zero gives 0, and NaN and infinity come last.
GT_DEVICE int magnitude_key(double x) {
  return (__double2hiint(x) & 0x7fffffff) | (__double2loint(x) != 0);
}

GT_DEVICE int magnitude_key(complex128 x) { return max(magnitude_key(x.re), magnitude_key(x.im)); }

// The power of two that brings a largest magnitude into [1, 2).
struct Scaling {
  static constexpr int EXPONENT_BITS = 0x7ff00000;
  static constexpr int SMALLEST_NORMAL = 0x00100000;
  static constexpr int ONE = 0x3ff00000;
  static constexpr int QUIET_NAN = 0x7ff80000;

  int peak;  // a magnitude_key

  GT_DEVICE bool is_finite() const { return peak < EXPONENT_BITS; }

  // An earlier launch that timed out may have left NaN where the caller's matrix has none.
  GT_DEVICE void report(const Job& job) const {
    if (!is_finite() && *job.p.status == 0) *job.p.status = FACTOR_NONFINITE;
  }

  // Kept where its reciprocal is normal too.
  GT_DEVICE int exponent() const {
    return min(max(peak & EXPONENT_BITS, SMALLEST_NORMAL), 2 * ONE - SMALLEST_NORMAL);
  }

  GT_DEVICE double scale() const { return __hiloint2double(2 * ONE - exponent(), 0); }

  // Makes the results exactly zero for zero input, and NaN for input that is not finite.
  GT_DEVICE double unscale() const {
    return __hiloint2double(peak == 0 ? 0 : is_finite() ? exponent() : QUIET_NAN, 0);
  }
};

template <class Tile>
struct LoadShared {
  int peaks[Tile::ROW_WARPS][Tile::COLUMNS];
};

enum class Storage { FULL, LOWER_TRIANGLE };

// An entry of the input, which is padded with zeros. With no branch, the loads overlap.
template <Storage STORAGE, class T, class Stored>
GT_DEVICE T input_entry(const Job& job, Matrix<T, Stored> input, int row, int column) {
  int i = min(row, job.rows() - 1);
  int j = min(column, job.p.columns - 1);
  T x = STORAGE == Storage::FULL ? input.get(i, j) : input.get(max(i, j), min(i, j));
  if constexpr (STORAGE == Storage::LOWER_TRIANGLE && is_complex<T>) {
    x.im = or_zero(i > j ? x.im : -x.im, i != j);
  }
  return or_zero(x, i == row && j == column);
}

// Fills the tile, and `first_column` with the matrix's. Leaves each column's peaks in `shared`.
template <Storage STORAGE, class Tile>
GT_DEVICE void load_tile(const Job& job, Tile& tile, typename Tile::Column& first_column,
                         LoadShared<Tile>& shared) {
  with_matrix<typename Tile::T>(job, job.p.input, [&](auto input) {
    GT_UNROLL
    for (int r = 0; r < Tile::LANE_ROWS; ++r) {
      first_column[r] = input_entry<STORAGE>(job, input, tile.row(r), 0);
    }
    // Rows enter at the end and move up, so the loop need not be unrolled, which compiles faster.
#pragma unroll 2
    for (int r = 0; r < Tile::LANE_ROWS; ++r) {
      GT_UNROLL
      for (int c = 0; c < PANEL; ++c) {
        GT_UNROLL
        for (int k = 1; k < Tile::LANE_ROWS; ++k) tile.entries[k - 1][c] = tile.entries[k][c];
        tile.entries[Tile::LANE_ROWS - 1][c] =
            input_entry<STORAGE>(job, input, tile.row(r), tile.panel_start + c);
      }
    }
  });
  Scaling own{0};  // of the quad_column
  GT_UNROLL
  for (int c = 0; c < PANEL; ++c) {
    int peak = 0;
    GT_UNROLL
    for (int r = 0; r < Tile::LANE_ROWS; ++r) peak = max(peak, magnitude_key(tile.entries[r][c]));
    peak = __reduce_max_sync(ALL_LANES, peak);
    if (tile.quad == c) own.peak = peak;
  }
  if (tile.leads_quad()) {
    shared.peaks[tile.row_warp][tile.quad_column() - tile.block_start] = own.peak;
    own.report(job);
  }
  __syncthreads();
}

template <class Tile>
GT_DEVICE int block_peak(const Tile& tile, const LoadShared<Tile>& shared) {
  int peak = 0;
  for (int k = tile.lane; k < Tile::ROW_WARPS * Tile::COLUMNS; k += WARP_SIZE) {
    peak = max(peak, shared.peaks[k / Tile::COLUMNS][k % Tile::COLUMNS]);
  }
  return __reduce_max_sync(ALL_LANES, peak);
}

// The largest of the peaks of the first `blocks` blocks.
template <int MOST_BLOCKS>
GT_DEVICE int matrix_peak(const Job& job, int blocks, int peak, Patience& patience) {
  if (MOST_BLOCKS == 1 || blocks == 1) return peak;
  double* header = reinterpret_cast<double*>(job.mail);
  if (threadIdx.x == 0) post(header + job.block, __hiloint2double(peak, 0), 0);
  double letters[(MOST_BLOCKS + WARP_SIZE - 1) / WARP_SIZE];
  auto sender = [&](int k) { return k * WARP_SIZE + int(threadIdx.x % WARP_SIZE); };
  receive(
      letters, 0, patience, [&](int k) { return sender(k) < blocks; },
      [&](int k) { return header + sender(k); });
  GT_UNROLL
  for (double letter : letters) peak = max(peak, __double2hiint(letter));
  return __reduce_max_sync(ALL_LANES, peak);
}

// Loads the matrix with one scale for all of it, which the workspace's summary records.
template <Storage STORAGE, class Tile>
GT_DEVICE void load_scaled_matrix(const Job& job, Tile& tile, typename Tile::Column& first_column,
                                  LoadShared<Tile>& shared, Patience& patience) {
  load_tile<STORAGE>(job, tile, first_column, shared);
  if (job.p.resumes) return;
  int blocks = (job.p.columns + Tile::COLUMNS - 1) / Tile::COLUMNS;
  Scaling scaling{
      matrix_peak<Tile::ROWS / Tile::COLUMNS>(job, blocks, block_peak(tile, shared), patience)};
  GT_UNROLL
  for (int r = 0; r < Tile::LANE_ROWS; ++r) {
    first_column[r] = scaling.scale() * first_column[r];
    GT_UNROLL
    for (int c = 0; c < PANEL; ++c) tile.entries[r][c] = scaling.scale() * tile.entries[r][c];
  }
  if (job.block == 0 && threadIdx.x == 0) {
    *job.at<FactorSummary>(job.p.summary) = {scaling.unscale(), 0};
  }
}

// Leaves the rows and columns from `stop` on for the next launch.
template <class Tile>
GT_DEVICE void hand_over_rest(const Job& job, const Tile& tile) {
  const FactorParams& p = job.p;
  if (Tile::HOLDS_SQUARE || tile.panel_start < p.stop || tile.panel_start >= p.columns) return;
  int pitch = p.rows - p.stop;
  auto* panel = job.at<typename Tile::T>(p.rest) + (tile.panel_start - p.stop) * pitch;
  GT_UNROLL
  for (int r = 0; r < Tile::LANE_ROWS; ++r) {
    if (tile.row(r) < p.stop || tile.row(r) >= p.rows) continue;
    GT_UNROLL
    for (int c = 0; c < PANEL; ++c) panel[c * pitch + tile.row(r) - p.stop] = tile.entries[r][c];
  }
}

// Loads the matrix with a scale for each column, and returns what undoes the quad_column's.
template <class Tile>
GT_DEVICE double load_scaled_columns(const Job& job, Tile& tile, LoadShared<Tile>& shared) {
  typename Tile::Column unused;
  load_tile<Storage::FULL>(job, tile, unused, shared);
  Scaling scaling{0};
  GT_UNROLL
  for (int w = 0; w < Tile::ROW_WARPS; ++w) {
    scaling.peak = max(scaling.peak, shared.peaks[w][tile.quad_column() - tile.block_start]);
  }
  GT_UNROLL
  for (int c = 0; c < PANEL; ++c) {
    double scale = __shfl_sync(ALL_LANES, scaling.scale(), c * QUAD_SIZE);
    GT_UNROLL
    for (int r = 0; r < Tile::LANE_ROWS; ++r) tile.entries[r][c] = scale * tile.entries[r][c];
  }
  return scaling.unscale();
}
