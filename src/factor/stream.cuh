// The columns of one block, for a square matrix that is too large to stay in registers.
//
// Columns are dealt out in turn, so that all blocks stay equally busy. A block keeps the last of
// its own in shared memory, and the rest in the workspace. Each step of a reduction passes them
// through registers once. A thread sees to the same rows throughout, so no barrier guards them.
//
// A launch finishes no more columns than it has blocks. So the pivot is among the threads' first
// rows, and a block loses at most its first column.
#pragma once

#include "factor/householder.cuh"
#include "factor/load.cuh"

template <class Scalar, int MAX_ROWS>
class Stream {
 public:
  using T = Scalar;
  static constexpr int ROWS = MAX_ROWS;
  static constexpr int WARPS = STREAM_THREADS / WARP_SIZE;
  static constexpr int LANE_ROWS = ROWS / STREAM_THREADS;
  static constexpr int MOST_BLOCKS = MAX_SQUARE_ROWS / PANEL;
  static_assert(MOST_BLOCKS < STREAM_THREADS && ROWS <= MOST_BLOCKS * STREAM_COLUMNS);

  // This thread's rows of a column.
  using Column = T[LANE_ROWS];

  // The columns that are in registers together, beside three vectors.
  static constexpr int GROUP = sizeof(Column) <= 96 ? 4 : sizeof(Column) <= 128 ? 2 : 1;

  struct Shared {
    int peaks[WARPS];
    double squares[WARPS];
    T head;
  };

  const Job& job;
  const FactorParams& p = job.p;
  int thread = threadIdx.x;
  int lane = thread % WARP_SIZE;
  int warp = thread / WARP_SIZE;
  int slots = (p.order - job.block + p.blocks_per_matrix - 1) / p.blocks_per_matrix;

  GT_DEVICE explicit Stream(const Job& job) : job(job) {}

  GT_DEVICE int row(int r) const { return r * STREAM_THREADS + thread; }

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
  GT_DEVICE void load(Column& first_column, Shared& shared, Patience& patience) const {
    if (p.resumes) {
      read(in_workspace(0), first_column);
      for (int slot = p.first_resident; slot < slots; ++slot) {
        Column entries;
        read(in_workspace(column_in(slot)), entries);
        write(place_of(slot), entries);
      }
      return;
    }
    Scaling own{0};
    for (int slot = 0; slot < slots; ++slot) {
      Column entries;
      read_input<STORAGE>(column_in(slot), entries);
      GT_UNROLL
      for (T entry : entries) own.peak = max(own.peak, magnitude_key(entry));
      write(place_of(slot), entries);
    }
    Scaling scaling = agree_on_scaling(own, shared, patience);
    for (int slot = 0; slot < slots; ++slot) {
      Column entries;
      read(place_of(slot), entries);
      GT_UNROLL
      for (T& entry : entries) entry = scaling.scale() * entry;
      write(place_of(slot), entries);
    }
    read_input<STORAGE>(0, first_column);
    GT_UNROLL
    for (T& entry : first_column) entry = scaling.scale() * entry;
  }

  // Calls `change(turn, first, group)` on the slots with columns from `start` on, a group at a
  // time. Slots from `slots` on fill the last group with zeros.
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

  // Finds the reflection that maps x, which is zero above `pivot`, onto that row. Turns x into its
  // v, which is saved as reflector `pivot` of the first side. A barrier must separate two calls.
  GT_DEVICE Reflector<T> reflect(Column& x, int pivot, T& v_head, Shared& shared) const {
    double squares = tree_sum<LANE_ROWS>([&](int r) { return abs_squared(x[r]); });
    squares = mma_sum<WARP_SIZE>(squares);
    if (lane == 0) shared.squares[warp] = squares;
    if (thread == pivot) shared.head = x[0];
    __syncthreads();
    Reflector<T> reflector(shared.head, tree_sum<WARPS>([&](int w) { return shared.squares[w]; }));
    v_head = shared.head + reflector.lift();
    if (thread == pivot) x[0] = v_head;
    if (holds(pivot)) {
      T* saved = job.at<T>(p.sides[0].reflectors) + pivot * p.sides[0].pitch;
      GT_UNROLL
      for (int r = 0; r < LANE_ROWS; ++r) {
        if (row(r) < p.order) saved[row(r)] = reflector.weight * x[r];
      }
    }
    return reflector;
  }

  // The warp's part of x^H y.
  static GT_DEVICE T warp_dot(const Column& x, const Column& y) {
    T chains[2] = {};
    GT_UNROLL
    for (int r = 0; r < LANE_ROWS; ++r) {
      chains[r % 2] = multiply_add(conjugate(x[r]), y[r], chains[r % 2]);
    }
    return mma_sum<WARP_SIZE>(chains[0] + chains[1]);
  }

  static GT_DEVICE void add_multiple(Column& y, const Column& x, T factor) {
    GT_UNROLL
    for (int r = 0; r < LANE_ROWS; ++r) y[r] = multiply_add(x[r], factor, y[r]);
  }

  // Whether row r is in the matrix, and not above `first`.
  GT_DEVICE bool in_play(int r, int first) const {
    return (r > 0 || thread >= first) && row(r) < p.order;
  }

  GT_DEVICE void send(const StepMail<T, ROWS>& mail, int vector, int first, const Column& x) const {
    GT_UNROLL
    for (int r = 0; r < LANE_ROWS; ++r) {
      if (in_play(r, first)) mail.send(vector, row(r), x[r]);
    }
  }

  // Rows `first` and up of the mail's first two vectors.
  GT_DEVICE void receive_pair(const StepMail<T, ROWS>& mail, int first, Column& x, Column& y,
                              Patience& patience) const {
    T letters[2 * LANE_ROWS];
    receive(
        letters, mail.stamp, patience, [&](int k) { return in_play(k / 2, first); },
        [&](int k) { return mail.at(k % 2, row(k / 2)); });
    GT_UNROLL
    for (int r = 0; r < LANE_ROWS; ++r) {
      x[r] = letters[2 * r];
      y[r] = letters[2 * r + 1];
    }
  }

 private:
  GT_DEVICE T* in_workspace(int column) const {
    return job.at<T>(p.streamed) + column * p.sides[0].pitch;
  }

  GT_DEVICE T* place_of(int slot) const {
    if (slot < p.first_resident) return in_workspace(column_in(slot));
    T* residents = reinterpret_cast<T*>(dynamic_shared() + STREAM_SHARED_BYTES);
    return residents + (slot - p.first_resident) * round_up_to_panel(p.order);
  }

  GT_DEVICE void read(const T* place, Column& entries, bool exists = true) const {
    int end = exists ? p.order - thread : 0;
    GT_UNROLL
    for (int r = 0; r < LANE_ROWS; ++r) entries[r] = r * STREAM_THREADS < end ? place[row(r)] : T{};
  }

  GT_DEVICE void write(T* place, const Column& entries, bool exists = true) const {
    int end = exists ? p.order - thread : 0;
    GT_UNROLL
    for (int r = 0; r < LANE_ROWS; ++r) {
      if (r * STREAM_THREADS < end) place[row(r)] = entries[r];
    }
  }

  template <Storage STORAGE>
  GT_DEVICE void read_input(int column, Column& entries) const {
    with_matrix<T>(job, p.input, [&](auto input) {
      GT_UNROLL
      for (int r = 0; r < LANE_ROWS; ++r) {
        entries[r] = input_entry<STORAGE>(job, input, row(r), column);
      }
    });
  }

  GT_DEVICE Scaling agree_on_scaling(Scaling own, Shared& shared, Patience& patience) const {
    own.peak = __reduce_max_sync(ALL_LANES, own.peak);
    if (lane == 0) {
      own.report(job);
      shared.peaks[warp] = own.peak;
    }
    __syncthreads();
    int peak = __reduce_max_sync(ALL_LANES, shared.peaks[lane % WARPS]);
    Scaling scaling{matrix_peak<MOST_BLOCKS>(job, p.blocks_per_matrix, peak, patience)};
    if (keeps_records()) *job.at<FactorSummary>(p.summary) = {scaling.unscale(), 0};
    return scaling;
  }
};
