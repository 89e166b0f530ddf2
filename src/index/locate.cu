// Turns indices into keys, and makes the keys of writes that a later one replaces negative.

#include "index/lookup.cuh"

constexpr uint64_t GOLDEN_RATIO = 0x9e3779b97f4a7c15;

// Whatever order the threads come in, every position but the last with its key loses exactly once.
GT_DEVICE void claim(const Claims& claims, uint64_t position) {
  volatile int64_t* keys = claims.keys;
  int64_t key = keys[position];
  if (key < 0) return;
  uint32_t mine = position + 1;
  uint64_t slot = claims.hash_shift ? key * GOLDEN_RATIO >> claims.hash_shift : key;
  uint32_t holder;
  for (;; slot = (slot + 1) & (claims.slots - 1)) {
    holder = *static_cast<volatile uint32_t*>(&claims.table[slot]);
    if (!claims.hash_shift) break;
    if (!holder) holder = atomicCAS(&claims.table[slot], 0, mine);
    if (!holder) return;
    if ((keys[holder - 1] & INT64_MAX) == key) break;
  }
  if (holder < mine) holder = atomicMax(&claims.table[slot], mine);
  if (holder) keys[(holder < mine ? holder : mine) - 1] = key | INT64_MIN;
}

// Going backwards lets most losers find out without an atomic.
GT_DEVICE void claim_all(const Claims& claims) {
  for_each_batch<1>(claims.count, [&](uint64_t item) { claim(claims, claims.count - 1 - item); });
}

// Fills a zeroed table that has a slot for each key, and writes no keys. It too goes backwards.
GT_KERNEL(locate_winners, Locate, INDEX_THREADS) {
  constexpr uint64_t BATCH = INDEX_ITEMS * INDEX_THREADS;
  uint64_t last_batch = (p.claims.count - 1) / BATCH * BATCH;
  for_each_batch<INDEX_ITEMS>(last_batch + BATCH, [&](uint64_t mirrored) {
    uint64_t first = last_batch - (mirrored - threadIdx.x) + threadIdx.x;
    auto places = look_up<INDEX_ITEMS>(p.lookups, p.axes, first, p.claims.count);
    volatile uint32_t* table = p.claims.table + p.first_key;
    uint32_t holders[INDEX_ITEMS];
    GT_UNROLL
    for (int i = 0; i < INDEX_ITEMS; ++i)
      holders[i] = places.valid[i] ? table[places.offset[i]] : UINT32_MAX;
    GT_UNROLL
    for (int i = INDEX_ITEMS - 1; i >= 0; --i) {
      uint64_t position = first + i * INDEX_THREADS;
      if (position >= p.claims.count) continue;
      if (!places.valid[i]) *p.rejected = true;
      if (holders[i] <= position) {
        atomicMax(p.claims.table + p.first_key + places.offset[i], uint32_t(position + 1));
      }
    }
  });
}

GT_KERNEL(locate, Locate, INDEX_THREADS) {
  const Claims& claims = p.claims;
  bool rejected = false;
  for_each_batch<INDEX_ITEMS>(claims.count, [&](uint64_t first) {
    auto places = look_up<INDEX_ITEMS>(p.lookups, p.axes, first, claims.count);
    GT_UNROLL
    for (int i = 0; i < INDEX_ITEMS; ++i) {
      uint64_t item = first + i * INDEX_THREADS;
      if (item >= claims.count) break;
      claims.keys[item] = places.valid[i] ? p.first_key + places.offset[i] : -1;
      rejected |= !places.valid[i];
    }
  });
  if (claims.table) for_each_batch<1>(claims.slots, [&](uint64_t slot) { claims.table[slot] = 0; });
  if (gridDim.x == 1) {
    rejected = __syncthreads_or(rejected);
    if (threadIdx.x == 0) *p.rejected = rejected;
    if (claims.table) claim_all(claims);
  } else if (rejected) {
    *p.rejected = true;
  }
}

// Follows a `locate` of more than one block.
GT_KERNEL(claim_keys, Claims, INDEX_THREADS) { claim_all(p); }
