// Copies word by word: small tensors in any layout, and large ones whose rows are long and aligned.

#include "common/offsets.cuh"
#include "common/vector.cuh"
#include "copy/strided.h"

template <int Bytes, int Capacity>
GT_DEVICE void copy_words(const StridedCopy<Capacity>& p) {
  constexpr uint64_t BLOCK_WORDS = COPY_THREADS * COPY_WORDS_PER_THREAD;
  GT_NO_UNROLL
  for (uint64_t first = blockIdx.x * BLOCK_WORDS + threadIdx.x; first < p.count;
       first += gridDim.x * BLOCK_WORDS) {
    Word<Bytes> words[COPY_WORDS_PER_THREAD];
    char* targets[COPY_WORDS_PER_THREAD];
    GT_UNROLL
    for (int i = 0; i < COPY_WORDS_PER_THREAD; ++i) {
      if (first + i * COPY_THREADS >= p.count) break;
      auto offsets = offsets_at(p.axes, first + i * COPY_THREADS);
      targets[i] = p.target + offsets.of[0];
      words[i] = load<Word<Bytes>>(p.source + offsets.of[1]);
    }
    GT_UNROLL
    for (int i = 0; i < COPY_WORDS_PER_THREAD; ++i) {
      if (first + i * COPY_THREADS < p.count) store(targets[i], words[i]);
    }
  }
}

#define COPY_KERNELS(bytes)                                                            \
  GT_KERNEL(copy_compact_##bytes, CompactCopy, COPY_THREADS) { copy_words<bytes>(p); } \
  GT_KERNEL(copy_full_##bytes, FullCopy, COPY_THREADS) { copy_words<bytes>(p); }

COPY_KERNELS(1)
COPY_KERNELS(2)
COPY_KERNELS(4)
COPY_KERNELS(8)
COPY_KERNELS(16)
