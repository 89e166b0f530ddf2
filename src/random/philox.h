// Random numbers from Philox4x64-10 (Salmon et al., 2011). The host and the GPU compile this same
// code, and each block of four words depends only on its counter, so both give the same stream.
#pragma once

#include <stdint.h>

#include "common/dtype.h"

#ifdef __CUDACC__
#define GT_PHILOX __device__ __forceinline__
#define GT_PHILOX_UNROLL _Pragma("unroll")
#else
#include <math.h>
#include <string.h>
#define GT_PHILOX inline __attribute__((always_inline))
#define GT_PHILOX_UNROLL _Pragma("GCC unroll 10")
#endif

constexpr int DRAW_THREADS = 256;

enum Distribution : int { DRAW_UNIFORM, DRAW_NORMAL, DRAW_INTEGERS };

struct Draw {
  void* out;  // dense, and aligned to 16 bytes
  int64_t count;
  int64_t blocks;
  DType dtype;
  Distribution distribution;
  uint64_t key0;
  uint64_t key1;
  uint64_t number;   // how many draws the generator has made before
  uint64_t lowest;   // of the integers, in two's complement
  uint64_t span;     // how many integers there are to choose from; 0 means 2^64
  uint64_t surplus;  // 2^64 % span
  double offset;     // a real number is offset + scale * (the standard one)
  double scale;
};

namespace philox {

struct Block {
  uint64_t word[4];
};

template <class T, int Count>
struct alignas(sizeof(T) * Count < 16 ? sizeof(T) * Count : 16) Values {
  T at[Count];
};

#ifdef __CUDACC__
GT_PHILOX uint64_t high_product(uint64_t a, uint64_t b) { return __umul64hi(a, b); }

template <class R>
GT_PHILOX void point_on_circle(R turns, R* x, R* y) {
  sincospi(2 * turns, y, x);
}

// Two roundings, never a fused one, give the host's bits.
GT_PHILOX float stretch(float x, float offset, float scale) {
  return __fadd_rn(offset, __fmul_rn(scale, x));
}

GT_PHILOX double stretch(double x, double offset, double scale) {
  return __dadd_rn(offset, __dmul_rn(scale, x));
}
#else
GT_PHILOX uint64_t high_product(uint64_t a, uint64_t b) { return __uint128_t(a) * b >> 64; }

// Taylor's series about the nearest axis. The C library branches on its argument, which is random.
template <class R>
GT_PHILOX void point_on_circle(R turns, R* x, R* y) {
  int quarter = int(4 * turns + R(0.5));
  R angle = (4 * turns - quarter) * R(M_PI / 2);
  R square = angle * angle, cosine = 1, sine = 1;
  GT_PHILOX_UNROLL
  for (int order = sizeof(R) == 8 ? 16 : 10; order > 0; order -= 2) {
    cosine = 1 - cosine * (square * R(1.0 / (order * (order - 1))));
    sine = 1 - sine * (square * R(1.0 / (order * (order + 1))));
  }
  sine *= angle;
  static constexpr R AXIS[] = {0, 1, 0, -1, 0, 1};  // the sines of quarter turns
  *x = cosine * AXIS[quarter + 1] - sine * AXIS[quarter];
  *y = cosine * AXIS[quarter] + sine * AXIS[quarter + 1];
}

template <class R>
GT_PHILOX R stretch(R x, R offset, R scale) {
  return offset + scale * x;
}
#endif

// NumPy's Philox also counts from 1, so a generator's first draw has the same words as NumPy's.
GT_PHILOX Block block_at(const Draw& draw, int64_t index, uint64_t attempt = 0) {
  constexpr uint64_t MULTIPLIER_0 = 0xD2E7470EE14C6C93, MULTIPLIER_1 = 0xCA5A826395121157;
  constexpr uint64_t KEY_STEP_0 = 0x9E3779B97F4A7C15, KEY_STEP_1 = 0xBB67AE8584CAA73B;
  Block block = {{uint64_t(index) + 1, draw.number, attempt, 0}};
  GT_PHILOX_UNROLL
  for (int round = 0; round < 10; ++round) {
    const uint64_t* word = block.word;
    block = {{high_product(MULTIPLIER_1, word[2]) ^ word[1] ^ (draw.key0 + round * KEY_STEP_0),
              MULTIPLIER_1 * word[2],
              high_product(MULTIPLIER_0, word[0]) ^ word[3] ^ (draw.key1 + round * KEY_STEP_1),
              MULTIPLIER_0 * word[0]}};
  }
  return block;
}

// A block's uniform number at `position`, in [0, 1). A float takes half of a word.
template <class R>
GT_PHILOX R uniform(const Block& block, int position) {
  if constexpr (sizeof(R) == 8) return R(int64_t(block.word[position] >> 11)) * R(0x1p-53);
  return R(uint32_t(block.word[position / 2] >> position % 2 * 32) >> 8) * R(0x1p-24);
}

// The same in (0, 1], and from all the bits, so that float32 normals reach 6.7 deviations.
template <class R>
GT_PHILOX R positive_uniform(const Block& block, int position) {
  if constexpr (sizeof(R) == 8) return uniform<R>(block, position) + R(0x1p-53);
  return (R(uint32_t(block.word[position / 2] >> position % 2 * 32)) + R(0.5)) * R(0x1p-32);
}

GT_PHILOX bool has_two_parts(const Draw& draw) {
  return draw.dtype == DT_COMPLEX64 || draw.dtype == DT_COMPLEX128;
}

template <class T, int Count>
GT_PHILOX void write(const Draw& draw, int64_t index, const Values<T, Count>& values) {
  T* first = static_cast<T*>(draw.out) + index * Count;
  int64_t room = draw.count * (1 + has_two_parts(draw)) - index * Count;
  if (room >= Count) {
    *reinterpret_cast<Values<T, Count>*>(first) = values;
    return;
  }
  GT_PHILOX_UNROLL
  for (int i = 0; i < Count; ++i) {
    if (i < room) first[i] = values.at[i];
  }
}

template <class R>
GT_PHILOX void write_reals(const Draw& draw, int64_t index) {
  constexpr int COUNT = sizeof(Block) / sizeof(R);
  Block block = block_at(draw, index);
  Values<R, COUNT> values;
  R offset = draw.offset, scale = draw.scale;
  if (draw.distribution == DRAW_UNIFORM) {
    GT_PHILOX_UNROLL
    for (int i = 0; i < COUNT; ++i) values.at[i] = stretch(uniform<R>(block, i), offset, scale);
  } else {
    // Box and Muller's transform. The parts of a complex number have half of the variance each.
    R factor = has_two_parts(draw) ? -1 : -2;
    GT_PHILOX_UNROLL
    for (int i = 0; i < COUNT; i += 2) {
      R radius = sqrt(factor * log(positive_uniform<R>(block, i)));
      R x, y;
      point_on_circle(uniform<R>(block, i + 1), &x, &y);
      values.at[i] = stretch(radius * x, offset, scale);
      values.at[i + 1] = stretch(radius * y, has_two_parts(draw) ? 0 : offset, scale);
    }
  }
  write(draw, index, values);
}

template <class T>
GT_PHILOX void write_integers(const Draw& draw, int64_t index) {
  Values<T, 4> values = {};
  unsigned missing = 0b1111;
  for (uint64_t attempt = 0; missing; ++attempt) {
    Block block = block_at(draw, index, attempt);
    GT_PHILOX_UNROLL
    for (int i = 0; i < 4; ++i) {
      uint64_t word = block.word[i];
      // Lemire's test: dropping these few words leaves equally many for each integer.
      if (!(missing >> i & 1) || word * draw.span < draw.surplus) continue;
      values.at[i] = T(draw.lowest + (draw.span ? high_product(word, draw.span) : word));
      missing ^= 1 << i;
    }
  }
  write(draw, index, values);
}

}  // namespace philox

// Writes the elements that come from one block.
GT_PHILOX void draw_block(const Draw& draw, int64_t index) {
  switch (draw.dtype) {
    case DT_FLOAT32:
    case DT_COMPLEX64:
      return philox::write_reals<float>(draw, index);
    case DT_FLOAT64:
    case DT_COMPLEX128:
      return philox::write_reals<double>(draw, index);
    case DT_INT64:
    case DT_UINT64:
      return philox::write_integers<uint64_t>(draw, index);
    case DT_INT32:
    case DT_UINT32:
      return philox::write_integers<uint32_t>(draw, index);
    case DT_INT16:
    case DT_UINT16:
      return philox::write_integers<uint16_t>(draw, index);
    default:
      return philox::write_integers<uint8_t>(draw, index);
  }
}

#ifndef __CUDACC__
// For real numbers, `lowest` and `span` hold the bits of the offset and of the scale.
inline Draw describe_draw(void* out, int64_t count, DType dtype, int distribution, uint64_t key0,
                          uint64_t key1, uint64_t number, uint64_t lowest, uint64_t span) {
  int per_block = dtype == DT_FLOAT32 ? 8 : dtype == DT_COMPLEX128 ? 2 : 4;
  int64_t blocks = (count + per_block - 1) / per_block;
  Draw draw = {out,  count,  blocks, dtype, Distribution(distribution),  key0,
               key1, number, lowest, span,  span ? (0 - span) % span : 0};
  memcpy(&draw.offset, &lowest, sizeof lowest);
  memcpy(&draw.scale, &span, sizeof span);
  return draw;
}
#endif
