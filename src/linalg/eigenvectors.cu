// Turns LAPACK's real form of eigenvectors into complex ones.
#include "common/complex.cuh"
#include "linalg/params.h"

// A conjugate pair's columns hold the real and imaginary parts of its first vector, whose
// eigenvalue has the positive imaginary part.
template <class R>
GT_DEVICE void unpack(const UnpackParams& p) {
  int64_t first = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  for (int64_t item = first; item < p.batch * p.n * p.n; item += int64_t(gridDim.x) * blockDim.x) {
    int64_t row = item / p.n % p.n;
    int64_t column = item / p.n / p.n * p.n + item % p.n;
    const R* packed = static_cast<const R*>(p.packed) + column * p.n + row;
    R side = static_cast<const Complex<R>*>(p.values)[column].im;
    Complex<R> entry = {packed[0], 0};
    if (side > 0) entry = {packed[0], packed[p.n]};
    if (side < 0) entry = {packed[-p.n], -packed[0]};
    static_cast<Complex<R>*>(p.vectors)[item] = entry;
  }
}

GT_KERNEL(unpack_float32, UnpackParams, LINALG_THREADS) { unpack<float>(p); }

GT_KERNEL(unpack_float64, UnpackParams, LINALG_THREADS) { unpack<double>(p); }
