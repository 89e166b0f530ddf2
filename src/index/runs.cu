// Sums runs of rows. Each thread takes one run and one vector's width of it.

#include "index/sums.cuh"

constexpr int ROWS_IN_FLIGHT = 4;

template <class Value, int Width>
struct RunSum {
  using Values = Vector<Value, Width>;
  using Totals = Vector<Total<Value>, Width>;

  const Sums& p;
  const char* values;
  int64_t column;
  Totals totals;

  template <class T>
  GT_DEVICE void add(const Vector<T, Width>& row) {
    GT_UNROLL
    for (int k = 0; k < Width; ++k) totals.at[k] += row.at[k];
  }

  GT_DEVICE Totals* span(int level, int64_t number) const {
    return reinterpret_cast<Totals*>(p.spans[level - 1]) + number * p.columns + column;
  }

  GT_DEVICE void add_rows(int64_t begin, int64_t end) {
    GT_NO_UNROLL
    for (; begin < end; begin += ROWS_IN_FLIGHT) {
      int64_t rows[ROWS_IN_FLIGHT];
      Values loaded[ROWS_IN_FLIGHT];
      GT_UNROLL
      for (int i = 0; i < ROWS_IN_FLIGHT; ++i) {
        rows[i] = p.order && begin + i < end ? p.order[begin + i] : begin + i;
      }
      GT_UNROLL
      for (int i = 0; i < ROWS_IN_FLIGHT; ++i) {
        if (begin + i < end) loaded[i] = load<Values>(values + rows[i] * p.value_stride);
      }
      GT_UNROLL
      for (int i = 0; i < ROWS_IN_FLIGHT; ++i) {
        if (begin + i < end) add(loaded[i]);
      }
    }
  }

  // Always steps by the largest span that starts here and fits.
  GT_DEVICE void add_run(int64_t at, int64_t end) {
    GT_NO_UNROLL
    while (at < end) {
      int level = 0;
      int64_t stop = end;
      for (; level < p.levels; ++level) {
        int64_t larger = int64_t(1) << SPAN_BITS * (level + 1);
        int64_t boundary = (at + larger - 1) & -larger;
        if (boundary + larger > end) break;
        if (boundary > at) {
          stop = boundary;
          break;
        }
      }
      int shift = SPAN_BITS * level;
      if (level == 0) add_rows(at, stop);
      for (int64_t k = at >> shift; level && k < stop >> shift; ++k) add(*span(level, k));
      at = stop >> shift << shift;
    }
  }
};

template <class Value, int Width>
GT_DEVICE void sum_runs(const Sums& p) {
  uint64_t item = uint64_t(blockIdx.x) * SUM_THREADS + threadIdx.x;
  if (item >= p.count) return;
  auto offsets = offsets_at(p.axes, item);
  int64_t slot = offsets.of[SLOT];
  int64_t begin, end;
  if (p.fills_spans) {
    begin = slot << SPAN_BITS * (p.levels + 1);
    end = (slot + 1) << SPAN_BITS * (p.levels + 1);
    int64_t run = count_up_to(p.ends, p.runs, begin);
    if (run == p.runs || p.ends[run] < end) return;
  } else {
    begin = slot ? p.ends[slot - 1] : 0;
    end = p.ends[slot];
  }
  if ((p.rejected && *p.rejected) || (p.accumulate && begin == end)) return;

  using Sum = RunSum<Value, Width>;
  Sum sum = {p, p.values + offsets.of[VALUE_OFFSET], offsets.of[COLUMN], {}};
  char* target = p.target + offsets.of[TARGET_OFFSET];
  typename Sum::Values held = {};
  if (!p.fills_spans) {
    target += (p.keys ? p.keys[slot] : slot) * p.target_stride;
    if (Width > 1 && p.accumulate) held = load<typename Sum::Values>(target);
  }
  GT_UNROLL
  for (int k = 0; k < Width; ++k) sum.totals.at[k] = begin < end ? empty_total<Value>() : 0;
  sum.add_run(begin, end);

  if (p.fills_spans) {
    *sum.span(p.levels + 1, slot) = sum.totals;
  } else if constexpr (Width == 1) {
    deposit<Value>(p, target, sum.totals.at[0]);
  } else {
    if (p.accumulate) sum.add(held);
    GT_UNROLL
    for (int k = 0; k < Width; ++k) held.at[k] = sum.totals.at[k];
    *reinterpret_cast<typename Sum::Values*>(target) = held;
  }
}

GT_KERNEL(sum_runs_int64, Sums, SUM_THREADS) { sum_runs<int64, 1>(p); }
GT_KERNEL(sum_runs_float32, Sums, SUM_THREADS) { sum_runs<float32, 1>(p); }
GT_KERNEL(sum_runs_float64, Sums, SUM_THREADS) { sum_runs<float64, 1>(p); }
GT_KERNEL(sum_vector_runs_float32, Sums, SUM_THREADS, 4) { sum_runs<float32, 4>(p); }
GT_KERNEL(sum_vector_runs_float64, Sums, SUM_THREADS, 4) { sum_runs<float64, 2>(p); }

GT_KERNEL(find_key_runs, KeyRuns, SUM_THREADS) {
  int64_t slot = int64_t(blockIdx.x) * SUM_THREADS + threadIdx.x;
  if (slot >= p.runs) return;
  int64_t key = p.sparse ? p.keys[slot] : slot;
  bool last = p.sparse && (slot + 1 == p.count || p.keys[slot + 1] != key);
  p.ends[slot] = last ? slot + 1 : count_up_to(p.keys, p.count, key);
}
