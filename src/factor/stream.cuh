// The columns of one block, for a square matrix that is too large to stay in registers.
//
// Columns are dealt out in turn, so that all blocks stay equally busy. A block keeps the last of
// its own in shared memory, and the rest in the workspace. Each step of a reduction passes them
// through registers once. A thread sees to the same rows throughout, so no barrier guards them.
//
// A launch finishes no more columns than it has blocks. So the pivot is among the threads' first
// rows, and a block loses at most its first column.
#pragma once

#include "factor/long_columns.cuh"

template <class Base>
class Stream : public Base {
 public:
  using Base::in_play, Base::in_workspace, Base::read, Base::write;
  using Base::job, Base::LANE_ROWS, Base::p, Base::ROWS, Base::thread;
  using typename Base::Column, typename Base::Found, typename Base::T;
  static constexpr int MOST_BLOCKS = MAX_SQUARE_ROWS / PANEL;
  static_assert(MOST_BLOCKS < STREAM_THREADS && ROWS <= MOST_BLOCKS * STREAM_COLUMNS);

  // The columns that are in registers together, beside three vectors.
  static constexpr int GROUP = sizeof(Column) <= 96 ? 4 : sizeof(Column) <= 128 ? 2 : 1;

  // Slots from `slots` on fill the last group with zeros.
  static constexpr int SLOTS = STREAM_COLUMNS + GROUP;

  struct Shared : Base::Shared {
    T* places[SLOTS];  // Working one out takes longer than a column's loads.
  };

  Shared& shared;
  int slots = (p.columns - job.block + p.blocks_per_matrix - 1) / p.blocks_per_matrix;

  GT_DEVICE Stream(const Job& own_job, Shared& shared) : Base(own_job), shared(shared) {}

  GT_DEVICE int column_in(int slot) const { return slot * p.blocks_per_matrix + job.block; }

  // The number of blocks is a power of two.
  GT_DEVICE bool holds(int column) const {
    return (column & (p.blocks_per_matrix - 1)) == job.block;
  }

  GT_DEVICE int slot_of(int column) const { return column >> (31 - __clz(p.blocks_per_matrix)); }

  // The first slot with a column from `column` on.
  GT_DEVICE int first_slot(int column) const { return job.block < column; }

  GT_DEVICE bool keeps_records() const { return job.block == 0 && thread == 0; }

  // Fills the slots, and `first_column` with the matrix's.
  template <Storage STORAGE>
  GT_DEVICE void load(Column& first_column, Patience& patience) const {
    if (thread < SLOTS) shared.places[thread] = find_place(min(thread, slots - 1));
    __syncthreads();
    if (p.resumes) {
      read(in_workspace(0), first_column);
      for (int slot = p.first_resident; slot < slots; ++slot) {
        Column entries;
        read(in_workspace(column_in(slot)), entries);
        write(place_of(slot), entries);
      }
      return;
    }
    int peak = 0;
    for (int slot = 0; slot < slots; ++slot) {
      Column entries;
      this->template read_input<STORAGE>(column_in(slot), entries);
      peak = max(peak, Base::peak_of(entries));
      write(place_of(slot), entries);
    }
    peak = this->block_peak(peak, shared);
    Scaling scaling{matrix_peak<MOST_BLOCKS>(job, p.blocks_per_matrix, peak, patience)};
    if (keeps_records()) *job.template at<FactorSummary>(p.summary) = {scaling.unscale(), 0};
    for (int slot = 0; slot < slots; ++slot) {
      Column entries;
      read(place_of(slot), entries);
      Base::scale(entries, scaling.scale());
      write(place_of(slot), entries);
    }
    this->template read_input<STORAGE>(0, first_column);
    Base::scale(first_column, scaling.scale());
  }

  // Calls `change(turn, first, group)` on the slots with columns from `start` on, by groups.
  //
  // Steps go through the groups in opposite orders, so that each starts with what is still in L2.
  template <class Change>
  GT_DEVICE void sweep(int start, Change change) const {
    int groups = (slots - first_slot(start) + GROUP - 1) / GROUP;
    GT_NO_UNROLL
    for (int turn = 0; turn < groups; ++turn) {
      int first = first_slot(start) + GROUP * (start & 1 ? turn : groups - 1 - turn);
      Column group[GROUP];
      GT_UNROLL
      for (int k = 0; k < GROUP; ++k) read(place_of(first + k), group[k], first + k < slots);
      change(turn, first, group);
      GT_UNROLL
      for (int k = 0; k < GROUP; ++k) write(place_of(first + k), group[k], first + k < slots);
    }
  }

  // Leaves the columns from `stop` on in the workspace, after `update(slot, entries)`.
  template <class Update>
  GT_DEVICE void hand_over(Update update) const {
    GT_NO_UNROLL
    for (int slot = first_slot(p.stop); slot < slots; ++slot) {
      Column entries;
      read(place_of(slot), entries);
      update(slot, entries);
      write(in_workspace(column_in(slot)), entries);
    }
  }

  // As `find_reflection`, and keeps the result as reflector `pivot` of the first side.
  GT_DEVICE Found reflect(Column& x, int pivot) const {
    Found found = this->find_reflection(x, pivot, shared);
    if (holds(pivot)) {
      T* saved = this->reflector(pivot) + thread;
      GT_UNROLL
      for (int r = 0; r < LANE_ROWS; ++r) {
        if (in_play(r, pivot)) saved[r * STREAM_THREADS] = found.reflector.weight * x[r];
      }
    }
    return found;
  }

  GT_DEVICE void send(const StepMail<T, ROWS>& mail, int vector, int first, const Column& x) const {
    T* first_letter = mail.at(vector, thread);
    GT_UNROLL
    for (int r = 0; r < LANE_ROWS; ++r) {
      if (in_play(r, first)) post(first_letter + r * STREAM_THREADS, x[r], mail.stamp);
    }
  }

  // Rows `first` and up of the mail's first two vectors.
  GT_DEVICE void receive_pair(const StepMail<T, ROWS>& mail, int first, Column& x, Column& y,
                              Patience& patience) const {
    T letters[2 * LANE_ROWS];
    const T* first_letters[2] = {mail.at(0, thread), mail.at(1, thread)};
    receive(
        letters, mail.stamp, patience, [&](int k) { return in_play(k / 2, first); },
        [&](int k) { return first_letters[k % 2] + k / 2 * STREAM_THREADS; });
    GT_UNROLL
    for (int r = 0; r < LANE_ROWS; ++r) {
      x[r] = letters[2 * r];
      y[r] = letters[2 * r + 1];
    }
  }

 private:
  GT_DEVICE T* place_of(int slot) const { return shared.places[slot]; }

  GT_DEVICE T* find_place(int slot) const {
    if (slot < p.first_resident) return in_workspace(column_in(slot));
    T* residents = reinterpret_cast<T*>(dynamic_shared() + STREAM_SHARED_BYTES);
    return residents + (slot - p.first_resident) * round_up_to_panel(p.rows);
  }
};
