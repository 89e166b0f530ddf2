// The axes that a kernel walks, as the planner writes them into its parameters.
#pragma once

#include <stdint.h>

// A launch costs the same up to 512 bytes of parameters and 0.3 us more at 2 KiB (H100), so
// parameter structs end with their axes, and low ranks get a kernel that declares fewer.
constexpr int COMPACT_RANK = 8;

// Axes of extent 1 are dropped, so a higher rank would mean over 2^40 elements.
constexpr int FULL_RANK = 40;

// For n < 2^31, n / extent == (umulhi(n, magic) + n) >> shift.
struct Divisor {
  uint64_t extent;
  uint32_t magic;
  uint32_t shift;
};

template <int Operands>
struct Axis {
  Divisor divisor;
  int64_t stride[Operands];  // in bytes
};

// Fastest axis first. There is always at least one.
template <int Operands, int Capacity>
struct Axes {
  int32_t rank;
  int32_t narrow_bits;  // indices of up to this many bits divide by multiplying
  Axis<Operands> axis[Capacity];
};
