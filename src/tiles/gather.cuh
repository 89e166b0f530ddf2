// Reads a staged input in the output's order.
#pragma once

#include "common/lanes.cuh"
#include "tiles/stage.cuh"

// The places of several neighbouring columns, for output words of Count elements.
template <int Count>
struct ColumnTable {
  static constexpr int PLACES = Count < ENTRY_PLACES ? Count : ENTRY_PLACES;
  using Entry = Vector<uint16_t, PLACES>;

  // The entry that starts at `column`. A warp reads entries Count apart, from different banks.
  static GT_DEVICE char* entry(const TileInput& input, uint32_t column) {
    constexpr int SHIFT = Count > ENTRY_PLACES ? 4 : 3;
    uint32_t byte = column * sizeof(Entry);
    return dynamic_shared() + input.column_table + (byte ^ (byte >> SHIFT & 0x70));
  }

  static GT_DEVICE void fill(const TileInput& input, uint32_t period) {
    uint32_t columns = period + Count - 1;
    GT_NO_UNROLL
    for (uint32_t column = threadIdx.x; column < columns; column += blockDim.x) {
      uint16_t place = input.column_origin + offsets_at(input.output_columns, column).of[0];
      GT_UNROLL
      for (uint32_t i = 0; i < PLACES; ++i) {
        if (i <= column) store(entry(input, column - i) + i * sizeof(place), place);
      }
    }
  }
};

// Bytes that lie side by side in shared memory, from any place.
template <int Bytes>
GT_DEVICE Lanes<Bytes> load_unaligned(uint32_t place) {
  if (place % Bytes == 0) return load_lanes<Bytes>(dynamic_shared() + place);
  const uint32_t* aligned = shared_table<uint32_t>(place & ~3u);
  Lanes<Bytes> lanes;
  GT_UNROLL
  for (int i = 0; i < lanes.COUNT; ++i) {
    lanes.at[i] = __funnelshift_r(aligned[i], aligned[i + 1], place * 8);
  }
  return lanes;
}

template <int Count>
struct Places {
  uint32_t at[Count];
};

// Elements of `size` bytes each, packed into the start of the result.
template <int Widest, int Count>
GT_DEVICE Lanes<Widest * Count> gather(int size, const Places<Count>& places) {
  return visit_size<Widest>(size, [&](auto tag) {
    constexpr int SIZE = decltype(tag)::SIZE;
    auto element = [&](int i) { return load_lanes<SIZE>(dynamic_shared() + places.at[i]); };
    return resized<Widest * Count>(pack<SIZE, Count>(element));
  });
}

// Where some neighbouring output elements are in one input's buffer.
template <int Count>
struct Staged {
  const TileInput& input;
  uint32_t base;    // the place of their row, moved on by whole periods
  uint32_t column;  // within the period

  // The first element, or all of them.
  template <int Widest, int Width>
  GT_DEVICE Lanes<Widest * Width> read(int size) const {
    if constexpr (Width == 1) {
      uint32_t place = base + load<uint16_t>(ColumnTable<Count>::entry(input, column));
      return gather<Widest>(size, Places<1>{swizzled(input, place)});
    } else {
      if (Widest <= 4 && input.consecutive) {
        return load_unaligned<Widest * Width>(base + column * size);
      }
      return gather<Widest>(size, places());
    }
  }

  GT_DEVICE Places<Count> places() const {
    using Table = ColumnTable<Count>;
    uint32_t pairs[Count / 2];
    GT_UNROLL
    for (int first = 0; first < Count; first += Table::PLACES) {
      auto entry = load_lanes<sizeof(typename Table::Entry)>(Table::entry(input, column + first));
      GT_UNROLL
      for (int i = 0; i < entry.COUNT; ++i) pairs[first / 2 + i] = entry.at[i] + base * 0x10001;
    }
    if (Count <= 4 || input.swizzle_mask) {
      GT_UNROLL
      for (uint32_t& pair : pairs) pair = swizzled(input, pair);
    }
    Places<Count> places;
    GT_UNROLL
    for (int i = 0; i < Count; ++i)
      places.at[i] = i % 2 ? pairs[i / 2] >> 16 : pairs[i / 2] & 0xffff;
    return places;
  }
};
