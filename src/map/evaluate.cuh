// From the bits of some inputs to stored results, whichever kernel fetched them.
//
// An item is `Width` consecutive elements. They are converted to the compute type T, the operation
// is applied, and the results are converted to the output's dtype.
#pragma once

#include "common/lanes.cuh"
#include "map/apply.cuh"
#include "map/walk_params.h"

// The modules for int8, int16 and float16 compute in 32 bits too. They take no operand wider than
// the type that names them, and so hold more elements in a vector.
template <class Named>
struct Computed {
  using Type = Named;
};

template <>
struct Computed<int8> {
  using Type = int32;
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
using Raw = Lanes<WIDEST_OPERAND * Width>;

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

// Like visit_dtype, but `f` says whether it takes the type, and the module's own is tried first.
// Testing bits keeps the compiler from making a jump table, which costs as much as an addition.
template <class F>
GT_DEVICE bool visit_quickly(uint32_t dtype_bit, F f) {
  auto search = [&](bool own_type) {
    auto is = [&](DType dtype, auto zero) {
      return is_same<decltype(zero), GT_TYPE> == own_type && dtype_bit >> dtype & 1 && f(zero);
    };
    return is(DT_FLOAT64, float64{}) || is(DT_FLOAT32, float32{}) || is(DT_BOOL, boolean{}) ||
           is(DT_COMPLEX128, complex128{}) || is(DT_COMPLEX64, complex64{}) ||
           is(DT_FLOAT16, float16{}) || is(DT_BFLOAT16, bfloat16{}) || is(DT_INT64, int64{}) ||
           is(DT_INT32, int32{}) || is(DT_UINT8, uint8{}) || is(DT_INT8, int8{}) ||
           is(DT_INT16, int16{}) || is(DT_UINT16, uint16{}) || is(DT_UINT32, uint32{}) ||
           is(DT_UINT64, uint64{});
  };
  return search(true) || search(false);
}

template <int Width>
GT_DEVICE void decode(Compute (&values)[Width], const MapOperand& operand, const Raw<Width>& raw) {
  visit_quickly(operand.dtype_bit, [&](auto zero) {
    using S = decltype(zero);
    if constexpr (is_integer<S> && sizeof(S) == 1) {
      GT_UNROLL
      for (int i = 0; i < Width; ++i) values[i] = convert<Compute>(unpack_byte<S>(raw, i));
    } else if constexpr (is_input<S>) {
      GT_UNROLL
      for (int i = 0; i < Width; ++i) values[i] = convert<Compute>(unpack<S>(raw, i));
    }
    return is_input<S>;
  });
}

template <int Width>
GT_DEVICE void encode(char* target, const MapOperand& operand, const Compute (&values)[Width]) {
  visit_quickly(operand.dtype_bit, [&](auto zero) {
    using S = decltype(zero);
    if constexpr (is_output<S>) {
      auto element = [&](int i) {
        // Packing takes only the low bytes, so masking them first would be wasted.
        if constexpr (is_integer<Compute> && is_integer<S> && sizeof(S) < 4) {
          return Lanes<sizeof(S)>{uint32_t(values[i])};
        } else {
          return lanes_of(convert<S>(values[i]));
        }
      };
      store_lanes(target, pack<sizeof(S), Width>(element));
    }
    return is_output<S>;
  });
}

template <int Width>
GT_DEVICE void evaluate(const MapCall& call, char* target, const Raw<Width> (&raw)[GT_INPUTS]) {
  Compute values[GT_INPUTS][Width] = {};
  GT_UNROLL
  for (int k = 0; k < GT_INPUTS; ++k) decode(values[k], call.operand[k + 1], raw[k]);
  Compute result[Width] = {};
  apply(call, result, values);
  encode(target, call.operand[0], result);
}
