// The elementwise kernels, which differ in how they fetch their operands.
#pragma once

#include "map/evaluate.cuh"
#include "tiles/walk.cuh"

template <int Bytes, class Bits, int Items>
GT_DEVICE void load_words(Bits (&raw)[Items], const char* const (&address)[Items]) {
  if constexpr (Bytes <= sizeof(Bits)) {
    GT_UNROLL
    for (int i = 0; i < Items; ++i) raw[i] = reinterpret<Bits>(load<Word<Bytes>>(address[i]));
  }
}

// Loads bits and leaves them unconverted, so that every operand's loads are in flight together.
template <int Width, class Bits, int Items>
GT_DEVICE void load_raw(Bits (&raw)[Items], const MapOperand& operand,
                        const char* const (&address)[Items]) {
  if (!operand.data) {
    GT_UNROLL
    for (int i = 0; i < Items; ++i) raw[i] = reinterpret<Bits>(operand.constant);
    return;
  }
  int bytes = operand.repeats ? operand.itemsize : operand.itemsize * Width;
  // clang-format off
  switch (bytes) {
    case 1: return load_words<1>(raw, address);
    case 2: return load_words<2>(raw, address);
    case 4: return load_words<4>(raw, address);
    case 8: return load_words<8>(raw, address);
    default: return load_words<16>(raw, address);
  }
  // clang-format on
}

// Each thread finds a few items by their indices.
template <int Width, int Items, int Capacity>
GT_DEVICE void walk(const MapParams<GT_INPUTS + 1, Capacity>& p) {
  constexpr uint64_t BLOCK_ITEMS = Items * MAP_THREADS;
  const MapOperand* operand = p.call.operand;
  for (uint64_t first = blockIdx.x * BLOCK_ITEMS + threadIdx.x; first < p.count;
       first += gridDim.x * BLOCK_ITEMS) {
    char* target[Items];
    const char* source[GT_INPUTS][Items];
    int valid = 0;
    GT_UNROLL
    for (int i = 0; i < Items; ++i) {
      // An item past the end reads the thread's own first item again, and is not stored.
      uint64_t index = first + i * MAP_THREADS;
      valid += index < p.count;
      auto offsets = offsets_at(p.axes, index < p.count ? index : first);
      target[i] = operand[0].data + offsets.of[0];
      GT_UNROLL
      for (int k = 0; k < GT_INPUTS; ++k) source[k][i] = operand[k + 1].data + offsets.of[k + 1];
    }

    Raw<Width> raw[GT_INPUTS][Items] = {};
    GT_UNROLL
    for (int k = 0; k < GT_INPUTS; ++k) load_raw<Width>(raw[k], operand[k + 1], source[k]);
    evaluate<Width>(p.call, target, valid, raw);
  }
}

template <int Width>
GT_DEVICE void write_from_tile(const MapCall& call, char* target,
                               const TileCursor<GT_INPUTS, VECTOR_WIDTH>& cursor) {
  Raw<Width> raw[GT_INPUTS][1];
  GT_UNROLL
  for (int k = 0; k < GT_INPUTS; ++k) {
    const MapOperand& operand = call.operand[k + 1];
    if (!operand.data) {
      raw[k][0] = reinterpret<Raw<Width>>(operand.constant);
    } else if constexpr (Width == 1) {
      raw[k][0] = cursor.in(k).read_first<WIDEST_OPERAND>(operand.itemsize);
    } else {
      raw[k][0] = cursor.in(k).read_all<WIDEST_OPERAND>(operand.itemsize);
    }
  }
  char* targets[] = {target};
  evaluate<Width>(call, targets, 1, raw);
}

using CompactParams = MapParams<GT_INPUTS + 1, COMPACT_RANK>;
using FullParams = MapParams<GT_INPUTS + 1, FULL_RANK>;

// Every operand is aligned, and contiguous or constant along the fastest axis.
GT_KERNEL(map_vectors, FullParams, MAP_THREADS) { walk<VECTOR_WIDTH, MAP_ITEMS_PER_THREAD>(p); }

// The output has a contiguous axis, and the inputs have any order and alignment.
GT_KERNEL(map_tiles, MapTileParams<GT_INPUTS>, TILE_THREADS) {
  walk_tiles<VECTOR_WIDTH>(
      p.tiles,
      [&](char* target, const auto& at) { write_from_tile<VECTOR_WIDTH>(p.call, target, at); },
      [&](char* target, const auto& at) { write_from_tile<1>(p.call, target, at); });
}

// The preprocessor's sizeof, for the types whose modules lack some kernels.
#define GT_JOIN(first, second) GT_JOIN_EXPANDED(first, second)
#define GT_JOIN_EXPANDED(first, second) first##second
#define GT_SIZE GT_JOIN(GT_SIZE_OF_, GT_TYPE)
#define GT_SIZE_OF_int16 2
#define GT_SIZE_OF_float16 2
#define GT_SIZE_OF_complex128 16

// Small tensors, where launch latency is all that counts. Narrow operands use the 32-bit modules.
#if GT_SIZE != 2
GT_KERNEL(map_small, CompactParams, MAP_THREADS) { walk<1, 1>(p); }
#endif

// Any strides. Where a vector is one element, map_vectors does the same.
#if GT_SIZE != 2 && GT_SIZE != 16
GT_KERNEL(map_elements, FullParams, MAP_THREADS) { walk<1, MAP_ITEMS_PER_THREAD>(p); }
#endif
