// One level of the divide and conquer as a thread sees it: its nodes, and where their data lives.
//
// A node has a slot for each of its values, in descending order, and the same lanes see to a slot
// at every level. A tridiagonal matrix is torn between rows, and a merge adds back a matrix of rank
// one. A node of a bidiagonal matrix lacks its last row, unless that is the matrix's own last row,
// and so its last slot holds a null vector. A merge adds the left child's missing row.
#pragma once

#include "factor/job.cuh"
#include "factor/secular.cuh"

struct MergeNode {
  int start;
  int seam;  // the left child's last slot
  int end;
  bool merges;    // false if there is no right child
  bool has_null;  // in slot end - 1
  int last_root;  // For singular values, its pole is the zero that stands for both null vectors.

  GT_DEVICE bool has_root(int slot) const { return merges && slot <= last_root; }
};

// A STAGED level is the work of several launches, which pass their arrays on in the workspace.
template <Spectrum KIND, int BLOCK_SLOTS, int SLOT_LANES, bool STAGED = false>
struct MergeLevel {
  static constexpr Spectrum SPECTRUM = KIND;
  static constexpr int SLOTS = BLOCK_SLOTS;
  static constexpr int LANES = SLOT_LANES;
  static constexpr bool SINGULAR = SPECTRUM == Spectrum::SINGULAR_VALUES;
  static constexpr int SIDES = SINGULAR ? 2 : 1;
  static constexpr int RIGHT = SIDES - 1;  // the side whose vectors give the weights
  static constexpr int THREADS = SLOTS * LANES;

  const Job& job;
  int order = job.p.order;
  int padded_order = round_up_to_panel(order);
  int member = threadIdx.x % LANES;
  int slot = job.block * SLOTS + threadIdx.x / LANES;
  int span = 2;                              // of the nodes at this level
  int buffer = (32 - __clz(order - 1)) % 2;  // of the children's vectors; it ends up at 0

  // In shared memory, unless staged. The first three are in sorted order.
  Pole* poles = STAGED ? job.at<Pole>(job.p.merge) : reinterpret_cast<Pole*>(dynamic_shared());
  double* weights = reinterpret_cast<double*>(poles + padded_order);
  int* sources = reinterpret_cast<int*>(weights + padded_order);  // the children's slots
  double* keys = reinterpret_cast<double*>(sources + padded_order);
  double* inverse_norms = keys + padded_order;

  GT_DEVICE MergeNode node_of(int index) const {
    MergeNode node;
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
    return job.at<double>(job.p.sides[side].vectors[which]);
  }

  // Where a slot comes among those that have coefficients here.
  GT_DEVICE int held_index(int side, int of_slot) const {
    return STAGED ? side * padded_order + of_slot : side * SLOTS + of_slot % SLOTS;
  }

  // How the children's vectors combine into the vector of one of this block's slots. Rows that
  // are an odd number of panels apart fall in different banks.
  GT_DEVICE double* coefficients(int side, int of_slot) const {
    return inverse_norms + held_index(SIDES, 0) +
           held_index(side, of_slot) * (padded_order | PANEL);
  }

  GT_DEVICE double& inverse_norm(int side, int of_slot) const {
    return inverse_norms[held_index(side, of_slot)];
  }

  // The rows and columns that can be nonzero in the panel of `column`.
  GT_DEVICE int window_start(int column) const { return column & -max(span, PANEL); }

  GT_DEVICE int window_end(int column) const {
    return min(window_start(column) + max(span, PANEL), padded_order);
  }
};
