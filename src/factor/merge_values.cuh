// The first half of a merge: the children's values become the poles of a secular equation, whose
// roots are the node's values.
//
// Nothing is deflated, so that all slots follow one path. Ties are nudged apart and tiny weights
// raised instead.
#pragma once

#include "factor/merge_level.cuh"

// The matrix has been scaled to about 1, so neither of these disturbs it.
constexpr double NUDGE = 0x1p-80;
constexpr double SMALLEST_WEIGHT = 0x1p-72;

// Sort keys below any singular value's, for the null vectors of the two children.
constexpr double LEFT_NULL_KEY = -1;
constexpr double RIGHT_NULL_KEY = -2;

template <class Level>
GT_DEVICE double sort_key(const Level& level, int index) {
  const Job& job = level.job;
  MergeNode node = level.node_of(index);
  if (Level::SINGULAR && index == node.seam) return LEFT_NULL_KEY;
  if (node.has_null && index == node.end - 1) return RIGHT_NULL_KEY;
  return job.at<double>(job.p.node_values)[index];
}

// Each child is in order already, so this is a search in the other one. Ties favour the left.
template <class Level>
GT_DEVICE int sorted_place(const Level& level, const MergeNode& node, int index) {
  bool in_left = index <= node.seam;
  int other_start = in_left ? node.seam + 1 : node.start;
  int other_size = in_left ? node.end - other_start : level.span / 2;
  double key = level.keys[index];
  int ahead = 0;
  GT_NO_UNROLL
  for (int step = level.span / 2; step > 0; step /= 2) {
    double other = level.keys[other_start + min(ahead + step, other_size) - 1];
    bool is_ahead = in_left ? other > key : other >= key;
    if (is_ahead) ahead = min(ahead + step, other_size);
  }
  return (in_left ? index : index - level.span / 2) + ahead;
}

// What the merge adds, in the basis of the children's vectors.
template <class Level>
GT_DEVICE double weight_of(const Level& level, const MergeNode& node, int index) {
  const Job& job = level.job;
  bool in_left = index <= node.seam;
  double coupling =
      job.at<double>(Level::SINGULAR && in_left ? job.p.diagonal : job.p.off_diagonal)[node.seam];
  if (!Level::SINGULAR) coupling = sqrt(coupling);
  int row = in_left ? node.seam : node.seam + 1;
  const double* vectors = level.vectors(Level::RIGHT, level.buffer);
  double weight = coupling * vectors[panel_index(row, index, level.padded_order)];
  return copysign(fmax(fabs(weight), SMALLEST_WEIGHT), weight);
}

// Every block sorts the whole of each node that it has a slot in.
template <class Level>
GT_DEVICE void sort_poles(const Level& level) {
  int width = max(level.span, Level::SLOTS);
  int first = (level.slot & -width) + threadIdx.x;
  int end = min((level.slot & -width) + width, level.order);
  GT_NO_UNROLL
  for (int i = first; i < end; i += Level::THREADS) {
    level.keys[i] = sort_key(level, i);
    level.sources[i] = i;  // in bounds even if the keys, being NaN or void, do not sort
  }
  __syncthreads();
  GT_NO_UNROLL
  for (int i = first; i < end; i += Level::THREADS) {
    MergeNode node = level.node_of(i);
    if (!node.merges) continue;
    double weight = weight_of(level, node, i);
    int place = sorted_place(level, node, i);
    double value = Level::SINGULAR ? fmax(level.keys[i], 0.0) : level.keys[i];
    level.poles[place] = {value, max(node.last_root - place, 0) * NUDGE};
    level.weights[place] = weight;
    level.sources[place] = i;
  }
  __syncthreads();
}

template <class Level>
GT_DEVICE SecularRoot find_root(const Level& level, const MergeNode& node, bool has_root) {
  int start = has_root ? node.start : 0;
  SecularEquation<Level::SPECTRUM, Level::LANES> equation(
      level.poles + start, level.weights + start, has_root ? node.end - start : 0,
      level.span <= Level::LANES);
  SecularRoot root = equation.solve(has_root ? level.slot - start : 0);
  return {root.shift, start + root.origin};
}

// Kept between its poles, so that rounding cannot undo the order.
template <class Level>
GT_DEVICE double value_of(const Level& level, const MergeNode& node, SecularRoot root) {
  Pole origin = level.poles[root.origin];
  double value = Level::SINGULAR ? sqrt(fma(origin.rounded(), origin.rounded(), root.shift))
                                 : origin.value + (origin.nudge + root.shift);
  value = fmax(value, level.poles[level.slot].rounded());
  return level.slot > node.start ? fmin(value, level.poles[level.slot - 1].rounded()) : value;
}
