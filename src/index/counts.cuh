// Reads, checks and sums a tile of counts.
#pragma once

#include "common/errors.cuh"
#include "common/prefix.cuh"
#include "common/types.cuh"
#include "index/counts.h"

// A tile of valid counts cannot reach SPOILED, which marks a bad count and where sums saturate.
constexpr uint64_t LARGEST_COUNT = (uint64_t(1) << 50) - 1;
constexpr uint64_t SPOILED = uint64_t(1) << 62;

struct AddCounts {
  GT_DEVICE uint32_t operator()(uint32_t a, uint32_t b) const { return a + b; }
  GT_DEVICE uint64_t operator()(uint64_t a, uint64_t b) const {
    return a + b < SPOILED ? a + b : SPOILED;
  }
};

GT_OUTLINED void report_count(ErrorSink sink, int64_t value, int64_t limit) {
  report(sink, value, limit);
}

GT_DEVICE bool check_total(const Counts& counts, int64_t total) {
  if (counts.total < 0 || total == counts.total) return true;
  ErrorSink sink = {counts.errors.word, counts.errors.fault + 1};
  if (threadIdx.x == 0) report_count(sink, total, counts.total);
  return false;
}

// The consecutive counts that one thread takes. They are zero past the end.
struct CountBatch {
  uint64_t at[COUNTS_PER_THREAD];
  uint64_t sum = 0;

  GT_DEVICE CountBatch(const Counts& counts, int64_t number) {
    if (counts.dtype == DT_INT32) {
      read<int32>(counts, number * COUNTS_PER_THREAD);
    } else {
      read<int64>(counts, number * COUNTS_PER_THREAD);
    }
    uint64_t largest = 0;
    GT_UNROLL
    for (int i = 0; i < COUNTS_PER_THREAD; ++i) {
      sum += at[i];
      largest = at[i] > largest ? at[i] : largest;
    }
    if (largest > LARGEST_COUNT) {
      report_count(counts.errors, largest, 0);
      sum = SPOILED;
    }
  }

  template <class Count>
  GT_DEVICE void read(const Counts& counts, int64_t first) {
    const Count* data = reinterpret_cast<const Count*>(counts.data) + first;
    if (first + COUNTS_PER_THREAD <= counts.length) {
      auto whole = load<Vector<Count, COUNTS_PER_THREAD>>(data);
      GT_UNROLL
      for (int i = 0; i < COUNTS_PER_THREAD; ++i) at[i] = int64_t(whole.at[i]);
    } else {
      GT_UNROLL
      for (int i = 0; i < COUNTS_PER_THREAD; ++i) {
        at[i] = first + i < counts.length ? int64_t(data[i]) : 0;
      }
    }
  }
};

// The same for a mask, with a bit for each element.
struct MaskBatch {
  uint32_t bits = 0;
  uint32_t sum;

  GT_DEVICE MaskBatch(const Counts& counts, int64_t number) {
    int64_t first = number * FLAGS_PER_THREAD;
    if (first + FLAGS_PER_THREAD <= counts.length) {
      auto words = load<Vector<uint32_t, FLAGS_PER_THREAD / 4>>(counts.data + first);
      GT_UNROLL
      for (int i = 0; i < FLAGS_PER_THREAD / 4; ++i) bits |= nonzero_bytes(words.at[i]) << 4 * i;
    } else {
      GT_NO_UNROLL
      for (int i = 0; first + i < counts.length; ++i) {
        bits |= uint32_t(counts.data[first + i] != 0) << i;
      }
    }
    sum = __popc(bits);
  }

  // Sets the top bit of each nonzero byte, and multiplies those four bits into one nibble.
  static GT_DEVICE uint32_t nonzero_bytes(uint32_t word) {
    uint32_t tops = (((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word) & 0x80808080;
    return tops * 0x00204081 >> 28;
  }
};

// A thread's batch within a tile that the whole block has summed.
template <class Batch>
struct ScannedBatch {
  Batch batch;
  int64_t start;  // of its first run, in the output
  bool sound;     // all the counts are valid and have the right total
};

GT_DEVICE int64_t tile_start(const Counts& counts, int64_t tile) {
  return tile ? counts.tile_ends[tile - 1] : 0;
}

template <class Batch>
GT_DEVICE ScannedBatch<Batch> scan_tile(const Counts& counts, int64_t tile) {
  __shared__ decltype(Batch::sum) warp_sums[COUNT_THREADS / WARP_SIZE];
  Batch batch(counts, tile * COUNT_THREADS + threadIdx.x);
  auto prefix = block_prefix<COUNT_THREADS>(batch.sum, warp_sums, AddCounts{});
  bool sound = counts.tiles == 1 ? check_total(counts, prefix.total)
                                 : counts.tile_ends[counts.tiles - 1] == counts.total;
  return {batch, tile_start(counts, tile) + int64_t(prefix.before), sound};
}
