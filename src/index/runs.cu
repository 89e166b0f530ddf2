// Sums runs of rows. Each thread takes one run, and one vector across it.

#include "index/sums.cuh"

template <class Value, int Width>
struct RunSum {
  static constexpr int ROWS_IN_FLIGHT = 4;
  using Values = Vector<Value, Width>;
  using Totals = Vector<Total<Value>, Width>;

  const Sums& p;
  const char* values;
  int64_t column;
  Totals totals;

  template <class T>
  GT_DEVICE void add(Vector<T, Width> row) {
    GT_UNROLL
    for (int k = 0; k < Width; ++k) totals.at[k] += row.at[k];
  }

  GT_DEVICE Totals* span(int level, int64_t number) const {
    return reinterpret_cast<Totals*>(p.spans[level - 1]) + number * p.columns + column;
  }

  GT_DEVICE void add_rows(int64_t begin, int64_t end) {
    GT_NO_UNROLL
    for (; begin < end; begin += ROWS_IN_FLIGHT) {
      int count = end - begin < ROWS_IN_FLIGHT ? end - begin : ROWS_IN_FLIGHT;
      int64_t rows[ROWS_IN_FLIGHT];
      Values loaded[ROWS_IN_FLIGHT];
      GT_UNROLL
      for (int i = 0; i < ROWS_IN_FLIGHT; ++i) {
        rows[i] = p.order && i < count ? p.order[begin + i] : begin + i;
      }
      GT_UNROLL
      for (int i = 0; i < ROWS_IN_FLIGHT; ++i) {
        if (i < count) loaded[i] = load<Values>(values + rows[i] * p.value_stride);
      }
      GT_UNROLL
      for (int i = 0; i < ROWS_IN_FLIGHT; ++i) {
        if (i < count) add(loaded[i]);
      }
    }
  }

  GT_DEVICE void add_spans(int level, int64_t begin, int64_t end) {
    GT_NO_UNROLL
    for (; begin < end; ++begin) add(*span(level, begin));
  }

  // Always steps by the largest span that starts here and fits.
  GT_DEVICE void add_run(int64_t at, int64_t end) {
    GT_NO_UNROLL
    while (at < end) {
      int level = 0;
      int64_t stop = end;
      GT_NO_UNROLL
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
      if (level) {
        add_spans(level, at >> shift, stop >> shift);
      } else {
        add_rows(at, stop);
      }
      at = stop >> shift << shift;
    }
  }

  GT_DEVICE void deposit_in(char* target) {
    if constexpr (Width == 1) {
      deposit<Value>(p, target, totals.at[0]);
    } else {
      if (p.accumulate) add(load<Values>(target));
      Values rounded;
      GT_UNROLL
      for (int k = 0; k < Width; ++k) rounded.at[k] = totals.at[k];
      store(target, rounded);
    }
  }
};

GT_DEVICE bool is_in_one_run(const Sums& p, int64_t begin, int64_t end) {
  if (p.keys) return p.keys[begin] == p.keys[end - 1];
  int64_t run = count_up_to(p.ends, p.runs, begin);
  return run < p.runs && p.ends[run] >= end;
}

template <class Value, int Width>
GT_DEVICE void sum_runs(const Sums& p) {
  uint64_t item = uint64_t(blockIdx.x) * RUN_THREADS + threadIdx.x;
  if (item >= p.count) return;
  auto offsets = offsets_at(p.axes, item);
  int64_t slot = offsets.of[SLOT];
  int64_t begin, end;
  bool rejected = p.rejected && *p.rejected;
  if (p.fills_spans) {
    begin = slot << SPAN_BITS * (p.levels + 1);
    end = (slot + 1) << SPAN_BITS * (p.levels + 1);
    if (!is_in_one_run(p, begin, end)) return;
  } else {
    begin = slot ? p.ends[slot - 1] : 0;
    end = p.ends[slot];
  }
  if (rejected || (p.accumulate && begin == end)) return;

  RunSum<Value, Width> sum = {p, p.values + offsets.of[VALUE_OFFSET], offsets.of[COLUMN]};
  GT_UNROLL
  for (int k = 0; k < Width; ++k) sum.totals.at[k] = begin < end ? empty_total<Value>() : 0;
  sum.add_run(begin, end);
  if (p.fills_spans) {
    *sum.span(p.levels + 1, slot) = sum.totals;
  } else {
    int64_t row = p.sparse ? p.keys[slot] : slot;
    sum.deposit_in(p.target + offsets.of[TARGET_OFFSET] + row * p.target_stride);
  }
}

GT_KERNEL(sum_runs_int64, Sums, RUN_THREADS) { sum_runs<int64, 1>(p); }
GT_KERNEL(sum_runs_float32, Sums, RUN_THREADS) { sum_runs<float32, 1>(p); }
GT_KERNEL(sum_runs_float64, Sums, RUN_THREADS) { sum_runs<float64, 1>(p); }
GT_KERNEL(sum_vector_runs_float32, Sums, RUN_THREADS, 8) { sum_runs<float32, 4>(p); }
GT_KERNEL(sum_vector_runs_float64, Sums, RUN_THREADS, 8) { sum_runs<float64, 2>(p); }
