// Elements of any size, packed into 32-bit registers.
//
// Reinterpreting a vector of narrow elements makes the compiler keep each byte in a register of
// its own, and join them again wherever paths meet. These functions keep the lanes whole.
#pragma once

#include "common/vector.cuh"

template <int Bytes>
struct Lanes {
  static constexpr int COUNT = (Bytes + 3) / 4;
  uint32_t at[COUNT];
};

// Any further lanes are zero.
template <int Bytes, int From>
GT_DEVICE Lanes<Bytes> resized(const Lanes<From>& from) {
  Lanes<Bytes> lanes = {};
  GT_UNROLL
  for (int i = 0; i < lanes.COUNT && i < from.COUNT; ++i) lanes.at[i] = from.at[i];
  return lanes;
}

template <int Bytes>
GT_DEVICE Lanes<Bytes> load_lanes(const void* address) {
  if constexpr (Bytes < 4) {
    return {load<Word<Bytes>>(address).bits};
  } else {
    return load<Lanes<Bytes>>(address);
  }
}

template <int Bytes>
GT_DEVICE void store_lanes(void* address, const Lanes<Bytes>& lanes) {
  if constexpr (Bytes < 4) {
    store(address, decltype(Word<Bytes>::bits)(lanes.at[0]));
  } else {
    store(address, lanes);
  }
}

template <class T>
GT_DEVICE Lanes<sizeof(T)> lanes_of(T value) {
  if constexpr (sizeof(T) < 4) {
    return {reinterpret<Word<sizeof(T)>>(value).bits};
  } else {
    return reinterpret<Lanes<sizeof(T)>>(value);
  }
}

template <class T, int Bytes>
GT_DEVICE T unpack(const Lanes<Bytes>& lanes, int index) {
  int byte = index * sizeof(T);
  if constexpr (sizeof(T) < 4) {
    return reinterpret<T>(decltype(Word<sizeof(T)>::bits)(lanes.at[byte / 4] >> byte % 4 * 8));
  } else {
    Lanes<sizeof(T)> element;
    GT_UNROLL
    for (int i = 0; i < element.COUNT; ++i) element.at[i] = lanes.at[byte / 4 + i];
    return reinterpret<T>(element);
  }
}

// unpack<int8_t> or unpack<uint8_t>, widened in one instruction where the compiler takes two.
template <class T, int Bytes>
GT_DEVICE int32_t unpack_byte(const Lanes<Bytes>& lanes, int index) {
#ifdef __CUDACC__
  // Each nibble picks a byte: 4 is zero, and 8 + n is the sign of byte n.
  uint32_t selector = index % 4 + 0x1110 * (T(-1) < 0 ? 8 + index % 4 : 4);
  int32_t wide;
  asm("prmt.b32 %0, %1, 0, %2;" : "=r"(wide) : "r"(lanes.at[index / 4]), "r"(selector));
  return wide;
#else
  return unpack<T>(lanes, index);
#endif
}

// Joins element(0) to element(Count - 1), each a Lanes<Size>.
template <int Size, int Count, class Element>
GT_DEVICE Lanes<Size * Count> pack(Element element) {
  if constexpr (Count == 1) {
    return element(0);
  } else if constexpr (Size < 4) {
    return pack<2 * Size, Count / 2>([&](int i) {
      uint32_t low = element(2 * i).at[0], high = element(2 * i + 1).at[0];
      return Lanes<2 * Size>{__byte_perm(low, high, Size == 1 ? 0x0040 : 0x5410)};
    });
  } else {
    Lanes<Size * Count> lanes;
    GT_UNROLL
    for (int i = 0; i < Count; ++i) {
      Lanes<Size> each = element(i);
      GT_UNROLL
      for (int j = 0; j < each.COUNT; ++j) lanes.at[i * each.COUNT + j] = each.at[j];
    }
    return lanes;
  }
}

template <int Size>
struct SizeTag {
  static constexpr int SIZE = Size;
};

// Calls f(SizeTag<size>) for a power of two up to Widest, which is the quickest to reach.
template <int Widest, class F>
GT_DEVICE auto visit_size(int size, F f) {
  if constexpr (Widest > 1) {
    if (size < Widest) return visit_size<Widest / 2>(size, f);
  }
  return f(SizeTag<Widest>{});
}
