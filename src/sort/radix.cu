// A radix sort that reads its elements once to count every digit, and then once for each pass
// (Adinets and Merrill's Onesweep). A tile learns from earlier ones where its elements go.

#include "common/prefix.cuh"
#include "sort/keys.cuh"

constexpr int WARPS = RADIX_THREADS / WARP_SIZE;

struct Tile {
  uint32_t row;
  uint32_t number;  // in its row
  int64_t row_start;
  int64_t start;
  int size;
};

GT_DEVICE Tile tile_at(const RadixPass& p, uint32_t row, uint32_t number) {
  int64_t skipped = int64_t(number) * RADIX_TILE;
  int size = p.length - skipped < RADIX_TILE ? p.length - skipped : RADIX_TILE;
  return {row, number, row * p.length, row * p.length + skipped, size};
}

template <class Bits>
GT_DEVICE uint32_t digit_of(const RadixPass& p, Bits bits) {
  return key_of(bits, p.encoding) >> p.pass * RADIX_BITS & (RADIX - 1);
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
  constexpr int DIGITS = 8 * sizeof(Bits) / RADIX_BITS;
  __shared__ uint32_t counts[DIGITS * RADIX];
  for (int at = threadIdx.x; at < DIGITS * RADIX; at += RADIX_THREADS) counts[at] = 0;
  __syncthreads();
  uint32_t row = blockIdx.x / p.counters;
  for (uint32_t number = blockIdx.x % p.counters; number < p.tiles; number += p.counters) {
    Tile tile = tile_at(p, row, number);
    Bits values[RADIX_ITEMS];
    read_tile(values, p.source, tile);
    GT_UNROLL
    for (int i = 0; i < RADIX_ITEMS; ++i) {
      if (place_of(i) >= tile.size) break;
      Bits key = key_of(values[i], p.encoding);
      GT_UNROLL
      for (int pass = 0; pass < DIGITS; ++pass) {
        if (pass < p.passes)
          atomicAdd(&counts[pass * RADIX + (key >> pass * RADIX_BITS) % RADIX], 1);
      }
    }
  }
  __syncthreads();
  uint32_t* totals = p.totals + int64_t(row) * p.passes * RADIX;
  for (int at = threadIdx.x; at < p.passes * RADIX; at += RADIX_THREADS) {
    if (counts[at]) atomicAdd(&totals[at], counts[at]);
  }
}

// A note holds a count under a stamp, which says whether that includes the earlier tiles. Each pass
// has higher stamps than the last.
GT_DEVICE uint64_t stamp(const RadixPass& p, bool is_running) {
  return uint64_t(2 * p.pass + 1 + is_running) << 32;
}

// How often a digit occurs in the row's earlier tiles. Tiles are taken in order, so those have
// started, and each notes its own count before it waits for anything.
GT_DEVICE uint32_t count_before(const RadixPass& p, const volatile uint64_t* own, int64_t earlier) {
  constexpr int READ_AT_ONCE = 8;
  uint32_t count = 0;
  for (const volatile uint64_t* next = own - RADIX; earlier > 0; earlier -= READ_AT_ONCE) {
    uint64_t notes[READ_AT_ONCE];
    GT_UNROLL
    for (int i = 0; i < READ_AT_ONCE; ++i)
      notes[i] = i < earlier ? next[-i * RADIX] : stamp(p, true);
    GT_UNROLL
    for (int i = 0; i < READ_AT_ONCE; ++i, next -= RADIX) {
      while (notes[i] < stamp(p, false)) notes[i] = *next;
      count += uint32_t(notes[i]);
      if (notes[i] >= stamp(p, true)) return count;
    }
  }
  return count;
}

// Turns the warps' counts of this thread's digit into their starts. Returns how far its elements
// would move if there were no earlier tile.
template <class Bits>
GT_DEVICE uint32_t find_starts(RadixTile<Bits>& shared, uint32_t in_tile, uint32_t in_row) {
  uint64_t both = uint64_t(in_row) << 32 | in_tile;
  uint64_t lower_digits = block_prefix<RADIX_THREADS>(both, shared.warp_sums).before;
  uint32_t start = lower_digits;
  for (int warp = 0; threadIdx.x < RADIX && warp < WARPS; ++warp) {
    uint32_t count = shared.starts[warp][threadIdx.x];
    shared.starts[warp][threadIdx.x] = start;
    start += count;
  }
  return uint32_t(lower_digits >> 32) - uint32_t(lower_digits);
}

// The tile is first put in order in shared memory, so that equal digits leave side by side.
template <class Bits>
GT_DEVICE void move_by_digit(const RadixPass& p) {
  auto& shared = *reinterpret_cast<RadixTile<Bits>*>(dynamic_shared());
  if (threadIdx.x == 0) shared.tile = atomicAdd(&p.tiles_taken[p.pass], 1);
  __syncthreads();
  Tile tile = tile_at(p, shared.tile / p.tiles, shared.tile % p.tiles);
  Bits values[RADIX_ITEMS];
  read_tile(values, p.source, tile);
  bool has_digit = threadIdx.x < RADIX;
  const uint32_t* totals = p.totals + (int64_t(tile.row) * p.passes + p.pass) * RADIX;
  uint32_t in_row = has_digit ? totals[threadIdx.x] : 0;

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
  uint32_t in_tile = 0;
  for (int warp = 0; has_digit && warp < WARPS; ++warp) in_tile += shared.starts[warp][threadIdx.x];
  volatile uint64_t* note = p.notes + int64_t(shared.tile) * RADIX + threadIdx.x;
  if (has_digit) *note = stamp(p, false) | in_tile;
  uint32_t move = find_starts(shared, in_tile, in_row);
  __syncthreads();

  GT_UNROLL
  for (int i = 0; i < RADIX_ITEMS; ++i) {
    uint32_t place = starts[ranked[i] % RADIX] + ranked[i] / RADIX;
    shared.values[place] = values[i];
    if (p.order) shared.order[place] = order[i];
  }
  if (has_digit) {
    uint32_t before = count_before(p, note, tile.number);
    *note = stamp(p, true) | uint32_t(before + in_tile);
    shared.moves[threadIdx.x] = move + before;
  }
  __syncthreads();
  bool is_last = p.pass == p.passes - 1;
  for (int place = threadIdx.x; place < tile.size; place += RADIX_THREADS) {
    Bits value = shared.values[place];
    int64_t to = tile.row_start + uint32_t(place + shared.moves[digit_of(p, value)]);
    if (p.values) reinterpret_cast<Bits*>(p.values)[to] = value;
    if (p.order && is_last) reinterpret_cast<int64_t*>(p.order)[to] = shared.order[place];
    if (p.order && !is_last) reinterpret_cast<uint32_t*>(p.order)[to] = shared.order[place];
  }
}

GT_KERNEL(count_digits_4, RadixPass, RADIX_THREADS) { count_digits<uint32_t>(p); }
GT_KERNEL(count_digits_8, RadixPass, RADIX_THREADS) { count_digits<uint64_t>(p); }
GT_KERNEL(move_by_digit_4, RadixPass, RADIX_THREADS, 2) { move_by_digit<uint32_t>(p); }
GT_KERNEL(move_by_digit_8, RadixPass, RADIX_THREADS, 2) { move_by_digit<uint64_t>(p); }
