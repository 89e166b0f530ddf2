// Finds a block's tiles and their rows, and copies the inputs to shared memory.
#pragma once

#include "common/async_copy.cuh"
#include "common/offsets.cuh"
#include "tiles/plan.h"

template <class T>
GT_DEVICE T* shared_table(uint32_t place) {
  return reinterpret_cast<T*>(dynamic_shared() + place);
}

GT_DEVICE uint32_t low_bits(const char* address, uint32_t alignment) {
  return uint32_t(reinterpret_cast<uint64_t>(address)) & (alignment - 1);
}

// Takes one place, or two side by side.
GT_DEVICE uint32_t swizzled(const TileInput& input, uint32_t places) {
  return places ^ (places >> input.swizzle_shift & input.swizzle_mask);
}

// Calls visit(row, word) for each of this thread's rows, with its first word in that row.
template <class Visit>
GT_DEVICE void visit_rows(const TileSide& side, const TileCorner& corner, Visit visit) {
  const TileStrips& strips = side.strips;
  uint32_t height = strips.height.extent;
  uint32_t piece = quotient(threadIdx.x, strips.width);
  uint32_t strip = quotient(piece, strips.height);
  uint32_t word = threadIdx.x + (strip - piece) * uint32_t(strips.width.extent);
  if (word >= strips.step) return;
  GT_NO_UNROLL
  for (uint32_t r = piece - strip * height; r < side.row_count; r += height) {
    TileRow row = load<TileRow>(shared_table<TileRow>(side.row_table) + r);
    // A field of the position that is past its limit borrows the spare bit above it.
    if ((~(uint32_t(corner.limit) - row.position) & side.spare_bits) == 0) visit(row, word);
  }
}

// Operand 0 is the output.
template <int Inputs>
GT_DEVICE TileCorner& corner_of(const TilePlan<Inputs>& plan, uint32_t turn, int operand) {
  return shared_table<TileCorner>(plan.walk.corner_table)[turn * (1 + TILE_INPUTS) + operand];
}

// Locates the tile that the block takes at its `turn`.
template <int Inputs>
GT_DEVICE void find_corners(const TilePlan<Inputs>& plan, uint32_t turn, uint32_t tile) {
  const TileWalk& walk = plan.walk;
  uint32_t short_splits = 0;
  uint32_t begin_seam = 0, end_seam = 0;
  GT_NO_UNROLL
  for (uint32_t s = 0; s < walk.split_count; ++s) {
    const TileSplit& split = walk.split[s];
    uint32_t steps = quotient(tile, split.step);
    uint32_t index = steps - quotient(steps, split.count) * uint32_t(split.count.extent);
    bool is_last = index + 1 == uint32_t(split.count.extent);
    short_splits |= is_last << s;
    if (int32_t(s) == walk.seam_split && index) begin_seam = SECTOR_BYTES - 1;
    if (int32_t(s) == walk.seam_split && !is_last) end_seam = SECTOR_BYTES - 1;
  }
  auto offsets = offsets_at(walk.grid, tile);
  GT_UNROLL
  for (int operand = 0; operand <= Inputs; ++operand) {
    const TileSide& side = operand ? plan.input[operand - 1].side : walk.output;
    TileCut kept = {side.limit, 0, side.row_bytes};
    GT_NO_UNROLL
    for (uint32_t s = 0; short_splits >> s; ++s) {
      if (!(short_splits >> s & 1)) continue;
      kept.limit -= side.cut[s].limit;
      kept.begin += side.cut[s].begin;
      kept.end -= side.cut[s].end;
    }
    TileCorner& corner = corner_of(plan, turn, operand);
    corner.offset = offsets.of[operand];
    corner.limit = kept.limit;
    corner.begin = kept.begin;
    corner.end = kept.end - (operand == 0 && end_seam ? walk.overlap_bytes : 0);
    corner.begin_seam = begin_seam;
    corner.end_seam = end_seam;
  }
}

GT_DEVICE void list_rows(const TileSide& side) {
  GT_NO_UNROLL
  for (uint32_t r = threadIdx.x; r < side.row_count; r += blockDim.x) {
    auto row = offsets_at(side.rows, r);
    shared_table<TileRow>(side.row_table)[r] = {
        row.of[0], uint16_t(row.of[1]), {uint16_t(row.of[2])}};
  }
}

// The place of the first row's lowest byte.
GT_DEVICE uint32_t corner_place(const TileInput& input, const TileCorner& corner) {
  return input.buffer + low_bits(input.side.data + corner.offset, VECTOR_BYTES);
}

// Reads whole words, which is safe because no allocation or page ends inside one.
GT_DEVICE void start_staging(const TileInput& input, const TileCorner corner) {
  const TileSide& side = input.side;
  const char* first_row = side.data + corner.offset + corner.begin;
  uint32_t first_place = corner_place(input, corner) + corner.begin;
  int32_t bytes = corner.end - corner.begin;
  visit_rows(side, corner, [&](const TileRow& row, uint32_t word) {
    uint32_t place = first_place + row.place[0];
    GT_NO_UNROLL
    for (int32_t byte = word * VECTOR_BYTES - place % VECTOR_BYTES; byte < bytes;
         byte += side.strips.step * VECTOR_BYTES) {
      char* target = dynamic_shared() + swizzled(input, place + byte);
      start_async_copy(target, first_row + row.offset + byte);
    }
  });
}
