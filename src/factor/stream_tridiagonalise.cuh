// The first steps of tridiagonalise.cuh, for a matrix that is streamed.
//
// A step's change to the matrix waits for the next step's sweep, so that there is only one.
#pragma once

#include "factor/records.cuh"
#include "factor/stream.cuh"

template <class Stream>
class StreamTridiagonaliser {
  using T = typename Stream::T;
  using Column = typename Stream::Column;
  using Mail = StepMail<T, Stream::ROWS>;
  enum : int { NEXT_COLUMN, IMAGE };  // of an exchange; the image is u = -weight^2 A v
  static constexpr int SLOTS = Stream::SLOTS;

  struct alignas(16) Entries {
    T v;
    T u;
  };

  struct Shared {
    typename Stream::Shared stream;
    Entries of_slots[SLOTS];
    Entries of_pivot;
    T dots[Stream::WARPS][SLOTS];
    double overlaps[Stream::WARPS];
  };
  static_assert(sizeof(Shared) <= STREAM_SHARED_BYTES);

  const Job& job;
  const FactorParams& p = job.p;
  Shared& shared = *reinterpret_cast<Shared*>(dynamic_shared());
  Patience patience{p.patience};
  Stream stream{job, shared.stream};
  Column column;  // the next to be reflected, below the diagonal
  Column v = {};  // The matrix has yet to gain t v^H + v u^H.
  Column t = {};
  T phase = convert<T>(1.0);

 public:
  GT_DEVICE explicit StreamTridiagonaliser(const Job& job) : job(job) {}

  GT_DEVICE void run() {
    if (stream.thread < SLOTS) shared.of_slots[stream.thread] = {};
    stream.template load<Storage::LOWER_TRIANGLE>(column, patience);
    split_off_diagonal(0);
    if (stream.keeps_records()) start_hermitian_record(job, phase);
    for (int pivot = 1; pivot <= p.stop; ++pivot) {
      Reflector<T> reflector = stream.reflect(column, pivot).reflector;
      double scale = -reflector.weight * reflector.weight;
      Mail mail(job, pivot - 1);
      sweep_and_send(mail, pivot, scale);
      if (stream.keeps_records()) record_hermitian_reflector(job, phase, pivot, reflector);
      receive_update(mail, pivot, scale);
    }
    stream.hand_over([&](int slot, Column& entries) { update(slot, entries); });
    patience.report(job);
  }

 private:
  GT_DEVICE void split_off_diagonal(int index) {
    if (stream.thread != index) return;
    if (job.block == 0) job.at<double>(p.diagonal)[index] = real(column[0]);
    column[0] = T{};
  }

  GT_DEVICE void update(Entries of_column, Column& entries) const {
    Stream::add_multiple(entries, v, conjugate(of_column.u));
    Stream::add_multiple(entries, t, conjugate(of_column.v));
  }

  GT_DEVICE void update(int slot, Column& entries) const { update(shared.of_slots[slot], entries); }

  GT_DEVICE void sweep_and_send(const Mail& mail, int pivot, double scale) {
    stream.sweep(pivot, [&](int, int first, auto& group) {
      T dots[Stream::GROUP];
      GT_UNROLL
      for (int k = 0; k < Stream::GROUP; ++k) update(first + k, group[k]);
      GT_UNROLL
      for (int k = 0; k < Stream::GROUP; ++k) dots[k] = Stream::warp_dot(column, group[k]);
      GT_UNROLL
      for (int k = 0; k < Stream::GROUP; ++k) {
        if (stream.lane == 0) shared.dots[stream.warp][first + k] = dots[k];
      }
      if (stream.column_in(first) == pivot) stream.send(mail, NEXT_COLUMN, pivot, group[0]);
    });
    __syncthreads();
    int slot = stream.thread;
    if (slot < stream.first_slot(pivot) || slot >= stream.slots) return;
    T dot = tree_sum<Stream::WARPS>([&](int w) { return shared.dots[w][slot]; });
    mail.send(IMAGE, stream.column_in(slot), scale * conjugate(dot));
  }

  // Here t = u - weight^2 (v^H u) v.
  GT_DEVICE void receive_update(const Mail& mail, int pivot, double scale) {
    GT_UNROLL
    for (int r = 0; r < Stream::LANE_ROWS; ++r) v[r] = column[r];
    Column& u = t;
    stream.receive_pair(mail, pivot, column, u, patience);
    double overlap = real(Stream::warp_dot(v, u));
    if (stream.lane == 0) shared.overlaps[stream.warp] = overlap;
    if (stream.thread == pivot) shared.of_pivot = {v[0], u[0]};
    if (stream.holds(stream.thread)) {
      GT_UNROLL
      for (int r = 0; r < Stream::LANE_ROWS; ++r) {
        if (stream.in_play(r, 0)) shared.of_slots[stream.slot_of(stream.row(r))] = {v[r], u[r]};
      }
    }
    __syncthreads();
    double along_v = scale * tree_sum<Stream::WARPS>([&](int w) { return shared.overlaps[w]; });
    GT_UNROLL
    for (int r = 0; r < Stream::LANE_ROWS; ++r) t[r] = along_v * v[r] + u[r];
    update(shared.of_pivot, column);
    split_off_diagonal(pivot);
  }
};
