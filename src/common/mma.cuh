// The double-precision matrix instruction, and the sums across lanes that it speeds up.
//
// A warp's lanes form 8 quads of 4. Every lane of the warp must make each call.
#pragma once

#include "common/complex.cuh"
#include "common/mma_16x8.cuh"

constexpr int QUAD_SIZE = 4;

// C += A B, for A of 8 x 4 and B of 4 x 8. Lane t of quad g gives A[g][t] and B[t][g], and holds
// C[g][2t] and C[g][2t + 1].
GT_DEVICE void mma_8x8x4(double (&c)[2], double a, double b) {
#ifdef __CUDACC__
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1},{%2},{%3},{%0,%1};"
               : "+d"(c[0]), "+d"(c[1])
               : "d"(a), "d"(b));
#else
  double unused[2] = {};
  mma_16x8(c, unused, a, 0, b);
#endif
}

GT_DEVICE void mma_8x8x4(Complex<double> (&c)[2], Complex<double> a, Complex<double> b) {
  double re[2] = {c[0].re, c[1].re};
  double im[2] = {c[0].im, c[1].im};
  mma_16x8(re, im, a.re, a.im, b.re);
  mma_16x8(re, im, -a.im, a.re, b.im);
  c[0] = {re[0], im[0]};
  c[1] = {re[1], im[1]};
}

// The sum over each quad, or over the warp, with the same bits in every lane. Products with a
// matrix of ones take less time than a chain of shuffles.
template <int LANES>
GT_DEVICE double mma_sum(double x) {
  static_assert(LANES == QUAD_SIZE || LANES == WARP_SIZE);
  double total[2] = {};
  if constexpr (LANES == QUAD_SIZE) {
    mma_8x8x4(total, x, 1.0);
  } else {
    double quads[2] = {};
    mma_8x8x4(quads, 1.0, x);
    mma_8x8x4(total, 1.0, quads[0] + quads[1]);
  }
  return total[0];
}

template <int LANES>
GT_DEVICE Complex<double> mma_sum(Complex<double> x) {
  return {mma_sum<LANES>(x.re), mma_sum<LANES>(x.im)};
}
