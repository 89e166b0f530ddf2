// The first steps of bidiagonalise.cuh, for a square matrix that is streamed.
//
// A step's right reflection waits for the next step's sweep, so that there is only one.
#pragma once

#include "factor/records.cuh"
#include "factor/stream.cuh"

template <class Stream>
class StreamBidiagonaliser {
  using T = typename Stream::T;
  using Column = typename Stream::Column;
  using Mail = StepMail<T, Stream::ROWS>;
  enum : int { NEXT_COLUMN, TOTAL, FIRST_PARTIAL };  // the vectors of the mail
  static constexpr int SLOTS = Stream::SLOTS;
  static constexpr int PANELS = (Stream::ROWS + MAX_SQUARE_ROWS - 1) / MAX_SQUARE_ROWS;

  // Steps, or the turns of a sweep, alternate in the arrays of two.
  struct Shared {
    typename Stream::Shared stream;
    T row_entries[2][SLOTS];  // of r
    T dots[2][Stream::GROUP][Stream::WARPS];
    T pivot_row[2][Stream::GROUP];
    T scattered[PANELS][Stream::WARPS][PANEL];
    T row_head;
    double row_squares;
  };
  static_assert(sizeof(Shared) <= STREAM_SHARED_BYTES);

  const Job& job;
  const FactorParams& p = job.p;
  Shared& shared = *reinterpret_cast<Shared*>(dynamic_shared());
  Patience patience{p.patience};
  Stream stream{job, shared.stream};
  Column column;       // the next to be reflected
  Column update = {};  // The matrix has yet to gain this times the last step's r.
  T phase = convert<T>(1.0);

 public:
  GT_DEVICE explicit StreamBidiagonaliser(const Job& job) : job(job) {}

  GT_DEVICE void run() {
    if (stream.thread < 2 * SLOTS) shared.row_entries[stream.thread % 2][stream.thread / 2] = T{};
    stream.template load<Storage::FULL>(column, patience);
    if (stream.keeps_records()) {
      if (p.resumes) phase = job.at<T>(p.sides[1].phases)[0];
      record_right_reflector(job, phase, 0, {});
    }
    for (int step = 0; step < p.stop; ++step) {
      Mail mail(job, step);
      reflect_from_left(mail, step);
      add_up_own_rows(mail, step);
      find_right_reflection(mail, step);
    }
    stream.hand_over([&](int slot, Column& entries) {
      Stream::add_multiple(entries, update, shared.row_entries[(p.stop - 1) & 1][slot]);
      if (stream.column_in(slot) != p.stop) return;
      GT_UNROLL
      for (int r = 0; r < Stream::LANE_ROWS; ++r) entries[r] = column[r];
    });
    patience.report(job);
  }

 private:
  // Also sends the block's part of A r^H, and the next column.
  GT_DEVICE void reflect_from_left(const Mail& mail, int step) {
    auto left = stream.reflect(column, step);
    double scale = -left.reflector.weight * left.reflector.weight;
    Column product = {};
    stream.sweep(step + 1, [&](int turn, int first, auto& group) {
      auto& warp_dots = shared.dots[turn & 1];
      T* pivot_row = shared.pivot_row[turn & 1];
      T dots[Stream::GROUP];
      GT_UNROLL
      for (int k = 0; k < Stream::GROUP; ++k) {
        Stream::add_multiple(group[k], update, shared.row_entries[~step & 1][first + k]);
      }
      GT_UNROLL
      for (int k = 0; k < Stream::GROUP; ++k) dots[k] = Stream::warp_dot(column, group[k]);
      GT_UNROLL
      for (int k = 0; k < Stream::GROUP; ++k) {
        if (stream.lane == 0) warp_dots[k][stream.warp] = dots[k];
        if (stream.thread == step) pivot_row[k] = group[k][0];
      }
      __syncthreads();
      T row_entries[Stream::GROUP];
      GT_UNROLL
      for (int k = 0; k < Stream::GROUP; ++k) {
        T factor = scale * tree_sum<Stream::WARPS>([&](int w) { return warp_dots[k][w]; });
        row_entries[k] = multiply_add(left.v_head, factor, pivot_row[k]);
        Stream::add_multiple(group[k], column, factor);
        Stream::add_multiple(product, group[k], conjugate(row_entries[k]));
      }
      GT_UNROLL
      for (int k = 0; k < Stream::GROUP; ++k) {
        if (stream.thread == 0) shared.row_entries[step & 1][first + k] = row_entries[k];
      }
      if (stream.column_in(first) == step + 1) stream.send(mail, NEXT_COLUMN, step, group[0]);
    });
    stream.send(mail, FIRST_PARTIAL + job.block, step, product);
    if (stream.keeps_records()) record_left_reflector(job, phase, step, left.reflector);
  }

  // Panels of rows are dealt out to the blocks, each of which adds up all partial products there.
  GT_DEVICE void add_up_own_rows(const Mail& mail, int step) {
    constexpr int GROUPS = Stream::WARPS * QUAD_SIZE;  // of threads, each with a few senders
    constexpr int SENDERS = Stream::MOST_BLOCKS / GROUPS;
    int quad = stream.lane / QUAD_SIZE;
    auto row = [&](int panel) { return stream.column_in(panel) * PANEL + quad; };
    auto in_play = [&](int panel) { return step <= row(panel) && row(panel) < p.order; };
    auto sender = [&](int k) {
      return k % SENDERS * GROUPS + stream.warp * QUAD_SIZE + stream.lane % QUAD_SIZE;
    };
    T parts[PANELS * SENDERS];
    receive(
        parts, mail.stamp, patience,
        [&](int k) { return in_play(k / SENDERS) && sender(k) < p.blocks_per_matrix; },
        [&](int k) { return mail.at(FIRST_PARTIAL + sender(k), row(k / SENDERS)); });
    bool leads_quad = stream.lane % QUAD_SIZE == 0;
    GT_UNROLL
    for (int panel = 0; panel < PANELS; ++panel) {
      T part = tree_sum<SENDERS>([&](int k) { return parts[panel * SENDERS + k]; });
      part = mma_sum<QUAD_SIZE>(part);
      if (leads_quad) shared.scattered[panel][stream.warp][quad] = part;
    }
    __syncthreads();
    int panel = stream.warp;
    if (panel >= PANELS || !leads_quad || !in_play(panel)) return;
    T total = tree_sum<Stream::WARPS>([&](int w) { return shared.scattered[panel][w][quad]; });
    mail.send(TOTAL, row(panel), total);
  }

  // With v = r + lift e, A becomes A - weight^2 (A v^H) v.
  GT_DEVICE void find_right_reflection(const Mail& mail, int step) {
    Column& product = update;
    stream.receive_pair(mail, step, column, product, patience);
    if (stream.thread == step) {
      shared.row_head = column[0];
      shared.row_squares = real(product[0]);
      column[0] = product[0] = T{};
    }
    __syncthreads();
    Reflector<T> right(shared.row_head, shared.row_squares);
    T v_head = shared.row_head + right.lift();
    Stream::add_multiple(product, column, conjugate(right.lift()));
    GT_UNROLL
    for (int r = 0; r < Stream::LANE_ROWS; ++r)
      update[r] = -right.weight * right.weight * product[r];
    Stream::add_multiple(column, update, v_head);

    int slot = stream.thread;
    if (stream.first_slot(step + 1) <= slot && slot < stream.slots) {
      int index = stream.column_in(slot);
      T entry = index == step + 1 ? v_head : shared.row_entries[step & 1][slot];
      T* saved = job.at<T>(p.sides[1].reflectors) + (step + 1) * p.sides[1].pitch;
      saved[index] = right.weight * conjugate(entry);
    }
    if (stream.keeps_records()) record_right_reflector(job, phase, step + 1, right);
  }
};
