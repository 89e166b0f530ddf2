// One pass of a radix sort: count each tile's digits, then move its elements to their places.

#include "common/prefix.cuh"
#include "sort/keys.cuh"

constexpr int WARPS = RADIX_THREADS / WARP_SIZE;

struct Tile {
  uint32_t number;  // in its row
  int64_t row_start;
  int64_t start;
  int size;
};

GT_DEVICE Tile own_tile(const RadixPass& p) {
  uint32_t number = blockIdx.x % p.tiles;
  int64_t row_start = blockIdx.x / p.tiles * p.length;
  int64_t skipped = int64_t(number) * RADIX_TILE;
  int size = p.length - skipped < RADIX_TILE ? p.length - skipped : RADIX_TILE;
  return {number, row_start, row_start + skipped, size};
}

template <class Bits>
GT_DEVICE uint32_t digit_of(const RadixPass& p, Bits bits) {
  return key_of(bits, p.encoding) >> p.shift & (RADIX - 1);
}

// Each warp takes a stretch of the tile, so that ranks by warp, item and lane are stable.
GT_DEVICE int place_of(int item) {
  return (threadIdx.x / WARP_SIZE * RADIX_ITEMS + item) * WARP_SIZE + lane_id();
}

template <class T>
GT_DEVICE void read_tile(T (&items)[RADIX_ITEMS], const void* data, const Tile& tile) {
  const T* first = static_cast<const T*>(data) + tile.start;
  GT_UNROLL
  for (int i = 0; i < RADIX_ITEMS; ++i) items[i] = place_of(i) < tile.size ? first[place_of(i)] : 0;
}

template <class Bits>
GT_DEVICE void count_digits(const RadixPass& p) {
  __shared__ uint32_t counts[RADIX];
  Tile tile = own_tile(p);
  Bits values[RADIX_ITEMS];
  read_tile(values, p.source, tile);
  if (threadIdx.x < RADIX) counts[threadIdx.x] = 0;
  __syncthreads();
  GT_UNROLL
  for (int i = 0; i < RADIX_ITEMS; ++i) {
    if (place_of(i) < tile.size) atomicAdd(&counts[digit_of(p, values[i])], 1);
  }
  __syncthreads();
  if (threadIdx.x < RADIX)
    p.counts[int64_t(blockIdx.x) * RADIX + threadIdx.x] = counts[threadIdx.x];
}

// How often a digit occurs in the row's earlier tiles, and in all of them.
GT_DEVICE Prefix<uint32_t> count_in_row(const RadixPass& p, const Tile& tile, int digit) {
  const int64_t* counts = p.counts + int64_t(blockIdx.x - tile.number) * RADIX + digit;
  Prefix<uint32_t> prefix = {};
  if (p.counts_are_running) {
    if (tile.number) prefix.before = counts[(tile.number - 1) * RADIX];
    prefix.total = counts[(p.tiles - 1) * RADIX];
    return prefix;
  }
  for (uint32_t k = 0; k < p.tiles; ++k) {
    if (k == tile.number) prefix.before = prefix.total;
    prefix.total += counts[k * RADIX];
  }
  return prefix;
}

// Turns the warps' counts into their starts, and finds how far each digit's elements move.
template <class Bits>
GT_DEVICE void find_starts(RadixTile<Bits>& shared, Prefix<uint32_t> in_row) {
  int digit = threadIdx.x;
  uint32_t in_tile = 0;
  for (int warp = 0; digit < RADIX && warp < WARPS; ++warp) in_tile += shared.starts[warp][digit];
  uint64_t both = uint64_t(in_row.total) << 32 | in_tile;
  uint64_t lower_digits = block_prefix<RADIX_THREADS>(both, shared.warp_sums).before;
  if (digit >= RADIX) return;
  uint32_t start = lower_digits;
  shared.moves[digit] = uint32_t(lower_digits >> 32) + in_row.before - start;
  for (int warp = 0; warp < WARPS; ++warp) {
    uint32_t count = shared.starts[warp][digit];
    shared.starts[warp][digit] = start;
    start += count;
  }
}

// The tile is first put in order in shared memory, so that equal digits leave side by side.
template <class Bits>
GT_DEVICE void move_by_digit(const RadixPass& p) {
  auto& shared = *reinterpret_cast<RadixTile<Bits>*>(dynamic_shared());
  Tile tile = own_tile(p);
  Bits values[RADIX_ITEMS];
  read_tile(values, p.source, tile);
  Prefix<uint32_t> in_row = {};
  if (threadIdx.x < RADIX) in_row = count_in_row(p, tile, threadIdx.x);

  uint16_t* starts = shared.starts[threadIdx.x / WARP_SIZE];
  for (int digit = lane_id(); digit < RADIX; digit += WARP_SIZE) starts[digit] = 0;
  __syncwarp();
  uint32_t ranked[RADIX_ITEMS];  // the rank in the warp, then the digit
  GT_UNROLL
  for (int i = 0; i < RADIX_ITEMS; ++i) {
    uint32_t digit = place_of(i) < tile.size ? digit_of(p, values[i]) : RADIX - 1;
    uint32_t earlier = starts[digit];
    unsigned alike = lanes_alike(digit, RADIX_BITS);
    __syncwarp();
    if (rank_among(alike) == 0) starts[digit] = earlier + __popc(alike);
    __syncwarp();
    ranked[i] = (earlier + rank_among(alike)) << RADIX_BITS | digit;
  }
  uint32_t order[RADIX_ITEMS];
  GT_UNROLL
  for (int i = 0; i < RADIX_ITEMS; ++i) order[i] = tile.number * RADIX_TILE + place_of(i);
  if (p.source_order) read_tile(order, p.source_order, tile);
  __syncthreads();
  find_starts(shared, in_row);
  __syncthreads();

  GT_UNROLL
  for (int i = 0; i < RADIX_ITEMS; ++i) {
    uint32_t place = starts[ranked[i] % RADIX] + ranked[i] / RADIX;
    shared.values[place] = values[i];
    if (p.order) shared.order[place] = order[i];
  }
  __syncthreads();
  for (int place = threadIdx.x; place < tile.size; place += RADIX_THREADS) {
    Bits value = shared.values[place];
    int64_t to = tile.row_start + uint32_t(place + shared.moves[digit_of(p, value)]);
    if (p.values) reinterpret_cast<Bits*>(p.values)[to] = value;
    if (p.order && p.is_last) reinterpret_cast<int64_t*>(p.order)[to] = shared.order[place];
    if (p.order && !p.is_last) reinterpret_cast<uint32_t*>(p.order)[to] = shared.order[place];
  }
}

GT_KERNEL(count_digits_4, RadixPass, RADIX_THREADS) { count_digits<uint32_t>(p); }
GT_KERNEL(count_digits_8, RadixPass, RADIX_THREADS) { count_digits<uint64_t>(p); }
GT_KERNEL(move_by_digit_4, RadixPass, RADIX_THREADS, 2) { move_by_digit<uint32_t>(p); }
GT_KERNEL(move_by_digit_8, RadixPass, RADIX_THREADS, 2) { move_by_digit<uint64_t>(p); }
