// A warp's product of a 16 x 4 and a 4 x 8 matrix of doubles, on the tensor cores.
#pragma once

#include "common/kernel.cuh"

// With g = lane / 4 and t = lane % 4, a lane holds A[g][t] and A[g + 8][t], B[t][g], and of the
// sums rows g (`upper`) and g + 8 (`lower`) at columns 2t and 2t + 1.
GT_DEVICE void mma_16x8(double (&upper)[2], double (&lower)[2], double a_upper, double a_lower,
                        double b) {
#ifdef __CUDACC__
  // Compute capability 9.0 has this shape, at twice the rate of the 8 x 8 one. There the loader
  // uncovers the first line, which then comments out the next two.
  asm volatile(
      "// sm_90: mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64"
      " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3}; /*\n"
      "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%4}, {%6}, {%0, %1};\n"
      "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%2, %3}, {%5}, {%6}, {%2, %3};\n"
      "// */\n"
      : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1])
      : "d"(a_upper), "d"(a_lower), "d"(b));
#else
  double mine[3] = {a_upper, a_lower, b};
  double held[WARP_SIZE][3];
  emulator::warp_gather(mine, sizeof mine, held);
  int row = emulator::lane / 4;
  for (int j = 0; j < 2; ++j) {
    int column = emulator::lane % 4 * 2 + j;
    for (int k = 0; k < 4; ++k) {
      upper[j] += held[row * 4 + k][0] * held[column * 4 + k][2];
      lower[j] += held[row * 4 + k][1] * held[column * 4 + k][2];
    }
  }
#endif
}
