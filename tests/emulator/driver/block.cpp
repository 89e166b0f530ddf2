#include "driver/block.h"

#include "driver/fibers.h"

uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

char* dynamic_shared_memory;
int lane;
Block* Block::running;

namespace {

constexpr size_t SHARED_ALIGNMENT = 16;

std::string to_string(uint3 index) {
  using std::to_string;
  return "(" + to_string(index.x) + ", " + to_string(index.y) + ", " + to_string(index.z) + ")";
}

}  // namespace

Block::Block(const Launch& launch)
    : launch_(launch), shared_(launch.dynamic_shared, SHARED_ALIGNMENT) {
  threads_.resize(launch.block.x * launch.block.y * launch.block.z);
  int id = 0;
  for (unsigned z = 0; z < launch.block.z; ++z) {
    for (unsigned y = 0; y < launch.block.y; ++y) {
      for (unsigned x = 0; x < launch.block.x; ++x, ++id) threads_[id] = {nullptr, {x, y, z}, id};
    }
  }
  warps_.resize((id + LANES - 1) / LANES);
  ready_.reserve(id);
}

void Block::start(uint3 index, bool backwards) {
  index_ = index;
  backwards_ = backwards;
  unstarted_ = alive_ = threads_.size();
  at_barrier_ = votes_ = 0;
  for (Warp& warp : warps_) warp.alive = ~0u;
  warps_.back().alive >>= warps_.size() * LANES - threads_.size();
  shared_.poison();
}

bool Block::resume() {
  if (alive_ == 0) return true;
  blockIdx = index_;
  dynamic_shared_memory = shared_.data();
  ready_.assign(polling_.rbegin(), polling_.rend());
  polling_.clear();
  running = this;
  switch_fiber(&host_context_, next_context());
  running = nullptr;
  if (failure_.status) throw failure_;
  if (alive_ > 0 && polling_.empty()) report_deadlock();
  if (alive_ == 0) shared_.check("dynamic shared memory");
  return alive_ == 0;
}

// Threads that never wait follow each other on one stack, as plain calls.
void Block::run_new_threads() {
  Block& block = *running;
  char* stack = block.newest_stack_;
  int count = block.threads_.size();
  do {
    int left = block.unstarted_--;
    block.enter(&block.threads_[block.backwards_ ? left - 1 : count - left]);
    block.launch_.kernel->body(block.launch_.params);
    block.exit_thread();
  } while (block.ready_.empty() && block.unstarted_ > 0);
  release_stack(stack);
  void* finished;
  switch_fiber(&finished, block.next_context());
}

inline void Block::enter(Thread* thread) {
  current_ = thread;
  threadIdx = thread->index;
  lane = unsigned(thread->id) % LANES;
}

// An exit may be what a barrier or a rendezvous was waiting for.
inline void Block::exit_thread() {
  int index = unsigned(current_->id) / LANES;
  Warp& warp = warps_[index];
  warp.alive &= ~(1u << lane);
  --alive_;
  ++progress_;
  for (unsigned rest = warp.waiting; rest; rest &= (rest - 1) & warp.waiting) {
    try_release_warp(index, __builtin_ctz(rest));
  }
  if (at_barrier_ > 0 && at_barrier_ == alive_) release_barrier();
}

inline void* Block::next_context() {
  if (!ready_.empty()) {
    enter(ready_.back());
    ready_.pop_back();
    return current_->context;
  }
  if (unstarted_ == 0) return host_context_;
  newest_stack_ = take_stack();
  return start_fiber(newest_stack_, run_new_threads);
}

inline void Block::suspend() {
  Thread* self = current_;
  if (!ready_.empty() && ready_.back() == self) return ready_.pop_back();
  switch_fiber(&self->context, next_context());
}

void Block::wake(int warp, unsigned lanes) {
  while (lanes) {
    int last_to_run = backwards_ ? __builtin_ctz(lanes) : LANES - 1 - __builtin_clz(lanes);
    ready_.push_back(&threads_[warp * LANES + last_to_run]);
    lanes ^= 1u << last_to_run;
  }
}

void Block::release_barrier() {
  last_votes_ = votes_;
  at_barrier_ = votes_ = 0;
  ++progress_;
  int count = warps_.size();
  for (int i = 0; i < count; ++i) {
    int warp = backwards_ ? i : count - 1 - i;
    wake(warp, warps_[warp].alive);
  }
}

int Block::barrier(bool vote) {
  votes_ += vote;
  if (++at_barrier_ == alive_) release_barrier();
  suspend();
  return last_votes_;
}

void Block::try_release_warp(int index, int member) {
  Warp& warp = warps_[index];
  unsigned lanes = warp.masks[member] & warp.alive;
  if (lanes & ~warp.waiting) return;
  for (unsigned rest = lanes; rest; rest &= rest - 1) {
    int other = __builtin_ctz(rest);
    if (warp.masks[other] != warp.masks[member]) return;
    if (warp.combines[other] != warp.combines[member]) return;
  }
  warp.combines[member](warp.records, lanes);
  warp.waiting &= ~lanes;
  ++progress_;
  wake(index, lanes);
}

void Block::rendezvous(unsigned mask, void* record, Combine combine) {
  if (!(mask >> lane & 1)) abandon(CUDA_ERROR_ILLEGAL_INSTRUCTION, "a lane is not in its own mask");
  int index = unsigned(current_->id) / LANES;
  Warp& warp = warps_[index];
  warp.masks[lane] = mask;
  warp.combines[lane] = combine;
  warp.records[lane] = record;
  warp.waiting |= 1u << lane;
  if (!(mask & warp.alive & ~warp.waiting)) try_release_warp(index, lane);
  suspend();
}

void Block::yield() {
  polling_.push_back(current_);
  suspend();
}

void Block::abandon(int status, const std::string& reason) {
  failure_ = {status,
              reason + " in thread " + to_string(threadIdx) + " of block " + to_string(blockIdx)};
  void* abandoned;
  switch_fiber(&abandoned, host_context_);
  __builtin_unreachable();
}

// Only a rendezvous can be stuck on its own, so some warp has one.
void Block::report_deadlock() const {
  int index = 0;
  while (!warps_[index].waiting) ++index;
  const Warp& warp = warps_[index];
  fail(CUDA_ERROR_LAUNCH_TIMEOUT,
       "deadlock in block %s: lanes %08x of warp %d wait for mask %08x, and %d threads are at "
       "__syncthreads",
       to_string(index_).c_str(), warp.waiting, index, warp.masks[__builtin_ctz(warp.waiting)],
       at_barrier_);
}

int block_barrier(bool vote) { return Block::running->barrier(vote); }

void yield() { Block::running->yield(); }

}  // namespace emulator
