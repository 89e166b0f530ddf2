// What the planner tells a reduction kernel.
//
// Each output is reduced by a team: `members` threads in each of `splits` blocks. The elements to
// reduce are dealt to the team as runs, each a short walk along one axis at a fixed stride.
// `phases` runs interleave on that axis: run i takes its elements i, i + phases, and so on.
#pragma once

#include "common/axes.h"
#include "common/dtype.h"

constexpr int REDUCE_MAX_THREADS = 512;

// Outputs for each thread of the `brief` kernel.
constexpr int BRIEF_OUTPUTS = 4;

// Bytes of neighbouring columns for each thread of the `columns` kernel.
constexpr int COLUMN_BYTES = 8;

// No run is longer, in elements, so that narrow accumulators cannot overflow.
constexpr int MAX_RUN = 4096;

// The operands of the kept axes are the source, the other factor of a dot product, and the output.
// Those of the runs are the source, the other factor or the logical index, and the phase.
constexpr int SOURCE = 0;
constexpr int OTHER = 1;
constexpr int INDEX = 1;
constexpr int OUTPUT = 2;
constexpr int PHASE = 2;

// Both lists have at least one axis, and they share the rank of one tensor.
using ReduceAxes = Axes<3, FULL_RANK + 2>;
constexpr int AXIS_WORDS = sizeof(Axis<3>) / 8;
constexpr int AXES_HEADER_WORDS = sizeof(Axes<3, 1>) / 8 - AXIS_WORDS;

struct ReduceParams {
  char* out;
  const char* source;
  const char* other;
  char* partials;      // the states of the blocks of split teams
  uint32_t* arrivals;  // for each tile, how many of its blocks have finished; zero between launches

  // A tile is the outputs that one block works on at once. Its threads are numbered
  // (team, member, lane), the last fastest, so that a warp reads neighbouring elements.
  uint64_t outputs;  // for `columns`, groups of columns
  uint64_t tiles;
  Divisor lanes;
  Divisor members;  // in one block; a power of two
  Divisor splits;
  uint32_t tile_outputs;
  uint32_t warp_members;  // how many members can meet by shuffles

  // A run has `length` steps, and one more if its phase is below `longer`.
  uint32_t length;
  uint64_t longer;
  uint64_t runs;
  uint64_t phases;
  int64_t stride[2];  // from one element to the next along the runs' axis
  int64_t step[2];    // from one load of a run to the next
  uint64_t extent;    // of the runs' axis; for `columns`, of the fastest kept axis

  // Some operations read each 64 bits as (bits & keep) ^ flip. That turns a minimum into a maximum,
  // signed into unsigned, or -0.0 into zero, so that one kernel serves several calls.
  uint64_t keep;
  uint64_t flip;

  double divisor;
  uint64_t threshold;  // a count stored as bool is true from here up
  uint32_t take_root;
  DType out_dtype;
  DType source_dtype;
  DType other_dtype;

  // The kept axes, then at this offset the runs' axes: two ReduceAxes, cut short.
  uint64_t run_axes_offset;
  uint64_t axes[sizeof(ReduceAxes) / 8 + AXES_HEADER_WORDS];
};
