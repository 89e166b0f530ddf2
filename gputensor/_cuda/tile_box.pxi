# Chooses how much of each axis a tile holds, and the order of the tiles. Part of tiles.pyx.

cdef enum:
    # A tile should use each element of a broadcast input this often, once its rows are this long.
    WANTED_REUSE = 8
    LONG_ROW_BYTES = 2048


cdef struct AxisList:
    int count
    uint8_t at[MAX_RANK]


cdef struct Box:
    const Space* space
    const int* sizes
    AxisList order[MAX_OPERANDS]  # every axis, by the size of that operand's stride
    int64_t extent[MAX_RANK]
    int split[MAX_RANK]  # the axis's number among the splits, or -1
    int seam_axis  # along which tiles overlap, or -1
    int64_t overlap  # the part of that axis's extent that is the next tile's too


cdef inline void append(AxisList* axes, int k) noexcept:
    axes.at[axes.count] = k
    axes.count += 1


cdef void sort_by(AxisList* axes, const int64_t* keys) noexcept:
    cdef int i, j, k
    for i in range(1, axes.count):
        k = axes.at[i]
        j = i
        while j and keys[axes.at[j - 1]] > keys[k]:
            axes.at[j] = axes.at[j - 1]
            j -= 1
        axes.at[j] = k


cdef inline int64_t stride_of(const Box* box, int operand, int k) noexcept:
    return box.space.axis[k].stride[operand]


cdef inline bint is_whole(const Box* box, int k) noexcept:
    return box.extent[k] == box.space.axis[k].extent


cdef inline int64_t overlap_along(const Box* box, int k) noexcept:
    return box.overlap if k == box.seam_axis else 0


cdef inline int64_t step_along(const Box* box, int k) noexcept:
    """From one tile to the next."""
    return box.extent[k] - overlap_along(box, k)


cdef inline int64_t tiles_along(const Box* box, int k) noexcept:
    if box.extent[k] == 1:
        return box.space.axis[k].extent
    if is_whole(box, k):
        return 1
    # The last tile may take all but one step of its overlap, so the one before it is never short.
    cdef int64_t taken = max(overlap_along(box, k) - 1, 0)
    return ceil_div(box.space.axis[k].extent - taken, step_along(box, k))


cdef inline bint continues_row(int operand, int64_t stride, int64_t row_bytes) noexcept:
    """An input's row may have gaps, where reading them costs nothing."""
    if operand == 0:
        return stride == row_bytes
    return llabs(stride) < row_bytes + SECTOR_BYTES


cdef void order_axes(Box* box) noexcept:
    cdef int64_t keys[MAX_RANK]
    cdef int operand, k
    for operand in range(box.space.operands):
        box.order[operand].count = 0
        for k in range(box.space.rank):
            append(&box.order[operand], k)
            keys[k] = llabs(stride_of(box, operand, k))
        sort_by(&box.order[operand], keys)


cdef bint is_broadcast(const Box* box, int operand) noexcept:
    """Whether the operand repeats so often that its own traffic hardly counts."""
    cdef int64_t times = 1
    cdef int k
    for k in range(box.space.rank):
        if stride_of(box, operand, k) == 0:
            times *= box.space.axis[k].extent
    return times >= WANTED_REUSE


cdef int axis_for_reuse(const Box* box, int operand) noexcept:
    """The fastest axis that the operand repeats along, or -1 if the box repeats it enough."""
    cdef int64_t times = 1
    cdef int k, axis = -1
    for k in range(box.space.rank - 1, -1, -1):
        if stride_of(box, operand, k) == 0:
            times *= box.extent[k]
            if not is_whole(box, k):
                axis = k
    return axis if times < WANTED_REUSE else -1


# How far one operand's row has grown.
cdef struct Growth:
    int position  # in the operand's order, of the first axis that the box does not hold whole
    int64_t whole_bytes  # spanned by the axes before it
    int64_t weight  # the operand with the least bytes * weight grows next
    bint ended  # at a gap, so that further axes only add rows
    bint broadcast


cdef int64_t growth_score(const Box* box, int operand, Growth* growth, int* axis) noexcept:
    """The row's weighted length and the axis to grow along, or 0 if the operand has none left."""
    cdef int64_t stride, row_bytes
    cdef int k
    if growth.broadcast and growth.position < box.space.rank:
        axis[0] = axis_for_reuse(box, operand)
        if axis[0] >= 0:
            return 4 * LONG_ROW_BYTES - 1
    while growth.position < box.space.rank:
        axis[0] = k = box.order[operand].at[growth.position]
        stride = stride_of(box, operand, k)
        growth.ended |= not continues_row(operand, stride, growth.whole_bytes)
        row_bytes = growth.whole_bytes + (box.extent[k] - 1) * llabs(stride)
        if stride and not is_whole(box, k):
            return INT64_MAX if growth.ended else row_bytes * growth.weight
        growth.whole_bytes = row_bytes
        growth.position += 1
    return 0


cdef void grow_box(Box* box, int64_t most_elements, int64_t input_weight) noexcept:
    """Keep doubling the shortest row of any operand. The output's weight is 4."""
    cdef Growth growth[MAX_OPERANDS]
    cdef int64_t score, least, others, room, full, extent, volume = 1
    cdef int operand, neediest, axis = 0, k = 0
    box.seam_axis = -1
    for k in range(box.space.rank):
        box.extent[k] = 1
    for operand in range(box.space.operands):
        growth[operand].position = 0
        growth[operand].whole_bytes = box.sizes[operand]
        growth[operand].weight = input_weight if operand else 4
        growth[operand].ended = False
        growth[operand].broadcast = is_broadcast(box, operand)
        if growth[operand].broadcast:
            growth[operand].weight *= WANTED_REUSE
    while True:
        neediest = -1
        least = 0
        for operand in range(box.space.operands):
            score = growth_score(box, operand, &growth[operand], &axis)
            if score and (neediest < 0 or score < least):
                neediest, least, k = operand, score, axis
        if neediest < 0:
            return
        others = <uint32_t>volume // <uint32_t>box.extent[k]
        room = <uint32_t>most_elements // <uint32_t>others
        full = box.space.axis[k].extent
        extent = full if full <= min(3 * box.extent[k], room) else min(2 * box.extent[k], room)
        if extent == box.extent[k]:
            growth[neediest].position = box.space.rank
        box.extent[k] = extent
        volume = others * extent


cdef int even_out_splits(Box* box) noexcept:
    """Cut split axes into like pieces, of whole sectors where that costs little; count them."""
    cdef int64_t extent, granule, full, stride_bits
    cdef int operand, k, splits = 0
    for k in range(box.space.rank):
        box.split[k] = -1
        if box.extent[k] == 1 or is_whole(box, k):
            continue
        box.split[k] = splits
        splits += 1
        stride_bits = SECTOR_BYTES
        for operand in range(box.space.operands):
            stride_bits |= stride_of(box, operand, k)
        granule = SECTOR_BYTES // lowest_bit(stride_bits)
        extent = box.extent[k]
        while extent % granule > extent // 4:
            granule //= 2
        extent -= extent % granule
        full = box.space.axis[k].extent
        box.extent[k] = round_up(ceil_div(full, ceil_div(full, extent)), granule)
    return splits


cdef bint write_grid(TileWalk* walk, const Box* box, bint short_reads) except -1:
    """Order the tiles so that those in flight together continue each other's rows.

    Then a sector that two tiles share is still in the L2 cache when the second one comes.
    The output's order is best, unless an input's rows are short too.
    """
    cdef int64_t input_weight = choice("tiles.order_weight", 16 if short_reads else 1 << 20)
    cdef int64_t reach[MAX_RANK]
    cdef int64_t bytes_covered, stride, tiles = 1
    cdef AxisList axes
    cdef Space grid
    cdef int operand, i, k
    axes.count = 0
    for k in range(box.space.rank):
        if is_whole(box, k):
            continue
        append(&axes, k)
        reach[k] = 4 * stride_of(box, 0, k) * box.space.axis[k].extent
        for operand in range(1, box.space.operands):
            bytes_covered = llabs(stride_of(box, operand, k)) * box.space.axis[k].extent
            if bytes_covered:
                reach[k] = min(reach[k], bytes_covered * input_weight)
    if axes.count > GRID_RANK:
        return False
    if axes.count:
        sort_by(&axes, reach)
    grid.operands = 1 + TILE_INPUTS
    grid.rank = axes.count
    for i in range(axes.count):
        k = axes.at[i]
        grid.axis[i].extent = tiles_along(box, k)
        for operand in range(grid.operands):
            stride = stride_of(box, operand, k) if operand < box.space.operands else 0
            grid.axis[i].stride[operand] = stride * step_along(box, k)
        if box.split[k] >= 0:
            walk.split[box.split[k]].step = divisor_of(tiles)
            walk.split[box.split[k]].count = divisor_of(grid.axis[i].extent)
        tiles *= grid.axis[i].extent
    if tiles >= INT32_MAX:
        return False
    walk.tile_count = tiles
    write_axes(&walk.grid, &grid, GRID_RANK)
    return True
