// Maps the bits of an element to an unsigned key in NumPy's order.
#pragma once

#include "common/kernel.cuh"
#include "sort/sort.h"

// Both zeros have one key, and every NaN has the largest.
template <class Bits>
GT_DEVICE Bits key_of(Bits bits, Encoding encoding) {
  constexpr Bits SIGN = Bits(1) << (8 * sizeof(Bits) - 1);
  constexpr Bits INFINITE = sizeof(Bits) == 4 ? 0x7f800000 : Bits(0x7ff0000000000000);
  if (encoding < ENCODING_FLOAT) return encoding == ENCODING_SIGNED ? bits ^ SIGN : bits;
  Bits size = bits & ~SIGN;
  return size > INFINITE ? ~Bits(0) : bits & SIGN ? SIGN - size : SIGN + size;
}
