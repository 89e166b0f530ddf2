// Each thread turns blocks of random words into elements.
#include "common/kernel.cuh"
#include "random/philox.h"

GT_KERNEL(draw_random, Draw, DRAW_THREADS) {
  int64_t step = int64_t(gridDim.x) * DRAW_THREADS;
  GT_NO_UNROLL
  for (int64_t index = int64_t(blockIdx.x) * DRAW_THREADS + threadIdx.x; index < p.blocks;
       index += step) {
    draw_block(p, index);
  }
}
