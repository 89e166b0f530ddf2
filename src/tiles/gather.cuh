// Reads a staged input in the output's order.
#pragma once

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
template <class T>
GT_DEVICE T load_unaligned(uint32_t place) {
  constexpr int LANES = (sizeof(T) + 3) / 4;
  const uint32_t* aligned = shared_table<uint32_t>(place & ~3u);
  uint32_t lanes[LANES];
  GT_UNROLL
  for (int i = 0; i < LANES; ++i) lanes[i] = __funnelshift_r(aligned[i], aligned[i + 1], place * 8);
  return reinterpret<T>(lanes);
}

template <int Count>
struct Places {
  uint32_t at[Count];
};

// Narrow elements are packed by hand: the compiler takes three times as many instructions.
template <int Bytes, int Count>
GT_DEVICE Word<Bytes * Count> gather(const Places<Count>& places) {
  auto element = [&](int i) { return load<Word<Bytes>>(dynamic_shared() + places.at[i]); };
  auto half_lane = [&](int i) -> uint32_t {
    if constexpr (Bytes == 1) return element(2 * i).bits + element(2 * i + 1).bits * 256u;
    if constexpr (Bytes == 2) return element(i).bits;
    return 0;
  };
  if constexpr (Bytes < 4 && Bytes * Count >= 4) {
    Word<Bytes * Count> word;
    GT_UNROLL
    for (int i = 0; i < Bytes * Count / 4; ++i) {
      word.lanes.at[i] = __byte_perm(half_lane(2 * i), half_lane(2 * i + 1), 0x5410);
    }
    return word;
  } else {
    Word<Bytes> elements[Count];
    GT_UNROLL
    for (int i = 0; i < Count; ++i) elements[i] = element(i);
    return reinterpret<Word<Bytes * Count>>(elements);
  }
}

template <int Widest, int Count>
GT_DEVICE Word<Widest * Count> gather_any(int size, const Places<Count>& places) {
  if constexpr (Widest > 1) {
    if (size < Widest) {
      return reinterpret<Word<Widest * Count>>(gather_any<Widest / 2>(size, places));
    }
  }
  return gather<Widest>(places);
}

// Where some neighbouring output elements are in one input's buffer.
template <int Count>
struct Staged {
  const TileInput& input;
  uint32_t base;    // the place of their row, moved on by whole periods
  uint32_t column;  // within the period

  // Elements are `size` bytes each, packed into the start of the result.
  template <int Widest>
  GT_DEVICE Word<Widest> read_first(int size) const {
    uint32_t place = base + load<uint16_t>(ColumnTable<Count>::entry(input, column));
    return gather_any<Widest>(size, Places<1>{swizzled(input, place)});
  }

  template <int Widest>
  GT_DEVICE Word<Widest * Count> read_all(int size) const {
    if constexpr (Count == 1) {
      return read_first<Widest>(size);
    } else {
      if (size < 4 && input.consecutive) {
        constexpr int BYTES = (Widest < 2 ? 1 : 2) * Count;
        return reinterpret<Word<Widest * Count>>(load_unaligned<Word<BYTES>>(base + column * size));
      }
      return gather_any<Widest>(size, places());
    }
  }

  GT_DEVICE Places<Count> places() const {
    using Table = ColumnTable<Count>;
    Places<Count> places;
    GT_UNROLL
    for (int first = 0; first < Count; first += Table::PLACES) {
      auto pairs = load<Vector<uint32_t, Table::PLACES / 2>>(Table::entry(input, column + first));
      GT_UNROLL
      for (int i = 0; i < Table::PLACES; i += 2) {
        uint32_t pair = swizzled(input, pairs.at[i / 2] + base * 0x10001);
        places.at[first + i] = pair & 0xffff;
        places.at[first + i + 1] = pair >> 16;
      }
    }
    return places;
  }
};
