// Which matrix a block works on, and where that matrix's data lives.
#pragma once

#include "common/types.cuh"
#include "common/warp.cuh"
#include "factor/params.h"
#include "factor/shapes.h"

struct Job {
  const FactorParams& p;
  int matrix;
  int block;  // among those of this matrix
  char* workspace;
  char* mail;

  GT_DEVICE int rows() const { return matrix == p.last_matrix ? p.last_rows : p.rows; }

  template <class T>
  GT_DEVICE T* at(unsigned offset) const {
    return reinterpret_cast<T*>(workspace + offset);
  }
};

// Hides how an address came about, or the compiler would work it out anew in every step.
GT_DEVICE char* computed_once(char* address) {
  address = shuffle(address, 0);
  __builtin_assume(__isGlobal(address));
  return address;
}

GT_DEVICE Job job_in_global_memory(const FactorParams& p) {
  int matrix = p.first_matrix + blockIdx.x / p.blocks_per_matrix;
  int block = blockIdx.x % p.blocks_per_matrix;
  return {p, matrix, block, computed_once(p.workspace + matrix * p.workspace_stride),
          computed_once(p.mail + matrix * p.mail_stride)};
}

GT_DEVICE Job job_in_shared_memory(const FactorParams& p) {
  return {p, int(p.first_matrix + blockIdx.x), 0, dynamic_shared(), nullptr};
}

template <class T>
struct SinglePrecision {
  using type = float32;
};

template <>
struct SinglePrecision<complex128> {
  using type = complex64;
};

// One of the caller's matrices, of `Stored` elements, as if they were of type T.
template <class T, class Stored>
struct Matrix {
  const MatrixBatch& batch;
  int index;

  GT_DEVICE Stored& element(int row, int column) const {
    int64_t offset =
        index * batch.batch_stride + row * batch.row_stride + column * batch.column_stride;
    return reinterpret_cast<Stored*>(batch.data)[offset];
  }

  GT_DEVICE T get(int row, int column) const { return convert<T>(element(row, column)); }

  GT_DEVICE void set(int row, int column, T x) const { element(row, column) = convert<Stored>(x); }
};

// Calls `use` with the job's Matrix. One branch around many accesses lets them overlap.
template <class T, class Use>
GT_DEVICE void with_matrix(const Job& job, const MatrixBatch& batch, Use use) {
  if (batch.single) {
    use(Matrix<T, typename SinglePrecision<T>::type>{batch, job.matrix});
  } else {
    use(Matrix<T, T>{batch, job.matrix});
  }
}

// The reduced matrix's vectors are kept as panels of columns, each panel row-major, so that the
// matrix instruction's operands and results are contiguous.
GT_DEVICE int panel_index(int row, int column, int padded_order) {
  return (column & -PANEL) * padded_order + row * PANEL + (column & (PANEL - 1));
}

GT_DEVICE int round_up_to_panel(int count) { return (count + PANEL - 1) & -PANEL; }

// A barrier for `WARPS` warps that work together. Unless that is one, the whole block must come.
template <int WARPS>
GT_DEVICE void sync_warps() {
  if constexpr (WARPS == 1) {
    __syncwarp();
  } else {
    __syncthreads();
  }
}
