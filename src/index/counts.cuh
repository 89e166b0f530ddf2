// Reads, checks and sums a tile of counts.
#pragma once

#include "common/errors.cuh"
#include "common/prefix.cuh"
#include "common/types.cuh"
#include "index/counts.h"

// A tile of valid counts cannot reach SPOILED, which marks a bad count and where sums saturate.
constexpr uint64_t LARGEST_COUNT = (uint64_t(1) << 50) - 1;
constexpr uint64_t SPOILED = uint64_t(1) << 62;

template <class Count>
struct SumOf {
  using type = uint64_t;
};

template <>
struct SumOf<boolean> {
  using type = uint32_t;
};

template <class Count>
using CountSum = typename SumOf<Count>::type;

struct AddCounts {
  GT_DEVICE uint32_t operator()(uint32_t a, uint32_t b) const { return a + b; }
  GT_DEVICE uint64_t operator()(uint64_t a, uint64_t b) const {
    return a + b < SPOILED ? a + b : SPOILED;
  }
};

template <class F>
GT_DEVICE void visit_counts(const Counts& counts, F f) {
  if (counts.dtype == DT_BOOL) {
    f(boolean{});
  } else if (counts.dtype == DT_INT32) {
    f(int32{});
  } else {
    f(int64{});
  }
}

GT_OUTLINED void report_count(ErrorSink sink, int64_t value, int64_t limit) {
  report(sink, value, limit);
}

GT_DEVICE bool check_total(const Counts& counts, int64_t total) {
  if (counts.total < 0 || total == counts.total) return true;
  ErrorSink sink = {counts.errors.word, counts.errors.fault + 1};
  if (threadIdx.x == 0) report_count(sink, total, counts.total);
  return false;
}

// Consecutive counts, which are zero past the end.
template <class Count>
struct CountBatch {
  CountSum<Count> at[COUNTS_PER_THREAD];
  CountSum<Count> sum;
};

template <class Count>
GT_DEVICE CountBatch<Count> read_counts(const Counts& counts, int64_t first) {
  const Count* data = reinterpret_cast<const Count*>(counts.data) + first;
  Vector<Count, COUNTS_PER_THREAD> raw = {};
  if (first + COUNTS_PER_THREAD <= counts.length) {
    raw = load<decltype(raw)>(data);
  } else {
    GT_UNROLL
    for (int i = 0; i < COUNTS_PER_THREAD; ++i) {
      if (first + i < counts.length) raw.at[i] = data[i];
    }
  }
  CountBatch<Count> batch = {};
  CountSum<Count> largest = 0;
  GT_UNROLL
  for (int i = 0; i < COUNTS_PER_THREAD; ++i) {
    batch.at[i] = convert<int64>(raw.at[i]);
    batch.sum += batch.at[i];
    largest = batch.at[i] > largest ? batch.at[i] : largest;
  }
  if constexpr (!is_same<Count, boolean>) {
    if (largest > LARGEST_COUNT) {
      report_count(counts.errors, largest, 0);
      batch.sum = SPOILED;
    }
  }
  return batch;
}

// A thread's counts within a tile that the whole block has summed.
template <class Count>
struct TileCounts {
  CountBatch<Count> batch;
  int64_t start;  // of the thread's first run, in the output
  bool sound;     // all the counts are valid and have the right total
};

GT_DEVICE int64_t tile_start(const Counts& counts, int64_t tile) {
  return tile ? counts.tile_ends[tile - 1] : 0;
}

template <class Count>
GT_DEVICE TileCounts<Count> scan_tile(const Counts& counts, int64_t tile) {
  __shared__ CountSum<Count> warp_sums[COUNT_THREADS / WARP_SIZE];
  auto batch = read_counts<Count>(counts, tile * COUNT_TILE + threadIdx.x * COUNTS_PER_THREAD);
  auto prefix = block_prefix<COUNT_THREADS>(batch.sum, warp_sums, AddCounts{});
  bool sound = counts.tiles == 1 ? check_total(counts, prefix.total)
                                 : counts.tile_ends[counts.tiles - 1] == counts.total;
  return {batch, tile_start(counts, tile) + int64_t(prefix.before), sound};
}
