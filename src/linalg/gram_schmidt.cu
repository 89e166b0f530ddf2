// Adds a vector to an orthonormal basis, by two passes of classical Gram-Schmidt.
//
// Each block owns a share of the elements. A pass leaves one partial product per block and basis
// row, which every block then adds up in the same order. Several blocks need a cooperative launch.
//
// for GT_TYPE in float32 float64 complex64 complex128
#include <float.h>

#include "common/polling.cuh"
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

// For one warp: the vector's largest element in the block's share. It takes the place of the new
// row's product in the first pass.
GT_DEVICE void find_largest(const GramSchmidtParams& p, const T* vector) {
  Share share = own_share(p);
  R largest = SMALLEST_NORMAL;
#pragma unroll 8
  for (int64_t i = share.first + lane_index(); i < share.last; i += WARP_SIZE) {
    largest = fmax(largest, largest_part(vector[i]));
  }
  largest = warp_max(largest);
  if (lane_index() == 0) partials_of(p, 0, p.count)[blockIdx.x] = convert<T>(largest);
}

// For one warp: the largest of those.
GT_DEVICE void gather_largest(const GramSchmidtParams& p, T* result) {
  R largest = 0;
  for (int block = lane_index(); block < gridDim.x; block += WARP_SIZE) {
    largest = fmax(largest, real(partials_of(p, 0, p.count)[block]));
  }
  largest = warp_max(largest);
  if (lane_index() == 0) *result = convert<T>(largest);
}

// The norm that the second pass leaves, given its overlaps and, last, the squared norm before it.
// If that pass removes much, the first left only rounding errors, and the norm counts as zero.
GT_DEVICE R remaining_length(const T* overlaps, int count) {
  R before = real(overlaps[count]);
  R after = before;
  for (int row = 0; row < count; ++row) after -= abs_squared(overlaps[row]);
  bool dependent = after <= before / 2 || before < EPSILON * EPSILON * EPSILON * EPSILON;
  return dependent ? 0 : sqrt(after);
}

GT_DEVICE void wait_for_all_blocks(int* arrivals) {
  __syncthreads();
  if (gridDim.x == 1) return;
  if (threadIdx.x == 0) {
    increment_release(arrivals);
    while (load_acquire(arrivals) < gridDim.x) let_others_run();
  }
  __syncthreads();
}

GT_KERNEL(extend_basis, GramSchmidtParams, LINALG_THREADS) {
  const T* vector = static_cast<const T*>(p.vector);
  T* fresh = basis_row(p, p.count);
  T* coefficients = static_cast<T*>(p.coefficients);
  T* overlaps = reinterpret_cast<T*>(dynamic_shared());
  bool last_warp = warp_index() == warp_count() - 1;
  bool leader = blockIdx.x == 0 && threadIdx.x == 0;
  int reported_rows = blockIdx.x == 0 ? p.count : 0;

  // Each counter of arrivals is cleared while no block can be waiting on it.
  if (leader) p.arrivals[1] = 0;
  project(p, vector, 0, p.count);
  if (last_warp) find_largest(p, vector);
  wait_for_all_blocks(&p.arrivals[0]);

  add_partials(p, overlaps, 0, p.count);
  if (last_warp) gather_largest(p, &overlaps[p.count]);
  __syncthreads();
  // In units of the largest element, the squared norm is in range.
  R scale = real(overlaps[p.count]);
  subtract(p, vector, overlaps, 1 / scale);
  __syncthreads();
  project(p, fresh, 1, p.count + 1);
  for (int row = threadIdx.x; row < reported_rows; row += blockDim.x) {
    coefficients[row] = overlaps[row];
  }
  wait_for_all_blocks(&p.arrivals[1]);
  if (leader) p.arrivals[0] = 0;

  add_partials(p, overlaps, 1, p.count + 1);
  __syncthreads();
  R length = remaining_length(overlaps, p.count);
  subtract(p, fresh, overlaps, length == 0 ? 0 : 1 / length);
  for (int row = threadIdx.x; row < reported_rows; row += blockDim.x) {
    coefficients[row] = coefficients[row] + overlaps[row] * scale;
  }
  if (leader) coefficients[p.count] = convert<T>(length * scale);
}
