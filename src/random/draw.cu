// Each thread turns blocks of random words into elements.
#include "common/vector.cuh"
#include "random/philox.h"

using Half = Word<VECTOR_BYTES>;

// A store moves 16 bytes, so a thread that wrote its own 32 would write each sector in two halves.
// The warp exchanges them first.
template <class Values>
GT_DEVICE void write_as_warp(const Draw& draw, int64_t index, const Values& values, Half* halves) {
  int lane = threadIdx.x % WARP_SIZE;
  bool holds_last_block = index - lane + WARP_SIZE >= draw.blocks;
  if (sizeof(Values) <= sizeof(Half) || holds_last_block) {
    return philox::write(draw, index, values);
  }
  Half* staged = halves + 2 * (threadIdx.x - lane);
  Half* out = static_cast<Half*>(draw.out) + 2 * (index - lane);
  store(staged + 2 * lane, values);
  __syncwarp();
  out[lane] = staged[lane];
  out[lane + WARP_SIZE] = staged[lane + WARP_SIZE];
  __syncwarp();
}

GT_KERNEL(draw_random, Draw, DRAW_THREADS) {
  __shared__ Half halves[2 * DRAW_THREADS];
  int64_t step = int64_t(gridDim.x) * DRAW_THREADS;
  GT_NO_UNROLL
  for (int64_t index = int64_t(blockIdx.x) * DRAW_THREADS + threadIdx.x; index < p.blocks;
       index += step) {
    philox::visit_block(p, index,
                        [&](const auto& values) { write_as_warp(p, index, values, halves); });
  }
}
