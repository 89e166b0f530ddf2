// A matrix product on the float64 tensor cores, for strided operands that are too large for
// tiles.cu to keep reloading.
//
// A block takes a tile of the result. It gathers a panel of each operand, 128 bytes of terms deep,
// into shared memory while it multiplies earlier ones, and the tile leaves through shared memory
// too. So each of the three tensors is walked along whichever way it lies.
//
// for GT_TYPE in float32 float64 complex64 complex128

#include "common/warp.cuh"
#include "contract/fragments.cuh"
#include "contract/staging.cuh"

constexpr int DEPTH = PANEL_LINE_BYTES / sizeof(T);
constexpr int TERM_LANES = PANEL_TERM_LANES(sizeof(T));
constexpr int LINES_PER_PASS = PANEL_THREADS / TERM_LANES;

using WarpSums = Sums<PANEL_WARP_ROWS, PANEL_WARP_COLUMNS / PARTS>;

// A panel has a line for each row or column. The line number's low bits, reversed, flip the high
// bits of the place in it, so a patch of any shape falls in different banks.
GT_DEVICE uint32_t place_in_panel(uint32_t line, uint32_t term) {
  uint32_t flips = __brev(line) >> 25 & (PANEL_LINE_BYTES - max(uint32_t(sizeof(T)), 8u));
  return line * PANEL_LINE_BYTES + (term * uint32_t(sizeof(T)) ^ flips);
}

GT_DEVICE ElementOffsets element_offsets(const PanelsParams& p, uint32_t axes_at, uint32_t index) {
  Offsets<2> bytes = offsets_at(group_at<2>(p.axes, axes_at), index);
  return {{int32_t(bytes.of[0] / int(sizeof(T))), int32_t(bytes.of[1] / int(sizeof(T)))}};
}

// This thread's share of every panel of one operand: the same terms of several lines.
template <int MostLines>
struct Gatherer {
  static constexpr int PASSES = MostLines / LINES_PER_PASS;
  int32_t offset[PASSES];
  int32_t lines_left;
  uint32_t term;
  uint32_t place;

  // Thread numbers hold, from the lowest bit up: a line, a term, and more of the line.
  GT_DEVICE Gatherer(const ElementOffsets* table, uint32_t lines, uint32_t low_bits) {
    uint32_t high = threadIdx.x >> low_bits;
    uint32_t line = high / TERM_LANES << low_bits | (threadIdx.x & ((1 << low_bits) - 1));
    term = high % TERM_LANES;
    place = place_in_panel(line, term);
    lines_left = lines - line;
    GT_UNROLL
    for (int i = 0; i < PASSES; ++i) offset[i] = table[line + i * LINES_PER_PASS].of[0];
  }

  // Lines beyond the edge stay unset: their sums are never stored.
  GT_DEVICE void start(uint32_t panel, const char* data, const ElementOffsets* terms, int operand,
                       uint32_t terms_left) const {
    GT_UNROLL
    for (int more = 0; more < DEPTH; more += TERM_LANES) {
      const T* source = reinterpret_cast<const T*>(data) + terms[term + more].of[operand];
      uint32_t target = (panel + place) ^ more * uint32_t(sizeof(T));
      GT_UNROLL
      for (int i = 0; i < PASSES; ++i) {
        if (i * LINES_PER_PASS < lines_left) {
          start_copy(target + i * LINES_PER_PASS * PANEL_LINE_BYTES, source, offset[i],
                     term + more < terms_left);
        }
      }
    }
  }
};

// `place` is that of this lane's element of the first fragment.
template <int Count>
GT_DEVICE void read_fragments(T (&fragments)[Count], uint32_t place, int step) {
  GT_UNROLL
  for (int i = 0; i < Count; ++i) {
    uint32_t flips = place_in_panel(i % 2 * 8, 4 * step) - i % 2 * 8 * PANEL_LINE_BYTES;
    fragments[i] = *shared_pointer<T>((place ^ flips) + 8 * i * PANEL_LINE_BYTES);
  }
}

// Multiplies one pair of panels, for a warp that has `fragments` * 8 columns.
template <int Most = PANEL_WARP_COLUMNS / PARTS / 8>
GT_DEVICE void multiply_panels(WarpSums& sums, uint32_t fragments, uint32_t a_place,
                               uint32_t b_place, uint32_t terms_left) {
  auto add_step = [&](int step) {
    T a[PANEL_WARP_ROWS / 8], b[Most];
    read_fragments(a, a_place, step);
    read_fragments(b, b_place, step);
    multiply(sums, a, b);
  };
  // Unrolled, complex steps would spill, and each is long enough by itself.
  if (fragments == Most && terms_left >= DEPTH && PARTS == 1) {
    GT_UNROLL
    for (int step = 0; step < DEPTH / 4; ++step) add_step(step);
  } else if (fragments == Most) {
    GT_NO_UNROLL
    for (int step = 0; 4 * step < min(terms_left, DEPTH); ++step) add_step(step);
  } else if constexpr (Most > 1) {
    multiply_panels<Most - 1>(sums, fragments, a_place, b_place, terms_left);
  }
}

// One direction of the tile, on its way out.
struct Side {
  const ElementOffsets* table;
  uint32_t count;
  uint32_t pitch;  // in shared memory
};

// Consecutive threads lie along `fast`. Each keeps its place on it, and steps along `slow`.
GT_DEVICE void store_tile(const PanelsParams& p, char* data, const T* tile, Side fast, Side slow,
                          uint32_t index, uint32_t split) {
  uint32_t along = threadIdx.x & ((1 << p.store_bits) - 1);
  uint32_t first = threadIdx.x >> p.store_bits;
  uint32_t step = PANEL_THREADS >> p.store_bits;
  uint32_t stop = along < fast.count ? slow.count : 0;
  T* out = reinterpret_cast<T*>(data) + fast.table[along].of[1];
  tile += along * fast.pitch;
  if (p.splits == 1) {
    for (uint32_t i = first; i < stop; i += step) {
      set_element(out + slow.table[i].of[1], element_at<T>(tile + i * slow.pitch));
    }
    return;
  }

  T* partials = reinterpret_cast<T*>(p.data.partials) + index * p.splits * p.partial_size + along;
  GT_NO_UNROLL
  for (uint32_t i = first; i < stop; i += step) {
    set_element(partials + split * p.partial_size + (i << p.store_bits), tile[i * slow.pitch]);
  }
  if (!arrives_last(p.data.arrivals + index, p.splits)) return;
  // One block reads all the splits, so it has as many loads in flight as its registers hold.
  constexpr int SPLITS = 4, TOGETHER = 8 / PARTS;
  GT_NO_UNROLL
  for (; first < stop; first += TOGETHER * step) {
    Sum totals[TOGETHER] = {};
    GT_NO_UNROLL
    for (uint32_t each = 0; each < p.splits; each += SPLITS) {
      T parts[SPLITS][TOGETHER] = {};
      GT_UNROLL
      for (int n = 0; n < SPLITS * TOGETHER; ++n) {
        uint32_t i = first + n % TOGETHER * step, part = each + n / TOGETHER;
        if (i < stop && part < p.splits) {
          parts[n / TOGETHER][n % TOGETHER] =
              element_at<T>(partials + (part * p.partial_size + (i << p.store_bits)));
        }
      }
      GT_UNROLL
      for (int n = 0; n < SPLITS * TOGETHER; ++n) {
        add(totals[n % TOGETHER], widened(parts[n / TOGETHER][n % TOGETHER]));
      }
    }
    GT_UNROLL
    for (int n = 0; n < TOGETHER; ++n) {
      uint32_t i = first + n * step;
      if (i < stop) set_element(out + slow.table[i].of[1], narrowed(totals[n]));
    }
  }
}

// Consecutive tiles share their rows.
struct Corner {
  uint32_t split, index, batch, row, column;
};

GT_DEVICE Corner locate_corner(const PanelsParams& p) {
  uint32_t rest = blockIdx.x;
  auto take = [&](const Divisor& divisor) {
    uint32_t whole = rest;
    rest = quotient(whole, divisor);
    return whole - rest * uint32_t(divisor.extent);
  };
  Corner corner;
  corner.index = take(p.tiles);
  corner.split = rest;
  rest = corner.index;
  corner.column = take(p.column_tiles) * p.tile_columns;
  corner.row = take(p.row_tiles) << p.row_bits;
  corner.batch = rest;
  return corner;
}

GT_EAGER_KERNEL(panels, PanelsParams, PANEL_THREADS, 2) {
  __shared__ PanelTables tables;
  Corner corner = locate_corner(p);
  uint32_t rows = min(p.rows - corner.row, 1u << p.row_bits);
  uint32_t columns = min(p.columns - corner.column, p.tile_columns);
  uint32_t first = corner.split * p.terms_per_split;
  uint32_t terms = min(p.terms - first, p.terms_per_split);

  // Every thread finds the offsets of one term, for many panels to come.
  auto list_terms = [&](uint32_t start) {
    uint32_t term = start + threadIdx.x;
    tables.terms[term % (2 * PANEL_THREADS)] =
        element_offsets(p, p.terms_at, first + min(term, terms - 1));
  };
  list_terms(0);
  if (threadIdx.x < PANEL_ROWS + PANEL_COLUMNS) {
    bool is_row = threadIdx.x < PANEL_ROWS;
    uint32_t line = threadIdx.x + (is_row ? corner.row : corner.column - PANEL_ROWS);
    tables.lines[threadIdx.x] = element_offsets(p, is_row ? 0 : p.columns_at, line);
  }
  Offsets<3> batch = offsets_at(group_at<3>(p.axes, p.batch_at), corner.batch);
  __syncthreads();
  Gatherer<PANEL_ROWS> of_a(tables.lines, rows, p.low_line_bits[0]);
  Gatherer<PANEL_COLUMNS / PARTS> of_b(tables.lines + PANEL_ROWS, columns, p.low_line_bits[1]);

  // Warps that share a tensor core take different columns, so uneven shares cost nothing.
  uint32_t lane = threadIdx.x % WARP_SIZE, warp = shuffle(threadIdx.x / WARP_SIZE, 0);
  uint32_t row_warp_bits = p.row_bits - 5, column_warp_bits = 3 - row_warp_bits;
  uint32_t row = (warp & ((1 << row_warp_bits) - 1)) * PANEL_WARP_ROWS;
  uint32_t all_fragments = (columns + 7) / 8, share = warp >> row_warp_bits;
  uint32_t column = (share * all_fragments >> column_warp_bits) * 8;
  uint32_t fragments = ((share + 1) * all_fragments >> column_warp_bits) - column / 8;
  if (row >= rows) fragments = 0;
  uint32_t b_panel = PANEL_LINE_BYTES << p.row_bits;
  uint32_t a_place = place_in_panel(row + lane / 4, lane % 4);
  uint32_t b_place = place_in_panel(column + lane / 4, lane % 4) + b_panel;

  wait_for_predecessor();
  WarpSums sums = {};
  constexpr uint32_t AHEAD = (PANEL_STAGES - 1) * DEPTH;
  uint32_t first_stage = aligned_shared_address(PANEL_LINE_BYTES);
  uint32_t filling = first_stage;
  // Half of a tensor core's warps multiply first, which keeps it busy while the others gather.
  bool multiplies_first = warp < 4;
  GT_NO_UNROLL
  for (uint32_t next = 0; next < terms + AHEAD; next += DEPTH) {
    if (next >= AHEAD) {
      finish_copy_groups<PANEL_STAGES - 2>();
      __syncthreads();
    }
    uint32_t oldest = filling + p.stage_bytes;
    if (oldest == first_stage + PANEL_STAGES * p.stage_bytes) oldest = first_stage;
    auto gather = [&] {
      if (next < terms) {
        const ElementOffsets* listed = tables.terms + next % (2 * PANEL_THREADS);
        of_a.start(filling, p.data.a + batch.of[0], listed, 0, terms - next);
        of_b.start(filling + b_panel, p.data.b + batch.of[1], listed, 1, terms - next);
      }
    };
    if (!multiplies_first) gather();
    if (next >= AHEAD) {
      multiply_panels(sums, fragments, oldest + a_place, oldest + b_place, terms + AHEAD - next);
    }
    if (multiplies_first) gather();
    end_copy_group();
    if (next % PANEL_THREADS == 0 && next + PANEL_THREADS < terms) list_terms(next + PANEL_THREADS);
    filling = oldest;
  }

  release_successor();
  T* tile = reinterpret_cast<T*>(dynamic_shared());
  uint32_t pitch = (1 << p.row_bits) + PANEL_PADDING;
  __syncthreads();
  GT_UNROLL
  for (int number = 0; number < WarpSums::COUNT; ++number) {
    constexpr int ACROSS = PANEL_WARP_COLUMNS / PARTS / 4;
    int i = number / ACROSS, j = number % ACROSS / 2, h = number % 2;
    T* mine = tile + (column + 8 * j + lane % 4 * 2 + h) * pitch + row + 8 * i + lane / 4;
    if (j < fragments) set_element(mine, narrowed(sum_at(sums, number)));
  }
  __syncthreads();
  Side down = {tables.lines, rows, 1}, across = {tables.lines + PANEL_ROWS, columns, pitch};
  store_tile(p, p.data.out + batch.of[2], tile, p.stores_down ? down : across,
             p.stores_down ? across : down, corner.index, corner.split);
}
