# Chooses among ways of cutting a space into tiles. Part of tiles.pyx.

cdef enum:
    TILE_BYTES = 32768
    LEAST_TILE_BYTES = 4096

    # Comparing candidates takes about 10 us, which a smaller tensor cannot hide.
    LEAST_SEARCHED_BYTES = 32 << 20

    # With more shared memory than this, only three blocks fit on a Hopper multiprocessor.
    CROWDED_BYTES = 56500

# Overheads, as the bytes that could be moved in the same time. Fitted to permutes on Hopper.
cdef enum:
    TILE_COST = 1000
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
    int word_elements
    int64_t buffer[MAX_OPERANDS + 1]  # where each input's starts, and where the last one ends


cdef bint overlap_tiles(Tiling* tiling) noexcept:
    """Let a tile reach the next sector's edge along its output rows, if they go on in another."""
    cdef Box* box = &tiling.box
    cdef const Rows* output = &tiling.rows[0]
    if output.alignment >= SECTOR_BYTES or output.along.count == 0:
        return False
    cdef int k = output.along.at[output.along.count - 1]
    if is_whole(box, k):
        k += 1
        if k == box.space.rank or box.extent[k] > 1 or stride_of(box, 0, k) != output.nbytes:
            return False
        if not fits_period(box, output.nbytes) or tiling.splits == MAX_SPLITS:
            return False
    box.overlap = ceil_div(SECTOR_BYTES - output.alignment, stride_of(box, 0, k))
    if box.extent[k] + box.overlap >= box.space.axis[k].extent:
        return False
    if box.split[k] < 0:
        box.split[k] = tiling.splits
        tiling.splits += 1
    box.seam_axis = k
    box.extent[k] += box.overlap
    return True


cdef bint cut_tiles(Tiling* tiling, int64_t elements, int64_t input_weight, bint overlap) noexcept:
    """False if the kernel cannot hold such a tile."""
    cdef Box* box = &tiling.box
    cdef Rows* rows = tiling.rows
    cdef int operand
    grow_box(box, max(elements, 1), input_weight)
    tiling.splits = even_out_splits(box)
    if tiling.splits > MAX_SPLITS:
        return False
    find_rows(&rows[0], box, 0, output_row_order(box))
    if overlap and overlap_tiles(tiling):
        find_rows(&rows[0], box, 0, output_row_order(box))
    # With every split among its rows, a position has one bit less to spare.
    cdef int most_rows = 1 << ROW_RANK - (tiling.splits == MAX_SPLITS)
    if rows[0].count > most_rows or rows[0].along.count == 0:
        return False
    tiling.buffer[1] = 0
    for operand in range(1, box.space.operands):
        find_rows(&rows[operand], box, operand, &box.order[0])
        if rows[operand].count > most_rows:
            return False
        trim_rows(&rows[operand], box)
        tiling.buffer[operand + 1] = tiling.buffer[operand] + place_rows(&rows[operand], box)
    return tiling.buffer[box.space.operands] <= MAX_STAGED_BYTES


cdef inline int64_t period_of(const Tiling* tiling) noexcept:
    cdef const AxisList* along = &tiling.rows[0].along
    return stride_of(&tiling.box, 0, along.at[along.count - 1]) // tiling.box.sizes[0]


cdef inline int64_t column_table_bytes(int64_t period, int count) noexcept:
    return round_up((period + count) * 2 * min(count, ENTRY_PLACES), LINE_BYTES)


cdef double row_cost(const Tiling* tiling, int operand) noexcept:
    cdef const Box* box = &tiling.box
    if tiling.rows[operand].alignment >= LINE_BYTES:
        return WHOLE_LINES_COST
    if tiling.rows[operand].alignment >= SECTOR_BYTES:
        return WHOLE_SECTORS_COST
    if operand:
        return UNALIGNED_READ_COST
    # Overlapping tiles leave only the two ends of their axis unaligned.
    cdef double tiles = tiles_along(box, box.seam_axis) if box.seam_axis >= 0 else 1
    return WHOLE_SECTORS_COST + (UNALIGNED_WRITE_COST - WHOLE_SECTORS_COST) / tiles


cdef double relative_cost(const Tiling* tiling) noexcept:
    """The time that is lost, as a fraction of what the bytes alone take, plus a constant."""
    cdef const Box* box = &tiling.box
    cdef const Rows* rows
    cdef double traffic = 0, overhead = TILE_COST, volume = 1, fill = 1
    cdef int64_t table_bytes = column_table_bytes(period_of(tiling), tiling.word_elements)
    cdef int64_t shared_bytes = tiling.buffer[box.space.operands]
    cdef int operand, k
    for k in range(box.space.rank):
        volume *= step_along(box, k)
        if box.split[k] >= 0:
            fill *= box.space.axis[k].extent / <double>(tiles_along(box, k) * step_along(box, k))
    for operand in range(box.space.operands):
        rows = &tiling.rows[operand]
        shared_bytes += rows.count * sizeof(TileRow) + (table_bytes if operand else 0)
        overhead += rows.count * row_cost(tiling, operand)
        if is_broadcast(box, operand):
            continue
        traffic += volume * box.sizes[operand]
        if operand:  # Bytes that are staged twice come from the L2 cache.
            overhead += 0.5 * (rows.count * rows.nbytes - volume * box.sizes[operand])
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
    cdef bint trial_overlap, overlap = False
    cdef double cost, least = INFINITY
    if choice("tiles.search", total_bytes >= LEAST_SEARCHED_BYTES):
        for trial_bytes in range(TILE_BYTES, 3 * TILE_BYTES // 2 + 1, TILE_BYTES // 4):
            for trial_weight in [4, 10, 24, 64]:
                for trial_overlap in [False, True]:
                    if not cut_tiles(
                        tiling, trial_bytes // element_bytes, trial_weight, trial_overlap
                    ):
                        break
                    cost = relative_cost(tiling)
                    if cost < least:
                        least, tile_bytes = cost, trial_bytes
                        weight, overlap = trial_weight, trial_overlap
                    if tiling.rows[0].alignment >= SECTOR_BYTES:
                        break
    tile_bytes = choice("tiles.bytes", tile_bytes)
    weight = choice("tiles.row_weight", weight)
    overlap = choice("tiles.overlap", overlap)
    for halvings in range(4):
        if cut_tiles(tiling, (tile_bytes >> halvings) // element_bytes, weight, overlap):
            return True
    return False


cdef bint has_short_reads(const Tiling* tiling) noexcept:
    cdef int operand
    for operand in range(1, tiling.box.space.operands):
        if tiling.rows[operand].nbytes < 2 * LINE_BYTES and not is_broadcast(&tiling.box, operand):
            return True
    return False
