// How each stage spreads a matrix over threads, and the memory that this takes.
#pragma once

// Columns, vectors and reflectors all go in groups of 8, the size of the matrix instruction.
constexpr int PANEL = 8;

// A warp keeps a panel of columns in registers, and `row_warps` warps share the panel's rows.
struct TileShape {
  int rows_per_lane;
  int row_warps;
  int column_warps;
  int direct_senders;  // Up to this many blocks add up vectors by each reading all the others'.

  constexpr int rows() const { return 32 * rows_per_lane * row_warps; }
  constexpr int columns() const { return PANEL * column_warps; }
  constexpr int threads() const { return 32 * row_warps * column_warps; }

  // Whether there can be more blocks than that, which then need a second trip through memory.
  constexpr bool scatters() const { return rows() > direct_senders * columns(); }

  constexpr int shared_bytes(int item_bytes) const {
    return ((column_warps + 3) * rows() + 4 * threads()) * item_bytes;
  }
};

// Up to here, one block runs every stage in shared memory.
constexpr int SMALL_ROWS = 32;
// A panel of this many rows takes half of a multiprocessor's registers, if it is complex...
constexpr int MAX_SQUARE_ROWS = 1024;
// ... or of this many, if it is real.
constexpr int MAX_REAL_QR_ROWS = 2048;

// The shape for `rows`, a power of two. On an H100, each is within 6% of the fastest of the three
// to five shapes tried for an SVD of its size. A step slows by 0.04 us for each warp in the block,
// and by 0.45 us for each trip through L2.
constexpr TileShape tile_shape(int rows, bool is_complex) {
  switch (rows) {
    case 32:
      return {1, 1, 4, 1};
    case 64:
      return {2, 1, 8, 1};
    case 128:
      return {2, 2, 2, 8};
    case 256:
      return {2, 4, 1, 16};
    default:
      return {rows / 256, 8, 1, is_complex ? 8 : 16};
  }
}

// Mail starts with each block's largest magnitude. Vectors of a tile's rows follow.
constexpr int MAIL_HEADER_BYTES = MAX_SQUARE_ROWS / PANEL * sizeof(double);

// A larger square matrix is streamed through registers until that many rows are left.
constexpr int STREAM_THREADS = 256;
constexpr int STREAM_SIZES = 3;
constexpr int STREAM_COLUMNS = 32;         // the most that one block has
constexpr int STREAM_SHARED_BYTES = 8192;  // beside the resident columns

// Three vectors and a column of the largest size fill a multiprocessor's registers.
constexpr int stream_rows(int size, bool is_complex) {
  constexpr int ROWS[2][STREAM_SIZES] = {{2048, 3072, 4096}, {1536, 2048, 3072}};
  return ROWS[is_complex][size];
}

// The columns that a block of a large QR keeps in registers, beside two reflectors.
constexpr int block_columns(int rows, int item_bytes) { return rows * item_bytes <= 32768 ? 4 : 2; }

constexpr int CONQUER_THREADS = 256;
constexpr int CONQUER_SLOTS = 8;  // roots that one block finds

// From this span on, a staged merge multiplies in a launch of its own, with tiles of this size.
constexpr int PRODUCT_SPAN = 256;
constexpr int PRODUCT_ROWS = PRODUCT_SPAN / 2;
constexpr int PRODUCT_COLUMNS = 64;

constexpr int conquer_shared_bytes(int padded_order, int slots, int sides) {
  int per_pole = 4 * sizeof(double) + sizeof(int);
  int per_slot = ((padded_order | PANEL) + 1) * sizeof(double);
  return padded_order * per_pole + sides * slots * per_slot;
}

constexpr int back_transform_warps(int rows) { return rows > MAX_SQUARE_ROWS ? 16 : 8; }

// A large matrix's reflectors are applied this many at a time, by matrix products.
constexpr int REFLECTOR_BLOCK = 256;
constexpr int REFLECTOR_THREADS = 256;

// For `warps` warps that share a panel of vectors.
constexpr int back_transform_shared_bytes(int warps, int item_bytes) {
  return (warps + 1) * 2 * PANEL * PANEL * item_bytes;
}
