// Solves a triangular system with one warp.
#pragma once

#include "common/complex_math.cuh"
#include "common/warp.cuh"

// Turns x into inverse(U) @ x, where U is the upper triangle of `a`, with ones on its diagonal if
// UNIT. `a(row, column)` gives an entry, and `x(row)` a reference.
//
// A lane sees to one of 32 rows at a time, in a register. So no load waits for a result.
template <class T, bool UNIT, class Entries, class Unknowns>
GT_DEVICE void substitute_backwards(int n, Entries a, Unknowns x) {
  constexpr int BATCH = 128 / sizeof(T) < 16 ? 128 / sizeof(T) : 16;  // loads in flight
  int lane = threadIdx.x % WARP_SIZE;
  for (int start = (n - 1) & -WARP_SIZE; start >= 0; start -= WARP_SIZE) {
    int row = min(start + lane, n - 1);
    T rest = x(row);
    GT_NO_UNROLL
    for (int first = (n - 1) & -BATCH; first >= start; first -= BATCH) {
      T entries[BATCH], knowns[BATCH];
      bool is_known = first >= start + WARP_SIZE;
      GT_UNROLL
      for (int k = 0; k < BATCH; ++k) {
        entries[k] = a(row, min(first + k, n - 1));
        if (is_known) knowns[k] = x(min(first + k, n - 1));
      }
      GT_UNROLL
      for (int k = BATCH - 1; k >= 0; --k) {
        int column = first + k;
        if (column >= n) continue;
        if (!is_known) {
          knowns[k] = shuffle(rest, column - start);
          if constexpr (!UNIT) knowns[k] = knowns[k] / shuffle(entries[k], column - start);
          if (row == column) rest = knowns[k];
        }
        if (row < column) rest = rest - entries[k] * knowns[k];
      }
    }
    __syncwarp();
    if (start + lane < n) x(row) = rest;
    __syncwarp();
  }
}
