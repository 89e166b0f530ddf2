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
  char* target;

  GT_DEVICE TileCursor(const TilePlan<Inputs>& plan, uint32_t turn) : plan(plan) {
    GT_UNROLL
    for (int i = 0; i < Inputs; ++i) {
      origin[i] = corner_place(plan.input[i], corner_of(plan, turn, 1 + i));
    }
  }

  GT_DEVICE void seek(char* row_start, int32_t byte) {
    target = row_start + byte;
    uint32_t element = byte >> plan.walk.element_shift;
    periods = quotient(element, plan.walk.period);
    column = element - periods * uint32_t(plan.walk.period.extent);
  }

  // Input i's first element here, or all Count of them.
  template <int Widest, int Width>
  GT_DEVICE Lanes<Widest * Width> read(int i, int size) const {
    const TileInput& input = plan.input[i];
    Staged<Count> staged = {input, origin[i] + row.place[i] + periods * input.period_step, column};
    return staged.template read<Widest, Width>(size);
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

template <int Count, int Inputs, class Write>
GT_DEVICE void write_tile(const TilePlan<Inputs>& plan, uint32_t turn, Write write) {
  const TileWalk& walk = plan.walk;
  const TileCorner corner = corner_of(plan, turn, 0);
  TileCursor<Inputs, Count> cursor(plan, turn);
  int32_t word_bytes = Count << walk.element_shift;
  uint32_t step = walk.output.strips.step;
  visit_rows(walk.output, corner, [&](const TileRow& row, uint32_t word) {
    cursor.row = row;
    char* start = walk.output.data + corner.offset + row.offset;
    uint32_t to_sector = -low_bits(start, SECTOR_BYTES);
    int32_t head = to_sector & (corner.begin_seam | (word_bytes - 1));
    int32_t end = corner.end + ((to_sector - corner.end) & corner.end_seam);

    // Strips begin at a sector, perhaps before the row does, so that each sector is one request.
    int32_t skew = low_bits(start + head, walk.strip_alignment);
    GT_NO_UNROLL
    for (int32_t byte = head - skew + word * word_bytes; byte <= end - word_bytes;
         byte += step * word_bytes) {
      if (byte < 0) continue;
      cursor.seek(start, byte);
      write(SizeTag<Count>{}, cursor);
    }

    // The elements before the first whole word and after the last.
    if constexpr (Count > 1) {
      int32_t begin = to_sector & corner.begin_seam;
      int32_t middle = max(end - head, 0) & -word_bytes;
      GT_NO_UNROLL
      for (int32_t rest = begin + (word << walk.element_shift); rest < end - middle;
           rest += step << walk.element_shift) {
        int32_t byte = rest < head ? rest : rest + middle;
        cursor.seek(start, byte);
        write(SizeTag<1>{}, cursor);
      }
    }
  });
}

// Calls write(SizeTag<Count>, cursor) for aligned words of Count output elements, and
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
    write_tile<Count>(plan, turn, write);
  }
}
