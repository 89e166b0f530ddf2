// CUDA's vector types, with their alignments.
#pragma once

#define GT_VECTORS(name, T)                                                     \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                            \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                    \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

GT_VECTORS(char, signed char)
GT_VECTORS(uchar, unsigned char)
GT_VECTORS(short, short)
GT_VECTORS(ushort, unsigned short)
GT_VECTORS(int, int)
GT_VECTORS(uint, unsigned)
GT_VECTORS(longlong, long long)
GT_VECTORS(ulonglong, unsigned long long)
GT_VECTORS(float, float)
GT_VECTORS(double, double)

#undef GT_VECTORS
