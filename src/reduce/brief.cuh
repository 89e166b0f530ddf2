// The `brief` kernel, for many outputs of a few elements each. A thread takes several outputs, to
// have enough loads in flight, and no thread needs another.
#pragma once

#include "reduce/runs.cuh"

// A table of every element's offset, in logical order, takes the place of the runs' axes.
GT_DEVICE const int64_t* brief_offsets(const ReduceParams& p) {
  return reinterpret_cast<const int64_t*>(p.axes + p.run_axes_offset);
}

template <class Op>
GT_DEVICE void reduce_brief(const ReduceParams& p) {
  using T = typename Op::Element;
  uint32_t count = p.runs;
  GT_NO_UNROLL
  for (uint64_t tile = blockIdx.x; tile < p.tiles; tile += gridDim.x) {
    uint64_t first = tile * p.tile_outputs + threadIdx.x;
    const char* sources[BRIEF_OUTPUTS];
    char* outs[BRIEF_OUTPUTS];
    typename Op::Partial partials[BRIEF_OUTPUTS];
    GT_UNROLL
    for (int i = 0; i < BRIEF_OUTPUTS; ++i) {
      // Past the end, threads repeat the last output and do not store it.
      uint64_t output = first + i * blockDim.x;
      Offsets<3> kept = locate(kept_axes(p), output < p.outputs ? output : p.outputs - 1);
      sources[i] = p.source + kept.of[SOURCE];
      outs[i] = p.out + kept.of[OUTPUT];
      partials[i] = Op::start();
    }
    GT_NO_UNROLL
    for (uint32_t step = 0; step < count; step += 2) {
      bool both = step + 1 < count;
      Word<sizeof(T)> even[BRIEF_OUTPUTS];
      Word<sizeof(T)> odd[BRIEF_OUTPUTS];
      GT_UNROLL
      for (int i = 0; i < BRIEF_OUTPUTS; ++i) {
        even[i] = load<Word<sizeof(T)>>(sources[i] + brief_offsets(p)[step]);
        odd[i] = load<Word<sizeof(T)>>(sources[i] + brief_offsets(p)[step + both]);
      }
      GT_UNROLL
      for (int i = 0; i < BRIEF_OUTPUTS; ++i) {
        Op::add(partials[i], unpack<Op>(p, even[i]), step);
        auto further = partials[i];
        Op::add(further, unpack<Op>(p, odd[i]), step | 1);
        partials[i] = both ? further : partials[i];
      }
    }
    GT_UNROLL
    for (int i = 0; i < BRIEF_OUTPUTS; ++i) {
      if (first + i * blockDim.x >= p.outputs) break;
      Op::finish(p, outs[i], Op::widen(p, partials[i], count, [](uint32_t step) { return step; }));
    }
  }
}
