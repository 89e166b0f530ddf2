// Reads through index tensors, a word at a time.
//
// for GT_GATHER in SingleGather MultiGather

#include "index/lookup.cuh"

template <int Bytes, int Indices, int Capacity>
GT_DEVICE void gather(const Gather<Indices, Capacity>& p) {
  constexpr int ITEMS = Indices == 1 ? INDEX_ITEMS : MULTI_INDEX_ITEMS;
  for_each_batch<ITEMS>(p.count, [&](uint64_t first) {
    auto places = look_up<ITEMS>(p.lookups, p.axes, first, p.count);
    Word<Bytes> words[ITEMS] = {};
    GT_UNROLL
    for (int i = 0; i < ITEMS; ++i) {
      if (places.valid[i]) words[i] = load<Word<Bytes>>(p.source + places.offset[i]);
    }
    GT_UNROLL
    for (int i = 0; i < ITEMS; ++i) {
      uint64_t item = first + i * INDEX_THREADS;
      if (item < p.count) store(p.out + item * Bytes, words[i]);
    }
  });
}

GT_KERNEL(gather_1, GT_GATHER, INDEX_THREADS) { gather<1>(p); }
GT_KERNEL(gather_2, GT_GATHER, INDEX_THREADS) { gather<2>(p); }
GT_KERNEL(gather_4, GT_GATHER, INDEX_THREADS) { gather<4>(p); }
GT_KERNEL(gather_8, GT_GATHER, INDEX_THREADS) { gather<8>(p); }
GT_KERNEL(gather_16, GT_GATHER, INDEX_THREADS) { gather<16>(p); }
