// A large tensor `a` against a small one `b`, such as a gate, at the speed of a copy.
//
// The planner cuts `a` into boxes that hold all the summed axes, and the fastest axes of both `a`
// and the result. A block reads a box in the memory order of `a`, multiplies in shared memory, and
// writes in the memory order of the result. All boxes have one shape, so a thread works out its
// elements' places once, and then spends almost nothing on indices at any rank.
//
// for GT_TYPE in float32 float64 complex64 complex128

#include "contract/shared.cuh"

using T = GT_TYPE;
using Columns = Vector<T, STREAM_COLUMNS>;

constexpr int ROWS = STREAM_ROWS(sizeof(T));
constexpr int ELEMENTS = STREAM_BOX_ELEMENTS(sizeof(T)) / STREAM_THREADS;

// Skipping an element after each 128 bytes keeps strided rows in different banks.
GT_DEVICE uint32_t skewed(uint32_t row) { return row + row / (128 / sizeof(T)); }

// This thread's elements of a box. The planner keeps their offsets from its centre within 32 bits.
struct Elements {
  int32_t offset[ELEMENTS];  // in elements
  uint32_t position[ELEMENTS];
  uint32_t count;
};

GT_DEVICE Elements locate_elements(const StreamParams& p, uint32_t axes_at, uint32_t lines,
                                   uint32_t centre) {
  const auto& axes = group_at<2>(p.axes, axes_at);
  uint32_t size = lines * p.rows;
  Elements mine = {};
  mine.count = (size + STREAM_THREADS - 1 - threadIdx.x) / STREAM_THREADS;
  uint32_t rest[ELEMENTS];
  GT_UNROLL
  for (int i = 0; i < ELEMENTS; ++i) rest[i] = threadIdx.x + i * STREAM_THREADS;
  // Unlike offsets_at, this reads each axis once for all the elements, which shortens small calls.
  GT_NO_UNROLL
  for (int k = 0; k < axes.rank; ++k) {
    const Axis<2>& axis = axes.axis[k];
    GT_UNROLL
    for (int i = 0; i < ELEMENTS; ++i) {
      uint32_t next = quotient(rest[i], axis.divisor);
      uint32_t steps = rest[i] - next * uint32_t(axis.divisor.extent);
      mine.offset[i] += steps * uint32_t(axis.stride[0]);
      mine.position[i] += steps * uint32_t(axis.stride[1]);
      rest[i] = next;
    }
  }
  GT_UNROLL
  for (int i = 0; i < ELEMENTS; ++i) {
    uint32_t place = mine.position[i];
    mine.offset[i] -= centre;
    mine.position[i] = place / STREAM_LINE * p.pitch + skewed(place % STREAM_LINE);
  }
  return mine;
}

GT_DEVICE Offsets<2> locate_box(const StreamParams& p, uint32_t box) {
  Offsets<2> start = {};
  GT_UNROLL
  for (int k = 0; k < 2; ++k) {
    const StreamCut& cut = p.cuts[k];
    uint32_t next = quotient(box, cut.pieces);
    uint32_t piece = box - next * uint32_t(cut.pieces.extent);
    bool is_last = piece + 1 == uint32_t(cut.pieces.extent);
    GT_UNROLL
    for (int i = 0; i < 2; ++i) start.of[i] += is_last ? cut.last[i] : piece * cut.step[i];
    box = next;
  }
  Offsets<2> more = offsets_at(group_at<2>(p.axes, p.boxes_at), box);
  return {{start.of[0] + more.of[0], start.of[1] + more.of[1]}};
}

// `small` is [term][chunk of columns]; `in` and `out` are [term or column][row]. A thread takes one
// row from each of ROWS bands. The pitch leaves room for a last band that is one row short.
GT_DEVICE void multiply(const StreamParams& p, const Columns* small, const T* in, T* out,
                        uint32_t chunks) {
  uint32_t band = uint32_t(p.band.extent);
  GT_NO_UNROLL
  for (uint32_t item = threadIdx.x; item < band * chunks; item += STREAM_THREADS) {
    uint32_t chunk = quotient(item, p.band);
    uint32_t rows[ROWS];
    GT_UNROLL
    for (int i = 0; i < ROWS; ++i) rows[i] = skewed(item - chunk * band + i * band);
    Columns sums[ROWS] = {};
    auto add_term = [&](uint32_t term) {
      Columns y = small[term * chunks + chunk];
      GT_UNROLL
      for (int i = 0; i < ROWS; ++i) {
        T x = in[term * p.pitch + rows[i]];
        GT_UNROLL
        for (int j = 0; j < STREAM_COLUMNS; ++j) {
          sums[i].at[j] = multiply_add(x, y.at[j], sums[i].at[j]);
        }
      }
    };
    if (p.terms % 2) add_term(0);
    GT_NO_UNROLL
    for (uint32_t term = p.terms % 2; term < p.terms; term += 2) {
      add_term(term);
      add_term(term + 1);
    }
    GT_UNROLL
    for (int j = 0; j < STREAM_COLUMNS; ++j) {
      uint32_t column = chunk * STREAM_COLUMNS + j;
      GT_UNROLL
      for (int i = 0; i < ROWS; ++i) {
        if (column < p.columns) out[column * p.pitch + rows[i]] = sums[i].at[j];
      }
    }
  }
}

GT_EAGER_KERNEL(stream, StreamParams, STREAM_THREADS, 3) {
  uint32_t chunks = (p.columns + STREAM_COLUMNS - 1) / STREAM_COLUMNS;
  Columns* small = reinterpret_cast<Columns*>(dynamic_shared());
  T* in = reinterpret_cast<T*>(small + p.terms * chunks);
  T* out = in + p.terms * p.pitch;

  Elements loads = locate_elements(p, 0, p.terms, uint32_t(p.centre[0]));
  Elements stores = locate_elements(p, p.store_at, p.columns, uint32_t(p.centre[1]));
  T loaded[ELEMENTS] = {};
  auto start_loads = [&](Offsets<2> start) {
    const T* source = reinterpret_cast<const T*>(p.data.a + start.of[0]) + p.centre[0];
    GT_UNROLL
    for (int i = 0; i < ELEMENTS; ++i) {
      if (i < loads.count) loaded[i] = element_at<T>(source + afresh(loads.offset[i]));
    }
    return reinterpret_cast<T*>(p.data.out + start.of[1]) + p.centre[1];
  };
  Offsets<2> first = locate_box(p, blockIdx.x);
  wait_for_predecessor();
  T* next_target = start_loads(first);

  // The spare columns of the last chunk stay unset: their sums are never stored.
  GT_NO_UNROLL
  for (uint32_t i = threadIdx.x; i < p.terms * p.columns; i += STREAM_THREADS) {
    Offsets<2> element = offsets_at(group_at<2>(p.axes, p.small_at), i);
    reinterpret_cast<T*>(small)[element.of[1]] = element_at<T>(p.data.b + element.of[0]);
  }

  GT_NO_UNROLL
  for (uint32_t box = blockIdx.x; box < p.boxes; box += gridDim.x) {
    GT_UNROLL
    for (int i = 0; i < ELEMENTS; ++i) {
      if (i < loads.count) in[loads.position[i]] = loaded[i];
    }
    T* target = next_target;
    if (box + gridDim.x >= p.boxes) release_successor();
    if (box + gridDim.x < p.boxes) next_target = start_loads(locate_box(p, box + gridDim.x));
    __syncthreads();
    multiply(p, small, in, out, chunks);
    __syncthreads();
    GT_UNROLL
    for (int i = 0; i < ELEMENTS; ++i) {
      if (i < stores.count) set_element(target + afresh(stores.offset[i]), out[stores.position[i]]);
    }
  }
}
