// Cross products. A thread takes single components, so that neighbours write side by side.

#include "common/offsets.cuh"
#include "common/vector.cuh"
#include "map/coordinates.h"
#include "map/scalar_math.cuh"

template <class T>
GT_DEVICE void cross(const Cross& p) {
  uint64_t first = uint64_t(blockIdx.x) * (CROSS_ITEMS * COORDINATE_THREADS) + threadIdx.x;
  if (first >= p.count) return;
  Offsets<4> offsets[CROSS_ITEMS];
  GT_UNROLL
  for (int i = 0; i < CROSS_ITEMS; ++i) {
    uint64_t index = first + i * COORDINATE_THREADS;
    offsets[i] = offsets_at(p.axes, index < p.count ? index : first);
  }
  T next[CROSS_ITEMS][2], previous[CROSS_ITEMS][2];
  GT_UNROLL
  for (int i = 0; i < CROSS_ITEMS; ++i) {
    int component = offsets[i].of[3];
    GT_UNROLL
    for (int k = 0; k < 2; ++k) {
      const char* own = p.factor[k] + offsets[i].of[k + 1];
      next[i][k] = load<T>(own + (component == 2 ? -2 : 1) * p.component_stride[k]);
      previous[i][k] = load<T>(own + (component == 0 ? 2 : -1) * p.component_stride[k]);
    }
  }
  GT_UNROLL
  for (int i = 0; i < CROSS_ITEMS; ++i) {
    // With no fused product, parallel vectors give exactly 0.
    T value =
        unfused_product(next[i][0], previous[i][1]) - unfused_product(previous[i][0], next[i][1]);
    if (first + i * COORDINATE_THREADS < p.count) store(p.out + offsets[i].of[0], value);
  }
}

GT_KERNEL(cross_int64, Cross, COORDINATE_THREADS) { cross<uint64>(p); }
GT_KERNEL(cross_float32, Cross, COORDINATE_THREADS) { cross<float32>(p); }
GT_KERNEL(cross_float64, Cross, COORDINATE_THREADS) { cross<float64>(p); }
GT_KERNEL(cross_complex64, Cross, COORDINATE_THREADS) { cross<complex64>(p); }
GT_KERNEL(cross_complex128, Cross, COORDINATE_THREADS) { cross<complex128>(p); }
