// The type that sums are kept in, and how they reach the target.
#pragma once

#include "common/offsets.cuh"
#include "common/prefix.cuh"
#include "common/types.cuh"
#include "index/sums.h"

template <class Value>
struct TotalOf {
  using type = float64;
};

template <>
struct TotalOf<int64> {
  using type = uint64;
};

template <class Value>
using Total = typename TotalOf<Value>::type;

// Adding -0.0 changes nothing, where adding 0.0 would change -0.0.
template <class Value>
GT_DEVICE Total<Value> empty_total() {
  return -Total<Value>(0);
}

template <class Target, class T>
GT_DEVICE void deposit_as(char* target, T total, bool accumulate) {
  if (accumulate) total += convert<T>(load<Target>(target));
  *reinterpret_cast<Target*>(target) = convert<Target>(total);
}

// Halves arrive as float32 values, and narrow integers as int64.
template <class Value>
GT_DEVICE void deposit(const Sums& p, char* target, Total<Value> total) {
  if constexpr (is_same<Value, int64>) {
    switch (p.target_dtype) {
      case DT_BOOL:
        return deposit_as<boolean>(target, total, p.accumulate);
      case DT_INT8:
      case DT_UINT8:
        return deposit_as<uint8>(target, total, p.accumulate);
      case DT_INT16:
      case DT_UINT16:
        return deposit_as<uint16>(target, total, p.accumulate);
      case DT_INT32:
      case DT_UINT32:
        return deposit_as<uint32>(target, total, p.accumulate);
      default:
        break;
    }
  } else if constexpr (is_same<Value, float32>) {
    if (p.target_dtype == DT_FLOAT16) return deposit_as<float16>(target, total, p.accumulate);
    if (p.target_dtype == DT_BFLOAT16) return deposit_as<bfloat16>(target, total, p.accumulate);
  }
  deposit_as<Value>(target, total, p.accumulate);
}
