// A kernel for each operation, for the commonest large operands: those of one dtype, in
// rows of aligned vectors. Finding offsets, dtypes and the operation at run time takes about 50
// instructions for each element, which memory hides only when the operation itself is short.
#pragma once

#include "common/offsets.cuh"
#include "common/vector.cuh"
#include "map/operations.h"
#include "map/scalar_math.cuh"
#include "map/walk_params.h"

using T = GT_TYPE;
constexpr int WIDTH = VECTOR_BYTES / sizeof(T);
using Item = Vector<T, WIDTH>;

#define GT_INPUTS_unary 1
#define GT_INPUTS_arithmetic 2
#define GT_INPUTS_division 2
#define GT_INPUTS_exponential 1
#define GT_INPUTS_trigonometric 1

// Only two inputs broadcast. A single one comes as one row, which spares half the instructions.
constexpr int INPUTS = GT_JOIN(GT_INPUTS_, GT_GROUP);
constexpr bool BROADCASTS = INPUTS == 2;

struct Place {
  uint32_t row;
  uint32_t column;  // in vectors
  int valid;        // elements
};

GT_DEVICE Place place_of(const DirectParams& p, uint32_t index) {
  uint32_t row = BROADCASTS ? quotient(index, p.row_items) : 0;
  int valid = index == p.count - 1 ? p.last_elements : WIDTH;
  return {row, index - row * uint32_t(p.row_items.extent), valid};
}

GT_DEVICE Item fetch(const DirectParams& p, int k, const Place& place) {
  const MapOperand& operand = p.call.operand[k];
  if (BROADCASTS && !operand.data) return reinterpret<Item>(operand.constant);
  const char* row = operand.data + place.row * p.row_stride[k];
  if (BROADCASTS && operand.repeats) return {load<T>(row)};
  return load<Item>(reinterpret_cast<const Item*>(row) + place.column);
}

template <class Element>
GT_DEVICE void put(const DirectParams& p, int k, const Place& place, Element element) {
  using Results = Vector<decltype(element(0)), WIDTH>;
  Results results;
  GT_UNROLL
  for (int i = 0; i < WIDTH; ++i) results.at[i] = element(i);
  char* row = p.call.operand[k].data + place.row * p.row_stride[0];
  Results* target = reinterpret_cast<Results*>(row) + place.column;
  if (place.valid == WIDTH) return store(target, results);
  GT_UNROLL
  for (int i = 0; i < WIDTH - 1; ++i) {
    if (i < place.valid) target->at[i] = results.at[i];
  }
}

template <class Stored>
GT_DEVICE auto widened(Stored x) {
  if constexpr (is_half<Stored>) {
    return to_float(x);
  } else {
    return x;
  }
}

template <class Operation>
GT_DEVICE void map_directly(const DirectParams& p, Operation operation) {
  uint32_t first = blockIdx.x * (MAP_ITEMS_PER_THREAD * MAP_THREADS) + threadIdx.x;
  if (first >= p.count) return;
  Place places[MAP_ITEMS_PER_THREAD];
  Item x[INPUTS][MAP_ITEMS_PER_THREAD];
  GT_UNROLL
  for (int item = 0; item < MAP_ITEMS_PER_THREAD; ++item) {
    uint32_t index = first + item * MAP_THREADS;
    places[item] = place_of(p, index < p.count ? index : first);
    GT_UNROLL
    for (int k = 0; k < INPUTS; ++k) x[k][item] = fetch(p, k + 1, places[item]);
  }
  GT_UNROLL
  for (int item = 0; item < MAP_ITEMS_PER_THREAD; ++item) {
    if (item && first + item * MAP_THREADS >= p.count) return;
    using Wide = decltype(widened(T()));
    using Result = decltype(operation(Wide(), Wide()));
    Result results[WIDTH];
    GT_UNROLL
    for (int i = 0; i < WIDTH; ++i) {
      auto input = [&](int k) {
        return BROADCASTS && p.call.operand[k + 1].repeats ? x[k][item].at[0] : x[k][item].at[i];
      };
      results[i] = operation(widened(input(0)), widened(input(INPUTS - 1)));
    }
    if constexpr (is_same<Result, FloorDivision<Wide>>) {
      put(p, 0, places[item], [&](int i) { return convert<T>(results[i].quotient); });
      put(p, 3, places[item], [&](int i) { return convert<T>(results[i].remainder); });
    } else if constexpr (is_same<Result, Wide>) {
      put(p, 0, places[item], [&](int i) { return convert<T>(results[i]); });
    } else {  // a bool, or the real part's type
      put(p, 0, places[item], [&](int i) { return results[i]; });
    }
  }
}

#define GT_DIRECT_KERNEL(name, domain, ...)                                        \
  GT_IF_IN_##domain(GT_KERNEL(direct_##name, DirectParams, MAP_THREADS) {          \
    [[maybe_unused]] const MapCall& call = p.call;                                 \
    map_directly(p, [&](auto a, [[maybe_unused]] auto b) { return __VA_ARGS__; }); \
  })

// An operation has a kernel only if its domain holds this module's type.
#define GT_IS_COMPLEX_complex64 1
#define GT_IS_COMPLEX_complex128 1
#if GT_JOIN(GT_IS_COMPLEX_, GT_TYPE)
#define GT_IF_IN_REAL(...)
#else
#define GT_IF_IN_REAL(...) __VA_ARGS__
#endif
#define GT_IF_IN_ANY(...) __VA_ARGS__
#define GT_IF_IN_INEXACT GT_IF_IN_ANY
#define GT_IF_IN_FLOAT GT_IF_IN_REAL
#define GT_IF_IN_INTEGER(...)

#define GT_LIST_unary GT_UNARY
#define GT_LIST_arithmetic GT_ARITHMETIC
#define GT_LIST_division(X) GT_DIVISION(X) X(divmod, REAL, floor_division(a, b))
#define GT_LIST_exponential GT_EXPONENTIAL
#define GT_LIST_trigonometric GT_TRIGONOMETRIC

GT_JOIN(GT_LIST_, GT_GROUP)(GT_DIRECT_KERNEL)
