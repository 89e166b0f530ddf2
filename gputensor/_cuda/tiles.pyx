"""Plans the walk through shared-memory tiles that src/tiles/plan.h describes."""

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, INT64_MAX, UINT32_MAX, uint8_t
from libc.stdlib cimport llabs
from libc.string cimport memset

from gputensor._core.layout cimport MAX_RANK
from gputensor._cuda.launch cimport ceil_div
from gputensor._cuda.planner cimport MAX_OPERANDS, divisor_of, merge_axes, space_size, write_axes
from gputensor._cuda.tuning cimport choice

cdef enum:
    WORD_BYTES = 16
    LINE_BYTES = 128  # one of each bank of shared memory
    WARP_SIZE = 32
    LARGE_TILE_BYTES = 36000


cdef inline int64_t lowest_bit(int64_t bits) noexcept:
    return bits & -bits


cdef inline int64_t round_up(int64_t count, int64_t power_of_two) noexcept:
    return (count + power_of_two - 1) & -power_of_two


cdef inline int bit_length(int64_t value) noexcept:
    cdef int bits = 0
    while value >> bits:
        bits += 1
    return bits


include "tile_box.pxi"
include "tile_rows.pxi"
include "tile_choice.pxi"


cdef inline int64_t shortfall(const Box* box, int k) noexcept:
    """How many steps the last tile along an axis lacks."""
    return (tiles_along(box, k) - 1) * step_along(box, k) + box.extent[k] - box.space.axis[k].extent


cdef int write_side(TileSide* side, const Rows* rows, const Box* box, int operand) except -1:
    cdef Space table
    cdef int64_t stride, field = 1
    cdef int i, k
    side.data = box.space.data[operand] - rows.below
    side.row_count = rows.count
    side.row_bytes = rows.nbytes
    side.limit = side.spare_bits = 0
    memset(side.cut, 0, sizeof(side.cut))
    table.operands = 3
    table.rank = rows.across.count
    for i in range(table.rank):
        k = rows.across.at[i]
        table.axis[i].extent = box.extent[k]
        table.axis[i].stride[0] = stride_of(box, operand, k)
        table.axis[i].stride[1] = field if box.split[k] >= 0 else 0
        table.axis[i].stride[2] = rows.place_stride[k]
        if box.split[k] >= 0:
            side.limit += (box.extent[k] - 1) * field
            side.cut[box.split[k]].limit = shortfall(box, k) * field
            field <<= bit_length(box.extent[k] - 1)
            side.spare_bits |= field
            field <<= 1
    side.limit |= side.spare_bits
    for i in range(rows.along.count):
        k = rows.along.at[i]
        if box.split[k] >= 0:
            stride = stride_of(box, operand, k)
            side.cut[box.split[k]].begin = shortfall(box, k) * max(-stride, 0)
            side.cut[box.split[k]].end = shortfall(box, k) * max(stride, 0)
    return write_axes(&side.rows, &table, ROW_RANK)


cdef int64_t write_places(
    void* target, const AxisList* axes, const Rows* rows, const Box* box
) except -1:
    """Write the steps through an input's buffer along `axes`, and return how far back they go."""
    cdef Space table
    cdef int64_t below = 0
    cdef int i, k
    table.operands = 1
    table.rank = axes.count
    for i in range(axes.count):
        k = axes.at[i]
        table.axis[i].extent = box.extent[k]
        table.axis[i].stride[0] = rows.place_stride[k]
        below += (box.extent[k] - 1) * max(-rows.place_stride[k], 0)
    merge_axes(&table)
    write_axes(target, &table, ROW_RANK)
    return below


cdef inline uint32_t even_share(uint32_t count, uint32_t most) noexcept:
    """The size of the fewest like pieces, of at most `most`, that cover `count`."""
    return (count - 1) // ((count - 1) // most + 1) + 1


cdef void share_rows(
    TileStrips* strips, int threads, uint32_t rows, uint32_t words, uint32_t width
) noexcept:
    """Choose how many rows the block takes at once, so that it finishes in the fewest steps."""
    cdef uint32_t most = threads // width
    cdef uint32_t height, step, steps, best = 1, fewest = UINT32_MAX
    cdef int halvings
    for halvings in range(3):
        height = even_share(rows, max(most >> halvings, 1))
        step = most // height * width
        # Starting on a row costs about half as much as a word.
        steps = ((rows - 1) // height + 1) * (2 * ((words - 1) // step + 1) + 1)
        if steps < fewest:
            best, fewest = height, steps
    strips.width = divisor_of(width)
    strips.height = divisor_of(best)
    strips.step = most // best * width


cdef int write_input(FullTilePlan* plan, const Tiling* tiling, int operand, int threads) except -1:
    cdef const Box* box = &tiling.box
    cdef int count = tiling.word_elements
    cdef TileInput* staged = &plan.input[operand - 1]
    cdef const Rows* output = &tiling.rows[0]
    cdef const Rows* rows = &tiling.rows[operand]
    cdef int size = box.sizes[operand]
    cdef int64_t neighbour_stride = size
    cdef int i, k = 0, shift = 0
    write_side(&staged.side, rows, box, operand)
    if box.space.data[operand] == NULL:
        staged.side.row_count = 0
    cdef int words = ceil_div(rows.nbytes + max(WORD_BYTES - rows.alignment, 0), WORD_BYTES)
    share_rows(&staged.side.strips, threads, rows.count, words, even_share(words, WARP_SIZE))
    staged.row_origin = write_places(&staged.output_rows, &output.across, rows, box)
    staged.column_origin = write_places(&staged.output_columns, &output.along, rows, box)
    staged.consecutive = count >= 4
    for i in range(output.along.count):
        k = output.along.at[i]
        staged.consecutive &= rows.place_stride[k] == neighbour_stride
        neighbour_stride *= box.extent[k]
    staged.period_step = rows.place_stride[k]
    if not staged.consecutive:
        shift = choice("tiles.swizzle", best_swizzle(&plan.walk, output, rows, box, size, count))
    staged.swizzle_shift = shift
    staged.swizzle_mask = 0x00700070 if shift else 0
    return 0


cdef int write_output(TileWalk* walk, const Tiling* tiling, int threads) except -1:
    cdef const Box* box = &tiling.box
    cdef const Rows* rows = &tiling.rows[0]
    cdef int count = tiling.word_elements
    cdef int word_bytes = count * box.sizes[0]
    cdef int last = rows.along.at[rows.along.count - 1]
    write_side(&walk.output, rows, box, 0)
    walk.element_shift = bit_length(box.sizes[0]) - 1
    walk.period = divisor_of(period_of(tiling))
    walk.seam_split = box.split[last] if box.seam_axis >= 0 else -1
    walk.overlap_bytes = overlap_along(box, last) * stride_of(box, 0, last)

    cdef int aligned_words = min(SECTOR_BYTES // word_bytes, 8)
    cdef int words = max((rows.nbytes - walk.overlap_bytes) // word_bytes, 1)
    walk.strip_alignment = aligned_words * word_bytes
    if rows.alignment < walk.strip_alignment and box.seam_axis < 0:
        words += aligned_words - 1

    # Down one column, an aligned input has its elements in only eight banks. Narrow elements take
    # so many reads that a warp should have eight words in each of four rows, which share them.
    cdef int width = even_share(words, choice("tiles.strip_words", 8 if count > 4 else 16))
    share_rows(&walk.output.strips, threads, rows.count, words, round_up(width, aligned_words))
    return 0


cdef int threads_per_block(const Space* space, int staged_bytes) noexcept:
    """Few blocks with large tiles fit at once. More threads help, but only with one input."""
    if space.operands == 2 and staged_bytes > LARGE_TILE_BYTES:
        return MOST_TILE_THREADS
    return MOST_TILE_THREADS // 2


cdef int tiles_per_block(int64_t tiles, Device device, const Tiling* tiling) noexcept:
    """Two tiles can share their tables, which pays only for several inputs of single bytes."""
    cdef bint has_long_tables = tiling.box.space.operands > 2 and tiling.word_elements == WORD_BYTES
    return 2 if has_long_tables and tiles >= 32 * device.multiprocessors else 1


cdef int place_tables(FullTilePlan* plan, int inputs, int start, int count, int turns) noexcept:
    """Put the tables after the buffers, and return where they end."""
    cdef TileWalk* walk = &plan.walk
    cdef int i
    for i in range(inputs):
        plan.input[i].column_table = start
        start += column_table_bytes(walk.period.extent, count)
        plan.input[i].side.row_table = start
        start += plan.input[i].side.row_count * sizeof(TileRow)
    walk.output.row_table = start
    walk.corner_table = start + walk.output.row_count * sizeof(TileRow)
    return walk.corner_table + turns * (1 + TILE_INPUTS) * sizeof(TileCorner)


cdef bint plan_tiles(
    FullTilePlan* plan,
    TileLaunch* launch,
    Device device,
    const Space* space,
    const int* sizes,
    int word_elements,
) except -1:
    cdef Tiling tiling
    cdef Box* box = &tiling.box
    cdef int operand
    if space.rank == 0 or space.axis[0].stride[0] != sizes[0]:
        return False
    box.space = space
    box.sizes = sizes
    tiling.word_elements = word_elements
    order_axes(box)
    if not choose_tiling(&tiling, device):
        return False
    if not write_grid(&plan.walk, box, has_short_reads(&tiling)):
        return False
    plan.walk.split_count = tiling.splits
    cdef int staged_bytes = tiling.buffer[space.operands]
    launch.threads = choice("tiles.threads", threads_per_block(space, staged_bytes))
    write_output(&plan.walk, &tiling, launch.threads)
    for operand in range(1, space.operands):
        plan.input[operand - 1].buffer = tiling.buffer[operand]
        write_input(plan, &tiling, operand, launch.threads)

    cdef int turns = choice("tiles.turns", tiles_per_block(plan.walk.tile_count, device, &tiling))
    launch.blocks = ceil_div(plan.walk.tile_count, turns)
    launch.shared_bytes = place_tables(plan, space.operands - 1, staged_bytes, word_elements, turns)
    return True
