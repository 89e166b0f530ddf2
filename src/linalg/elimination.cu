// LU and Cholesky factorisations with a block for each matrix, and what surrounds them.
//
// for GT_TYPE in float32 float64 complex64 complex128
#include "common/complex_math.cuh"
#include "common/types.cuh"
#include "linalg/params.h"
#include "linalg/scalars.cuh"
#include "linalg/substitution.cuh"
#include "linalg/warp.cuh"

using T = GT_TYPE;
using R = Real<T>;

struct Matrix {
  T* data;
  int64_t n;
  GT_DEVICE T& operator()(int row, int column) const { return data[column * n + row]; }
};

GT_DEVICE Matrix matrix_at(const EliminationParams& p, int64_t index) {
  return {static_cast<T*>(p.matrices) + index * p.n * p.n, p.n};
}

GT_DEVICE int64_t first_item() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }
GT_DEVICE int64_t item_step() { return int64_t(gridDim.x) * blockDim.x; }

GT_DEVICE void raise_flag(StatusFlag flag) { atomicOr(flag.word, flag.bit); }

GT_DEVICE void exchange(T& first, T& second) {
  T kept = first;
  first = second;
  second = kept;
}

GT_DEVICE bool is_read(MatrixPart part, int64_t row, int64_t column) {
  if (part == PART_LOWER) return row >= column;
  if (part == PART_UPPER) return row <= column;
  return part == PART_WHOLE || row < column;
}

// Copies the part of each matrix that is read, and looks at it for NaN and infinity.
GT_KERNEL(stage, StageParams, LINALG_THREADS) {
  const T* source = static_cast<const T*>(p.source);
  int64_t size = p.shape[0] * p.shape[1] * p.shape[2];
  bool finite = true;
  for (int64_t item = first_item(); item < size; item += item_step()) {
    int64_t row = item % p.shape[1];
    int64_t column = item / p.shape[1] % p.shape[2];
    int64_t matrix = item / p.shape[1] / p.shape[2];
    T value = convert<T>(R(row == column));
    if (is_read(p.part, row, column)) {
      value = source[matrix * p.strides[0] + row * p.strides[1] + column * p.strides[2]];
    }
    finite &= is_finite(value);
    static_cast<T*>(p.target)[item] = value;
  }
  // The flag lies across the bus, so one thread speaks for the block.
  if (__syncthreads_or(!finite) && threadIdx.x == 0) raise_flag(p.nonfinite);
}

// For one warp: the first row, from the diagonal down, with the largest entry in this column.
GT_DEVICE int find_pivot(Matrix a, int column) {
  R largest = 0;
  int pivot = column;
  for (int row = column + lane_index(); row < a.n; row += WARP_SIZE) {
    if (largest_part(a(row, column)) > largest) {
      largest = largest_part(a(row, column));
      pivot = row;
    }
  }
  bool holds_largest = largest == warp_max(largest);
  return -warp_max(holds_largest ? -pivot : -int(a.n));
}

GT_KERNEL(factor_lu, EliminationParams, LINALG_THREADS) {
  for (int64_t index = blockIdx.x; index < p.batch; index += gridDim.x) {
    Matrix a = matrix_at(p, index);
    int64_t* pivots = p.pivots + index * p.n;
    for (int step = 0; step < p.n; ++step) {
      if (warp_index() == 0) {
        int pivot = find_pivot(a, step);
        if (lane_index() == 0) pivots[step] = pivot + 1;
      }
      __syncthreads();
      for (int column = threadIdx.x; column < p.n; column += blockDim.x) {
        exchange(a(step, column), a(int(pivots[step]) - 1, column));
      }
      __syncthreads();
      if (is_nonzero(a(step, step))) {
        for (int row = step + 1 + threadIdx.x; row < p.n; row += blockDim.x) {
          a(row, step) = a(row, step) / a(step, step);
        }
      }
      __syncthreads();
      for (int column = step + 1 + warp_index(); column < p.n; column += warp_count()) {
        T above = a(step, column);
        for (int row = step + 1 + lane_index(); row < p.n; row += WARP_SIZE) {
          a(row, column) = a(row, column) - a(row, step) * above;
        }
      }
      __syncthreads();
    }
  }
}

GT_KERNEL(factor_cholesky, EliminationParams, LINALG_THREADS) {
  for (int64_t index = blockIdx.x; index < p.batch; index += gridDim.x) {
    Matrix a = matrix_at(p, index);
    for (int step = 0; step < p.n; ++step) {
      R pivot = real(a(step, step));
      if (!(pivot > 0)) {
        if (threadIdx.x == 0) raise_flag(p.singular);
        break;
      }
      R root = sqrt(pivot);
      for (int row = step + 1 + threadIdx.x; row < p.n; row += blockDim.x) {
        a(row, step) = divide_by_real(a(row, step), root);
      }
      __syncthreads();
      if (threadIdx.x == 0) a(step, step) = convert<T>(root);
      for (int column = step + 1 + warp_index(); column < p.n; column += warp_count()) {
        T mirrored = conjugate(a(column, step));
        for (int row = column + lane_index(); row < p.n; row += WARP_SIZE) {
          a(row, column) = a(row, column) - a(row, step) * mirrored;
        }
      }
      __syncthreads();
    }
  }
}

// For one warp: x = inverse(L) @ P @ x. In reverse order, L is an upper triangle.
GT_DEVICE void substitute_forwards(Matrix a, const int64_t* pivots, T* x) {
  int last = int(a.n) - 1;
  if (lane_index() == 0) {
    for (int row = 0; row <= last; ++row) exchange(x[row], x[pivots[row] - 1]);
  }
  __syncwarp();
  substitute_backwards<T, true>(
      last + 1, [&](int row, int column) { return a(last - row, last - column); },
      [&](int row) -> T& { return x[last - row]; });
}

// A warp for each right-hand side.
GT_KERNEL(substitute, EliminationParams, LINALG_THREADS) {
  int64_t sides = p.batch * p.side_count;
  for (int64_t side = first_item() / WARP_SIZE; side < sides; side += item_step() / WARP_SIZE) {
    int64_t index = side / p.side_count;
    Matrix a = matrix_at(p, index);
    T* x = static_cast<T*>(p.sides) + side * p.n;
    if (p.pivots) substitute_forwards(a, p.pivots + index * p.n, x);
    substitute_backwards<T, false>(int(p.n), a, [&](int row) -> T& { return x[row]; });
  }
}

// Flags a zero on U's diagonal, and writes the determinant's sign and logarithm if asked to. A warp
// for each matrix.
GT_KERNEL(read_diagonal, EliminationParams, LINALG_THREADS) {
  for (int64_t index = first_item() / WARP_SIZE; index < p.batch;
       index += item_step() / WARP_SIZE) {
    Matrix a = matrix_at(p, index);
    complex128 sign = {1, 0};
    double logarithm = 0;
    bool singular = false;
    for (int step = lane_index(); step < p.n; step += WARP_SIZE) {
      complex128 entry = convert<complex128>(a(step, step));
      singular |= !is_nonzero(entry);
      if (!p.signs) continue;
      double length = hypot(entry.re, entry.im);
      logarithm += log(length);
      sign = sign * divide_by_real(entry, length);
      if (p.pivots[index * p.n + step] != step + 1) sign = -sign;
    }
    singular = __any_sync(ALL_LANES, singular);
    logarithm = warp_sum(logarithm);
    for (int bit = 1; bit < WARP_SIZE; bit *= 2) sign = sign * shuffle_xor(sign, bit);
    if (lane_index() != 0) continue;
    if (singular) raise_flag(p.singular);
    if (p.signs) {
      static_cast<T*>(p.signs)[index] = singular ? T{} : convert<T>(sign);
      p.logarithms[index] = logarithm;
    }
  }
}
