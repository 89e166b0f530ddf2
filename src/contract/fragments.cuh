// A warp's sums on the float64 tensor cores, for operands of any float type.
#pragma once

#include "common/mma_16x8.cuh"
#include "contract/shared.cuh"

using T = GT_TYPE;
constexpr int PARTS = is_complex<T> ? 2 : 1;

// A lane's share of a tile. Sum [i][j][part][h] is of row 8i + lane / 4 and column
// 8j + 2 (lane % 4) + h.
template <int Rows, int Columns>
struct Sums {
  static constexpr int COUNT = Rows * Columns / WARP_SIZE;
  double at[Rows / 8][Columns / 8][PARTS][2];
};

// One element of the result, in double precision.
using Sum = Vector<double, PARTS>;

GT_DEVICE void add(Sum& sum, const Sum& more) {
  GT_UNROLL
  for (int part = 0; part < PARTS; ++part) sum.at[part] += more.at[part];
}

GT_DEVICE Sum widened(T x) {
  Sum sum;
  sum.at[PARTS - 1] = imag(x);
  sum.at[0] = real(x);
  return sum;
}

GT_DEVICE T narrowed(const Sum& sum) {
  return convert<T>(complex128{sum.at[0], sum.at[PARTS - 1]});
}

// Adds the products of four terms to the first 8 * Fragments columns.
template <int Rows, int Columns, int Fragments>
GT_DEVICE void multiply(Sums<Rows, Columns>& sums, const T (&a)[Rows / 8],
                        const T (&b)[Fragments]) {
  auto add_products = [&](int part, auto of_a, auto of_b) {
    GT_UNROLL
    for (int i = 0; i < Rows / 8; i += 2) {
      GT_UNROLL
      for (int j = 0; j < Fragments; ++j) {
        mma_16x8(sums.at[i][j][part], sums.at[i + 1][j][part], of_a(a[i]), of_a(a[i + 1]),
                 of_b(b[j]));
      }
    }
  };
  auto re = [](T x) { return double(real(x)); };
  auto im = [](T x) { return double(imag(x)); };
  add_products(0, re, re);
  if constexpr (is_complex<T>) {
    add_products(1, re, im);
    add_products(0, im, [&](T x) { return -im(x); });
    add_products(1, im, re);
  }
}

// A lane's sums are numbered in the order of `Sums::at`, leaving out the part.
template <int Rows, int Columns>
GT_DEVICE Sum sum_at(const Sums<Rows, Columns>& sums, int number) {
  Sum sum;
  GT_UNROLL
  for (int part = 0; part < PARTS; ++part) {
    sum.at[part] = sums.at[number / (Columns / 4)][number % (Columns / 4) / 2][part][number % 2];
  }
  return sum;
}
