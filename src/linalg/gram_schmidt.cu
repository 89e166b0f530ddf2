// Adds a vector to an orthonormal basis, by two passes of classical Gram-Schmidt.
//
// Each block owns a share of the elements. A pass leaves one partial product per block and basis
// row, which every block of the next kernel adds up in the same order.
//
// for GT_TYPE in float32 float64 complex64 complex128
#include <float.h>

#include "common/types.cuh"
#include "linalg/params.h"
#include "linalg/scalars.cuh"
#include "linalg/warp.cuh"

using T = GT_TYPE;
using R = Real<T>;

constexpr R SMALLEST_NORMAL = sizeof(R) == sizeof(float) ? FLT_MIN : DBL_MIN;
constexpr R EPSILON = sizeof(R) == sizeof(float) ? FLT_EPSILON : DBL_EPSILON;

struct Share {
  int64_t first;
  int64_t last;
};

GT_DEVICE Share own_share(const GramSchmidtParams& p) {
  int64_t first = blockIdx.x * p.share;
  return {first, first + p.share < p.size ? first + p.share : p.size};
}

GT_DEVICE T* basis_row(const GramSchmidtParams& p, int row) {
  return static_cast<T*>(p.basis) + row * p.size;
}

GT_DEVICE T* partials_of(const GramSchmidtParams& p, int pass, int row) {
  return static_cast<T*>(p.partials) + int64_t(pass * (p.count + 1) + row) * gridDim.x;
}

// A warp for each of the first `rows` rows: its product with `vector` over the block's share.
GT_DEVICE void project(const GramSchmidtParams& p, const T* vector, int pass, int rows) {
  Share share = own_share(p);
  for (int row = warp_index(); row < rows; row += warp_count()) {
    const T* direction = basis_row(p, row);
    T sum{};
#pragma unroll 8
    for (int64_t i = share.first + lane_index(); i < share.last; i += WARP_SIZE) {
      sum = sum + conjugate(direction[i]) * vector[i];
    }
    sum = warp_sum(sum);
    if (lane_index() == 0) partials_of(p, pass, row)[blockIdx.x] = sum;
  }
}

GT_DEVICE void add_partials(const GramSchmidtParams& p, T* sums, int pass, int rows) {
  for (int row = warp_index(); row < rows; row += warp_count()) {
    const T* partials = partials_of(p, pass, row);
    T sum{};
    for (int block = lane_index(); block < gridDim.x; block += WARP_SIZE) {
      sum = sum + partials[block];
    }
    sum = warp_sum(sum);
    if (lane_index() == 0) sums[row] = sum;
  }
}

// The new row becomes (vector - overlaps @ basis) * factor.
GT_DEVICE void subtract(const GramSchmidtParams& p, const T* vector, const T* overlaps, R factor) {
  Share share = own_share(p);
  for (int64_t i = share.first + threadIdx.x; i < share.last; i += blockDim.x) {
    T rest = vector[i];
#pragma unroll 8
    for (int row = 0; row < p.count; ++row) rest = rest - overlaps[row] * basis_row(p, row)[i];
    basis_row(p, p.count)[i] = rest * factor;
  }
}

GT_DEVICE bool is_last_warp() { return warp_index() == warp_count() - 1; }

// The vector's largest element takes the place of the new row's product.
GT_KERNEL(first_overlaps, GramSchmidtParams, LINALG_THREADS) {
  const T* vector = static_cast<const T*>(p.vector);
  project(p, vector, 0, p.count);
  if (!is_last_warp()) return;
  Share share = own_share(p);
  R largest = SMALLEST_NORMAL;
#pragma unroll 8
  for (int64_t i = share.first + lane_index(); i < share.last; i += WARP_SIZE) {
    largest = fmax(largest, largest_part(vector[i]));
  }
  largest = warp_max(largest);
  if (lane_index() == 0) partials_of(p, 0, p.count)[blockIdx.x] = convert<T>(largest);
}

// What remains is divided by the largest element, so that its squared norm is in range.
GT_KERNEL(first_pass, GramSchmidtParams, LINALG_THREADS) {
  T* overlaps = reinterpret_cast<T*>(dynamic_shared());
  add_partials(p, overlaps, 0, p.count);
  if (is_last_warp()) {
    R largest = 0;
    for (int block = lane_index(); block < gridDim.x; block += WARP_SIZE) {
      largest = fmax(largest, real(partials_of(p, 0, p.count)[block]));
    }
    largest = warp_max(largest);
    if (lane_index() == 0) overlaps[p.count] = convert<T>(largest);
  }
  __syncthreads();
  subtract(p, static_cast<const T*>(p.vector), overlaps, 1 / real(overlaps[p.count]));
  __syncthreads();
  project(p, basis_row(p, p.count), 1, p.count + 1);

  if (blockIdx.x != 0) return;
  T* coefficients = static_cast<T*>(p.coefficients);
  for (int row = threadIdx.x; row <= p.count; row += blockDim.x) coefficients[row] = overlaps[row];
}

GT_KERNEL(second_pass, GramSchmidtParams, LINALG_THREADS) {
  T* overlaps = reinterpret_cast<T*>(dynamic_shared());
  T* coefficients = static_cast<T*>(p.coefficients);
  R scale = blockIdx.x == 0 ? real(coefficients[p.count]) : 0;
  add_partials(p, overlaps, 1, p.count + 1);
  __syncthreads();

  R squared_before = real(overlaps[p.count]);
  R squared_after = squared_before;
  for (int row = 0; row < p.count; ++row) squared_after -= abs_squared(overlaps[row]);
  // If the second pass removes much, the first left only rounding errors.
  bool dependent =
      squared_after <= squared_before / 2 || squared_before < EPSILON * EPSILON * EPSILON * EPSILON;
  R length = dependent ? 0 : sqrt(squared_after);
  subtract(p, basis_row(p, p.count), overlaps, dependent ? 0 : 1 / length);

  if (blockIdx.x != 0) return;
  for (int row = threadIdx.x; row < p.count; row += blockDim.x) {
    coefficients[row] = coefficients[row] + overlaps[row] * scale;
  }
  if (threadIdx.x == 0) coefficients[p.count] = convert<T>(length * scale);
}
