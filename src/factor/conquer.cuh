// Stage 3: the values and vectors of a bidiagonal or tridiagonal matrix, by divide and conquer.
//
// It starts from 1 x 1 leaves and merges neighbours, level by level.
#pragma once

#include "factor/mail.cuh"
#include "factor/merge_values.cuh"
#include "factor/merge_vectors.cuh"

struct MergeBarrier {
  const Job& job;
  Patience patience{job.p.patience};
  int arrivals_due = 0;

  // Waits for the block, or for all the matrix's blocks.
  GT_DEVICE void meet(bool all_blocks) {
    __syncthreads();
    if (!all_blocks) return;
    arrivals_due += job.p.blocks_per_matrix;
    if (threadIdx.x == 0) {
      int* arrivals = &job.at<FactorSummary>(job.p.summary)->arrivals;
      increment_release(arrivals);
      while (load_acquire(arrivals) < arrivals_due && patience.wait()) {
      }
    }
    __syncthreads();
  }
};

// Returns the value of this slot's leaf.
template <class Level>
GT_DEVICE double start_leaves(const Level& level) {
  const Job& job = level.job;
  const double* off_diagonal = job.at<double>(job.p.off_diagonal);
  double value = 0;
  if (level.slot < level.order) {
    value = job.at<double>(job.p.diagonal)[level.slot];
    if (level.slot < level.order - 1)
      value = Level::SINGULAR ? 0 : value - off_diagonal[level.slot];
    if (!Level::SINGULAR && level.slot > 0) value -= off_diagonal[level.slot - 1];
    if (level.member == 0) job.at<double>(job.p.node_values)[level.slot] = value;
  }
  for (int k = level.member; k < Level::SIDES * PANEL && level.slot < level.padded_order;
       k += Level::LANES) {
    int row = (level.slot & -PANEL) + k % PANEL;
    level.vectors(k / PANEL, level.buffer)[panel_index(row, level.slot, level.padded_order)] =
        row == level.slot;
  }
  __syncthreads();
  return value;
}

template <class Level>
GT_DEVICE void write_value(const Level& level, double value) {
  const Job& job = level.job;
  if (level.member != 0 || level.slot >= job.p.value_count) return;
  // Adding zero turns the -0 of a zero matrix into 0.
  value = value * job.at<FactorSummary>(job.p.summary)->unscale + 0.0;
  with_matrix<double>(job, job.p.values, [&](auto values) { values.set(level.slot, 0, value); });
}

// `LANES` lanes see to each of a block's `SLOTS` slots.
template <Spectrum SPECTRUM, int SLOTS, int LANES>
GT_DEVICE void divide_and_conquer(const Job& job) {
  const FactorParams& p = job.p;
  MergeLevel<SPECTRUM, SLOTS, LANES> level{job};
  MergeBarrier barrier{job};
  int slot = level.slot;
  double value = start_leaves(level);
  for (; level.span < 2 * p.order; level.span *= 2, level.buffer ^= 1) {
    sort_poles(level);
    MergeNode node = level.node_of(slot);
    bool has_root = node.has_root(slot);
    SecularRoot root = find_root(level, node, has_root);
    if (node.merges) value = has_root ? value_of(level, node, root) : 0;
    bool is_last = level.span >= p.order;
    if (is_last && p.side_count == 0) break;

    if (level.member == 0 && has_root) job.at<SecularRoot>(p.roots)[slot] = root;
    barrier.meet(level.span > SLOTS);
    // Only now has every block read the children's values.
    if (level.member == 0 && slot < p.order) job.at<double>(p.node_values)[slot] = value;
    recompute_weight(level, node);
    barrier.meet(level.span > SLOTS);
    find_coefficients(level, node, has_root, root);
    sync_warps<LANES / QUAD_SIZE>();
    multiply_vectors(level);
    barrier.meet(level.span >= SLOTS && !is_last);
  }
  write_value(level, value);
  if (p.blocks_per_matrix > 1) barrier.patience.report(job);
}
