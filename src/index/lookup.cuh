// Reads and checks the indices of a thread's items.
#pragma once

#include "common/errors.cuh"
#include "common/offsets.cuh"
#include "common/vector.cuh"
#include "index/selection.h"

// Calls `f` with the first of each batch of a thread's items, which are a block's width apart.
template <int Items, class F>
GT_DEVICE void for_each_batch(uint64_t count, F f) {
  constexpr uint64_t BLOCK_ITEMS = INDEX_THREADS * Items;
  GT_NO_UNROLL
  for (uint64_t first = blockIdx.x * BLOCK_ITEMS + threadIdx.x; first < count;
       first += gridDim.x * BLOCK_ITEMS) {
    f(first);
  }
}

template <int Items>
struct Places {
  int64_t offset[Items];
  bool valid[Items];  // false past the end, and for a bad index
};

GT_OUTLINED void report_index(ErrorWord* errors, uint32_t fault, int64_t index, int64_t extent) {
  report({errors, fault}, index, extent);
}

// Moves each place on by its index, which lies at `index_offset(item)`, times the lookup's stride.
template <int Items, class F>
GT_DEVICE void follow_index(Places<Items>& places, const Lookups& lookups, int k, F index_offset) {
  const Lookup& lookup = lookups.at[k];
  int64_t indices[Items];
  if (lookup.kind == INDEX_INT32) {
    GT_UNROLL
    for (int i = 0; i < Items; ++i) indices[i] = load<int32_t>(lookup.data + index_offset(i));
  } else {
    GT_UNROLL
    for (int i = 0; i < Items; ++i) indices[i] = load<int64_t>(lookup.data + index_offset(i));
  }
  int64_t wrap = lookup.kind <= INDEX_INT64 ? lookup.extent : 0;
  GT_UNROLL
  for (int i = 0; i < Items; ++i) {
    uint64_t index = indices[i] + (indices[i] < 0 ? wrap : 0);
    if (index >= uint64_t(lookup.extent) && places.valid[i]) {
      places.valid[i] = false;
      uint32_t fault = lookup.fault + (lookup.kind == INDEX_UINT64 && indices[i] < 0);
      if (lookup.kind != INDEX_KEYS) report_index(lookups.errors, fault, indices[i], lookup.extent);
    }
    places.offset[i] += index * lookup.stride;
  }
}

// Operand 0 of the axes, plus each index times its stride.
template <int Items, int Operands, int Capacity>
GT_DEVICE Places<Items> look_up(const Lookups& lookups, const Axes<Operands, Capacity>& axes,
                                uint64_t first, uint64_t count) {
  Places<Items> places;
  Offsets<Operands> offsets[Items] = {};
  GT_UNROLL
  for (int i = 0; i < Items; ++i) {
    places.valid[i] = first + i * INDEX_THREADS < count;
    if (places.valid[i]) offsets[i] = offsets_at(axes, first + i * INDEX_THREADS);
    places.offset[i] = offsets[i].of[0];
  }
  GT_UNROLL
  for (int k = 1; k < Operands; ++k) {
    if (k > 1 && !lookups.at[k - 1].data) break;
    follow_index(places, lookups, k - 1, [&](int i) { return offsets[i].of[k]; });
  }
  return places;
}
