// Running sums and products along one axis of any layout.
//
// for GT_OPERATION in sums products

#include "common/offsets.cuh"
#include "common/prefix.cuh"
#include "scan/scan.h"
#include "scan/totals.cuh"

// Joins, in order, the totals of the lanes up to this one on its line.
template <class Op, class Total>
GT_DEVICE Total scan_lanes(Total total, int line_bits) {
  GT_NO_UNROLL
  for (int step = 1 << line_bits; step < WARP_SIZE; step *= 2) {
    Total earlier = shuffle(total, lane_id() - step);
    if (lane_id() >= step) total = Op::join(earlier, total);
  }
  return total;
}

template <class T>
GT_DEVICE void scan(const Scan& p) {
  using Op = GT_OPERATION<T>;
  using Total = typename Op::Total;
  constexpr int ITEMS = SCAN_LANE_BYTES / sizeof(T);
  using Items = Vector<T, ITEMS>;
  static_assert(sizeof(Total) <= SCAN_TOTAL_BYTES);

  int64_t warp = (int64_t(blockIdx.x) * SCAN_THREADS + threadIdx.x) / WARP_SIZE;
  int64_t chunk = warp / p.line_groups;
  if (chunk >= p.chunks) return;
  int across = 1 << p.line_bits;
  int team = WARP_SIZE >> p.line_bits;
  int member = lane_id() >> p.line_bits;
  int last_member = lane_id() | (WARP_SIZE - across);
  int64_t line = (warp - chunk * p.line_groups) * across + (lane_id() & (across - 1));
  bool active = line < p.lines;
  auto offsets = offsets_at(p.axes, active ? line : 0);
  char* out = p.out + offsets.of[0];
  const char* source = p.source + offsets.of[1];
  Total* totals = reinterpret_cast<Total*>(p.totals) + (active ? line : 0) * p.chunks;

  Total carry = Op::empty();
  if (chunk && !p.totals_only) {
    for (int k = member; k < chunk; k += team) carry = Op::join(carry, totals[k]);
    carry = shuffle(scan_lanes<Op>(carry, p.line_bits), last_member);
  }

  int64_t end = (chunk + 1) * p.chunk_length < p.length ? (chunk + 1) * p.chunk_length : p.length;
  GT_NO_UNROLL
  for (int64_t start = chunk * p.chunk_length; start < end; start += team * ITEMS) {
    int64_t first = start + member * ITEMS;
    int count = !active || first >= end ? 0 : first + ITEMS <= end ? ITEMS : end - first;
    bool whole = p.in_vectors && count == ITEMS;
    Items items = {};
    if (whole) {
      items = load<Items>(source + first * sizeof(T));
    } else {
      GT_UNROLL
      for (int i = 0; i < ITEMS; ++i) {
        if (i < count) items.at[i] = load<T>(source + (first + i) * p.source_stride);
      }
    }

    Total running[ITEMS];
    GT_UNROLL
    for (int i = 0; i < ITEMS; ++i) {
      running[i] = i < count ? Op::from(items.at[i]) : Op::empty();
      if (i) running[i] = Op::join(running[i - 1], running[i]);
    }
    Total through = Op::join(carry, scan_lanes<Op>(running[ITEMS - 1], p.line_bits));
    Total before = shuffle(through, lane_id() - across);
    if (member == 0) before = carry;
    carry = shuffle(through, last_member);
    if (p.totals_only) continue;

    GT_UNROLL
    for (int i = 0; i < ITEMS; ++i) items.at[i] = Op::result(Op::join(before, running[i]));
    if (whole) {
      *reinterpret_cast<Items*>(out + first * sizeof(T)) = items;
    } else {
      GT_UNROLL
      for (int i = 0; i < ITEMS; ++i) {
        if (i < count) *reinterpret_cast<T*>(out + (first + i) * p.out_stride) = items.at[i];
      }
    }
  }
  if (p.totals_only && active && member == 0) totals[chunk] = carry;
}

GT_KERNEL(scan_int64, Scan, SCAN_THREADS) { scan<int64>(p); }
GT_KERNEL(scan_float32, Scan, SCAN_THREADS) { scan<float32>(p); }
GT_KERNEL(scan_float64, Scan, SCAN_THREADS) { scan<float64>(p); }
GT_KERNEL(scan_complex64, Scan, SCAN_THREADS) { scan<complex64>(p); }
GT_KERNEL(scan_complex128, Scan, SCAN_THREADS) { scan<complex128>(p); }
