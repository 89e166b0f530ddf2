// Parameters of the kernels that fill a new tensor from many pieces, or with evenly spaced values.
#pragma once

#include "common/axes.h"

constexpr int ASSEMBLE_THREADS = 256;
constexpr int PIECE_RANK = 3;
constexpr int FEW_PIECES = 8;
constexpr int MANY_PIECES = 64;

// One small copy, fastest axis first. Its fields are narrow so that many fit in one launch.
struct Piece {
  char* target;
  const char* source;
  uint32_t count;
  uint32_t extent[PIECE_RANK - 1];
  int32_t stride[PIECE_RANK][2];  // in bytes, of the target and of the source
};

template <int Capacity>
struct Pieces {
  uint32_t count;
  uint32_t itemsize;
  Piece piece[Capacity];
};

using FewPieces = Pieces<FEW_PIECES>;
using ManyPieces = Pieces<MANY_PIECES>;

struct Ramp {
  char* out;
  uint64_t count;
  uint64_t start;  // this and the step hold the bits of an element
  uint64_t step;
};
