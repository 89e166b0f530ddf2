// The one exchange in a step of the bidiagonalisation: every block gets the sum of all warps'
// partial products, and the next column, which one block holds.
//
// A trip through L2 takes about as long as the rest of the step. So few blocks each read all the
// others' sums, in one trip. Many would swamp L2 that way: each adds up a panel of rows for all,
// which takes two. The last block left needs none.
#pragma once

#include "factor/mail.cuh"
#include "factor/tile.cuh"

template <class Tile>
struct AllReduceShared {
  using T = typename Tile::T;
  T partial[Tile::COLUMN_WARPS][Tile::ROWS];
  T product[Tile::ROWS];
  T next_column[2][Tile::ROWS];  // Steps take turns: one may be written while the other is read.
  T scattered[Tile::WARPS][WARP_SIZE];
};

// Concerns rows `step` and up, and the blocks that hold columns `step` and up.
template <class Tile>
class AllReduce {
  using T = typename Tile::T;
  enum : int { TOTAL, NEXT_COLUMN, FIRST_PARTIAL };  // the vectors of the mail
  static constexpr int THREAD_ROWS = (Tile::ROWS + Tile::THREADS - 1) / Tile::THREADS;

  const Job& job;
  const Tile& tile;
  AllReduceShared<Tile>& shared;
  Patience& patience;
  StepMail<T, Tile::ROWS> mail;
  int step;
  int last_sender;  // Its partial product comes first in the mail, so the dead ones come last.
  int senders;

 public:
  GT_DEVICE AllReduce(const Job& job, const Tile& tile, AllReduceShared<Tile>& shared,
                      Patience& patience, int step)
      : job(job), tile(tile), shared(shared), patience(patience), mail(job, step), step(step) {
    last_sender = (job.p.columns - 1) / Tile::COLUMNS;
    senders = last_sender + 1 - step / Tile::COLUMNS;
  }

  // Once false, this stays false for later steps.
  GT_DEVICE bool takes_two_trips() const {
    if (!Tile::SCATTERS || is_alone()) return false;
    return senders > Tile::DIRECT_SENDERS || job.p.rows - step > Tile::THREADS;
  }

  GT_DEVICE void send() {
    if (is_alone()) {
      visit_rows([&](int row) { shared.product[row] = block_sum(row); });
      return;
    }
    bool has_next_column = (step + 1) / Tile::COLUMNS == job.block;
    visit_rows([&](int row) {
      mail.send(FIRST_PARTIAL + last_sender - job.block, row, block_sum(row));
      if (has_next_column) mail.send(NEXT_COLUMN, row, next_column()[row]);
    });
  }

  // Leaves `product` and `next_column` in shared memory, if the block still has a use for them.
  GT_DEVICE void complete(bool needs_result) {
    if (takes_two_trips()) {
      add_up_own_rows();
      if (needs_result) receive_totals();
    } else if (needs_result && !is_alone()) {
      receive_partials();
    }
  }

  // The first of two trips. The block's rows are those with the numbers of its columns.
  GT_DEVICE void add_up_own_rows() {
    if constexpr (Tile::SCATTERS) {
      static_assert(Tile::COLUMN_WARPS == 1);
      constexpr int GROUPS = Tile::WARPS * QUAD_SIZE;  // of threads, each with a few senders
      constexpr int GROUP_SENDERS = Tile::ROWS / PANEL / GROUPS;
      int row = tile.quad_column();
      bool in_play = step <= row && row < job.p.rows;
      int group = tile.warp * QUAD_SIZE + tile.lane % QUAD_SIZE;
      T parts[GROUP_SENDERS];
      receive(
          parts, mail.stamp, patience,
          [&](int k) { return in_play && group + k * GROUPS < senders; },
          [&](int k) { return mail.at(FIRST_PARTIAL + group + k * GROUPS, row); });
      shared.scattered[tile.warp][tile.lane] =
          tree_sum<GROUP_SENDERS>([&](int k) { return parts[k]; });
      __syncthreads();
      if (tile.warp != 0) return;
      T part = tree_sum<Tile::WARPS>([&](int w) { return shared.scattered[w][tile.lane]; });
      T total = mma_sum<QUAD_SIZE>(part);
      if (in_play && tile.leads_quad()) mail.send(TOTAL, row, total);
    }
  }

 private:
  GT_DEVICE bool is_alone() const { return Tile::HOLDS_SQUARE || senders == 1; }

  GT_DEVICE T* next_column() const { return shared.next_column[step & 1]; }

  GT_DEVICE int thread_row(int k) const { return step + threadIdx.x + k * Tile::THREADS; }

  template <class Use>
  GT_DEVICE void visit_rows(Use use) const {
    GT_UNROLL
    for (int k = 0; k < THREAD_ROWS; ++k) {
      if (thread_row(k) < job.p.rows) use(thread_row(k));
    }
  }

  GT_DEVICE T block_sum(int row) const {
    return tree_sum<Tile::COLUMN_WARPS>([&](int w) { return shared.partial[w][row]; });
  }

  GT_DEVICE void receive_totals() {
    T letters[2 * THREAD_ROWS];
    receive(
        letters, mail.stamp, patience, [&](int k) { return thread_row(k / 2) < job.p.rows; },
        [&](int k) { return mail.at(k % 2 ? TOTAL : NEXT_COLUMN, thread_row(k / 2)); });
    GT_UNROLL
    for (int k = 0; k < THREAD_ROWS; ++k) {
      if (thread_row(k) >= job.p.rows) continue;
      next_column()[thread_row(k)] = letters[2 * k];
      shared.product[thread_row(k)] = letters[2 * k + 1];
    }
  }

  // The only trip, for which there is a thread for every row.
  GT_DEVICE void receive_partials() {
    static_assert(Tile::SCATTERS || THREAD_ROWS == 1);
    int row = thread_row(0);
    if (row >= job.p.rows) return;
    T letters[1 + Tile::DIRECT_SENDERS];
    receive_first(letters, 1 + senders, mail.stamp, patience,
                  [&](int k) { return mail.at(NEXT_COLUMN + k, row); });
    next_column()[row] = letters[0];
    shared.product[row] = tree_sum<Tile::DIRECT_SENDERS, 1>([&](int k) { return letters[k]; });
  }
};
