// The second half of a merge: each of the node's vectors is a combination of the children's.
#pragma once

#include "factor/merge_level.cuh"

// What a pole gives to a slot's two vectors, and which of the children's slots it came from.
struct Coefficients {
  double left;
  double right;
  int source;
};

template <int SIDES>
struct Operands {
  Pair<double> old_vectors[SIDES];
  Pair<double> coefficients[SIDES];
};

// The weights for which the computed roots are exact (Gu and Eisenstat). Vectors built from
// these are orthogonal however close the roots lie.
template <class Level>
GT_DEVICE void recompute_weight(const Level& level, const MergeNode& node) {
  const Job& job = level.job;
  const Pole* poles = level.poles;
  const double* weights = level.weights;
  int slot = level.slot;
  int own = min(slot, node.last_root);
  double squared = 1;
  if (node.merges) {
    Pole pole = poles[own];
    auto factor = [&](int k) {
      SecularRoot root = job.at<SecularRoot>(job.p.roots)[k];
      int origin = root.origin == k ? k : max(k - 1, node.start);  // in bounds even if void
      double to_root = distance<Level::SPECTRUM>(poles[origin], pole) + root.shift;
      return to_root * quick_reciprocal(distance<Level::SPECTRUM>(poles[k], pole) + (k == own));
    };
    level.share_out(node.start, node.last_root + 1, factor,
                    [&](int, double x, bool counts) { squared *= or_zero(x, counts) + !counts; });
  }
  GT_UNROLL
  for (int flip = Level::LANES / 2; flip > 0; flip /= 2) squared *= shuffle_xor(squared, flip);
  if (!node.merges || level.member != 0) return;
  double old_squared = abs_squared(weights[own]);
  // The two null vectors share the pole at zero, and keep their proportions.
  if (node.has_null && own == node.last_root) old_squared += abs_squared(weights[own + 1]);
  double correction = quick_rsqrt(old_squared * quick_reciprocal(squared));
  job.at<double>(job.p.weights)[slot] = weights[slot] * correction;
}

// Leaves the slot's combinations, and their norms, in the level's arrays.
template <class Level>
GT_DEVICE void find_coefficients(const Level& level, const MergeNode& node, bool has_root,
                                 SecularRoot root) {
  const Job& job = level.job;
  const Pole* poles = level.poles;
  const double* weights = level.weights;
  int slot = level.slot;
  double* left = level.coefficients(0, slot);
  double* right = level.coefficients(Level::RIGHT, slot);
  int start = level.window_start(slot);
  int end = level.window_end(slot);
  // Where no root fills it in, the slot keeps the vector that it had.
  if (!has_root || node.end - node.start < end - start) {
    GT_NO_UNROLL
    for (int i = start + level.member; i < end; i += Level::LANES) {
      left[i] = right[i] = i == slot;
    }
  }
  __syncwarp();

  double left_squares = 0;
  double right_squares = 0;
  if (has_root) {
    Pole origin = poles[root.origin];
    auto fetch = [&](int i) {
      double separation = distance<Level::SPECTRUM>(poles[i], origin) - root.shift;
      double entry = job.at<double>(job.p.weights)[i] * quick_reciprocal(separation);
      // A left singular vector is the right one times the poles, and -1 in the new row.
      double is_zero_pole = i == node.last_root;
      return Coefficients{poles[i].rounded() * entry - is_zero_pole, entry, level.sources[i]};
    };
    level.share_out(node.start, node.end, fetch, [&](int, Coefficients found, bool counts) {
      right_squares += or_zero(found.right, counts) * found.right;
      left_squares += or_zero(found.left, counts) * found.left;
      if (counts) right[found.source] = found.right;
      if (counts && Level::SINGULAR) left[found.source] = found.left;
    });
  } else if (level.member == 0) {
    left_squares = right_squares = 1;
    if (Level::SINGULAR && node.merges) {
      // The combination of the two null vectors that the new row does not see.
      right[node.seam] = -weights[slot];
      right[slot] = weights[slot - 1];
      right_squares = abs_squared(weights[slot]) + abs_squared(weights[slot - 1]);
    }
  }
  if constexpr (Level::SINGULAR) left_squares = mma_sum<Level::LANES>(left_squares);
  right_squares = mma_sum<Level::LANES>(right_squares);
  if (level.member != 0) return;
  if constexpr (Level::SINGULAR) level.inverse_norm(0, slot) = quick_rsqrt(left_squares);
  level.inverse_norm(Level::RIGHT, slot) = quick_rsqrt(right_squares);
}

// Normalises a warp's sums for an 8 x 8 tile of the node's vectors, and stores them.
template <class Level>
GT_DEVICE void store_tile(const Level& level, int side, int row, int column,
                          const double (&sums)[2]) {
  int lane = threadIdx.x % WARP_SIZE;
  Pair<double> result;
  GT_UNROLL
  for (int k = 0; k < 2; ++k) {
    result.at[k] = sums[k] * level.inverse_norm(side, column + lane % QUAD_SIZE * 2 + k);
  }
  double* tile =
      level.vectors(side, level.buffer ^ 1) + panel_index(row, column, level.padded_order);
  store(tile + 2 * lane, result);
}

// One 8 x 8 tile of the node's vectors, on each side.
template <class Level>
GT_DEVICE void multiply_tile(const Level& level, int row, int column) {
  constexpr int SIDES = Level::SIDES;
  // Enough loads to hide L2's latency, but no more than a child in one block can have.
  constexpr int BATCH = Level::LANES == WARP_SIZE ? 8 / SIDES : Level::SLOTS / 2 / PANEL;
  int lane = threadIdx.x % WARP_SIZE;
  int pair = lane % QUAD_SIZE * 2;
  auto pair_at = [](const double* address) { return load<Pair<double>>(address); };
  auto fetch = [&](int k) {
    Operands<SIDES> operands;
    GT_UNROLL
    for (int side = 0; side < SIDES; ++side) {
      const double* tile =
          level.vectors(side, level.buffer) + panel_index(row, k, level.padded_order);
      operands.old_vectors[side] = pair_at(tile + 2 * lane);
      operands.coefficients[side] =
          pair_at(level.coefficients(side, column + lane / QUAD_SIZE) + k + pair);
    }
    return operands;
  };
  double sums[SIDES][2][2] = {};  // Even and odd terms have their own, to halve the chains.
  auto accumulate = [&](int, const auto& operands, bool counts) {
    GT_UNROLL
    for (int side = 0; side < SIDES; ++side) {
      GT_UNROLL
      for (int half = 0; half < 2; ++half) {
        double coefficient = or_zero(operands.coefficients[side].at[half], counts);
        mma_8x8x4(sums[side][half], operands.old_vectors[side].at[half], coefficient);
      }
    }
  };
  // The children's vectors are block diagonal.
  int child_span = max(level.span / 2, PANEL);
  int start = row & -child_span;
  int end = min(start + child_span, level.padded_order);
  in_batches<PANEL, BATCH>(start, end, child_span == PANEL, fetch, accumulate);

  GT_UNROLL
  for (int side = 0; side < SIDES; ++side) {
    double total[2] = {sums[side][0][0] + sums[side][1][0], sums[side][0][1] + sums[side][1][1]};
    store_tile(level, side, row, column, total);
  }
}

// The warps that see to a panel of slots share out its 8 x 8 tiles.
template <class Level>
GT_DEVICE void multiply_vectors(const Level& level) {
  const Job& job = level.job;
  constexpr int PANEL_WARPS = Level::LANES / QUAD_SIZE;
  int column = level.slot & -PANEL;
  if (column >= level.padded_order) return;
  int start = level.window_start(column);
  int first_row = start + threadIdx.x / WARP_SIZE % PANEL_WARPS * PANEL;
  GT_NO_UNROLL
  for (int row = first_row; row < level.window_end(column); row += PANEL_WARPS * PANEL) {
    // The weights of later merges come from the first and last rows alone.
    bool gives_weights = row == start || row + PANEL == start + level.span;
    if (job.p.side_count > 0 || gives_weights) multiply_tile(level, row, column);
  }
}
