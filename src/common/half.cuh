// The two 16-bit float formats. They are storage only: arithmetic on them is done in float32.
#pragma once

#include "common/kernel.cuh"

struct float16 {
  uint16_t bits;
};

struct bfloat16 {
  uint16_t bits;
};

GT_DEVICE float to_float(bfloat16 x) { return __uint_as_float(uint32_t(x.bits) << 16); }

#ifdef __CUDACC__

GT_DEVICE float to_float(float16 x) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
}

GT_DEVICE float16 to_float16(float x) {
  float16 half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(x));
  return half;
}

GT_DEVICE float16 to_float16(double x) {
  float16 half;
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(half.bits) : "d"(x));
  return half;
}

GT_DEVICE bfloat16 to_bfloat16(float x) {
  bfloat16 half;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(half.bits) : "f"(x));
  return half;
}

#else

inline float to_float(float16 x) { return __builtin_bit_cast(_Float16, x); }

inline float16 to_float16(double x) { return __builtin_bit_cast(float16, _Float16(x)); }

inline bfloat16 to_bfloat16(float x) {
  uint32_t bits = __float_as_uint(x);
  return {uint16_t(x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
}

#endif
