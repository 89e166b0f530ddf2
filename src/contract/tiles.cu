// A matrix product on the float64 tensor cores, whose rows, columns and terms are each any group of
// strided axes.
//
// A warp takes a tile of the result, and loads its fragments straight from global memory. Each is a
// patch of 8 x 4 elements, which fills its 32-byte sectors whichever way the operand lies, so
// nothing is staged in shared memory. Single precision is widened as it is loaded.
//
// for GT_TYPE in float32 float64 complex64 complex128

#include "common/warp.cuh"
#include "contract/fragments.cuh"

// Where a tile lies. Lane l holds the offsets of row l and of column l, or of the last there is.
struct Tile {
  int64_t a_row, out_row;
  int64_t b_column, out_column;
  uint32_t rows, columns;  // how many are left from its corner on
};

template <int Rows, int Columns>
GT_DEVICE Tile locate_tile(const TilesParams& p, uint32_t index, uint32_t lane) {
  const Divisor& fast = p.rows_first ? p.row_tiles : p.column_tiles;
  const Divisor& slow = p.rows_first ? p.column_tiles : p.row_tiles;
  uint32_t rest = quotient(index, fast);
  uint32_t batch = quotient(rest, slow);
  uint32_t along_fast = index - rest * uint32_t(fast.extent);
  uint32_t along_slow = rest - batch * uint32_t(slow.extent);
  uint32_t row = (p.rows_first ? along_fast : along_slow) * Rows;
  uint32_t column = (p.rows_first ? along_slow : along_fast) * Columns;

  Offsets<2> of_row = offsets_at(group_at<2>(p.axes, 0), min(row + lane, p.rows - 1));
  Offsets<2> of_column =
      offsets_at(group_at<2>(p.axes, p.columns_at), min(column + lane, p.columns - 1));
  Offsets<3> of_batch = {};
  if (batch) of_batch = offsets_at(group_at<3>(p.axes, p.batch_at), batch);
  return {of_row.of[0] + of_batch.of[0],
          of_row.of[1] + of_batch.of[2],
          of_column.of[0] + of_batch.of[1],
          of_column.of[1],
          p.rows - row,
          p.columns - column};
}

// Sums the terms from `first` to `stop`, with the loads of 4 * Steps of them in flight. Finding
// their offsets `Ahead` saves time, but takes registers.
template <int Rows, int Columns, int Steps, bool Ahead>
GT_DEVICE Sums<Rows, Columns> sum_terms(const TilesParams& p, const Tile& tile, uint32_t first,
                                        uint32_t stop, uint32_t lane) {
  const char* a_rows[Rows / 8];
  const char* b_columns[Columns / 8];
  GT_UNROLL
  for (int i = 0; i < Rows / 8; ++i) a_rows[i] = p.data.a + shuffle(tile.a_row, 8 * i + lane / 4);
  // Dealing out the columns as 0 4 1 5 2 6 3 7 gives neighbouring lanes neighbouring sums: sum
  // [i][j][part][h] is then of column 8j + 4h + lane % 4.
  uint32_t column = lane / 8 + (lane & 4);
  GT_UNROLL
  for (int j = 0; j < Columns / 8; ++j) {
    b_columns[j] = p.data.b + shuffle(tile.b_column, 8 * j + column);
  }

  const auto& terms = group_at<2>(p.axes, p.terms_at);
  // Over several axes, each lane finds one term's offsets, and `used` of those have been loaded.
  Offsets<2> mine = {};
  if (Ahead) mine = offsets_at(terms, first + lane);
  uint32_t used = 0;
  Sums<Rows, Columns> sums = {};
  wait_for_predecessor();
  GT_NO_UNROLL
  for (; first < stop; first += 4 * Steps) {
    Offsets<2> offsets[Steps];
    if (terms.rank == 1) {
      GT_UNROLL
      for (int step = 0; step < Steps; ++step) {
        uint32_t term = first + 4 * step + lane % 4;
        offsets[step] = {{term * terms.axis[0].stride[0], term * terms.axis[0].stride[1]}};
      }
    } else {
      if (!Ahead) {
        mine = offsets_at(terms, first + lane);
        used = 0;
      }
      GT_UNROLL
      for (int step = 0; step < Steps; ++step, used += 4) {
        offsets[step] = shuffle(mine, used + lane % 4);
      }
    }

    T a[Steps][Rows / 8] = {};
    T b[Steps][Columns / 8] = {};
    GT_UNROLL
    for (int step = 0; step < Steps; ++step) {
      if (first + 4 * step + lane % 4 < stop) {
        GT_UNROLL
        for (int i = 0; i < Rows / 8; ++i)
          a[step][i] = element_at<T>(a_rows[i] + offsets[step].of[0]);
        GT_UNROLL
        for (int j = 0; j < Columns / 8; ++j) {
          b[step][j] = element_at<T>(b_columns[j] + offsets[step].of[1]);
        }
      }
    }
    if (Ahead && used == WARP_SIZE && first + 4 * Steps < stop) {
      mine = offsets_at(terms, first + 4 * Steps + lane);
      used = 0;
    }
    GT_UNROLL
    for (int step = 0; step < Steps; ++step) {
      if (step == 0 || first + 4 * step < stop) multiply(sums, a[step], b[step]);
    }
  }
  return sums;
}

// The whole warp must call this.
template <int Columns>
GT_DEVICE void store_sum(const TilesParams& p, const Tile& tile, uint32_t number, const Sum& sum,
                         uint32_t lane) {
  uint32_t row = number / (Columns / 4) * 8 + lane / 4;
  uint32_t column = number % (Columns / 4) * 4 + lane % 4;
  int64_t offset = shuffle(tile.out_row, row) + shuffle(tile.out_column, column);
  if (row < tile.rows && column < tile.columns) set_element(p.data.out + offset, narrowed(sum));
}

template <int Rows, int Columns>
GT_DEVICE void store_tile(const TilesParams& p, const Tile& tile, const Sums<Rows, Columns>& sums,
                          uint32_t lane) {
  char* rows[Rows / 8];
  GT_UNROLL
  for (int i = 0; i < Rows / 8; ++i) rows[i] = p.data.out + shuffle(tile.out_row, 8 * i + lane / 4);
  GT_UNROLL
  for (int j = 0; j < Columns / 4; ++j) {
    uint32_t column = 4 * j + lane % 4;
    int64_t offset = shuffle(tile.out_column, column);
    GT_UNROLL
    for (int i = 0; i < Rows / 8; ++i) {
      if (8 * i + lane / 4 < tile.rows && column < tile.columns) {
        set_element(rows[i] + offset, narrowed(sum_at(sums, i * (Columns / 4) + j)));
      }
    }
  }
}

template <int Rows, int Columns, int Steps, bool Ahead = false>
GT_DEVICE void tiles(const TilesParams& p) {
  constexpr int COUNT = Sums<Rows, Columns>::COUNT;
  constexpr int SIZE = Rows * Columns;
  uint32_t lane = threadIdx.x % WARP_SIZE;
  uint32_t warp = threadIdx.x / WARP_SIZE;
  uint32_t sharers = 1 << p.share_bits;
  uint32_t share = warp & (sharers - 1);
  uint32_t split = quotient(blockIdx.x, p.groups);
  uint32_t group = blockIdx.x - split * uint32_t(p.groups.extent);
  uint32_t index = (group * (blockDim.x / WARP_SIZE) + warp) >> p.share_bits;

  // A warp with no tile must still reach the barriers.
  Tile tile = locate_tile<Rows, Columns>(p, min(index, p.tiles - 1), lane);
  if (index >= p.tiles) tile.rows = 0;
  uint32_t first = (split * sharers + share) * p.terms_per_warp;
  uint32_t stop = tile.rows ? min(first + p.terms_per_warp, p.terms) : 0;
  Sums<Rows, Columns> sums = sum_terms<Rows, Columns, Steps, Ahead>(p, tile, first, stop, lane);
  release_successor();
  if (sharers == 1 && p.splits == 1) return store_tile(p, tile, sums, lane);

  Sum* shares = reinterpret_cast<Sum*>(dynamic_shared()) + (warp - share) * SIZE + lane;
  GT_UNROLL
  for (int number = 0; number < COUNT; ++number) {
    shares[share * SIZE + number * WARP_SIZE] = sum_at(sums, number);
  }
  __syncthreads();

  auto total = [](const Sum* parts, uint32_t count) {
    Sum sum = {};
    for (uint32_t each = 0; each < count; ++each) add(sum, parts[each * SIZE]);
    return sum;
  };
  Sum* partials = reinterpret_cast<Sum*>(p.data.partials) + index * p.splits * SIZE + lane;
  GT_NO_UNROLL
  for (uint32_t number = share; number < COUNT; number += sharers) {
    Sum sum = total(shares + number * WARP_SIZE, sharers);
    if (p.splits == 1) {
      store_sum<Columns>(p, tile, number, sum, lane);
    } else {
      partials[split * SIZE + number * WARP_SIZE] = sum;
    }
  }
  if (p.splits == 1 || !arrives_last(p.data.arrivals + group, p.splits)) return;
  GT_NO_UNROLL
  for (uint32_t number = share; number < COUNT; number += sharers) {
    store_sum<Columns>(p, tile, number, total(partials + number * WARP_SIZE, p.splits), lane);
  }
}

// The planner knows these shapes. A complex tile of 32 rows has half the columns of a real one.
GT_EAGER_KERNEL(tiles_0, TilesParams, 512) { tiles<16, 8, 8 / PARTS>(p); }

GT_EAGER_KERNEL(tiles_1, TilesParams, 512) { tiles<16, 16, 4 - 2 * (sizeof(T) == 16)>(p); }

GT_EAGER_KERNEL(tiles_2, TilesParams, 512) { tiles<32, 16 / PARTS, 4 / PARTS, true>(p); }

// Three blocks of 128 threads fit in up to 168 registers each. A spill cost float64 a third of its
// speed.
GT_EAGER_KERNEL(tiles_3, TilesParams, 256) { tiles<32, 32 / PARTS, 4 / PARTS>(p); }
