from libc.stdint cimport int32_t, int64_t, uint32_t

from gputensor._cuda.device cimport Device
from gputensor._cuda.planner cimport Divisor, Space


cdef extern from "tiles/plan.h":
    enum:
        TILE_INPUTS
        MOST_TILE_THREADS
        SECTOR_BYTES
        ROW_RANK
        MAX_SPLITS
        GRID_RANK
        MAX_STAGED_BYTES
        ENTRY_PLACES

    cdef struct TileRow:
        pass

    cdef struct TileCorner:
        pass

    cdef struct TileCut:
        uint32_t limit
        uint32_t begin
        uint32_t end

    cdef struct TileSplit:
        Divisor step
        Divisor count

    cdef struct TileStrips:
        Divisor width
        Divisor height
        uint32_t step

    # Members declared as `char` are Axes, which only `write_axes` touches.
    cdef struct TileSide:
        char* data
        uint32_t row_count
        uint32_t row_bytes
        uint32_t limit
        uint32_t spare_bits
        uint32_t row_table
        TileStrips strips
        TileCut cut[MAX_SPLITS]
        char rows

    cdef struct TileInput:
        TileSide side
        uint32_t buffer
        uint32_t column_table
        uint32_t swizzle_shift
        uint32_t swizzle_mask
        uint32_t row_origin
        uint32_t column_origin
        int32_t period_step
        uint32_t consecutive
        char output_rows
        char output_columns

    cdef struct TileWalk:
        uint32_t tile_count
        uint32_t corner_table
        uint32_t split_count
        TileSplit split[MAX_SPLITS]
        int32_t seam_split
        uint32_t overlap_bytes
        char grid
        TileSide output
        uint32_t element_shift
        uint32_t strip_alignment
        Divisor period

    ctypedef struct FullTilePlan:
        TileWalk walk
        TileInput input[TILE_INPUTS]


cdef struct TileLaunch:
    int64_t blocks
    int threads
    int shared_bytes


# Plan a walk over a space from `plan_space`, whose first operand is the output. `sizes` are the
# operands' element sizes, and the kernel writes words of `word_elements`. False if tiles do not
# suit the layout, as when the output has no contiguous axis. An input with no data is not staged.
cdef bint plan_tiles(
    FullTilePlan* plan,
    TileLaunch* launch,
    Device device,
    const Space* space,
    const int* sizes,
    int word_elements,
) except -1


cdef inline bint repays_tiles(const Space* space, int64_t items) noexcept:
    """Whether tiles beat a kernel that finds each of `items` by its index.

    Tiles add 2 us to a call on an H200, and an index costs about (rank + 3) picoseconds.
    """
    return items * (space.rank + 3) >= 1 << 23
