// Stage 3: the values and vectors of a bidiagonal or tridiagonal matrix, by divide and conquer.
//
// It starts from 1 x 1 leaves and merges neighbours, level by level. A node has a slot for each of
// its values, in descending order, and the same lanes see to a slot at every level. Nothing is
// deflated, so that all of them follow one path: ties are nudged apart and tiny weights raised.
//
// A tridiagonal matrix is torn between rows, and a merge adds back a matrix of rank one.
// A node of a bidiagonal matrix lacks its last row, unless that is the matrix's own last row, and
// so its last slot holds a null vector. A merge adds the left child's missing row.
#pragma once

#include "factor/mail.cuh"
#include "factor/scalars.cuh"
#include "factor/secular.cuh"

// `LANES` lanes see to each of a block's `SLOTS` slots.
template <Spectrum SPECTRUM, int SLOTS, int LANES>
class Conqueror {
  static constexpr bool SINGULAR = SPECTRUM == Spectrum::SINGULAR_VALUES;
  static constexpr int SIDES = SINGULAR ? 2 : 1;
  static constexpr int RIGHT = SIDES - 1;  // the side whose vectors give the weights
  static constexpr int THREADS = SLOTS * LANES;

  // The matrix has been scaled to about 1, so neither of these disturbs it.
  static constexpr double NUDGE = 0x1p-80;
  static constexpr double SMALLEST_WEIGHT = 0x1p-72;

  // Sort keys below any singular value's, for the null vectors of the two children.
  static constexpr double LEFT_NULL_KEY = -1;
  static constexpr double RIGHT_NULL_KEY = -2;

  struct Node {
    int start;
    int seam;  // the left child's last slot
    int end;
    bool merges;    // false if there is no right child
    bool has_null;  // in slot end - 1
    int last_root;  // For singular values, its pole is the zero that stands for both null vectors.
  };

  struct Coefficients {
    double left;
    double right;
    int source;
  };

  struct Operands {
    Pair<double> old_vectors[SIDES];
    Pair<double> coefficients[SIDES];
  };

  const Job& job;
  const FactorParams& p = job.p;
  int order = p.order;
  int padded_order = round_up_to_panel(order);
  int member = threadIdx.x % LANES;
  int slot = job.block * SLOTS + threadIdx.x / LANES;
  int span;    // of the nodes at this level
  int buffer;  // the one that holds the children's vectors
  int arrivals_due = 0;
  Patience patience{p.patience};

  // Shared memory. The first three are in sorted order.
  Pole* poles = reinterpret_cast<Pole*>(dynamic_shared());
  double* weights = reinterpret_cast<double*>(poles + padded_order);
  int* sources = reinterpret_cast<int*>(weights + padded_order);  // the children's slots
  double* keys = reinterpret_cast<double*>(sources + padded_order);
  double* inverse_norms = keys + padded_order;

 public:
  GT_DEVICE explicit Conqueror(const Job& job) : job(job) {}

  GT_DEVICE void run() {
    int levels = 32 - __clz(order - 1);
    buffer = levels % 2;
    double value = start_leaves();
    for (span = 2; span < 2 * order; span *= 2) {
      sort_poles();
      Node node = node_of(slot);
      bool has_root = node.merges && slot <= node.last_root;
      SecularRoot root = find_root(node, has_root);
      if (node.merges) value = has_root ? value_of(node, root) : 0;
      bool is_last = span >= order;
      if (is_last && p.side_count == 0) break;

      if (member == 0 && has_root) job.at<SecularRoot>(p.roots)[slot] = root;
      meet(span > SLOTS);
      if (member == 0 && slot < order) job.at<double>(p.node_values)[slot] = value;
      recompute_weight(node);
      meet(span > SLOTS);
      find_coefficients(node, has_root, root);
      sync_warps<LANES / QUAD_SIZE>();
      multiply_vectors();
      meet(span >= SLOTS && !is_last);
      buffer ^= 1;
    }
    write_value(value);
    if (p.blocks_per_matrix > 1) patience.report(job);
  }

 private:
  GT_DEVICE Node node_of(int index) const {
    Node node;
    node.start = index & -span;
    node.seam = node.start + span / 2 - 1;
    node.end = min(node.start + span, order);
    node.merges = index < order && node.seam + 1 < order;
    node.has_null = SINGULAR && node.end < order;
    node.last_root = node.end - 1 - node.has_null;
    return node;
  }

  // Shares the indices from `start` to `end` out among a slot's lanes.
  template <class Fetch, class Use>
  GT_DEVICE void share_out(int start, int end, Fetch fetch, Use use) const {
    in_batches<LANES, POLE_BATCH>(start + member, end, span <= LANES, fetch, use);
  }

  GT_DEVICE double* vectors(int side, int which) const {
    return job.at<double>(p.sides[side].vectors[which]);
  }

  // How the children's vectors combine into the vector of one of this block's slots. Rows that
  // are an odd number of panels apart fall in different banks.
  GT_DEVICE double* coefficients(int side, int of_slot) const {
    return inverse_norms + SIDES * SLOTS +
           (side * SLOTS + of_slot % SLOTS) * (padded_order | PANEL);
  }

  GT_DEVICE double& inverse_norm(int side, int of_slot) const {
    return inverse_norms[side * SLOTS + of_slot % SLOTS];
  }

  // A barrier for the block, or for all the matrix's blocks.
  GT_DEVICE void meet(bool all_blocks) {
    __syncthreads();
    if (!all_blocks) return;
    arrivals_due += p.blocks_per_matrix;
    if (threadIdx.x == 0) {
      int* arrivals = &job.at<FactorSummary>(p.summary)->arrivals;
      increment_release(arrivals);
      while (load_acquire(arrivals) < arrivals_due && patience.wait()) {
      }
    }
    __syncthreads();
  }

  // Returns the value of this slot's leaf.
  GT_DEVICE double start_leaves() const {
    const double* off_diagonal = job.at<double>(p.off_diagonal);
    double value = 0;
    if (slot < order) {
      value = job.at<double>(p.diagonal)[slot];
      if (slot < order - 1) value = SINGULAR ? 0 : value - off_diagonal[slot];
      if (!SINGULAR && slot > 0) value -= off_diagonal[slot - 1];
      if (member == 0) job.at<double>(p.node_values)[slot] = value;
    }
    for (int k = member; k < SIDES * PANEL && slot < padded_order; k += LANES) {
      int row = (slot & -PANEL) + k % PANEL;
      vectors(k / PANEL, buffer)[panel_index(row, slot, padded_order)] = row == slot;
    }
    __syncthreads();
    return value;
  }

  GT_DEVICE double sort_key(int index) const {
    Node node = node_of(index);
    if (SINGULAR && index == node.seam) return LEFT_NULL_KEY;
    if (node.has_null && index == node.end - 1) return RIGHT_NULL_KEY;
    return job.at<double>(p.node_values)[index];
  }

  // Each child is in order already, so this is a search in the other one. Ties favour the left.
  GT_DEVICE int sorted_place(const Node& node, int index) const {
    bool in_left = index <= node.seam;
    int other_start = in_left ? node.seam + 1 : node.start;
    int other_size = in_left ? node.end - other_start : span / 2;
    double key = keys[index];
    int ahead = 0;
    GT_NO_UNROLL
    for (int step = span / 2; step > 0; step /= 2) {
      double other = keys[other_start + min(ahead + step, other_size) - 1];
      bool is_ahead = in_left ? other > key : other >= key;
      if (is_ahead) ahead = min(ahead + step, other_size);
    }
    return (in_left ? index : index - span / 2) + ahead;
  }

  // What the merge adds, in the basis of the children's vectors.
  GT_DEVICE double weight_of(const Node& node, int index) const {
    bool in_left = index <= node.seam;
    double coupling = job.at<double>(SINGULAR && in_left ? p.diagonal : p.off_diagonal)[node.seam];
    if (!SINGULAR) coupling = sqrt(coupling);
    int row = in_left ? node.seam : node.seam + 1;
    double weight = coupling * vectors(RIGHT, buffer)[panel_index(row, index, padded_order)];
    return copysign(fmax(fabs(weight), SMALLEST_WEIGHT), weight);
  }

  // Every block sorts the whole of each node that it has a slot in.
  GT_DEVICE void sort_poles() const {
    int width = max(span, SLOTS);
    int first = (slot & -width) + threadIdx.x;
    int end = min((slot & -width) + width, order);
    GT_NO_UNROLL
    for (int i = first; i < end; i += THREADS) {
      keys[i] = sort_key(i);
      sources[i] = i;  // in bounds even if the keys, being NaN or void, do not sort
    }
    __syncthreads();
    GT_NO_UNROLL
    for (int i = first; i < end; i += THREADS) {
      Node node = node_of(i);
      if (!node.merges) continue;
      double weight = weight_of(node, i);
      int place = sorted_place(node, i);
      double value = SINGULAR ? fmax(keys[i], 0.0) : keys[i];
      poles[place] = {value, max(node.last_root - place, 0) * NUDGE};
      weights[place] = weight;
      sources[place] = i;
    }
    __syncthreads();
  }

  GT_DEVICE SecularRoot find_root(const Node& node, bool has_root) const {
    int start = has_root ? node.start : 0;
    SecularEquation<SPECTRUM, LANES> equation(poles + start, weights + start,
                                              has_root ? node.end - start : 0, span <= LANES);
    SecularRoot root = equation.solve(has_root ? slot - start : 0);
    return {root.shift, start + root.origin};
  }

  // Kept between its poles, so that rounding cannot undo the order.
  GT_DEVICE double value_of(const Node& node, SecularRoot root) const {
    Pole origin = poles[root.origin];
    double value = SINGULAR ? sqrt(fma(origin.rounded(), origin.rounded(), root.shift))
                            : origin.value + (origin.nudge + root.shift);
    value = fmax(value, poles[slot].rounded());
    return slot > node.start ? fmin(value, poles[slot - 1].rounded()) : value;
  }

  // The weights for which the computed roots are exact (Gu and Eisenstat). Vectors built from
  // these are orthogonal however close the roots lie.
  GT_DEVICE void recompute_weight(const Node& node) const {
    int own = min(slot, node.last_root);
    double squared = 1;
    if (node.merges) {
      Pole pole = poles[own];
      auto factor = [&](int k) {
        SecularRoot root = job.at<SecularRoot>(p.roots)[k];
        int origin = root.origin == k ? k : max(k - 1, node.start);  // in bounds even if void
        double to_root = distance<SPECTRUM>(poles[origin], pole) + root.shift;
        return to_root * quick_reciprocal(distance<SPECTRUM>(poles[k], pole) + (k == own));
      };
      share_out(node.start, node.last_root + 1, factor,
                [&](int, double x, bool counts) { squared *= or_zero(x, counts) + !counts; });
    }
    GT_UNROLL
    for (int flip = LANES / 2; flip > 0; flip /= 2) squared *= shuffle_xor(squared, flip);
    if (!node.merges || member != 0) return;
    double old_squared = weights[own] * weights[own];
    // The two null vectors share the pole at zero, and keep their proportions.
    if (node.has_null && own == node.last_root) old_squared += weights[own + 1] * weights[own + 1];
    double correction = quick_rsqrt(old_squared * quick_reciprocal(squared));
    job.at<double>(p.weights)[slot] = weights[slot] * correction;
  }

  // The rows and columns that can be nonzero in the panel of `column`.
  GT_DEVICE int window_start(int column) const { return column & -max(span, PANEL); }

  GT_DEVICE int window_end(int column) const {
    return min(window_start(column) + max(span, PANEL), padded_order);
  }

  GT_DEVICE void find_coefficients(const Node& node, bool has_root, SecularRoot root) const {
    double* left = coefficients(0, slot);
    double* right = coefficients(RIGHT, slot);
    if (!has_root || node.end - node.start < window_end(slot) - window_start(slot)) {
      GT_NO_UNROLL
      for (int i = window_start(slot) + member; i < window_end(slot); i += LANES) {
        left[i] = right[i] = i == slot;
      }
    }
    __syncwarp();

    double left_squares = 0;
    double right_squares = 0;
    if (has_root) {
      Pole origin = poles[root.origin];
      auto fetch = [&](int i) {
        double separation = distance<SPECTRUM>(poles[i], origin) - root.shift;
        double entry = job.at<double>(p.weights)[i] * quick_reciprocal(separation);
        double is_zero_pole = i == node.last_root;
        return Coefficients{poles[i].rounded() * entry - is_zero_pole, entry, sources[i]};
      };
      share_out(node.start, node.end, fetch, [&](int, Coefficients found, bool counts) {
        right_squares += or_zero(found.right, counts) * found.right;
        left_squares += or_zero(found.left, counts) * found.left;
        if (counts) right[found.source] = found.right;
        if (counts && SINGULAR) left[found.source] = found.left;
      });
    } else if (member == 0) {
      left_squares = right_squares = 1;
      if (SINGULAR && node.merges) {
        // The combination of the two null vectors that the new row does not see.
        right[node.seam] = -weights[slot];
        right[slot] = weights[slot - 1];
        right_squares = weights[slot] * weights[slot] + weights[slot - 1] * weights[slot - 1];
      }
    }
    if constexpr (SINGULAR) left_squares = mma_sum<LANES>(left_squares);
    right_squares = mma_sum<LANES>(right_squares);
    if (member != 0) return;
    if constexpr (SINGULAR) inverse_norm(0, slot) = quick_rsqrt(left_squares);
    inverse_norm(RIGHT, slot) = quick_rsqrt(right_squares);
  }

  // The warps that see to a panel of slots share out its 8 x 8 tiles.
  GT_DEVICE void multiply_vectors() const {
    constexpr int PANEL_WARPS = LANES / QUAD_SIZE;
    int column = slot & -PANEL;
    if (column >= padded_order) return;
    int start = window_start(column);
    int first_row = start + threadIdx.x / WARP_SIZE % PANEL_WARPS * PANEL;
    GT_NO_UNROLL
    for (int row = first_row; row < window_end(column); row += PANEL_WARPS * PANEL) {
      // The weights of later merges come from the first and last rows alone.
      bool gives_weights = row == start || row + PANEL == start + span;
      if (p.side_count > 0 || gives_weights) multiply_tile(row, column);
    }
  }

  GT_DEVICE void multiply_tile(int row, int column) const {
    // Enough loads to hide L2's latency, but no more than a child in one block can have.
    constexpr int BATCH = LANES == WARP_SIZE ? 8 / SIDES : SLOTS / 2 / PANEL;
    int lane = threadIdx.x % WARP_SIZE;
    int pair = lane % QUAD_SIZE * 2;
    auto pair_at = [](const double* address) { return load<Pair<double>>(address); };
    auto fetch = [&](int k) {
      Operands operands;
      GT_UNROLL
      for (int side = 0; side < SIDES; ++side) {
        const double* tile = vectors(side, buffer) + panel_index(row, k, padded_order);
        operands.old_vectors[side] = pair_at(tile + 2 * lane);
        operands.coefficients[side] =
            pair_at(coefficients(side, column + lane / QUAD_SIZE) + k + pair);
      }
      return operands;
    };
    double sums[SIDES][2][2] = {};  // Even and odd terms have their own, to halve the chains.
    auto accumulate = [&](int, const Operands& operands, bool counts) {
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
    int child_span = max(span / 2, PANEL);
    int start = row & -child_span;
    int end = min(start + child_span, padded_order);
    in_batches<PANEL, BATCH>(start, end, child_span == PANEL, fetch, accumulate);

    GT_UNROLL
    for (int side = 0; side < SIDES; ++side) {
      Pair<double> result;
      GT_UNROLL
      for (int k = 0; k < 2; ++k) {
        result.at[k] =
            (sums[side][0][k] + sums[side][1][k]) * inverse_norm(side, column + pair + k);
      }
      double* tile = vectors(side, buffer ^ 1) + panel_index(row, column, padded_order);
      store(tile + 2 * lane, result);
    }
  }

  GT_DEVICE void write_value(double value) const {
    if (member != 0 || slot >= p.value_count) return;
    // Adding zero turns the -0 of a zero matrix into 0.
    value = value * job.at<FactorSummary>(p.summary)->unscale + 0.0;
    with_matrix<double>(job, p.values, [&](auto values) { values.set(slot, 0, value); });
  }
};
