// Several consecutive elements, moved by one instruction.
#pragma once

#include "common/kernel.cuh"

constexpr int VECTOR_BYTES = 16;

template <class T, int Count>
struct alignas(sizeof(T) * Count < VECTOR_BYTES ? sizeof(T) * Count : VECTOR_BYTES) Vector {
  T at[Count];
};

// An opaque value of a given size.
template <int Bytes>
struct Word {
  Vector<uint32_t, Bytes / 4> lanes;
};

template <>
struct Word<1> {
  uint8_t bits;
};

template <>
struct Word<2> {
  uint16_t bits;
};

// The leading bytes of `from` as a To. Any further bytes of the result are zero.
template <class To, class From>
GT_DEVICE To reinterpret(const From& from) {
  To to = {};
  memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

// Going through a Word stops the compiler from splitting the access by member.
template <class T>
GT_DEVICE T load(const void* address) {
  return reinterpret<T>(Word<sizeof(T)>(*static_cast<const Word<sizeof(T)>*>(address)));
}

template <class T>
GT_DEVICE void store(void* address, const T& value) {
  *static_cast<Word<sizeof(T)>*>(address) = reinterpret<Word<sizeof(T)>>(value);
}
