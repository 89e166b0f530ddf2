// Runs a block through its tiles.
//
// Several blocks share a multiprocessor, and the loads of some are in flight while others write.
#pragma once

#include "tiles/gather.cuh"

// Somewhere in an output row of the current tile.
template <int Inputs, int Count>
struct TileCursor {
  const TilePlan<Inputs>& plan;
  uint32_t origin[Inputs];
  uint32_t periods;
  uint32_t column;
  TileRow row;

  GT_DEVICE TileCursor(const TilePlan<Inputs>& plan, uint32_t turn) : plan(plan) {
    GT_UNROLL
    for (int i = 0; i < Inputs; ++i) {
      origin[i] = corner_place(plan.input[i], corner_of(plan, turn, 1 + i));
    }
  }

  GT_DEVICE void seek_row(uint32_t r) {
    row = load<TileRow>(shared_table<TileRow>(plan.walk.output.row_table) + r);
  }

  GT_DEVICE void seek_element(uint32_t element) {
    periods = quotient(element, plan.walk.period);
    column = element - periods * uint32_t(plan.walk.period.extent);
  }

  GT_DEVICE Staged<Count> in(int i) const {
    const TileInput& input = plan.input[i];
    return {input, origin[i] + row.place[i] + periods * input.period_step, column};
  }
};

template <int Count, int Inputs>
GT_DEVICE void list_output_places(const TilePlan<Inputs>& plan) {
  const TileSide& output = plan.walk.output;
  list_rows(output);
  GT_NO_UNROLL
  for (uint32_t i = 0; i < Inputs; ++i) {
    const TileInput& input = plan.input[i];
    GT_NO_UNROLL
    for (uint32_t r = threadIdx.x; r < output.row_count; r += blockDim.x) {
      uint16_t place = input.row_origin + offsets_at(input.output_rows, r).of[0];
      shared_table<TileRow>(output.row_table)[r].place[i] = place;
    }
    ColumnTable<Count>::fill(input, plan.walk.period.extent);
  }
}

// The aligned words that lie wholly inside a row.
template <int Inputs, int Count, class Write>
GT_DEVICE void write_words(TileCursor<Inputs, Count> cursor, const TileCorner corner, Write write) {
  const TileWalk& walk = cursor.plan.walk;
  uint32_t word_bytes = Count << walk.element_shift;
  uint32_t strip_words = walk.strip_words.extent;
  GT_NO_UNROLL
  for (uint32_t slot = threadIdx.x; slot < walk.word_slots; slot += blockDim.x) {
    uint32_t piece = quotient(slot, walk.strip_words);
    uint32_t strip = quotient(piece, walk.output_row_count);
    uint32_t word = slot + (strip - piece) * strip_words;
    cursor.seek_row(piece - strip * walk.output.row_count);
    char* start = walk.output.data + corner.offset + cursor.row.offset;
    int32_t skew = low_bits(start + word_bytes - 1, walk.strip_alignment);
    int32_t byte = word * word_bytes + word_bytes - 1 - skew;
    bool is_whole = byte >= 0 && byte + word_bytes <= corner.end;
    if (is_whole && row_exists(walk.output, corner, cursor.row)) {
      cursor.seek_element(byte >> walk.element_shift);
      write(SizeTag<Count>{}, start + byte, cursor);
    }
  }
}

// The elements before a row's first whole word and after its last. A thread keeps to one column.
template <int Inputs, int Count, class Write>
GT_DEVICE void write_edges(TileCursor<Inputs, Count> cursor, const TileCorner corner, Write write) {
  const TileWalk& walk = cursor.plan.walk;
  uint32_t word_bytes = Count << walk.element_shift;
  uint32_t depth = threadIdx.x % Count << walk.element_shift;
  if (depth >= corner.end) return;
  bool is_tail = threadIdx.x / Count % 2;
  uint32_t byte = is_tail ? corner.end - depth - (1 << walk.element_shift) : depth;
  cursor.seek_element(byte >> walk.element_shift);

  // A head's word starts before its row. A tail's starts inside the row and ends after it.
  int32_t lowest = is_tail ? max(int32_t(corner.end - word_bytes + 1), 0) : -int32_t(word_bytes);
  uint32_t range = is_tail ? corner.end : word_bytes;
  uint32_t rows_at_once = blockDim.x / (2 * Count);
  GT_NO_UNROLL
  for (uint32_t r = threadIdx.x / (2 * Count); r < walk.output.row_count; r += rows_at_once) {
    cursor.seek_row(r);
    char* target = walk.output.data + corner.offset + byte + cursor.row.offset;
    int32_t word_start = byte - low_bits(target, word_bytes);
    bool is_edge = uint32_t(word_start - lowest) < range;
    if (is_edge && row_exists(walk.output, corner, cursor.row)) write(SizeTag<1>{}, target, cursor);
  }
}

// Calls write(SizeTag<Count>, target, cursor) for aligned words of Count output elements, and
// write(SizeTag<1>, ...) for each element left over.
// Block b takes tiles b, b + gridDim.x and so on, and no more of them than it has threads.
template <int Count, int Inputs, class Write>
GT_DEVICE void walk_tiles(const TilePlan<Inputs>& plan, Write write) {
  const TileWalk& walk = plan.walk;

  // The last threads take this, since the first ones list rows.
  uint32_t own_turn = blockDim.x - 1 - threadIdx.x;
  uint64_t own_tile = blockIdx.x + uint64_t(own_turn) * gridDim.x;
  if (own_tile < walk.tile_count) find_corners(plan, own_turn, own_tile);
  GT_NO_UNROLL
  for (uint32_t i = 0; i < Inputs; ++i) list_rows(plan.input[i].side);

  GT_NO_UNROLL
  for (uint32_t turn = 0; blockIdx.x + turn * gridDim.x < walk.tile_count; ++turn) {
    __syncthreads();
    GT_NO_UNROLL
    for (uint32_t i = 0; i < Inputs; ++i) {
      start_staging(plan.input[i], corner_of(plan, turn, 1 + i));
    }
    if (turn == 0) list_output_places<Count>(plan);
    finish_async_copies();
    __syncthreads();

    TileCursor<Inputs, Count> cursor(plan, turn);
    write_words(cursor, corner_of(plan, turn, 0), write);
    if (Count > 1 && walk.ragged) write_edges(cursor, corner_of(plan, turn, 0), write);
  }
}
