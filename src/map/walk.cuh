// The elementwise kernels, which differ in how they fetch their operands.
#pragma once

#include "map/evaluate.cuh"
#include "tiles/walk.cuh"

template <int Width>
GT_DEVICE Raw<Width> constant_item(const MapOperand& operand) {
  return resized<WIDEST_OPERAND * Width>(reinterpret<Lanes<VECTOR_BYTES>>(operand.constant));
}

// Loads bits and leaves them unconverted, so that every operand's loads are in flight together.
template <int Width, int Items>
GT_DEVICE void load_items(Raw<Width> (&raw)[Items], const MapOperand& operand,
                          const int64_t (&offset)[Items]) {
  if (!operand.data) {
    GT_UNROLL
    for (int i = 0; i < Items; ++i) raw[i] = constant_item<Width>(operand);
    return;
  }
  int bytes = operand.repeats ? operand.itemsize : operand.itemsize * Width;
  visit_size<WIDEST_OPERAND * Width>(bytes, [&](auto tag) {
    GT_UNROLL
    for (int i = 0; i < Items; ++i) {
      auto lanes = load_lanes<decltype(tag)::SIZE>(operand.data + offset[i]);
      raw[i] = resized<WIDEST_OPERAND * Width>(lanes);
    }
  });
}

// The first element of `raw`, Width times.
template <int Width>
GT_DEVICE Raw<Width> repeated(const Raw<Width>& raw, int itemsize) {
  return visit_size<WIDEST_OPERAND>(itemsize, [&](auto tag) {
    constexpr int SIZE = decltype(tag)::SIZE;
    auto first = [&](int) { return resized<SIZE>(raw); };
    return resized<WIDEST_OPERAND * Width>(pack<SIZE, Width>(first));
  });
}

template <class T, int Count>
GT_DEVICE T take_front(T (&queue)[Count]) {
  T front = queue[0];
  GT_UNROLL
  for (int i = 1; i < Count; ++i) queue[i - 1] = queue[i];
  return front;
}

// Each thread finds a few items by their indices.
template <int Width, int Items, bool Eager = false, int Capacity>
GT_DEVICE void walk(const MapParams<GT_INPUTS + 1, Capacity>& p) {
  constexpr uint64_t BLOCK_ITEMS = Items * MAP_THREADS;
  const MapOperand* operand = p.call.operand;
  for (uint64_t first = blockIdx.x * BLOCK_ITEMS + threadIdx.x; first < p.count;
       first += gridDim.x * BLOCK_ITEMS) {
    int64_t offset[GT_INPUTS + 1][Items];
    int valid = 0;
    GT_UNROLL
    for (int i = 0; i < Items; ++i) {
      // An item past the end reads the thread's own first item again, and is not stored.
      uint64_t index = first + i * MAP_THREADS;
      valid += index < p.count;
      auto offsets = offsets_at(p.axes, index < p.count ? index : first);
      GT_UNROLL
      for (int k = 0; k <= GT_INPUTS; ++k) offset[k][i] = offsets.of[k];
    }
    if (Eager) wait_for_predecessor();
    Raw<Width> raw[GT_INPUTS][Items];
    GT_UNROLL
    for (int k = 0; k < GT_INPUTS; ++k) load_items<Width>(raw[k], operand[k + 1], offset[k + 1]);

    // One copy of the operations serves every item: each in turn moves to the front.
    GT_NO_UNROLL
    for (; valid; --valid) {
      Raw<Width> item[GT_INPUTS];
      GT_UNROLL
      for (int k = 0; k < GT_INPUTS; ++k) {
        item[k] = take_front(raw[k]);
        if (Width > 1 && operand[k + 1].repeats) {
          item[k] = repeated<Width>(item[k], operand[k + 1].itemsize);
        }
      }
      evaluate<Width>(p.call, operand[0].data + take_front(offset[0]), item);
    }
  }
}

template <int Width>
GT_DEVICE void write_from_tile(const MapCall& call,
                               const TileCursor<GT_INPUTS, VECTOR_WIDTH>& cursor) {
  Raw<Width> item[GT_INPUTS];
  GT_UNROLL
  for (int k = 0; k < GT_INPUTS; ++k) {
    const MapOperand& operand = call.operand[k + 1];
    item[k] = operand.data ? cursor.read<WIDEST_OPERAND, Width>(k, operand.itemsize)
                           : constant_item<Width>(operand);
  }
  evaluate<Width>(call, cursor.target, item);
}

using CompactParams = MapParams<GT_INPUTS + 1, COMPACT_RANK>;
using FullParams = MapParams<GT_INPUTS + 1, FULL_RANK>;

// Every operand is aligned, and contiguous or constant along the fastest axis.
GT_KERNEL(map_vectors, FullParams, MAP_THREADS, 4) { walk<VECTOR_WIDTH, MAP_ITEMS_PER_THREAD>(p); }

// The output has a contiguous axis, and the inputs have any order and alignment.
// For single bytes the compiler would spill to fit more blocks, and tiles leave no cache for that.
GT_KERNEL(map_tiles, MapTileParams<GT_INPUTS>, MOST_TILE_THREADS, WIDEST_OPERAND == 1 ? 1 : 0) {
  walk_tiles<VECTOR_WIDTH>(p.tiles, [&](auto width, const auto& cursor) {
    write_from_tile<decltype(width)::SIZE>(p.call, cursor);
  });
}

// The preprocessor's sizeof, for the types whose modules lack some kernels.
#define GT_SIZE GT_JOIN(GT_SIZE_OF_, GT_TYPE)
#define GT_SIZE_OF_int8 1
#define GT_SIZE_OF_int16 2
#define GT_SIZE_OF_float16 2
#define GT_SIZE_OF_complex128 16

// Small tensors, where launch latency is all that counts. Narrow operands use the 32-bit modules.
#if GT_SIZE != 1 && GT_SIZE != 2
GT_EAGER_KERNEL(map_small, CompactParams, MAP_THREADS) { walk<1, 1, true>(p); }
#endif

// Any strides. Where a vector is one element, map_vectors does the same.
#if GT_SIZE != 1 && GT_SIZE != 2 && GT_SIZE != 16
GT_KERNEL(map_elements, FullParams, MAP_THREADS) { walk<1, MAP_ITEMS_PER_THREAD>(p); }
#endif
