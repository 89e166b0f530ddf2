// Warp collectives. Each lane brings a record on its own stack, and the last to arrive fills all
// in.
#include <algorithm>
#include <cstring>

#include "driver/block.h"

namespace emulator {
namespace {

struct Exchange {
  uint64_t value;
  int argument;
  uint64_t result;
};

struct Gather {
  const void* mine;
  size_t size;
  char* all_lanes;
};

template <class Record, class Visit>
void for_each_lane(void* const records[], unsigned lanes, Visit visit) {
  for (; lanes; lanes &= lanes - 1) {
    int index = __builtin_ctz(lanes);
    visit(index, *static_cast<Record*>(records[index]));
  }
}

void broadcast(void* const records[], unsigned lanes, uint64_t result) {
  for_each_lane<Exchange>(records, lanes, [=](int, Exchange& own) { own.result = result; });
}

uint64_t exchange(unsigned mask, uint64_t value, int argument, Combine combine) {
  Exchange record = {value, argument};
  Block::running->rendezvous(mask, &record, combine);
  return record.result;
}

int64_t apply(Reduction reduction, int64_t a, int64_t b) {
  switch (reduction) {
    case Reduction::add:
      return a + b;
    case Reduction::min:
      return std::min(a, b);
    case Reduction::max:
      return std::max(a, b);
    case Reduction::bit_and:
      return a & b;
    case Reduction::bit_or:
      return a | b;
    case Reduction::bit_xor:
      return a ^ b;
  }
  __builtin_unreachable();
}

}  // namespace

void warp_barrier(unsigned mask) {
  Block::running->rendezvous(mask, nullptr, [](void* const[], unsigned) {});
}

// Reading a lane that takes no part is undefined, so it gives poison.
uint64_t warp_shuffle(unsigned mask, uint64_t value, int source_lane) {
  return exchange(mask, value, source_lane, [](void* const records[], unsigned lanes) {
    for_each_lane<Exchange>(records, lanes, [=](int, Exchange& own) {
      bool present = lanes >> own.argument & 1;
      own.result = present ? static_cast<Exchange*>(records[own.argument])->value : ~uint64_t(0);
    });
  });
}

unsigned warp_ballot(unsigned mask, bool vote) {
  return exchange(mask, vote, 0, [](void* const records[], unsigned lanes) {
    uint64_t votes = 0;
    for_each_lane<Exchange>(records, lanes, [&](int i, Exchange& own) { votes |= own.value << i; });
    broadcast(records, lanes, votes);
  });
}

unsigned warp_match(unsigned mask, uint64_t value) {
  return exchange(mask, value, 0, [](void* const records[], unsigned lanes) {
    while (lanes) {
      uint64_t wanted = static_cast<Exchange*>(records[__builtin_ctz(lanes)])->value;
      unsigned peers = 0;
      for_each_lane<Exchange>(records, lanes, [&](int i, Exchange& own) {
        peers |= unsigned(own.value == wanted) << i;
      });
      broadcast(records, peers, peers);
      lanes &= ~peers;
    }
  });
}

int64_t warp_reduce(unsigned mask, int64_t value, Reduction reduction) {
  return exchange(mask, value, int(reduction), [](void* const records[], unsigned lanes) {
    int64_t total = static_cast<Exchange*>(records[__builtin_ctz(lanes)])->value;
    for_each_lane<Exchange>(records, lanes & (lanes - 1), [&](int, Exchange& own) {
      total = apply(Reduction(own.argument), total, own.value);
    });
    broadcast(records, lanes, total);
  });
}

void warp_gather(const void* mine, size_t size, void* all_lanes) {
  Gather record = {mine, size, static_cast<char*>(all_lanes)};
  Block::running->rendezvous(~0u, &record, [](void* const records[], unsigned lanes) {
    if (lanes != ~0u) {
      Block::running->abandon(CUDA_ERROR_ILLEGAL_INSTRUCTION, "warp_gather needs all 32 lanes");
    }
    Gather& first = *static_cast<Gather*>(records[0]);
    for_each_lane<Gather>(records, lanes, [&](int i, Gather& own) {
      memmove(first.all_lanes + i * first.size, own.mine, first.size);
    });
    for_each_lane<Gather>(records, lanes & ~1u, [&](int, Gather& own) {
      memmove(own.all_lanes, first.all_lanes, LANES * first.size);
    });
  });
}

}  // namespace emulator
