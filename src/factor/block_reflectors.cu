// What the back-transformation of a large matrix needs beside matrix products.
// for GT_TYPE in float64 complex128
#include "factor/job.cuh"
#include "factor/scalars.cuh"
#include "linalg/substitution.cuh"

using T = GT_TYPE;

// Calls `use(job, row, vector, entry)` for this thread's entry of the vectors. A warp takes four
// rows of a panel, which is whole sectors in either memory order.
template <class Use>
GT_DEVICE void visit_entry(const BlockReflectorParams& p, Use use) {
  const FactorParams& factors = p.factors;
  Job job = job_in_global_memory(factors);
  int index = job.block * REFLECTOR_THREADS + threadIdx.x;
  int row = index / PANEL % factors.order;
  int vector = index / PANEL / factors.order * PANEL + index % PANEL;
  if (vector >= factors.vector_count) return;
  use(job, row, vector, static_cast<T*>(p.vectors)[row * factors.vector_count + vector]);
}

GT_KERNEL(seed, BlockReflectorParams, REFLECTOR_THREADS) {
  const FactorSide& side = p.factors.sides[p.side];
  visit_entry(p, [&](const Job& job, int row, int vector, T& entry) {
    double merged = job.at<double>(side.vectors[0])[panel_index(row, vector, side.pitch)];
    entry = merged * job.at<T>(side.phases)[row];
  });
}

GT_KERNEL(write_vectors, BlockReflectorParams, REFLECTOR_THREADS) {
  const FactorSide& side = p.factors.sides[p.side];
  visit_entry(p, [&](const Job& job, int row, int vector, T entry) {
    if (side.conjugate) entry = conjugate(entry);
    with_matrix<T>(job, side.out, [&](auto out) { out.set(row, vector, entry); });
  });
}

// Inverts the upper triangle of each block's overlaps, with ones on its diagonal. A warp for each
// column.
GT_KERNEL(invert, BlockReflectorParams, REFLECTOR_THREADS) {
  int index = (blockIdx.x * REFLECTOR_THREADS + threadIdx.x) / WARP_SIZE;
  int column = index % REFLECTOR_BLOCK;
  const T* overlaps = static_cast<const T*>(p.overlaps) + (index - column) * REFLECTOR_BLOCK;
  T* x = static_cast<T*>(p.inverses) + index * REFLECTOR_BLOCK;
  for (int row = threadIdx.x % WARP_SIZE; row < REFLECTOR_BLOCK; row += WARP_SIZE) {
    x[row] = convert<T>(double(row == column));
  }
  __syncwarp();
  substitute_backwards<T, true>(
      column + 1, [&](int i, int j) { return overlaps[j * REFLECTOR_BLOCK + i]; },
      [&](int row) -> T& { return x[row]; });
}
