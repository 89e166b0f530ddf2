# A large tensor against a small one, at the speed of a copy: src/contract/stream.cu.

cdef extern from "contract/params.h":
    enum:
        STREAM_THREADS
        STREAM_COLUMNS
        STREAM_LINE

    int STREAM_ROWS(int itemsize)
    int STREAM_BOX_ELEMENTS(int itemsize)

    cdef struct StreamCut:
        Divisor pieces
        int64_t step[2]
        int64_t last[2]

    cdef struct StreamParams:
        StreamCut cuts[2]
        int64_t centre[2]
        Divisor band
        uint32_t rows, boxes, terms, columns, pitch, store_at, small_at, boxes_at
        char axes[STREAM_AXES_BYTES]

cdef enum:
    STREAM_MAX_SIDE = 32  # at 64, boxes have so few rows that the tiles are up to 4x faster
    STREAM_RESIDENT_BLOCKS = 3  # on one multiprocessor


cdef struct StreamChoice:
    int64_t taken[MAX_RANK]  # how much of each row axis a box holds
    int64_t rows, boxes
    Space loads, stores, small, outer
    int cuts[2]  # the row axes that a box holds a piece of, or -1


cdef int next_to_grow(const StreamChoice* c, const Problem* p, int operand) noexcept:
    """The fastest of an operand's row axes that the box does not hold whole, or -1."""
    cdef int i, found = -1
    for i in range(p.rows.rank):
        if c.taken[i] < p.rows.axis[i].extent and (
            found < 0
            or llabs(p.rows.axis[i].stride[operand]) < llabs(p.rows.axis[found].stride[operand])
        ):
            found = i
    return found


cdef void grow_box(StreamChoice* c, const Problem* p, int64_t room) noexcept:
    """Lengthen whichever operand's run is shorter for its size, until the box has `room` rows.

    Only the next axis of each of the two operands is ever left cut.
    """
    cdef int64_t run, grown, extent, pieces
    cdef int i, of_out
    for i in range(p.rows.rank):
        c.taken[i] = 1
    c.rows = 1
    while c.rows < p.m:
        i, of_out = next_to_grow(c, p, A), next_to_grow(c, p, OUT)
        run = c.taken[i] * llabs(p.rows.axis[i].stride[A])
        if c.taken[of_out] * llabs(p.rows.axis[of_out].stride[OUT]) * p.k <= run * p.n:
            i = of_out
        extent = p.rows.axis[i].extent
        grown = min(2 * c.taken[i], extent, room // (c.rows // c.taken[i]))
        if grown <= c.taken[i]:
            break
        c.rows = c.rows // c.taken[i] * grown
        c.taken[i] = grown
    # Even out the pieces, so that the last repeats little work, in whole sectors if they are long.
    c.rows = c.boxes = 1
    for i in range(p.rows.rank):
        extent = p.rows.axis[i].extent
        if 32 < c.taken[i] < extent:
            c.taken[i] -= c.taken[i] % 8
        pieces = ceil_div(extent, c.taken[i])
        grown = ceil_div(extent, pieces)
        c.taken[i] = min(c.taken[i], 8 * ceil_div(grown, 8)) if grown > 32 else grown
        c.rows *= c.taken[i]
        c.boxes *= pieces


cdef bint list_box(
    Space* box, const StreamChoice* c, const Problem* p, int operand, const Space* lines
) noexcept:
    """Give `box` an operand's (offset, place) axes in memory order. False if it spans too much."""
    cdef int64_t place = 1
    cdef int i
    clear_group(box, 2)
    for i in range(p.rows.rank):
        add_axis(box, c.taken[i], p.rows.axis[i].stride[operand] // p.itemsize, place)
        place *= c.taken[i]
    place = STREAM_LINE
    for i in range(lines.rank):
        add_axis(box, lines.axis[i].extent, lines.axis[i].stride[operand] // p.itemsize, place)
        place *= lines.axis[i].extent
    order_group(box, 0)
    return reach(box, 0) < UINT32_MAX


cdef int64_t centre_of(const Space* box) noexcept:
    cdef int64_t last = 0
    cdef int i
    for i in range(box.rank):
        last += (box.axis[i].extent - 1) * box.axis[i].stride[0]
    return last // 2


cdef void list_small(Space* small, const Problem* p) noexcept:
    cdef int64_t position = 1
    cdef int i
    clear_group(small, 2)
    for i in range(p.columns.rank):
        add_axis(small, p.columns.axis[i].extent, p.columns.axis[i].stride[B], position)
        position *= p.columns.axis[i].extent
    position = STREAM_COLUMNS * ceil_div(p.n, STREAM_COLUMNS)
    for i in range(p.terms.rank):
        add_axis(small, p.terms.axis[i].extent, p.terms.axis[i].stride[B], position)
        position *= p.terms.axis[i].extent
    order_group(small, 0)


cdef void order_boxes(StreamChoice* c, const Problem* p) noexcept:
    """Boxes go along the cut axes and then the outer ones, soon meeting their neighbours."""
    cdef const SpaceAxis* axis
    cdef int i
    c.cuts[0] = c.cuts[1] = -1
    clear_group(&c.outer)
    for i in range(p.rows.rank):
        axis = &p.rows.axis[i]
        if c.taken[i] == 1:
            add_axis(&c.outer, axis.extent, axis.stride[A], 0, axis.stride[OUT])
        elif c.taken[i] < axis.extent:
            c.cuts[c.cuts[0] >= 0] = i
    if c.cuts[1] >= 0 and cut_pieces(c, p, c.cuts[1]) < cut_pieces(c, p, c.cuts[0]):
        c.cuts[0], c.cuts[1] = c.cuts[1], c.cuts[0]


cdef inline int64_t cut_pieces(const StreamChoice* c, const Problem* p, int axis) noexcept:
    return ceil_div(p.rows.axis[axis].extent, c.taken[axis])


cdef double stream_scattering(const StreamChoice* c, const Problem* p, int operand) noexcept:
    cdef const Space* lines = &p.terms if operand == A else &p.columns
    cdef const SpaceAxis* axis
    cdef int64_t more, boxes = 2 * STREAM_RESIDENT_BLOCKS * p.multiprocessors
    cdef Space rows
    cdef int i, k
    copy_group(&rows, &p.rows)
    for i in range(rows.rank):
        rows.axis[i].extent = c.taken[i]
    cdef int64_t near = run_bytes(p.itemsize, operand, &rows, c.rows, lines, STREAM_MAX_SIDE)
    for k in range(2):
        i = c.cuts[k]
        if i >= 0:
            more = min(boxes, cut_pieces(c, p, i))
            rows.axis[i].extent = min(more * c.taken[i], p.rows.axis[i].extent)
            boxes //= more
    for i in range(c.outer.rank):
        axis = &c.outer.axis[i]
        if rows.rank < MAX_RANK:
            add_axis(&rows, min(boxes, axis.extent), axis.stride[A], 0, axis.stride[OUT])
        boxes //= axis.extent
    cdef int64_t far = run_bytes(p.itemsize, operand, &rows, p.m, lines, STREAM_MAX_SIDE)
    return scattered_time(p, operand, near, far)


cdef int64_t box_room(const Problem* p) except -1:
    """The most rows that a box should have."""
    cdef int64_t room = STREAM_BOX_ELEMENTS(p.itemsize) // max(p.k, p.n)
    cdef int64_t chunks = ceil_div(p.n, STREAM_COLUMNS)
    # A few more sums than threads would cost a whole further round.
    if STREAM_THREADS < room * chunks < 1.25 * STREAM_THREADS:
        room = STREAM_THREADS // chunks
    # Smaller boxes spread a small tensor over the whole device.
    return min(room, choice("contract.box_rows", max(128, ceil_div(p.m, p.multiprocessors))))


cdef double stream_cost(const StreamChoice* c, const Problem* p) noexcept:
    cdef int64_t boxes = ceil_div(c.boxes, p.multiprocessors)
    cdef int together = STREAM_ROWS(p.itemsize)
    cdef int64_t items = ceil_div(c.rows, together) * ceil_div(p.n, STREAM_COLUMNS)
    cdef int64_t warps = ceil_div(items, WARP_SIZE)
    cdef double multiplying = warps * p.k * (0.86 * p.itemsize + 0.13 + 1.8 * (together - 1))
    cdef double moving = c.rows * (0.041 * p.k + 0.079 * p.n) + 470 + 75 * c.outer.rank
    cdef double rounds = ceil_div(warps * WARP_SIZE, STREAM_THREADS)
    cdef double scattering = stream_scattering(c, p, A) + stream_scattering(c, p, OUT)
    return 2.0 + 0.21 * (c.loads.rank + c.stores.rank) + blend(
        boxes * (multiplying + moving) / CYCLES_PER_MICROSECOND,
        ceil_div(boxes, STREAM_RESIDENT_BLOCKS) * (0.38 + 0.025 * p.k * rounds),
        (1.1 * memory_time(p) + 1.1 * scattering) * c.boxes * c.rows / p.m,
    )


cdef double choose_stream(StreamChoice* c, const Problem* p) except -1:
    if p.dtype < DT_FLOAT32 or p.batches > 1 or max(p.k, p.n) > STREAM_MAX_SIDE:
        return INFINITY
    grow_box(c, p, box_room(p))
    if c.boxes > INT32_MAX // 2:
        return INFINITY
    if not (list_box(&c.loads, c, p, A, &p.terms) and list_box(&c.stores, c, p, OUT, &p.columns)):
        return INFINITY
    list_small(&c.small, p)
    order_boxes(c, p)
    cdef int nbytes = packed_bytes(&c.loads, 2) + packed_bytes(&c.stores, 2)
    if nbytes + packed_bytes(&c.small, 2) + packed_bytes(&c.outer, 2) > STREAM_AXES_BYTES:
        return INFINITY
    return stream_cost(c, p)


cdef int stream_pitch(int64_t rows, const Problem* p) noexcept:
    """Room for the skewed rows, padded so that the lines of one row lie in different banks."""
    cdef int banks = LINE_BYTES // p.itemsize
    cdef int shift = max(1, banks >> ceil_log2(max(p.k, p.n)))
    return banks * ceil_div(rows + rows // banks, banks) + shift


cdef Plan plan_stream(const StreamChoice* c, const Problem* p):
    cdef KernelPlan plan = kernel_plan(p, "stream", "stream", sizeof(StreamParams))
    cdef StreamParams* params = <StreamParams*>plan.params.data()
    cdef StreamCut* cut
    cdef const SpaceAxis* axis
    cdef int i, k
    for k in range(2):
        cut, i = &params.cuts[k], c.cuts[k]
        cut.pieces = divisor_of(1 if i < 0 else cut_pieces(c, p, i))
        if i >= 0:
            axis = &p.rows.axis[i]
            cut.step[0] = c.taken[i] * axis.stride[A]
            cut.step[1] = c.taken[i] * axis.stride[OUT]
            cut.last[0] = (axis.extent - c.taken[i]) * axis.stride[A]
            cut.last[1] = (axis.extent - c.taken[i]) * axis.stride[OUT]
    params.centre[0] = centre_of(&c.loads)
    params.centre[1] = centre_of(&c.stores)
    params.band = divisor_of(ceil_div(c.rows, STREAM_ROWS(p.itemsize)))
    params.rows = c.rows
    params.boxes = c.boxes
    params.terms = p.k
    params.columns = p.n
    params.pitch = stream_pitch(c.rows, p)
    params.store_at = pack_group(params.axes, 0, &c.loads)
    params.small_at = pack_group(params.axes, params.store_at, &c.stores)
    params.boxes_at = pack_group(params.axes, params.small_at, &c.small)
    pack_pair(params.axes, params.boxes_at, &c.outer, A, OUT)
    cdef int64_t small = p.k * STREAM_COLUMNS * ceil_div(p.n, STREAM_COLUMNS)
    plan.shared_bytes = (small + (p.k + p.n) * params.pitch) * p.itemsize
    plan.threads = STREAM_THREADS
    plan.blocks = min(
        c.boxes, choice("contract.blocks", STREAM_RESIDENT_BLOCKS * p.multiprocessors)
    )
    return plan
