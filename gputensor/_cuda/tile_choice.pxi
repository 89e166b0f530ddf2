# Chooses among ways of cutting a space into tiles. Part of tiles.pyx.

cdef enum:
    TILE_BYTES = 32768
    LEAST_TILE_BYTES = 4096

    # Comparing candidates takes a few microseconds, which a smaller tensor cannot hide.
    LEAST_SEARCHED_BYTES = 32 << 20

    # With more shared memory than this, only three blocks fit on a Hopper multiprocessor.
    CROWDED_BYTES = 55000

# Overheads, as the bytes that could be moved in the same time. Fitted to permutes on an H200.
cdef enum:
    TILE_COST = 4000
    WHOLE_LINES_COST = 10  # for each row, by its alignment
    WHOLE_SECTORS_COST = 30
    UNALIGNED_READ_COST = 60
    UNALIGNED_WRITE_COST = 400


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
    if tiling.splits > MAX_SPLITS:
        return False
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
    """The time that is lost, as a fraction of what the bytes alone take, plus a constant."""
    cdef const Box* box = &tiling.box
    cdef const Rows* rows
    cdef double traffic = 0, overhead = TILE_COST, volume = 1, fill = 1
    cdef int64_t shared_bytes = tiling.buffer[box.space.operands]
    cdef int operand, k
    for k in range(box.space.rank):
        volume *= box.extent[k]
        if box.split[k] >= 0:
            fill *= box.space.axis[k].extent / <double>(tiles_along(box, k) * box.extent[k])
    for operand in range(box.space.operands):
        rows = &tiling.rows[operand]
        shared_bytes += rows.count * sizeof(TileRow)
        if not is_broadcast(box, operand):
            traffic += volume * box.sizes[operand]
        if rows.alignment >= LINE_BYTES:
            overhead += rows.count * WHOLE_LINES_COST
        elif rows.alignment >= SECTOR_BYTES:
            overhead += rows.count * WHOLE_SECTORS_COST
        elif operand:
            overhead += rows.count * UNALIGNED_READ_COST
        else:
            overhead += rows.count * choice("tiles.write_cost", UNALIGNED_WRITE_COST)
    cdef double crowding = 0.1 if shared_bytes > CROWDED_BYTES else 0
    # A short tile has all the overheads of a whole one, and some of its idle threads cost too.
    return (overhead / traffic + 0.2) / fill + crowding


cdef bint choose_tiling(Tiling* tiling, Device device) except -1:
    cdef const Box* box = &tiling.box
    cdef int64_t element_bytes = 0
    cdef int operand, halvings
    for operand in range(1, box.space.operands):
        if not is_broadcast(box, operand):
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


cdef bint has_short_reads(const Tiling* tiling) noexcept:
    cdef int operand
    for operand in range(1, tiling.box.space.operands):
        if tiling.rows[operand].nbytes < 2 * LINE_BYTES and not is_broadcast(&tiling.box, operand):
            return True
    return False
