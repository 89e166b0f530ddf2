"""Plans the walk through shared-memory tiles that src/tiles/plan.h describes."""

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, INT64_MAX, uint8_t
from libc.stdlib cimport llabs
from libc.string cimport memset

from gputensor._core.layout cimport MAX_RANK
from gputensor._cuda.launch cimport ceil_div
from gputensor._cuda.planner cimport MAX_OPERANDS, divisor_of, space_size, write_axes
from gputensor._cuda.tuning cimport choice

cdef enum:
    WORD_BYTES = 16
    LINE_BYTES = 128  # one of each bank of shared memory
    WARP_SIZE = 32

cdef enum:
    TILE_BYTES = 32768
    LEAST_TILE_BYTES = 4096
    LEAST_SEARCHED_BYTES = 16 << 20
    ORDER_WEIGHT = 1 << 20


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


# How the box's axes divide for one operand.
cdef struct Rows:
    AxisList along  # within a row
    AxisList across  # from row to row
    int64_t count
    int64_t nbytes
    int64_t below  # bytes that negative strides put before the row's first element
    int64_t alignment  # of every row's lowest byte, in every tile
    int64_t place_stride[MAX_RANK]  # of an input, in shared memory


cdef void find_rows(Rows* rows, const Box* box, int operand, const AxisList* row_order) noexcept:
    cdef bint is_along[MAX_RANK]
    cdef int64_t stride, address_bits = LINE_BYTES
    cdef int i, k
    memset(is_along, 0, box.space.rank * sizeof(bint))
    rows.along.count = 0
    rows.nbytes = box.sizes[operand]
    rows.below = 0
    for i in range(box.space.rank):
        k = box.order[operand].at[i]
        stride = stride_of(box, operand, k)
        if stride == 0:
            continue
        if box.extent[k] == 1 or not continues_row(operand, stride, rows.nbytes):
            break
        if operand == 0 and rows.nbytes > MAX_PERIOD * box.sizes[0]:
            break
        append(&rows.along, k)
        is_along[k] = True
        rows.nbytes += (box.extent[k] - 1) * llabs(stride)
        rows.below += (box.extent[k] - 1) * max(-stride, 0)
        if not is_whole(box, k):
            address_bits |= stride * box.extent[k]
            break

    rows.across.count = 0
    rows.count = 1
    for i in range(box.space.rank):
        k = row_order.at[i]
        stride = stride_of(box, operand, k)
        rows.place_stride[k] = stride
        if is_along[k] or stride == 0:
            continue
        address_bits |= stride
        if box.extent[k] > 1:
            append(&rows.across, k)
            rows.count *= box.extent[k]
    rows.alignment = lowest_bit(address_bits | <int64_t>box.space.data[operand] - rows.below)


cdef int64_t place_rows(Rows* rows, const Box* box) noexcept:
    """Give an input's rows places that share no word, and return the bytes that they need."""
    cdef int64_t alignment = min(rows.alignment, WORD_BYTES)
    cdef int64_t taken = round_up(rows.nbytes, alignment) + WORD_BYTES - alignment
    cdef int i, k
    for i in range(rows.across.count):
        k = rows.across.at[i]
        rows.place_stride[k] = taken + ((rows.place_stride[k] - taken) & (WORD_BYTES - 1))
        taken += (box.extent[k] - 1) * rows.place_stride[k]
    # The first row may start inside a word, and an unaligned load may read past the last.
    return round_up(taken + 2 * WORD_BYTES, LINE_BYTES)


cdef inline int64_t shortfall(const Box* box, int k) noexcept:
    """How many steps the last tile along an axis lacks."""
    return tiles_along(box, k) * box.extent[k] - box.space.axis[k].extent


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
    write_axes(target, &table, ROW_RANK)
    return below


cdef int64_t place_at(
    uint32_t index, const AxisList* axes, const Rows* rows, const Box* box
) noexcept:
    cdef int64_t place = 0
    cdef uint32_t extent
    cdef int i = 0
    while index and i < axes.count:
        extent = box.extent[axes.at[i]]
        place += index % extent * rows.place_stride[axes.at[i]]
        index //= extent
        i += 1
    return place


cdef int bank_conflicts(const uint32_t* places, int size, int shift) noexcept:
    """About how many passes shared memory needs for these lanes, with a swizzle of this shift."""
    cdef int bank_shift = bit_length(max(size, 4)) - 1
    cdef int lanes = LINE_BYTES >> bank_shift
    cdef uint32_t latest[WARP_SIZE]
    cdef uint8_t passes[WARP_SIZE]
    cdef uint32_t word
    cdef int lane, bank, most = 0
    memset(passes, 0, sizeof(passes))
    for lane in range(lanes):
        word = (places[lane] ^ (places[lane] >> shift & 0x70 if shift else 0)) >> bank_shift
        bank = word & (lanes - 1)
        if passes[bank] == 0 or latest[bank] != word:
            latest[bank] = word
            passes[bank] += 1
            most = max(most, passes[bank])
    return most


cdef int best_swizzle(
    const TileWalk* walk, const Rows* output, const Rows* rows, const Box* box, int size, int count
) noexcept:
    """The shift, or 0 for none, that suits the first warp's first read."""
    cdef uint32_t places[WARP_SIZE]
    cdef int strip_words = walk.strip_words.extent
    cdef int lane, shift, conflicts, word = 0, row = 0, strip = 0
    for lane in range(LINE_BYTES // max(size, 4)):
        places[lane] = rows.below + place_at(row, &output.across, rows, box) + place_at(
            (strip * strip_words + word) * count, &output.along, rows, box
        )
        word += 1
        if word == strip_words:
            word = 0
            row += 1
        if row == output.count:
            row = 0
            strip += 1
    cdef int best = 0
    cdef int fewest = bank_conflicts(places, size, 0)
    for shift in range(3, 10):
        if fewest <= min(size, 2):
            break
        conflicts = bank_conflicts(places, size, shift)
        if conflicts < fewest:
            best = shift
            fewest = conflicts
    return best


cdef int write_input(
    FullTilePlan* plan, const Rows* all_rows, const Box* box, int operand, int count
) except -1:
    cdef TileInput* staged = &plan.input[operand - 1]
    cdef const Rows* output = &all_rows[0]
    cdef const Rows* rows = &all_rows[operand]
    cdef int size = box.sizes[operand]
    cdef int64_t neighbour_stride = size
    cdef int i, k = 0, shift = 0
    write_side(&staged.side, rows, box, operand)
    if box.space.data[operand] == NULL:
        staged.side.row_count = 0
    staged.row_words = divisor_of(
        ceil_div(rows.nbytes + max(WORD_BYTES - rows.alignment, 0), WORD_BYTES)
    )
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


cdef int write_output(TileWalk* walk, const Rows* rows, const Box* box, int count) except -1:
    cdef int64_t word_bytes = count * box.sizes[0]
    cdef int last = rows.along.at[rows.along.count - 1]
    cdef int64_t last_stride = stride_of(box, 0, last)
    cdef int64_t end_bits = rows.nbytes | last_stride * box.space.axis[last].extent
    write_side(&walk.output, rows, box, 0)
    walk.element_shift = bit_length(box.sizes[0]) - 1
    walk.ragged = (rows.alignment | end_bits) & (word_bytes - 1) != 0
    walk.period = divisor_of(last_stride >> walk.element_shift)
    walk.output_row_count = divisor_of(rows.count)

    cdef int64_t alignment = max(choice("tiles.strip_alignment", SECTOR_BYTES), word_bytes)
    cdef int64_t aligned_words = alignment // word_bytes
    cdef int64_t words = max(rows.nbytes // word_bytes, 1)
    if rows.alignment < alignment:
        words += aligned_words - 1
    cdef int64_t strips = ceil_div(words, choice("tiles.strip_words", 8 if count > 4 else 1024))
    cdef int64_t strip_words = ceil_div(words, strips)
    if strips > 1:
        strip_words = round_up(strip_words, aligned_words)
    walk.strip_alignment = alignment
    walk.strip_words = divisor_of(strip_words)
    walk.word_slots = ceil_div(words, strip_words) * strip_words * rows.count
    return 0


cdef const AxisList* output_row_order(const Box* box) noexcept:
    """That of an input that is gathered, so that neighbouring rows read neighbouring bytes."""
    cdef int operand
    for operand in range(1, box.space.operands):
        if llabs(stride_of(box, operand, 0)) > box.sizes[operand]:
            return &box.order[operand]
    return &box.order[1]


# One way of cutting the space into tiles.
cdef struct Tiling:
    Box box
    Rows rows[MAX_OPERANDS]
    int splits
    int64_t buffer[MAX_OPERANDS + 1]  # where each input's starts, and where the last one ends


cdef bint cut_tiles(Tiling* tiling, int64_t elements, int64_t input_weight) noexcept:
    """False if the kernel cannot hold such a tile."""
    cdef Box* box = &tiling.box
    cdef int operand
    grow_box(box, max(elements, 1), input_weight)
    tiling.splits = even_out_splits(box)
    find_rows(&tiling.rows[0], box, 0, output_row_order(box))
    tiling.buffer[1] = 0
    for operand in range(1, box.space.operands):
        find_rows(&tiling.rows[operand], box, operand, &box.order[0])
        tiling.buffer[operand + 1] = tiling.buffer[operand] + place_rows(&tiling.rows[operand], box)
    for operand in range(box.space.operands):
        # With every split among its rows, a position has one bit less to spare.
        if tiling.rows[operand].count > 1 << ROW_RANK - (tiling.splits == MAX_SPLITS):
            return False
    return tiling.rows[0].along.count and tiling.buffer[box.space.operands] <= MAX_STAGED_BYTES


cdef double relative_cost(const Tiling* tiling) except -1:
    """Time over that of the bytes alone."""
    cdef const Box* box = &tiling.box
    cdef const Rows* rows
    cdef double traffic = 0, overhead = choice("cost.tile", 5000), volume = 1, fill = 1
    cdef int64_t shared_bytes = tiling.buffer[box.space.operands]
    cdef int operand, k
    for k in range(box.space.rank):
        volume *= box.extent[k]
        if box.split[k] >= 0:
            fill *= box.space.axis[k].extent / <double>(tiles_along(box, k) * box.extent[k])
    for operand in range(box.space.operands):
        rows = &tiling.rows[operand]
        shared_bytes += rows.count * sizeof(TileRow)
        if times_read(box, operand) == 1:
            traffic += volume * box.sizes[operand]
        if rows.alignment >= SECTOR_BYTES:
            overhead += rows.count * choice("cost.row", 10)
        elif operand:
            overhead += rows.count * choice("cost.read", 25)
        else:
            overhead += rows.count * choice("cost.write", 250)
    cdef double crowding = 0.1 if shared_bytes > choice("cost.shared", 55000) else 0
    return (overhead / traffic + 0.4) / fill + crowding


cdef bint choose_tiling(Tiling* tiling, Device device) except -1:
    cdef const Box* box = &tiling.box
    cdef int64_t element_bytes = 0
    cdef int operand, halvings
    for operand in range(1, box.space.operands):
        if times_read(box, operand) == 1:
            element_bytes += box.sizes[operand]
    element_bytes = max(element_bytes, box.sizes[0])
    cdef int64_t total_bytes = space_size(box.space) * element_bytes

    # A mid-sized tensor gets smaller tiles, so that every multiprocessor has some.
    cdef int64_t tile_bytes = TILE_BYTES, weight = 4
    while tile_bytes > max(total_bytes // (4 * device.multiprocessors), LEAST_TILE_BYTES):
        tile_bytes //= 2

    cdef int64_t trial_bytes, trial_weight
    cdef double cost, least = INFINITY
    if choice("tiles.search", total_bytes >= LEAST_SEARCHED_BYTES):
        for trial_bytes in range(TILE_BYTES, 3 * TILE_BYTES // 2 + 1, TILE_BYTES // 4):
            for trial_weight in [4, 10, 24, 64]:
                if not cut_tiles(tiling, trial_bytes // element_bytes, trial_weight):
                    continue
                cost = relative_cost(tiling)
                if cost < least:
                    least, tile_bytes, weight = cost, trial_bytes, trial_weight
    tile_bytes = choice("tiles.bytes", tile_bytes)
    weight = choice("tiles.row_weight", weight)
    for halvings in range(4):
        if cut_tiles(tiling, (tile_bytes >> halvings) // element_bytes, weight):
            return True
    return False


cdef int place_tables(FullTilePlan* plan, int inputs, int start, int count, int turns) noexcept:
    """Put the tables after the buffers, and return where they end."""
    cdef TileWalk* walk = &plan.walk
    cdef int64_t entry_bytes = 2 * min(count, ENTRY_PLACES)
    cdef int i
    for i in range(inputs):
        plan.input[i].column_table = start
        start += round_up((walk.period.extent + count) * entry_bytes, LINE_BYTES)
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
    order_axes(box)
    if not choose_tiling(&tiling, device) or not write_grid(&plan.walk, box):
        return False
    plan.walk.split_count = tiling.splits
    write_output(&plan.walk, &tiling.rows[0], box, word_elements)
    for operand in range(1, space.operands):
        plan.input[operand - 1].buffer = tiling.buffer[operand]
        write_input(plan, tiling.rows, box, operand, word_elements)

    cdef int staged_bytes = tiling.buffer[space.operands]
    cdef int turns = choice("tiles.turns", 1)
    launch.blocks = ceil_div(plan.walk.tile_count, turns)
    launch.threads = choice("tiles.threads", 256)
    launch.shared_bytes = max(
        place_tables(plan, space.operands - 1, staged_bytes, word_elements, turns),
        choice("tiles.shared", 0),
    )
    return True
