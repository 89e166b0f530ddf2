// Copies through tiles in shared memory, for each element size.

#include "tiles/walk.cuh"

template <int Bytes>
GT_DEVICE void copy_tiles(const TilePlan<1>& plan) {
  walk_tiles<VECTOR_BYTES / Bytes>(plan, [](auto width, const auto& cursor) {
    store_lanes(cursor.target, cursor.template read<Bytes, decltype(width)::SIZE>(0, Bytes));
  });
}

GT_KERNEL(copy_tiles_1, TilePlan<1>, MOST_TILE_THREADS) { copy_tiles<1>(p); }
GT_KERNEL(copy_tiles_2, TilePlan<1>, MOST_TILE_THREADS) { copy_tiles<2>(p); }
GT_KERNEL(copy_tiles_4, TilePlan<1>, MOST_TILE_THREADS) { copy_tiles<4>(p); }
GT_KERNEL(copy_tiles_8, TilePlan<1>, MOST_TILE_THREADS) { copy_tiles<8>(p); }
GT_KERNEL(copy_tiles_16, TilePlan<1>, MOST_TILE_THREADS) { copy_tiles<16>(p); }
