// The lowest or highest eigenpair of a Lanczos matrix, so that the host need not wait for it.
//
// The block's threads try shifts side by side, and close in on the last one that leaves the matrix
// positive definite. Inverse iteration with that shift needs no pivoting.
//
// for GT_TYPE in float32 float64 complex64 complex128
#include <float.h>
#include <math.h>

#include "common/errors.cuh"
#include "common/reciprocal.cuh"
#include "common/types.cuh"
#include "linalg/params.h"
#include "linalg/scalars.cuh"
#include "linalg/warp.cuh"

using T = GT_TYPE;

// Scaled to entries of at most 1, and negated if the highest pair is wanted.
struct Tridiagonal {
  double diagonal[MOST_LANCZOS_STEPS];
  double couplings[MOST_LANCZOS_STEPS];  // to the row before; the first is 0
};

struct Shared {
  Tridiagonal matrix;
  double inverse_pivots[MOST_LANCZOS_STEPS];
  double vector[MOST_LANCZOS_STEPS];
  double largest[LINALG_THREADS / WARP_SIZE];
};

// How much of basis vector `column` there was in what became basis vector `row`.
GT_DEVICE T coefficient(const LanczosParams& p, int row, int column) {
  return static_cast<const T*>(p.coefficients)[row * (p.steps + 1) + column];
}

// The largest that the operator gave, or infinity if any is not finite.
GT_DEVICE double largest_coefficient(const LanczosParams& p, Shared& shared) {
  double largest = 0;
  for (int row = warp_index(); row <= p.steps; row += warp_count()) {
    for (int column = lane_index(); column <= row; column += WARP_SIZE) {
      T x = coefficient(p, row, column);
      if (row > 0) largest = fmax(largest, double(largest_part(x)));
      if (!is_finite(x)) largest = INFINITY;
    }
  }
  largest = warp_max(largest);
  if (lane_index() == 0) shared.largest[warp_index()] = largest;
  __syncthreads();
  return warp_max(shared.largest[lane_index() % warp_count()]);
}

// Calls `use(row, 1 / pivot)` for the matrix less `shift`. Returns whether all pivots are positive.
template <class Use>
GT_DEVICE bool factorise(const Tridiagonal& matrix, int length, double shift, Use use) {
  bool is_definite = true;
  double inverse = 0;
  for (int row = 0; row < length; ++row) {
    double pivot = fma(-abs_squared(matrix.couplings[row]), inverse, matrix.diagonal[row] - shift);
    is_definite &= pivot > DBL_EPSILON * DBL_EPSILON;
    inverse = quick_reciprocal(is_definite ? pivot : 1);
    use(row, inverse);
  }
  return is_definite;
}

// A few rounding errors below the lowest eigenvalue.
GT_DEVICE double find_shift(const Tridiagonal& matrix, int length) {
  double lower = -4;
  for (double width = 8; width > DBL_EPSILON;) {
    width /= LINALG_THREADS;
    double shift = fma(width, double(threadIdx.x + 1), lower);
    int passed = __syncthreads_count(factorise(matrix, length, shift, [](int, double) {}));
    lower = fma(width, double(passed), lower);
  }
  return lower - 32 * DBL_EPSILON;
}

// For one thread. Leaves the unit vector in `shared`, and returns its eigenvalue.
GT_DEVICE double find_vector(Shared& shared, int length, double shift) {
  const double* couplings = shared.matrix.couplings;
  double* inverses = shared.inverse_pivots;
  double* x = shared.vector;
  // The start has the signs of the eigenvector, so it is far from orthogonal to it.
  factorise(shared.matrix, length, shift, [&](int row, double inverse) {
    inverses[row] = inverse;
    x[row] = row == 0 ? 1 : couplings[row] > 0 ? -x[row - 1] : x[row - 1];
  });
  for (int round = 0; round < 2; ++round) {
    for (int row = 1; row < length; ++row)
      x[row] -= couplings[row] * inverses[row - 1] * x[row - 1];
    double later = 0;
    for (int row = length - 1; row >= 0; --row) {
      x[row] = (x[row] - later) * inverses[row];
      later = couplings[row] * x[row];
    }
  }
  double squares = 0;
  for (int row = 0; row < length; ++row) squares += abs_squared(x[row]);
  double norm = sqrt(squares);
  double value = 0;
  for (int row = 0; row < length; ++row) {
    x[row] /= norm;
    value +=
        x[row] * (shared.matrix.diagonal[row] * x[row] + 2 * couplings[row] * x[max(row - 1, 0)]);
  }
  return value;
}

GT_KERNEL(extreme_pair, LanczosParams, LINALG_THREADS) {
  __shared__ Shared shared;
  T* weights = static_cast<T*>(p.weights);
  Real<T>& value = *static_cast<Real<T>*>(p.value);
  double largest = largest_coefficient(p, shared);
  if (isinf(largest) || real(coefficient(p, 0, 0)) == 0) {
    for (int row = threadIdx.x; row < p.steps; row += blockDim.x) weights[row] = convert<T>(NAN);
    if (threadIdx.x != 0) return;
    value = NAN;
    report(isinf(largest) ? p.nonfinite : p.zero_start, 0);
    return;
  }
  double unit = (largest > 0 ? largest : 1) * (p.highest ? -1 : 1);
  for (int row = threadIdx.x; row < p.steps; row += blockDim.x) {
    shared.matrix.diagonal[row] = real(coefficient(p, row + 1, row)) / unit;
    shared.matrix.couplings[row] = row > 0 ? real(coefficient(p, row, row)) / unit : 0;
  }
  __syncthreads();
  int length = 1;
  while (length < p.steps && fabs(shared.matrix.couplings[length]) > p.breakdown) ++length;
  double shift = find_shift(shared.matrix, length);
  if (threadIdx.x == 0) value = Real<T>(unit * find_vector(shared, length, shift) + 0.0);
  __syncthreads();
  for (int row = threadIdx.x; row < p.steps; row += blockDim.x) {
    weights[row] = convert<T>(row < length ? shared.vector[row] : 0.0);
  }
}
