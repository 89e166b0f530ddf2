// The kernels of one operation on one type. Those that the planner never picks for it are empty.
#pragma once

#include "reduce/brief.cuh"
#include "reduce/columns.cuh"
#include "reduce/runs.cuh"

template <class Op, class T = typename Op::Element>
struct Kernels {
  static GT_DEVICE void strided(const ReduceParams& p) { reduce_runs<Op, Direct<T, 1>>(p); }

  static GT_DEVICE void rows(const ReduceParams& p) {
    if constexpr (sizeof(T) <= 4) reduce_runs<Op, Direct<T, VECTOR_BYTES / sizeof(T)>>(p);
  }

  static GT_DEVICE void columns(const ReduceParams& p) {
    if constexpr (sizeof(T) <= 2 && !Op::PAIRED) reduce_columns<Op>(p);
  }

  static GT_DEVICE void brief(const ReduceParams& p) {
    if constexpr (!Op::PAIRED) reduce_brief<Op>(p);
  }
};

#define GT_REDUCE_KERNELS(Op)                                                          \
  GT_KERNEL(strided, ReduceParams, REDUCE_MAX_THREADS, 2) { Kernels<Op>::strided(p); } \
  GT_KERNEL(rows, ReduceParams, REDUCE_MAX_THREADS, 2) { Kernels<Op>::rows(p); }       \
  GT_KERNEL(columns, ReduceParams, REDUCE_MAX_THREADS, 2) { Kernels<Op>::columns(p); } \
  GT_KERNEL(brief, ReduceParams, REDUCE_MAX_THREADS, 2) { Kernels<Op>::brief(p); }
