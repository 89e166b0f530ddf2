// What applying the reflectors of a large matrix needs beside matrix products.
// for GT_TYPE in float64 complex128
#include "factor/job.cuh"
#include "factor/scalars.cuh"
#include "linalg/substitution.cuh"

using T = GT_TYPE;

// Calls `use(job, row, column)` for this thread's entry of a matrix. A warp takes four rows of a
// panel, which is whole sectors in either memory order.
template <class Use>
GT_DEVICE void visit_entry(const FactorParams& p, int rows, int columns, Use use) {
  Job job = job_in_global_memory(p);
  int index = job.block * REFLECTOR_THREADS + threadIdx.x;
  int column = index / PANEL / rows * PANEL + index % PANEL;
  if (column < columns) use(job, index / PANEL % rows, column);
}

template <class Use>
GT_DEVICE void visit_vectors(const BlockReflectorParams& p, Use use) {
  int count = p.factors.vector_count;
  visit_entry(p.factors, p.factors.rows, count, [&](const Job& job, int row, int vector) {
    use(job, row, vector, static_cast<T*>(p.vectors)[row * count + vector]);
  });
}

GT_KERNEL(seed, BlockReflectorParams, REFLECTOR_THREADS) {
  const FactorSide& side = p.factors.sides[p.side];
  visit_vectors(p, [&](const Job& job, int row, int vector, T& entry) {
    const T* phases = job.at<T>(side.phases);
    if (p.factors.seed == SEED_IDENTITY) {
      entry = row == vector ? phases[row] : T{};
    } else {
      entry = job.at<double>(side.vectors[0])[panel_index(row, vector, side.pitch)] * phases[row];
    }
  });
}

GT_KERNEL(write_vectors, BlockReflectorParams, REFLECTOR_THREADS) {
  const FactorSide& side = p.factors.sides[p.side];
  visit_vectors(p, [&](const Job& job, int row, int vector, T entry) {
    if (side.conjugate) entry = conjugate(entry);
    with_matrix<T>(job, side.out, [&](auto out) { out.set(row, vector, entry); });
  });
}

GT_KERNEL(write_r, FactorParams, REFLECTOR_THREADS) {
  const FactorSide& side = p.sides[0];
  visit_entry(p, p.order, p.columns, [&](const Job& job, int row, int column) {
    double unscale = job.at<double>(p.unscales)[column];
    T entry = {};
    if (row == column) entry = convert<T>(unscale * job.at<double>(p.diagonal)[row]);
    if (row < column) {
      T reflected = job.at<T>(p.streamed)[column * side.pitch + row];
      entry = unscale * conjugate(job.at<T>(side.phases)[row] * reflected);
    }
    with_matrix<T>(job, p.values, [&](auto r_factor) { r_factor.set(row, column, entry); });
  });
}

// Inverts the upper triangle of each block's overlaps, with ones on its diagonal. A warp for each
// column.
GT_KERNEL(invert, InversionParams, REFLECTOR_THREADS) {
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
