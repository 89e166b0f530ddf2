// Parameters of the kernels that sum rows of values into rows of a target, in a fixed order.
//
// Values are float32, float64 or int64, and are summed in 64 bits. A complex number counts as two.
#pragma once

#include "common/dtype.h"
#include "index/selection.h"

constexpr int SUM_THREADS = 256;
constexpr int RUN_THREADS = 128;
constexpr int GROUP_THREADS = 512;
constexpr int BIN_ITEMS = 4;  // for each thread and step
constexpr int SPAN_BITS = 6;  // a span of level k holds 64^k rows
constexpr int MAX_SPAN_LEVELS = 6;

// The operands of the axes. One axis counts slots, and the others walk along a row.
enum SumOperand { TARGET_OFFSET, VALUE_OFFSET, SLOT, COLUMN, SUM_OPERANDS };

struct Sums {
  char* target;
  int64_t target_stride;
  DType target_dtype;
  int32_t accumulate;  // add to the target rather than replace it
  const char* values;
  int64_t value_stride;
  int64_t columns;

  // Slot j sums the run of rows from ends[j - 1] to ends[j] into the target's row j.
  const int64_t* ends;
  int64_t runs;
  const int64_t* order;     // if not null, the rows that the runs count through
  const int64_t* keys;      // if not null, the key of each of those rows
  const int32_t* rejected;  // if not null, whether any index was bad
  int32_t sparse;           // slots are positions, and their keys give the rows of the target

  // The sums of whole spans, which let one thread cross a long run in few steps. A launch with
  // `fills_spans` makes the next level, a span to a slot.
  char* spans[MAX_SPAN_LEVELS];
  int32_t levels;
  int32_t fills_spans;

  // A target small enough for each warp to keep a copy in shared memory needs no runs.
  Lookups lookups;       // the first gives each row's first bin
  int64_t index_stride;  // from row to row
  char* block_bins;      // [bin][block], and one more bin that says whether an index was bad
  int32_t bins;
  int32_t bin_bits;
  int32_t blocks;

  uint64_t count;
  Axes<SUM_OPERANDS, FULL_RANK> axes;
};

// Sorted keys have a run for each possible key, or if `sparse`, for each position.
struct KeyRuns {
  const int64_t* keys;
  int64_t* sorted;
  int64_t* order;
  int64_t count;
  int64_t* ends;
  int64_t runs;
  int32_t sparse;
  int32_t range_bits;  // of the keys that one block of `group_keys` places
};
