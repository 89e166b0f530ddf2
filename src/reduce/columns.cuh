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
// some of it.
struct Straddling {
  uint64_t low;
  uint64_t high;

  GT_DEVICE void read(const char* address, uint32_t bytes) {
    uint32_t skipped = uint64_t(address) % COLUMN_BYTES;
    low = load<uint64_t>(address - skipped);
    if (skipped + bytes > COLUMN_BYTES) high = load<uint64_t>(address - skipped + COLUMN_BYTES);
  }

  GT_DEVICE uint64_t cut(uint32_t address) const {
    uint32_t shift = address % COLUMN_BYTES * 8;
    return low >> shift | high << 1 << (63 - shift);
  }
};

template <class Op, int Width>
GT_DEVICE void walk_columns(const ReduceParams& p, const Group& group, uint64_t phase,
                            typename Op::Partial (&partials)[Width]) {
  constexpr int BATCH = 6;
  int count = p.length + (phase < p.longer);
  int64_t stride = p.step[SOURCE];
  const char* source = p.source + group.at.of[SOURCE] + phase * p.stride[SOURCE];
  GT_NO_UNROLL
  for (int done = 0; done < count; done += BATCH) {
    Straddling words[BATCH] = {};
    uint32_t address = uint64_t(source);
    GT_UNROLL
    for (int i = 0; i < BATCH; ++i, source += stride) {
      if (i < count - done) words[i].read(source, group.columns * (COLUMN_BYTES / Width));
    }
    GT_UNROLL
    for (int i = 0; i < BATCH; ++i, address += stride) {
      if (i >= count - done) continue;
      auto x = unpack<Op, Width>(p, words[i].cut(address));
      GT_UNROLL
      for (int k = 0; k < Width; ++k) Op::add(partials[k], x.at[k], done + i);
    }
  }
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
    if (first_group + seat.output < p.outputs) {
      Group group = group_at<WIDTH>(p, first_group + seat.output);
      walk_columns<Op>(p, group, first_phase + seat.member, partials.at);
    }
    walked[threadIdx.x] = partials;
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
      int64_t within = k * (kept_axes(p).axis[0].stride[OUTPUT] / int(WIDTH));
      if (k < group.columns) Op::finish(p, p.out + group.at.of[OUTPUT] + within, state);
    }
    __syncthreads();
  }
}
