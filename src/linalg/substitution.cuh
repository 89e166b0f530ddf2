// Solves a triangular system with one warp.
#pragma once

#include "common/complex_math.cuh"
#include "common/warp.cuh"

// Turns x into inverse(U) @ x, where U is the upper triangle of `a`, with ones on its diagonal if
// UNIT. `a(row, column)` gives an entry, and `x(row)` a reference.
//
// A lane sees to one of 32 rows at a time, in a register. Loads go in batches with no branch among
// them, so that they overlap. Columns past the last repeat it, and count for nothing.
template <class T, bool UNIT, class Entries, class Unknowns>
GT_DEVICE void substitute_backwards(int n, Entries a, Unknowns x) {
  constexpr int BATCH = sizeof(T) > 8 ? 16 : WARP_SIZE;
  int lane = threadIdx.x % WARP_SIZE;
  int last = n - 1;
  for (int start = last & -WARP_SIZE; start >= 0; start -= WARP_SIZE) {
    int row = min(start + lane, last);
    T rest = x(row);
    T diagonal = a(row, row);
    GT_NO_UNROLL
    for (int first = last & -BATCH; first >= start; first -= BATCH) {
      T entries[BATCH];
      GT_UNROLL
      for (int k = 0; k < BATCH; ++k) entries[k] = a(row, min(first + k, last));
      if (first >= start + WARP_SIZE) {
        T known = first + lane <= last ? x(first + lane) : T{};
        GT_UNROLL
        for (int k = BATCH - 1; k >= 0; --k) rest = rest - entries[k] * shuffle(known, k);
        continue;
      }
      GT_UNROLL
      for (int k = BATCH - 1; k >= 0; --k) {
        int column = first + k;
        if (column > last) continue;
        T known = shuffle(rest, column - start);
        if constexpr (!UNIT) known = known / shuffle(diagonal, column - start);
        rest = row < column ? rest - entries[k] * known : row == column ? known : rest;
      }
    }
    __syncwarp();
    if (start + lane <= last) x(row) = rest;
    __syncwarp();
  }
}
