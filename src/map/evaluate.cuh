// From the bits of some inputs to stored results, whichever kernel fetched them.
//
// An item is `Width` consecutive elements. They are converted to the compute type T, the operation
// is applied, and the results are converted to the output's dtype.
#pragma once

#include "common/vector.cuh"
#include "map/apply.cuh"
#include "map/walk_params.h"

// The modules for int16 and float16 compute in 32 bits too. They take only operands of one or two
// bytes, and so can hold twice as many in a vector.
template <class Named>
struct Computed {
  using Type = Named;
};

template <>
struct Computed<int16> {
  using Type = int32;
};

template <>
struct Computed<float16> {
  using Type = float32;
};

using Compute = Computed<GT_TYPE>::Type;
constexpr int WIDEST_OPERAND = sizeof(GT_TYPE);
constexpr int VECTOR_WIDTH = VECTOR_BYTES / WIDEST_OPERAND;

template <int Width>
using Raw = Word<WIDEST_OPERAND * Width>;

// The dtypes that promotion can bring to the compute type.
template <class S>
constexpr bool is_input = sizeof(S) <= WIDEST_OPERAND &&
                          (is_same<S, boolean> || is_integer<S> ||
                           (!is_integer<Compute> && (is_complex<Compute> || !is_complex<S>)));

// Only the cast module converts to every kind of dtype; leaving the rest out shortens the others.
template <class S>
constexpr bool is_output =
#ifdef GT_STORES_ANY_DTYPE
    sizeof(S) <= WIDEST_OPERAND;
#else
    is_input<S> && (is_integer<Compute> || !is_integer<S>);
#endif

template <int Width, int Items>
GT_DEVICE void decode(Compute (&values)[Items * Width], const MapOperand& operand,
                      const Raw<Width> (&raw)[Items]) {
  visit_dtype(operand.dtype, [&](auto zero) {
    using S = decltype(zero);
    if constexpr (is_input<S>) {
      GT_UNROLL
      for (int i = 0; i < Items; ++i) {
        auto item = reinterpret<Vector<S, Width>>(raw[i]);
        GT_UNROLL
        for (int j = 0; j < Width; ++j) values[i * Width + j] = convert<Compute>(item.at[j]);
      }
    }
  });
  if (Width > 1 && operand.repeats) {
    GT_UNROLL
    for (int i = 0; i < Items * Width; ++i) values[i] = values[i / Width * Width];
  }
}

template <int Width, int Items>
GT_DEVICE void encode(char* const (&address)[Items], int valid, DType dtype,
                      const Compute (&values)[Items * Width]) {
  visit_dtype(dtype, [&](auto zero) {
    using S = decltype(zero);
    if constexpr (is_output<S>) {
      GT_UNROLL
      for (int i = 0; i < Items; ++i) {
        Vector<S, Width> item;
        GT_UNROLL
        for (int j = 0; j < Width; ++j) item.at[j] = convert<S>(values[i * Width + j]);
        if (i < valid) store(address[i], item);
      }
    }
  });
}

// Stores the first `valid` items.
template <int Width, int Items>
GT_DEVICE void evaluate(const MapCall& call, char* const (&target)[Items], int valid,
                        const Raw<Width> (&raw)[GT_INPUTS][Items]) {
  Compute values[GT_INPUTS][Items * Width] = {};
  GT_UNROLL
  for (int k = 0; k < GT_INPUTS; ++k) decode<Width>(values[k], call.operand[k + 1], raw[k]);
  Compute result[Items * Width] = {};
  apply(call.code, result, values, call.errors);
  encode<Width>(target, valid, call.operand[0].dtype, result);
}
