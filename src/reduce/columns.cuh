// The `columns` kernel, for narrow elements whose fastest axis is kept. A thread reads a group of
// neighbouring columns with each load, and walks one run down the only reduced axis.
#pragma once

#include "reduce/runs.cuh"

// The first element of a group of columns, and how many of the group's columns exist.
struct Group {
  Offsets<3> at;
  uint32_t columns;
};

template <int Width>
GT_DEVICE Group group_at(const ReduceParams& p, uint32_t group) {
  const Divisor& groups = kept_axes(p).axis[0].divisor;
  uint32_t position = group - quotient(group, groups) * uint32_t(groups.extent);
  uint64_t left = p.extent - uint64_t(position) * Width;
  return {locate(kept_axes(p), group), left < Width ? uint32_t(left) : Width};
}

// Rows of odd length start anywhere, so a group is cut from the one or two aligned words that hold
// some of it. A run's step is a whole number of words, so the cut is the same all along it.
template <class Op, int Width>
struct ColumnWalker {
  const char* word;
  uint32_t skipped;  // bytes of the first word
  bool straddles;
  int done;

  GT_DEVICE uint64_t cut(uint64_t low, uint64_t high) const {
    uint32_t middle = skipped < 4 ? low >> 32 : high;
    uint32_t first = __funnelshift_r(skipped < 4 ? low : low >> 32, middle, 8 * skipped);
    uint32_t second = __funnelshift_r(middle, skipped < 4 ? high : high >> 32, 8 * skipped);
    return first | uint64_t(second) << 32;
  }

  template <int Batch>
  GT_DEVICE void take(const ReduceParams& p, typename Op::Partial (&partials)[Width], int count) {
    uint64_t lows[Batch] = {};
    uint64_t highs[Batch] = {};
    GT_UNROLL
    for (int i = 0; i < Batch; ++i, word += p.step[SOURCE]) {
      if (i < count) lows[i] = load<uint64_t>(word);
      if (i < count && straddles) highs[i] = load<uint64_t>(word + COLUMN_BYTES);
    }
    GT_UNROLL
    for (int i = 0; i < Batch; ++i) {
      if (i >= count) continue;
      uint64_t group = cut(lows[i], highs[i]);
      GT_UNROLL
      for (int k = 0; k < Width; ++k) Op::add(partials[k], unpack<Op>(p, group, k), done + i);
    }
    done += Batch;
  }
};

template <class Op, int Width>
GT_DEVICE void walk_columns(const ReduceParams& p, const Group& group, uint64_t phase,
                            typename Op::Partial (&partials)[Width]) {
  constexpr int BATCH = sizeof(partials) <= 32 ? 8 : 4;  // as many as the registers hold
  int count = p.length + (phase < p.longer);
  const char* source = p.source + group.at.of[SOURCE] + phase * p.stride[SOURCE];
  uint32_t skipped = uint64_t(source) % COLUMN_BYTES;
  bool straddles = skipped + group.columns * (COLUMN_BYTES / Width) > COLUMN_BYTES;
  ColumnWalker<Op, Width> walker = {source - skipped, skipped, straddles, 0};
  GT_NO_UNROLL
  while (walker.done + BATCH <= count) walker.template take<BATCH>(p, partials, BATCH);
  GT_NO_UNROLL
  while (walker.done < count) walker.template take<4>(p, partials, count - walker.done);
}

// Where column k of a group has its output.
template <int Width>
GT_DEVICE char* column_output(const ReduceParams& p, int64_t group_offset, int k) {
  return p.out + group_offset + k * (kept_axes(p).axis[0].stride[OUTPUT] / Width);
}

// With one member, a warp holds whole results for 32 groups, and needs nothing from the others.
template <class Op, int Width, class Partial>
GT_DEVICE void finish_in_warp(const ReduceParams& p, const Group& own,
                              const Vector<Partial, Width>* walked) {
  uint32_t lane = threadIdx.x % WARP_SIZE;
  uint32_t k = lane % Width;
  __syncwarp();
  GT_NO_UNROLL
  for (uint32_t owner = lane / Width; owner < WARP_SIZE; owner += WARP_SIZE / Width) {
    char* out = column_output<Width>(p, shuffle(own.at.of[OUTPUT], owner), k);
    if (k >= shuffle(own.columns, owner)) continue;
    Partial partial = walked[threadIdx.x - lane + owner].at[k];
    Op::finish(p, out, Op::widen(p, partial, p.length + 1, [](uint32_t step) { return step; }));
  }
  __syncwarp();
}

// A block is one team for each lane, and both counts are powers of two. Afterwards its threads
// regroup through shared memory, one column each, so that they also store side by side.
template <class Op>
GT_DEVICE void reduce_columns(const ReduceParams& p) {
  using Partial = typename Op::Partial;
  constexpr uint32_t WIDTH = COLUMN_BYTES / sizeof(typename Op::Element);
  __shared__ Vector<Partial, WIDTH> walked[REDUCE_MAX_THREADS];
  Seat seat = seat_of_thread(p);
  Share share = share_of_block(p);
  uint32_t first_phase = share.split * seat.members;

  uint32_t columns = seat.outputs * WIDTH;
  uint32_t at_once = columns < blockDim.x ? columns : blockDim.x;
  Seat regrouped = {threadIdx.x & (at_once - 1), at_once, threadIdx.x / at_once,
                    blockDim.x / at_once,        at_once, 1};

  GT_NO_UNROLL
  for (uint32_t tile = share.first_tile; tile < p.tiles; tile += gridDim.x) {
    uint32_t first_group = tile * seat.outputs;
    Vector<Partial, WIDTH> partials;
    GT_UNROLL
    for (uint32_t k = 0; k < WIDTH; ++k) partials.at[k] = Op::start();
    Group own = {};
    if (first_group + seat.output < p.outputs) {
      own = group_at<WIDTH>(p, first_group + seat.output);
      walk_columns<Op>(p, own, first_phase + seat.member, partials.at);
    }
    walked[threadIdx.x] = partials;
    if (seat.members == 1) {
      finish_in_warp<Op>(p, own, walked);
      continue;
    }
    __syncthreads();

    GT_NO_UNROLL
    for (uint32_t column = regrouped.output; column < columns; column += at_once) {
      uint32_t lane = column / WIDTH;
      uint32_t k = column % WIDTH;
      auto state = empty_state<Op>(p);
      GT_NO_UNROLL
      for (uint32_t member = regrouped.member; member < seat.members; member += regrouped.members) {
        uint64_t phase = first_phase + member;
        uint32_t count = p.length + (phase < p.longer);
        auto index_of = [&](uint32_t step) { return phase + step * p.phases; };
        Partial partial = walked[member * seat.outputs + lane].at[k];
        state = Op::merge(state, Op::widen(p, partial, count, index_of));
      }
      if (!join_team<Op>(p, regrouped, share, state) || first_group + lane >= p.outputs) continue;
      Group group = group_at<WIDTH>(p, first_group + lane);
      if (k < group.columns) Op::finish(p, column_output<WIDTH>(p, group.at.of[OUTPUT], k), state);
    }
    __syncthreads();
  }
}
