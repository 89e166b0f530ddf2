// Repeats rows by their counts. A block notes which row of its tile each row of its piece comes
// from, and then copies the piece with all its threads side by side.

#include "common/offsets.cuh"
#include "index/counts.cuh"

constexpr int LONG_RUN = 16;  // the whole warp notes down a longer one

struct Piece {
  int64_t tile;
  int64_t first_word;  // in the output
  int64_t first_row;
  uint32_t skipped;  // words of the first row that come before the piece
  int32_t words;
  int32_t rows;
};

// The whole block searches, since each step of a binary search would wait for memory.
GT_DEVICE int64_t tile_holding(const Counts& counts, int64_t row) {
  int64_t tile = 0;
  for (int64_t candidates = counts.tiles; candidates > 1;) {
    int64_t step = (candidates + COUNT_THREADS - 1) / COUNT_THREADS;
    int64_t probe = tile + (threadIdx.x + 1) * step - 1;
    tile += step * __syncthreads_count(probe < counts.tiles && counts.tile_ends[probe] <= row);
    candidates = step;
  }
  return tile;
}

GT_DEVICE Piece own_piece(const Repeat& p) {
  const Counts& counts = p.counts;
  int64_t row_words = p.row_words.extent;
  Piece piece = {};
  bool at_multiple = blockIdx.x >= counts.tiles - 1;
  if (at_multiple) {
    piece.first_word = (blockIdx.x - (counts.tiles - 1)) * p.piece_words;
    piece.first_row = piece.first_word >> 31 ? piece.first_word / row_words
                                             : quotient(piece.first_word, p.row_words);
    piece.skipped = piece.first_word - piece.first_row * row_words;
    piece.tile = tile_holding(counts, piece.first_row);
  } else {
    piece.tile = blockIdx.x + 1;
    piece.first_row = tile_start(counts, piece.tile);
    piece.first_word = piece.first_row * row_words;
  }
  int64_t start = tile_start(counts, piece.tile) * row_words;
  int64_t stop = (counts.tiles == 1 ? counts.total : counts.tile_ends[piece.tile]) * row_words;
  int64_t multiple = piece.first_word & -int64_t(p.piece_words);
  if (stop - start > p.piece_words) {
    stop = multiple + p.piece_words < stop ? multiple + p.piece_words : stop;
  } else if (piece.first_word != start) {
    return {};
  }
  if (!at_multiple && piece.first_word == multiple) return {};
  piece.words = stop - piece.first_word;
  piece.rows = piece.words ? quotient(piece.skipped + piece.words - 1, p.row_words) + 1 : 0;
  return piece;
}

// This and the next return whether the counts are sound.
GT_DEVICE bool note_flagged(const Counts& counts, const Piece& piece, uint16_t* sources) {
  auto scanned = scan_tile<MaskBatch>(counts, piece.tile);
  uint32_t row = scanned.start - piece.first_row;
  for (uint32_t bits = scanned.batch.bits; bits; bits &= bits - 1, ++row) {
    if (row < uint32_t(piece.rows)) sources[row] = threadIdx.x * FLAGS_PER_THREAD + __ffs(bits) - 1;
  }
  return scanned.sound;
}

GT_DEVICE bool note_counted(const Counts& counts, const Piece& piece, uint16_t* sources) {
  auto scanned = scan_tile<CountBatch>(counts, piece.tile);
  if (!scanned.sound) return false;
  auto clamp = [&](int64_t row) { return row < 0 ? 0 : row < piece.rows ? int(row) : piece.rows; };
  int64_t at = scanned.start - piece.first_row;
  int bounds[COUNTS_PER_THREAD + 1] = {clamp(at)};
  GT_UNROLL
  for (int i = 0; i < COUNTS_PER_THREAD; ++i) bounds[i + 1] = clamp(at += scanned.batch.at[i]);

  GT_UNROLL
  for (int i = 0; i < COUNTS_PER_THREAD; ++i) {
    int source = threadIdx.x * COUNTS_PER_THREAD + i;
    int begin = bounds[i], end = bounds[i + 1];
    bool is_long = end - begin > LONG_RUN;
    GT_NO_UNROLL
    for (int row = is_long ? end : begin; row < end; ++row) sources[row] = source;
    GT_NO_UNROLL
    for (unsigned lanes = __ballot_sync(ALL_LANES, is_long); lanes; lanes &= lanes - 1) {
      int owner = __ffs(lanes) - 1;
      int stop = shuffle(end, owner);
      GT_NO_UNROLL
      for (int row = shuffle(begin, owner) + lane_id(); row < stop; row += WARP_SIZE) {
        sources[row] = source + (owner - lane_id()) * COUNTS_PER_THREAD;
      }
    }
  }
  return true;
}

template <int Bytes>
GT_DEVICE void copy_piece(const Repeat& p, const Piece& piece, const uint16_t* sources) {
  constexpr int WORDS_IN_FLIGHT = Bytes < 8 ? 8 : 4;
  const char* tile = p.source + piece.tile * p.counts.tile_length * p.row_stride;
  char* out = p.out + piece.first_word * Bytes;
  GT_NO_UNROLL
  for (int first = threadIdx.x; first < piece.words; first += COUNT_THREADS * WORDS_IN_FLIGHT) {
    Word<Bytes> words[WORDS_IN_FLIGHT];
    GT_UNROLL
    for (int i = 0; i < WORDS_IN_FLIGHT; ++i) {
      int item = first + i * COUNT_THREADS;
      uint32_t word = piece.skipped + (item < piece.words ? item : first);
      uint32_t row = quotient(word, p.row_words);
      word -= row * uint32_t(p.row_words.extent);
      words[i] = load<Word<Bytes>>(tile + sources[row] * p.row_stride + word * p.word_stride);
    }
    GT_UNROLL
    for (int i = 0; i < WORDS_IN_FLIGHT; ++i) {
      int item = first + i * COUNT_THREADS;
      if (item < piece.words) store(out + item * Bytes, words[i]);
    }
  }
}

GT_DEVICE void write_positions(const Repeat& p, const Piece& piece, const uint16_t* sources) {
  int64_t* out = reinterpret_cast<int64_t*>(p.out) + piece.first_word;
  for (int row = threadIdx.x; row < piece.rows; row += COUNT_THREADS) {
    out[row] = piece.tile * p.counts.tile_length + sources[row];
  }
}

GT_DEVICE void blank_output(const Repeat& p) {
  int64_t bytes = p.counts.total * p.row_words.extent * p.word_bytes;
  GT_NO_UNROLL
  for (int64_t at = int64_t(blockIdx.x) * COUNT_THREADS + threadIdx.x; at < bytes;
       at += int64_t(gridDim.x) * COUNT_THREADS) {
    p.out[at] = p.source ? 0 : -1;
  }
}

GT_KERNEL(repeat, Repeat, COUNT_THREADS, 6) {
  __shared__ uint16_t sources[LARGEST_PIECE];
  const Counts& counts = p.counts;
  bool sound = counts.tiles == 1 || counts.tile_ends[counts.tiles - 1] == counts.total;
  Piece piece = {};
  if (sound) {
    piece = own_piece(p);
    if (piece.words == 0) return;
    sound = counts.dtype == DT_BOOL ? note_flagged(counts, piece, sources)
                                    : note_counted(counts, piece, sources);
  }
  if (!sound) return blank_output(p);
  __syncthreads();
  if (!p.source) return write_positions(p, piece, sources);
  // clang-format off
  switch (p.word_bytes) {
    case 1: return copy_piece<1>(p, piece, sources);
    case 2: return copy_piece<2>(p, piece, sources);
    case 4: return copy_piece<4>(p, piece, sources);
    case 8: return copy_piece<8>(p, piece, sources);
    default: return copy_piece<16>(p, piece, sources);
  }
  // clang-format on
}
