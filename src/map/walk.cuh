// The elementwise kernels. Each thread takes a few items, of `Width` consecutive elements each,
// converts them to the compute type T, applies the operation and converts the results back.
#pragma once

#include "common/offsets.cuh"
#include "common/vector.cuh"
#include "map/apply.cuh"
#include "map/walk_params.h"

// The dtypes that promotion can bring to compute type T.
template <class T, class S>
constexpr bool widens_to =
    sizeof(S) <= sizeof(T) &&
    (is_same<S, boolean> || is_integer<S> || (!is_integer<T> && (is_complex<T> || !is_complex<S>)));

// Only the cast module converts to every dtype; leaving the rest out shortens the others.
template <class T, class S>
constexpr bool stores_to =
#ifdef GT_STORES_ANY_DTYPE
    true;
#else
    widens_to<T, S> && (is_integer<T> || !is_integer<S>);
#endif

template <int Bytes, class Raw, int Items>
GT_DEVICE void load_words(Raw (&raw)[Items], const char* const (&address)[Items]) {
  if constexpr (Bytes <= sizeof(Raw)) {
    GT_UNROLL
    for (int i = 0; i < Items; ++i) raw[i] = reinterpret<Raw>(load<Word<Bytes>>(address[i]));
  }
}

// Loads bits and leaves them unconverted, so that every operand's loads are in flight together.
template <int Width, class Raw, int Items>
GT_DEVICE void load_raw(Raw (&raw)[Items], const MapOperand& operand,
                        const char* const (&address)[Items]) {
  if (!operand.data) {
    GT_UNROLL
    for (int i = 0; i < Items; ++i) raw[i] = reinterpret<Raw>(operand.constant);
    return;
  }
  int bytes = operand.repeats ? operand.itemsize : operand.itemsize * Width;
  // clang-format off
  switch (bytes) {
    case 1: return load_words<1>(raw, address);
    case 2: return load_words<2>(raw, address);
    case 4: return load_words<4>(raw, address);
    case 8: return load_words<8>(raw, address);
    default: return load_words<16>(raw, address);
  }
  // clang-format on
}

template <int Width, class T, class Raw, int Items>
GT_DEVICE void decode(T (&values)[Items * Width], const MapOperand& operand,
                      const Raw (&raw)[Items]) {
  visit_dtype(operand.dtype, [&](auto zero) {
    using S = decltype(zero);
    if constexpr (widens_to<T, S>) {
      GT_UNROLL
      for (int i = 0; i < Items; ++i) {
        auto item = reinterpret<Vector<S, Width>>(raw[i]);
        GT_UNROLL
        for (int j = 0; j < Width; ++j) values[i * Width + j] = convert<T>(item.at[j]);
      }
    }
  });
  if (Width > 1 && operand.repeats) {
    GT_UNROLL
    for (int i = 0; i < Items * Width; ++i) values[i] = values[i / Width * Width];
  }
}

// Stores the first `valid` items.
template <int Width, class T, int Items>
GT_DEVICE void encode(char* const (&address)[Items], int valid, DType dtype,
                      const T (&values)[Items * Width]) {
  visit_dtype(dtype, [&](auto zero) {
    using S = decltype(zero);
    if constexpr (stores_to<T, S>) {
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

template <class T, int Width, int Items, int Operands, int Capacity>
GT_DEVICE void walk(const MapParams<Operands, Capacity>& p) {
  constexpr int Inputs = Operands - 1;
  constexpr uint64_t BLOCK_ITEMS = Items * MAP_THREADS;
  for (uint64_t first = blockIdx.x * BLOCK_ITEMS + threadIdx.x; first < p.count;
       first += gridDim.x * BLOCK_ITEMS) {
    char* target[Items];
    const char* source[Inputs][Items];
    int valid = 0;
    GT_UNROLL
    for (int i = 0; i < Items; ++i) {
      // An item past the end reads the thread's own first item again, and is not stored.
      uint64_t index = first + i * MAP_THREADS;
      valid += index < p.count;
      Offsets<Operands> offsets = offsets_at(p.axes, index < p.count ? index : first);
      target[i] = p.operand[0].data + offsets.of[0];
      GT_UNROLL
      for (int k = 0; k < Inputs; ++k) source[k][i] = p.operand[k + 1].data + offsets.of[k + 1];
    }

    Word<sizeof(T) * Width> raw[Inputs][Items] = {};
    GT_UNROLL
    for (int k = 0; k < Inputs; ++k) load_raw<Width>(raw[k], p.operand[k + 1], source[k]);

    T values[Inputs][Items * Width] = {};
    GT_UNROLL
    for (int k = 0; k < Inputs; ++k) decode<Width>(values[k], p.operand[k + 1], raw[k]);

    T result[Items * Width] = {};
    apply(p.code, result, values, p.errors);
    encode<Width>(target, valid, p.operand[0].dtype, result);
  }
}

using CompactParams = MapParams<GT_INPUTS + 1, COMPACT_RANK>;
using FullParams = MapParams<GT_INPUTS + 1, FULL_RANK>;

// Small tensors, where launch latency is all that counts.
GT_KERNEL(map_small, CompactParams, MAP_THREADS) { walk<GT_TYPE, 1, 1>(p); }

// Any strides and alignment.
GT_KERNEL(map_elements, FullParams, MAP_THREADS) { walk<GT_TYPE, 1, MAP_ELEMENTS_PER_THREAD>(p); }

// Every operand is aligned, and contiguous or constant along the fastest axis.
GT_KERNEL(map_vectors, FullParams, MAP_THREADS) {
  walk<GT_TYPE, VECTOR_BYTES / sizeof(GT_TYPE), MAP_VECTORS_PER_THREAD>(p);
}
