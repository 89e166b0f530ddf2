// How the threads that share an output join their states.
#pragma once

#include "common/handover.cuh"
#include "common/offsets.cuh"
#include "common/warp.cuh"
#include "reduce/operation.cuh"

GT_DEVICE const ReduceAxes& kept_axes(const ReduceParams& p) {
  return *reinterpret_cast<const ReduceAxes*>(p.axes);
}

GT_DEVICE const ReduceAxes& run_axes(const ReduceParams& p) {
  return *reinterpret_cast<const ReduceAxes*>(p.axes + p.run_axes_offset);
}

// offsets_at, in a fifth of the instructions where there is one axis. Short reductions feel it.
GT_DEVICE Offsets<3> locate(const ReduceAxes& axes, uint64_t index) {
  if (axes.rank > 1) return offsets_at(axes, index);
  const int64_t* stride = axes.axis[0].stride;
  return {int64_t(index) * stride[0], int64_t(index) * stride[1], int64_t(index) * stride[2]};
}

template <class Op>
GT_DEVICE typename Op::State empty_state(const ReduceParams& p) {
  return Op::widen(p, Op::start(), 0, [](uint32_t) { return uint64_t(0); });
}

// A thread's place in its block.
struct Seat {
  uint32_t output;  // within the tile
  uint32_t outputs;
  uint32_t member;
  uint32_t members;
  uint32_t spacing;  // between the thread numbers of a team's members
  uint32_t warp_members;
};

GT_DEVICE Seat seat_of_thread(const ReduceParams& p) {
  uint32_t lanes = p.lanes.extent;
  uint32_t row = quotient(threadIdx.x, p.lanes);
  uint32_t members = p.members.extent;
  uint32_t team = quotient(row, p.members);
  uint32_t output = team * lanes + (threadIdx.x - row * lanes);
  return {output, p.tile_outputs, row - team * members, members, lanes, p.warp_members};
}

// The blocks of a split tile are neighbours, and a grid with splits covers every tile at once.
struct Share {
  uint32_t split;
  uint32_t splits;
  uint32_t first_tile;
};

GT_DEVICE Share share_of_block(const ReduceParams& p) {
  uint32_t splits = p.splits.extent;
  uint32_t tile = quotient(blockIdx.x, p.splits);
  return {blockIdx.x - tile * splits, splits, tile};
}

// Joins the states of each team's first `members` in this block, as a binary tree, into member 0.
template <class Op, class State>
GT_DEVICE State join_members(const Seat& seat, uint32_t members, State state, State* shared) {
  uint32_t gap = 1;
  GT_NO_UNROLL
  for (uint32_t end = members < seat.warp_members ? members : seat.warp_members; gap < end;
       gap *= 2) {
    state = Op::merge(state, shuffle_xor(state, gap * seat.spacing));
  }
  if (gap >= members) return state;
  GT_NO_UNROLL
  for (; gap < members; gap *= 2) {
    // Each thread sends once at most, so one barrier for each level is enough.
    uint32_t role = seat.member & (2 * gap - 1);
    if (role == gap) shared[threadIdx.x] = state;
    __syncthreads();
    if (role == 0 && seat.member + gap < members) {
      state = Op::merge(state, shared[threadIdx.x + gap * seat.spacing]);
    }
  }
  __syncthreads();
  return state;
}

// Whether every other block of this tile has arrived, and so has published its states.
GT_DEVICE bool arrives_last(uint32_t* arrivals, uint32_t splits) {
  __syncthreads();
  return __syncthreads_or(threadIdx.x == 0 && arrive(arrivals, splits));
}

// Joins a whole team's states. Returns whether this thread is the one left with the total.
// Whichever block finishes last joins the blocks' states, always in the same order.
template <class Op, class State>
GT_DEVICE bool join_team(const ReduceParams& p, const Seat& seat, const Share& share,
                         State& state) {
  __shared__ State shared[REDUCE_MAX_THREADS];
  uint32_t members = seat.members;
  GT_NO_UNROLL
  for (bool whole = share.splits == 1;; whole = true) {
    state = join_members<Op>(seat, members, state, shared);
    if (whole) return seat.member == 0;

    State* partials = reinterpret_cast<State*>(p.partials);
    partials += share.first_tile * share.splits * seat.outputs + seat.output;
    if (seat.member == 0) partials[share.split * seat.outputs] = state;
    if (!arrives_last(p.arrivals + share.first_tile, share.splits)) return false;
    members = share.splits < members ? share.splits : members;
    state = empty_state<Op>(p);
    GT_NO_UNROLL
    for (uint32_t split = seat.member; split < share.splits; split += seat.members) {
      state = Op::merge(state, partials[split * seat.outputs]);
    }
  }
}
