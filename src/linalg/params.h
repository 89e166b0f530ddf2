// The parameters of the kernels that surround the factorisations.
#pragma once

#include <stdint.h>

#include "common/error_word.h"

constexpr int LINALG_THREADS = 256;

struct GramSchmidtParams {
  void* basis;  // (count + 1, size), dense; the last row is the result
  const void* vector;
  void* coefficients;  // count + 1
  void* partials;      // (2, count + 1, blocks)
  int64_t size;
  int64_t share;  // the elements that one block works on
  int32_t count;
  int32_t* arrivals;  // two counters, the first of them zero
};

constexpr int MOST_LANCZOS_STEPS = 1024;

struct LanczosParams {
  const void* coefficients;  // (steps + 1, steps + 1), dense, a row from each Gram-Schmidt step
  void* value;               // one real number
  void* weights;             // (steps,)
  int32_t steps;
  bool highest;
  double breakdown;  // A coupling up to this times the largest coefficient ends the matrix.
  ErrorSink nonfinite;
  ErrorSink zero_start;
};

// Which entries of a matrix are read. The rest count as zero, or one on a unit diagonal.
enum MatrixPart : int { PART_WHOLE, PART_LOWER, PART_UPPER, PART_UNIT_UPPER };

// A bit that a kernel sets in a status word.
struct StatusFlag {
  int32_t* word;
  int32_t bit;
};

struct DeferredFault {
  int32_t bit;
  ErrorSink sink;
};

struct DeferParams {
  const int32_t* status;
  DeferredFault faults[3];  // the first that has occurred is reported
};

struct StageParams {
  void* target;  // dense and column-major
  const void* source;
  int64_t shape[3];
  int64_t strides[3];
  MatrixPart part;
  StatusFlag nonfinite;
};

// Everything is dense and column-major.
struct EliminationParams {
  void* matrices;   // (batch, n, n)
  int64_t* pivots;  // (batch, n), counted from 1 as in LAPACK; null for an upper triangle alone
  void* sides;      // (batch, n, side_count)
  void* signs;      // (batch,), or null
  double* logarithms;
  int64_t batch;
  int64_t n;
  int64_t side_count;
  StatusFlag singular;
};

struct UnpackParams {
  void* vectors;       // (batch, n, n), complex, row-major
  const void* packed;  // (batch, n, n), real, column-major
  const void* values;  // (batch, n), complex
  int64_t batch;
  int64_t n;
};
