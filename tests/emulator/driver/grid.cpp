// Runs the blocks of a grid: one at a time, or interleaved if the launch is cooperative.
//
// Neighbouring blocks run their threads in opposite orders, and a `backwards` launch reverses both
// that and the order of the blocks.
#include <algorithm>
#include <cstring>
#include <ctime>
#include <deque>

#include "driver/block.h"
#include "driver/fibers.h"

namespace emulator {
namespace {

// Decides when polling will never end. Writes to memory are invisible here, so it has to guess.
class Watchdog {
 public:
  void after_round(uint64_t progress) {
    idle_rounds_ = progress == progress_ ? idle_rounds_ + 1 : 0;
    progress_ = progress;
    if (idle_rounds_ > MAX_IDLE_ROUNDS) {
      fail(CUDA_ERROR_LAUNCH_TIMEOUT, "deadlock: threads poll for something that never happens");
    }
    if (rounds_ == 0) start_ = cpu_seconds();
    if (++rounds_ % 64 == 0 && cpu_seconds() - start_ > MAX_SECONDS) {
      fail(CUDA_ERROR_LAUNCH_TIMEOUT, "deadlock: still polling after %d s", MAX_SECONDS);
    }
  }

 private:
  static constexpr int MAX_IDLE_ROUNDS = 10000;
  static constexpr int MAX_SECONDS = 60;

  static time_t cpu_seconds() {
    timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec;
  }

  uint64_t progress_ = 0, rounds_ = 0;
  int idle_rounds_ = 0;
  time_t start_ = 0;
};

uint64_t block_count(const Launch& launch) {
  return uint64_t(launch.grid.x) * launch.grid.y * launch.grid.z;
}

void start_block(Block& block, const Launch& launch, uint64_t turn) {
  uint64_t id = launch.backwards ? block_count(launch) - 1 - turn : turn;
  uint64_t row = id / launch.grid.x;
  uint3 index = {unsigned(id % launch.grid.x), unsigned(row % launch.grid.y),
                 unsigned(row / launch.grid.y)};
  block.start(index, (id + launch.backwards) % 2);
}

void run_in_sequence(const Launch& launch) {
  Block block(launch);
  for (uint64_t turn = 0; turn < block_count(launch); ++turn) {
    start_block(block, launch, turn);
    Watchdog watchdog;
    while (!block.resume()) watchdog.after_round(block.progress());
  }
}

void run_interleaved(const Launch& launch) {
  // The module has one copy of its __shared__ variables, so each block swaps its own in.
  auto [shared_begin, shared_end] = launch.static_shared;
  std::vector static_shared(block_count(launch), std::vector<char>(shared_begin, shared_end));
  std::deque<Block> blocks;
  for (uint64_t turn = 0; turn < block_count(launch); ++turn) {
    start_block(blocks.emplace_back(launch), launch, turn);
  }
  Watchdog watchdog;
  for (bool finished = false; !finished;) {
    finished = true;
    uint64_t progress = 0;
    for (size_t i = 0; i < blocks.size(); ++i) {
      std::copy(static_shared[i].begin(), static_shared[i].end(), shared_begin);
      finished &= blocks[i].resume();
      std::copy(shared_begin, shared_end, static_shared[i].begin());
      progress += blocks[i].progress();
    }
    watchdog.after_round(progress);
  }
}

}  // namespace

void run_grid(const Launch& launch) {
  gridDim = launch.grid;
  blockDim = launch.block;
  release_all_stacks();
  std::fill(launch.static_shared.begin, launch.static_shared.end, POISON);
  launch.cooperative ? run_interleaved(launch) : run_in_sequence(launch);
}

}  // namespace emulator
