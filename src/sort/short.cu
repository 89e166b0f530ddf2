// Sorts rows that fit in shared memory with a bitonic network. Positions break ties, which makes
// it stable.

#include "sort/keys.cuh"

template <class Bits>
GT_DEVICE void sort_short(const ShortSort& p) {
  __shared__ Bits keys[LONGEST_SHORT_ROW];
  __shared__ uint16_t positions[LONGEST_SHORT_ROW];
  const Bits* source = reinterpret_cast<const Bits*>(p.source);
  int padded = 1 << p.row_bits;
  auto for_own_elements = [&](auto f) {
    for (uint32_t at = threadIdx.x; at < 2 * blockDim.x; at += blockDim.x) {
      int64_t row = (2 * int64_t(blockIdx.x) * blockDim.x + at) >> p.row_bits;
      int position = at & (padded - 1);
      f(at, row * p.length, position, row < p.rows && position < p.length);
    }
  };

  for_own_elements([&](int at, int64_t row_start, int position, bool present) {
    keys[at] = present ? key_of(source[row_start + position], p.encoding) : ~Bits(0);
    positions[at] = position;
  });
  __syncthreads();

  for (int size = 2; size <= padded; size *= 2) {
    for (int gap = size / 2; gap; gap /= 2) {
      int low = 2 * threadIdx.x - (threadIdx.x & (gap - 1));
      int high = 2 * gap == size ? low ^ (size - 1) : low + gap;
      Bits first = keys[low], second = keys[high];
      uint16_t first_position = positions[low], second_position = positions[high];
      if (first > second || (first == second && first_position > second_position)) {
        keys[low] = second;
        keys[high] = first;
        positions[low] = second_position;
        positions[high] = first_position;
      }
      // Up to a gap of 32, a warp keeps to its own 64 elements.
      if (gap > WARP_SIZE || (gap == 1 && size > WARP_SIZE)) {
        __syncthreads();
      } else {
        __syncwarp();
      }
    }
  }

  __syncthreads();
  for_own_elements([&](int at, int64_t row_start, int position, bool present) {
    if (!present) return;
    Bits* values = reinterpret_cast<Bits*>(p.values);
    if (values) values[row_start + position] = source[row_start + positions[at]];
    if (p.order) p.order[row_start + position] = positions[at];
  });
}

GT_KERNEL(sort_short_4, ShortSort, LONGEST_SHORT_ROW / 2) { sort_short<uint32_t>(p); }
GT_KERNEL(sort_short_8, ShortSort, LONGEST_SHORT_ROW / 2) { sort_short<uint64_t>(p); }
