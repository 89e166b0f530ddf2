// Copies one triangle of each matrix and zeroes the other, which is not read.

#include "common/offsets.cuh"
#include "common/vector.cuh"
#include "map/coordinates.h"

template <int Bytes>
GT_DEVICE void copy_triangle(const Triangle& p) {
  uint64_t first = uint64_t(blockIdx.x) * (TRIANGLE_ITEMS * COORDINATE_THREADS) + threadIdx.x;
  bool kept[TRIANGLE_ITEMS];
  GT_UNROLL
  for (int i = 0; i < TRIANGLE_ITEMS; ++i) {
    uint64_t index = first + i * COORDINATE_THREADS;
    kept[i] = index < p.count && offsets_at(p.axes, index).of[0] >= p.lowest;
  }
  Word<Bytes> words[TRIANGLE_ITEMS] = {};
  GT_UNROLL
  for (int i = 0; i < TRIANGLE_ITEMS; ++i) {
    if (kept[i]) words[i] = load<Word<Bytes>>(p.source + (first + i * COORDINATE_THREADS) * Bytes);
  }
  GT_UNROLL
  for (int i = 0; i < TRIANGLE_ITEMS; ++i) {
    uint64_t index = first + i * COORDINATE_THREADS;
    if (index < p.count) store(p.out + index * Bytes, words[i]);
  }
}

GT_KERNEL(triangle_1, Triangle, COORDINATE_THREADS) { copy_triangle<1>(p); }
GT_KERNEL(triangle_2, Triangle, COORDINATE_THREADS) { copy_triangle<2>(p); }
GT_KERNEL(triangle_4, Triangle, COORDINATE_THREADS) { copy_triangle<4>(p); }
GT_KERNEL(triangle_8, Triangle, COORDINATE_THREADS) { copy_triangle<8>(p); }
GT_KERNEL(triangle_16, Triangle, COORDINATE_THREADS) { copy_triangle<16>(p); }
