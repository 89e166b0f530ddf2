// Writes through keys, a word at a time. No two keys that count name different values for a word.

#include "common/lanes.cuh"
#include "index/lookup.cuh"

template <int Bytes>
GT_DEVICE bool holds(const char* place, const Word<Bytes>& word) {
  Lanes<Bytes> held = load_lanes<Bytes>(place), wanted = lanes_of(word);
  bool same = true;
  GT_UNROLL
  for (int i = 0; i < held.COUNT; ++i) same &= held.at[i] == wanted.at[i];
  return same;
}

template <int Bytes>
GT_DEVICE void scatter(const Scatter& p) {
  bool rejected = p.rejected && *p.rejected;
  for_each_batch<MULTI_INDEX_ITEMS>(p.count, [&](uint64_t first) {
    int64_t keys[MULTI_INDEX_ITEMS];
    char* rows[MULTI_INDEX_ITEMS];
    Word<Bytes> words[MULTI_INDEX_ITEMS];
    GT_UNROLL
    for (int i = 0; i < MULTI_INDEX_ITEMS; ++i) {
      keys[i] = -1;
      if (first + i * INDEX_THREADS >= p.count) continue;
      auto offsets = offsets_at(p.axes, first + i * INDEX_THREADS);
      rows[i] = p.target + offsets.of[0];
      keys[i] = load<int64_t>(p.keys + offsets.of[2]);
      words[i] = p.values ? load<Word<Bytes>>(p.values + offsets.of[1])
                          : reinterpret<Word<Bytes>>(p.constant);
    }
    GT_UNROLL
    for (int i = 0; i < MULTI_INDEX_ITEMS; ++i) {
      if (keys[i] < 0 || rejected) continue;
      char* place = rows[i] + keys[i] * p.unit;
      if (!p.looks_first || !holds(place, words[i])) store(place, words[i]);
    }
  });
}

// Scattered reads cost less than scattered writes, each of which changes only part of a sector.
template <int Bytes>
GT_DEVICE void collect(const Collect& p) {
  if (*p.rejected) return;
  for_each_batch<INDEX_ITEMS>(p.count, [&](uint64_t first) {
    uint32_t winners[INDEX_ITEMS];
    GT_UNROLL
    for (int i = 0; i < INDEX_ITEMS; ++i) {
      winners[i] = first + i * INDEX_THREADS < p.count ? p.winners[first + i * INDEX_THREADS] : 0;
    }
    Word<Bytes> words[INDEX_ITEMS];
    GT_UNROLL
    for (int i = 0; i < INDEX_ITEMS; ++i) {
      if (winners[i])
        words[i] = load<Word<Bytes>>(p.values + offsets_at(p.axes, winners[i] - 1).of[0]);
    }
    GT_UNROLL
    for (int i = 0; i < INDEX_ITEMS; ++i) {
      if (winners[i]) store(p.target + (first + i * INDEX_THREADS) * p.unit, words[i]);
    }
  });
}

GT_KERNEL(collect_1, Collect, INDEX_THREADS) { collect<1>(p); }
GT_KERNEL(collect_2, Collect, INDEX_THREADS) { collect<2>(p); }
GT_KERNEL(collect_4, Collect, INDEX_THREADS) { collect<4>(p); }
GT_KERNEL(collect_8, Collect, INDEX_THREADS) { collect<8>(p); }
GT_KERNEL(collect_16, Collect, INDEX_THREADS) { collect<16>(p); }

GT_KERNEL(scatter_1, Scatter, INDEX_THREADS) { scatter<1>(p); }
GT_KERNEL(scatter_2, Scatter, INDEX_THREADS) { scatter<2>(p); }
GT_KERNEL(scatter_4, Scatter, INDEX_THREADS) { scatter<4>(p); }
GT_KERNEL(scatter_8, Scatter, INDEX_THREADS) { scatter<8>(p); }
GT_KERNEL(scatter_16, Scatter, INDEX_THREADS) { scatter<16>(p); }
