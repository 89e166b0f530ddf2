// Parameters of the kernels that read and write through index tensors.
//
// A write first turns the indices of each position into one key: the distance of the element that
// they name from the lowest one that they could, in units that divide all the indexed strides.
#pragma once

#include "common/axes.h"
#include "common/error_word.h"

constexpr int INDEX_THREADS = 256;
constexpr int INDEX_ITEMS = 4;        // for each thread
constexpr int MULTI_INDEX_ITEMS = 2;  // the same in a gather with several indices
constexpr int MAX_LOOKUPS = 3;

enum IndexKind : int32_t { INDEX_INT32, INDEX_INT64, INDEX_UINT64, INDEX_KEYS };

// One index tensor. Keys are not checked, and a negative one means "skip".
struct Lookup {
  const char* data;  // null if unused
  int64_t extent;
  int64_t stride;
  IndexKind kind;
  uint32_t fault;  // the next number is for a uint64 that does not fit in an int64
};

struct Lookups {
  ErrorWord* errors;
  Lookup at[MAX_LOOKUPS];
};

// The axes are those of the dense result. Their operands are the source, then the indices.
template <int Indices, int Capacity>
struct Gather {
  char* out;
  const char* source;
  uint64_t count;
  Lookups lookups;
  Axes<1 + Indices, Capacity> axes;
};

using SingleGather = Gather<1, COMPACT_RANK>;
using MultiGather = Gather<MAX_LOOKUPS, FULL_RANK>;

// A hash table that keeps the last position to have each key.
struct Claims {
  int64_t* keys;
  uint64_t count;
  uint32_t* table;  // a position plus one, or zero; null if there is nothing to settle
  uint64_t slots;
  int32_t hash_shift;  // zero if each key has a slot of its own
};

// The axes' operands are the part of the key that no index gives, then the indices.
struct Locate {
  Claims claims;
  int32_t* rejected;  // a grid of one block sets it; a larger one needs it zeroed first
  int64_t first_key;
  Lookups lookups;
  Axes<1 + MAX_LOOKUPS, FULL_RANK> axes;
};

// The axes' operands are the target, the values and the keys.
struct Scatter {
  char* target;
  const char* values;  // null for `constant`
  const char* keys;
  const int32_t* rejected;  // null if the keys need no check
  int64_t unit;
  uint64_t count;
  uint64_t constant[2];
  int32_t looks_first;  // the constant goes to few places many times, where stores would queue
  Axes<3, FULL_RANK> axes;
};

// Writes single elements in the order of their keys. The axes' operand is the values.
struct Collect {
  char* target;
  const char* values;
  const uint32_t* winners;  // a Claims table with a slot for each key
  const int32_t* rejected;
  int64_t unit;
  uint64_t count;  // of keys
  Axes<1, FULL_RANK> axes;
};
