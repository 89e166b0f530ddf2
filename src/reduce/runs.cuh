// The kernels in which a thread works on one output at a time: `strided` for any layout, `rows`
// for reading whole vectors along the reduced axis, and `converted` for any dtype.
#pragma once

#include "reduce/teams.cuh"

// Reads elements as they are, `Width` at a time.
template <class T, int Width>
struct Direct {
  static constexpr int WIDTH = Width;
  using Loaded = Word<sizeof(T) * Width>;

  // Each thread needs about 64 bytes in flight to keep the memory busy.
  static constexpr int BATCH = sizeof(Loaded) < 4 ? 16 : 64 / sizeof(Loaded);

  // Testing each load against the end of the run doubles the instructions for single elements.
  static constexpr bool UNCHECKED_BATCHES = Width == 1;

  template <int Batch>
  static GT_DEVICE void read(Loaded (&batch)[Batch], DType, const char* address, int64_t stride,
                             int count) {
    GT_UNROLL
    for (int i = 0; i < Batch; ++i, address += stride) {
      if (i < count) batch[i] = load<Loaded>(address);
    }
  }
};

// Reads elements of any dtype as T.
template <class T>
struct Converted {
  static constexpr int WIDTH = 1;
  static constexpr int BATCH = is_complex<T> ? 4 : 8;
  static constexpr bool UNCHECKED_BATCHES = false;
  using Loaded = T;

  template <int Batch>
  static GT_DEVICE void read(T (&batch)[Batch], DType dtype, const char* address, int64_t stride,
                             int count) {
    // Reading the last element again spares a branch for each load in each dtype's code.
    const char* addresses[Batch];
    GT_UNROLL
    for (int i = 0; i < Batch; ++i) addresses[i] = address + (i < count ? i : count - 1) * stride;
    visit_dtype(dtype, [&](auto zero) {
      GT_UNROLL
      for (int i = 0; i < Batch; ++i) batch[i] = convert<T>(load<decltype(zero)>(addresses[i]));
    });
  }
};

// Element k of a load.
template <class Op, class Loaded>
GT_DEVICE auto unpack(const ReduceParams& p, Loaded loaded, int k = 0) {
  using T = typename Op::Element;
  if constexpr (Op::MASKED) loaded = masked(loaded, p.keep, p.flip);
  if constexpr (sizeof(T) == 1 && sizeof(Loaded) >= 4) {
    // One instruction, where the compiler would shift and then mask.
    auto words = reinterpret<Vector<uint32_t, sizeof(Loaded) / 4>>(loaded);
    uint32_t byte = __byte_perm(words.at[k / 4], 0, 0x4440 + k % 4);
    if (byte > 0xff) __builtin_unreachable();
    return byte;
  } else {
    return reinterpret<Vector<T, sizeof(Loaded) / sizeof(T)>>(loaded).at[k];
  }
}

// A thread's progress along one run.
template <class Op, class Reader>
struct Walker {
  const char* source;
  const char* other;
  typename Op::Partial partial;
  int done;

  // Issues `count` loads, up to Batch, before it uses any.
  template <int Batch>
  GT_DEVICE void take(const ReduceParams& p, int count) {
    constexpr int WIDTH = Reader::WIDTH;
    typename Reader::Loaded xs[Batch] = {};
    typename Reader::Loaded ys[Batch] = {};
    Reader::read(xs, p.source_dtype, source, p.step[SOURCE], count);
    if constexpr (Op::PAIRED) Reader::read(ys, p.other_dtype, other, p.step[OTHER], count);
    GT_UNROLL
    for (int i = 0; i < Batch; ++i) {
      if (i >= count) continue;
      GT_UNROLL
      for (int k = 0; k < WIDTH; ++k) {
        if constexpr (Op::PAIRED) {
          Op::add(partial, unpack<Op>(p, xs[i], k), unpack<Op>(p, ys[i], k));
        } else {
          Op::add(partial, unpack<Op>(p, xs[i], k), (done | i) * WIDTH + k);
        }
      }
    }
    source += Batch * p.step[SOURCE];
    if constexpr (Op::PAIRED) other += Batch * p.step[OTHER];
    done += Batch;
  }
};

// The state of `count` loads that start `at` these offsets.
template <class Op, class Reader, int Batch = Reader::BATCH / (Op::PAIRED ? 2 : 1)>
GT_DEVICE typename Op::State walk(const ReduceParams& p, Offsets<3> at, int count) {
  constexpr int WIDTH = Reader::WIDTH;
  const char* other = Op::PAIRED ? p.other + at.of[OTHER] : nullptr;
  Walker<Op, Reader> walker = {p.source + at.of[SOURCE], other, Op::start(), 0};
  if constexpr (Reader::UNCHECKED_BATCHES) {
    GT_NO_UNROLL
    while (walker.done + Batch <= count) walker.template take<Batch>(p, Batch);
  }
  constexpr int CHECKED_BATCH = Batch < 8 ? Batch : 8;
  GT_NO_UNROLL
  while (walker.done < count) walker.template take<CHECKED_BATCH>(p, count - walker.done);
  return Op::widen(p, walker.partial, count * WIDTH, [&](uint32_t step) {
    return uint64_t(at.of[INDEX] + step / WIDTH * p.step[INDEX] + step % WIDTH * p.stride[INDEX]);
  });
}

GT_DEVICE Offsets<3> along_run(const ReduceParams& p, Offsets<3> at, int64_t elements) {
  at.of[SOURCE] += elements * p.stride[SOURCE];
  at.of[OTHER] += elements * p.stride[OTHER];
  return at;
}

// Adds one run to `state`. `at` holds its phase and the offsets of its row.
template <class Op, class Reader, class State>
GT_DEVICE State add_run(const ReduceParams& p, State state, Offsets<3> at) {
  using T = typename Op::Element;
  constexpr int WIDTH = Reader::WIDTH;
  uint64_t phase = at.of[PHASE];
  if constexpr (WIDTH == 1) {
    int count = p.length + (phase < p.longer);
    return Op::merge(state, walk<Op, Reader>(p, along_run(p, at, phase), count));
  } else {
    // The elements before a row's first aligned vector and after its last are read singly.
    uint32_t head = -uint32_t(uint64_t(p.source) + at.of[SOURCE]) % VECTOR_BYTES / sizeof(T);
    uint32_t tail = uint32_t(p.extent - head) % WIDTH;
    bool loses_vector = head + tail >= WIDTH;
    int count = p.length + (phase + loses_vector < p.longer);
    Offsets<3> body = along_run(p, at, head + phase * WIDTH);
    state = Op::merge(state, walk<Op, Reader>(p, body, count));
    GT_NO_UNROLL
    for (uint64_t edge = phase; edge < head + tail; edge += p.phases) {
      Offsets<3> single = along_run(p, at, edge < head ? edge : p.extent - (head + tail) + edge);
      state = Op::merge(state, walk<Op, Direct<T, 1>, 1>(p, single, 1));
    }
    return state;
  }
}

template <class Op, class Reader>
GT_DEVICE void reduce_runs(const ReduceParams& p) {
  Seat seat = seat_of_thread(p);
  Share share = share_of_block(p);
  GT_NO_UNROLL
  for (uint64_t tile = share.first_tile; tile < p.tiles; tile += gridDim.x) {
    uint64_t output = tile * seat.outputs + seat.output;
    auto state = empty_state<Op>(p);
    Offsets<3> kept = {};
    if (output < p.outputs) {
      kept = locate(kept_axes(p), output);
      uint64_t run = share.split * seat.members + seat.member;
      GT_NO_UNROLL
      for (; run < p.runs; run += share.splits * seat.members) {
        Offsets<3> at = locate(run_axes(p), run);
        at.of[SOURCE] += kept.of[SOURCE];
        if constexpr (Op::PAIRED) at.of[OTHER] += kept.of[OTHER];
        state = add_run<Op, Reader>(p, state, at);
      }
    }
    if (join_team<Op>(p, seat, share, state) && output < p.outputs) {
      Op::finish(p, p.out + kept.of[OUTPUT], state);
    }
  }
}

#define GT_CONVERTED_KERNEL(name, Op)                    \
  GT_KERNEL(name, ReduceParams, REDUCE_MAX_THREADS, 2) { \
    reduce_runs<Op, Converted<Op::Element>>(p);          \
  }
