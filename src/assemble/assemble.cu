// Many small copies in one launch, and evenly spaced values.

#include "assemble/params.h"
#include "common/vector.cuh"

template <int Bytes>
GT_DEVICE void copy_piece(const Piece& piece, uint32_t block, uint32_t blocks) {
  GT_NO_UNROLL
  for (uint32_t index = block * ASSEMBLE_THREADS + threadIdx.x; index < piece.count;
       index += blocks * ASSEMBLE_THREADS) {
    char* target = piece.target;
    const char* source = piece.source;
    uint32_t rest = index;
    GT_UNROLL
    for (int k = 0; k < PIECE_RANK; ++k) {
      int64_t steps = rest;
      if (k < PIECE_RANK - 1) {
        steps = rest % piece.extent[k];
        rest /= piece.extent[k];
      }
      target += steps * piece.stride[k][0];
      source += steps * piece.stride[k][1];
    }
    store(target, load<Word<Bytes>>(source));
  }
}

// Every piece has the same number of blocks.
template <int Capacity>
GT_DEVICE void copy_pieces(const Pieces<Capacity>& p) {
  const Piece& piece = p.piece[blockIdx.x % p.count];
  uint32_t block = blockIdx.x / p.count;
  uint32_t blocks = gridDim.x / p.count;
  if (p.itemsize == 1) copy_piece<1>(piece, block, blocks);
  if (p.itemsize == 2) copy_piece<2>(piece, block, blocks);
  if (p.itemsize == 4) copy_piece<4>(piece, block, blocks);
  if (p.itemsize == 8) copy_piece<8>(piece, block, blocks);
  if (p.itemsize == 16) copy_piece<16>(piece, block, blocks);
}

GT_KERNEL(join_few, FewPieces, ASSEMBLE_THREADS) { copy_pieces(p); }
GT_KERNEL(join_many, ManyPieces, ASSEMBLE_THREADS) { copy_pieces(p); }

// Two roundings, never a fused one, give NumPy's bits. Integers are unsigned so that they wrap.
GT_DEVICE float advance(float start, float k, float step) {
  return __fadd_rn(start, __fmul_rn(k, step));
}

GT_DEVICE double advance(double start, double k, double step) {
  return __dadd_rn(start, __dmul_rn(k, step));
}

template <class Integer>
GT_DEVICE Integer advance(Integer start, Integer k, Integer step) {
  return start + k * step;
}

template <class T, class Stored = T>
GT_DEVICE void fill_ramp(const Ramp& p) {
  T start = reinterpret<T>(p.start);
  T step = reinterpret<T>(p.step);
  uint64_t threads = uint64_t(gridDim.x) * ASSEMBLE_THREADS;
  GT_NO_UNROLL
  for (uint64_t k = blockIdx.x * ASSEMBLE_THREADS + threadIdx.x; k < p.count; k += threads) {
    T value = k ? advance(start, T(k), step) : start;
    if constexpr (sizeof(Stored) == 1) value = value >= 0;
    reinterpret_cast<Stored*>(p.out)[k] = value;
  }
}

GT_KERNEL(ramp_bool, Ramp, ASSEMBLE_THREADS) { fill_ramp<int64_t, bool>(p); }
GT_KERNEL(ramp_int32, Ramp, ASSEMBLE_THREADS) { fill_ramp<uint32_t>(p); }
GT_KERNEL(ramp_int64, Ramp, ASSEMBLE_THREADS) { fill_ramp<uint64_t>(p); }
GT_KERNEL(ramp_float32, Ramp, ASSEMBLE_THREADS) { fill_ramp<float>(p); }
GT_KERNEL(ramp_float64, Ramp, ASSEMBLE_THREADS) { fill_ramp<double>(p); }
