// A loop for the few turns that each lane has in a merge.
#pragma once

#include "common/kernel.cuh"

// Calls `use(i, fetch(i), true)` for i = first, first + STEP, ... below `end`.
//
// These loops are short, and each turn is one long chain of dependent instructions. So they go in
// whole batches, fetched together. The last is filled up with turns for which `use` gets false.
// `has_one_turn` promises that no lane needs more, and saves the filling.
template <int STEP, int BATCH, class Fetch, class Use>
GT_DEVICE void in_batches(int first, int end, bool has_one_turn, Fetch fetch, Use use) {
  if (has_one_turn) {
    if (first < end) use(first, fetch(first), true);
    return;
  }
  GT_NO_UNROLL
  for (int i = first; i < end; i += BATCH * STEP) {
    decltype(fetch(i)) fetched[BATCH];
    GT_UNROLL
    for (int k = 0; k < BATCH; ++k) fetched[k] = fetch(i + k * STEP < end ? i + k * STEP : i);
    GT_UNROLL
    for (int k = 0; k < BATCH; ++k) use(i + k * STEP, fetched[k], i + k * STEP < end);
  }
}
