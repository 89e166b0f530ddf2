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
  static constexpr long long LEFT_NULL_KEY = -1;
  static constexpr long long RIGHT_NULL_KEY = -2;

  struct Node {
    int start;
    int seam;  // the left child's last slot
    int end;
    bool merges;    // false if there is no right child
    bool has_null;  // in slot end - 1
    int last_root;  // For singular values, its pole is the zero that stands for both null vectors.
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
  long long* keys = reinterpret_cast<long long*>(sources + padded_order);
  double* inverse_norms = reinterpret_cast<double*>(keys + padded_order);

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

  // Turns the bits of a double into an integer of the same order, and back.
  static GT_DEVICE long long flip_if_negative(long long bits) {
    return bits < 0 ? bits ^ 0x7fffffffffffffff : bits;
  }

  GT_DEVICE long long sort_key(int index) const {
    Node node = node_of(index);
    if (SINGULAR && index == node.seam) return LEFT_NULL_KEY;
    if (node.has_null && index == node.end - 1) return RIGHT_NULL_KEY;
    // fmax drops NaN, so that any input sorts into a permutation and stays in bounds.
    double value = fmax(job.at<double>(p.node_values)[index], SINGULAR ? 0 : -1e300);
    return flip_if_negative(__double_as_longlong(value));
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

  // Every block sorts the whole of each node that it has a slot in, by counting.
  GT_DEVICE void sort_poles() const {
    int width = max(span, SLOTS);
    int first = (slot & -width) + threadIdx.x;
    int end = min((slot & -width) + width, order);
    GT_NO_UNROLL
    for (int i = first; i < end; i += THREADS) keys[i] = sort_key(i);
    __syncthreads();
    GT_NO_UNROLL
    for (int i = first; i < end; i += THREADS) {
      Node node = node_of(i);
      if (!node.merges) continue;
      double weight = weight_of(node, i);
      long long key = keys[i];
      int place = node.start;
#pragma unroll 8
      for (int j = node.start; j < node.end; ++j) place += keys[j] > key - (j < i);
      double value = __longlong_as_double(SINGULAR ? max(key, 0LL) : flip_if_negative(key));
      poles[place] = {value, max(node.last_root - place, 0) * NUDGE};
      weights[place] = weight;
      sources[place] = i;
    }
    __syncthreads();
  }

  GT_DEVICE SecularRoot find_root(const Node& node, bool has_root) const {
    int start = has_root ? node.start : 0;
    SecularEquation<SPECTRUM, LANES> equation(poles + start, weights + start,
                                              has_root ? node.end - start : 0);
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
#pragma unroll 4
      for (int k = node.start + member; k <= node.last_root; k += LANES) {
        SecularRoot root = job.at<SecularRoot>(p.roots)[k];
        double to_root = distance<SPECTRUM>(poles[root.origin], pole) + root.shift;
        squared *= to_root * quick_reciprocal(k == own ? 1 : distance<SPECTRUM>(poles[k], pole));
      }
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
#pragma unroll 4
      for (int i = node.start + member; i < node.end; i += LANES) {
        double separation = distance<SPECTRUM>(poles[i], origin) - root.shift;
        double entry = job.at<double>(p.weights)[i] * quick_reciprocal(separation);
        right[sources[i]] = entry;
        right_squares += entry * entry;
        if constexpr (SINGULAR) {
          entry = i == node.last_root ? -1 : poles[i].rounded() * entry;
          left[sources[i]] = entry;
          left_squares += entry * entry;
        }
      }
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
    int end = window_end(column);
    int tiles = SIDES * (end - start) / PANEL;
    GT_NO_UNROLL
    for (int tile = threadIdx.x / WARP_SIZE % PANEL_WARPS; tile < tiles; tile += PANEL_WARPS) {
      int side = tile % SIDES;
      int row = start + tile / SIDES * PANEL;
      // The weights of later merges come from the first and last rows alone.
      bool gives_weights = side == RIGHT && (row == start || row + PANEL == start + span);
      if (p.side_count > 0 || gives_weights) multiply_tile(side, row, column);
    }
  }

  GT_DEVICE void multiply_tile(int side, int row, int column) const {
    int lane = threadIdx.x % WARP_SIZE;
    int pair = lane % QUAD_SIZE * 2;
    // The children's vectors are block diagonal.
    int child_span = max(span / 2, PANEL);
    int start = row & -child_span;
    int end = min(start + child_span, padded_order);
    const double* old_rows = vectors(side, buffer) + row * PANEL + 2 * lane;
    const double* combination = coefficients(side, column + lane / QUAD_SIZE) + pair;
    double even[2] = {};
    double odd[2] = {};
#pragma unroll 8
    for (int k = start; k < end; k += PANEL) {
      auto a = *reinterpret_cast<const Pair<double>*>(old_rows + k * padded_order);
      auto b = *reinterpret_cast<const Pair<double>*>(combination + k);
      mma_8x8x4(even, a.at[0], b.at[0]);
      mma_8x8x4(odd, a.at[1], b.at[1]);
    }
    double* tile = vectors(side, buffer ^ 1) + panel_index(row, column, padded_order);
    reinterpret_cast<Pair<double>*>(tile)[lane] = {
        (even[0] + odd[0]) * inverse_norm(side, column + pair),
        (even[1] + odd[1]) * inverse_norm(side, column + pair + 1)};
  }

  GT_DEVICE void write_value(double value) const {
    if (member != 0 || slot >= p.value_count) return;
    // Adding zero turns the -0 of a zero matrix into 0.
    value = value * job.at<FactorSummary>(p.summary)->unscale + 0.0;
    with_matrix<double>(job, p.values, [&](auto values) { values.set(slot, 0, value); });
  }
};
