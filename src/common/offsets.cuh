// Turns a linear index into a byte offset for each operand.
#pragma once

#include "common/axes.h"
#include "common/kernel.cuh"

template <int Operands>
struct Offsets {
  int64_t of[Operands];
};

// Needs n < 2^31.
GT_DEVICE uint32_t quotient(uint32_t n, const Divisor& divisor) {
  return (__umulhi(n, divisor.magic) + n) >> divisor.shift;
}

// Offsets are always 64 bits wide, which costs one more multiply. Division is what is slow in
// 64 bits, and it is needed only for the first axes of an index of 2^31 or more.
template <int Operands, int Capacity>
GT_DEVICE Offsets<Operands> offsets_at(const Axes<Operands, Capacity>& axes, uint64_t index) {
  Offsets<Operands> offsets = {};
  auto advance = [&](int k, auto steps) {
    GT_UNROLL
    for (int i = 0; i < Operands; ++i) offsets.of[i] += steps * axes.axis[k].stride[i];
  };
  int k = 0;
  GT_NO_UNROLL
  for (; index >> axes.narrow_bits && k < axes.rank; ++k) {
    uint64_t extent = axes.axis[k].divisor.extent;
    advance(k, int64_t(index % extent));
    index /= extent;
  }
  uint32_t rest = uint32_t(index);
  GT_NO_UNROLL
  for (; k < axes.rank - 1; ++k) {
    uint32_t next = quotient(rest, axes.axis[k].divisor);
    advance(k, rest - next * uint32_t(axes.axis[k].divisor.extent));
    rest = next;
  }
  advance(axes.rank - 1, rest);
  return offsets;
}
