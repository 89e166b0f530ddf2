# Large matrix products of any layout, staged in shared memory: src/contract/panels.cu.

cdef extern from "contract/params.h":
    enum:
        PANEL_THREADS
        PANEL_COLUMNS
        PANEL_WARP_ROWS
        PANEL_LINE_BYTES
        PANEL_PADDING
        PANEL_STAGES

    int PANEL_TERM_LANES(int itemsize)

    cdef struct PanelsParams:
        Divisor tiles, row_tiles, column_tiles
        uint32_t rows, columns, terms, row_bits, tile_columns, terms_per_split, splits
        uint32_t stage_bytes, stores_down, store_bits, partial_size
        uint32_t low_line_bits[2]
        uint32_t columns_at, terms_at, batch_at
        char axes[TILES_AXES_BYTES]

cdef enum:
    PANEL_RESIDENT_BLOCKS = 2  # on one multiprocessor


cdef struct PanelShape:
    int row_bits, columns
    int64_t row_tiles, column_tiles, count
    double stage_cycles
    double store_cycles
    double memory  # the microseconds that device memory takes


cdef struct PanelsChoice:
    Problem problem
    PanelShape shape
    int64_t splits
    bint stores_down
    int low_line_bits[2]
    double gather_lines[2]  # the cache lines that a warp's copy touches


cdef int choose_gather(PanelsChoice* c, int operand, const Space* free) except -1:
    """Pick the patch of lines and terms, one for each lane, that has the longest runs."""
    cdef const Problem* p = &c.problem
    cdef int64_t run, terms, longest = 0
    cdef int bits
    for bits in range(ceil_log2(PANEL_THREADS // PANEL_TERM_LANES(p.itemsize)) + 1):
        terms = min(WARP_SIZE >> bits, PANEL_TERM_LANES(p.itemsize))
        run = run_bytes(p.itemsize, operand, free, WARP_SIZE // terms, &p.terms, terms)
        if run > longest:
            longest = run
            c.low_line_bits[operand] = bits
    c.gather_lines[operand] = <double>WARP_SIZE * p.itemsize / min(longest, LINE_BYTES)
    return 0


cdef double panel_memory_time(const PanelsChoice* c, const PanelShape* shape) noexcept:
    cdef const Problem* p = &c.problem
    cdef int64_t resident = PANEL_RESIDENT_BLOCKS * p.multiprocessors
    cdef Patch block = Patch(1 << shape.row_bits, shape.columns, PANEL_LINE_BYTES // p.itemsize)
    cdef Patch wave = Patch(
        block.rows * ceil_div(resident, shape.column_tiles),
        block.columns * resident,
        4 * block.terms,
    )
    return memory_time(p) + 2.1 * scattering_time(p, block, wave)


cdef int shape_panels(PanelShape* shape, const PanelsChoice* c, int row_bits, int width) except -1:
    cdef const Problem* p = &c.problem
    cdef int rows = 1 << row_bits
    cdef int depth = PANEL_LINE_BYTES // p.itemsize
    cdef int parts = 2 if is_complex(p.dtype) else 1
    shape.row_bits = row_bits
    shape.columns = width
    shape.row_tiles = ceil_div(p.m, rows)
    shape.column_tiles = ceil_div(p.n, width)
    shape.count = shape.row_tiles * shape.column_tiles * p.batches

    # A fragment is 32 rows by 8 columns. Each of four tensor cores takes some whole ones.
    cdef double terms = min(depth, 4 * ceil_div(p.k, 4))
    cdef int fragments = rows // PANEL_WARP_ROWS * (width // 8)
    cdef double multiplying = 8 * terms * parts * parts * ceil_div(fragments, 4)
    cdef double reading = terms * p.itemsize * (4 * min(fragments, 8) + fragments) / 16
    cdef double gathering = rows * c.gather_lines[A] + width * c.gather_lines[B]
    cdef Patch block = Patch(rows, width, depth)
    cdef double fetching = rows * sector_waste(patch_run(p, A, block))
    fetching += width * sector_waste(patch_run(p, B, block))
    if real_dtype(p.dtype) == DT_FLOAT32:
        multiplying += 0.22 * reading
    cdef double copying = terms / WARP_SIZE * (0.36 * gathering + 1.7 * (rows + width))
    shape.stage_cycles = 420.0 + 0.89 * copying + blend(
        multiplying,
        0.49 * reading + copying,
        0.0062 * terms * p.itemsize * fetching,
    )
    cdef Patch warp = Patch(ceil_div(WARP_SIZE, p.n), min(width, WARP_SIZE), 1)
    cdef int64_t run = patch_run(p, OUT, Patch(WARP_SIZE, 1, 1) if c.stores_down else warp)
    shape.store_cycles = rows * width * (0.26 + 2.1 * p.itemsize / min(run, LINE_BYTES))
    shape.memory = panel_memory_time(c, shape)
    return 0


cdef double panels_cost(const Problem* p, const PanelShape* shape, int64_t splits) noexcept:
    cdef double blocks = ceil_div(shape.count * splits, p.multiprocessors)
    cdef double stages = ceil_div(p.k * p.itemsize, splits * PANEL_LINE_BYTES)
    cdef double cycles = stages * shape.stage_cycles + shape.store_cycles
    cdef double alone = 2.2 + 0.072 * (p.rows.rank + p.terms.rank)
    alone += stages * 0.11 + 0.89 * cycles / CYCLES_PER_MICROSECOND
    cdef double finishing = 0
    if splits > 1:
        finishing = 1.3 + 0.00059 * max(shape.columns << shape.row_bits, 1024) * ceil_div(splits, 4)
        finishing += 3.9e-06 * splits * p.itemsize * (shape.columns << shape.row_bits)
    return 0.5 + finishing + blend(
        blocks * (300.0 + 0.72 * cycles) / CYCLES_PER_MICROSECOND,
        0.74 * ceil_div(<int64_t>blocks, PANEL_RESIDENT_BLOCKS) * alone,
        shape.memory,
    )


cdef inline int64_t longest_reach(const SpaceAxis* axis) noexcept:
    cdef int64_t stride = max(llabs(axis.stride[A]), llabs(axis.stride[B]), llabs(axis.stride[OUT]))
    return (axis.extent - 1) * stride


cdef bint offsets_fit(const Problem* p, const Space* group) noexcept:
    cdef int operand
    for operand in range(3):
        if reach(group, operand) > <int64_t>INT32_MAX * p.itemsize:
            return False
    return True


cdef void move_far_axes(Problem* p, Space* group) noexcept:
    """Make batch axes, whose offsets have 64 bits, of as little of a free group as has to go."""
    cdef SpaceAxis* far
    cdef int64_t parts
    cdef int i
    while not offsets_fit(p, group):
        far = &group.axis[0]
        for i in range(group.rank):
            if longest_reach(&group.axis[i]) > longest_reach(far):
                far = &group.axis[i]
        parts = 2
        while far.extent % parts:
            parts = parts + 1 if parts * parts < far.extent else far.extent
        far.extent //= parts
        add_axis(
            &p.batch,
            parts,
            far.extent * far.stride[A],
            far.extent * far.stride[B],
            far.extent * far.stride[OUT],
        )
        if far.extent == 1:
            group.rank -= 1
            memmove(far, far + 1, (&group.axis[group.rank] - far) * sizeof(SpaceAxis))
    measure_groups(p)


cdef int arrange_panels(PanelsChoice* c, const Problem* given) except -1:
    cdef Problem* p = &c.problem
    copy_problem(p, given, False)
    move_far_axes(p, &p.rows)
    move_far_axes(p, &p.columns)
    # The weights are what one tile moves of each operand. A write counts twice.
    cdef double rows = min(p.m, 128), columns = min(p.n, PANEL_COLUMNS)
    balance(&p.rows, A, p.k, OUT, 2 * columns)
    balance(&p.columns, B, p.k, OUT, 2 * rows)
    balance(&p.terms, A, 2 * rows, B, columns)
    choose_gather(c, A, &p.rows)
    choose_gather(c, B, &p.columns)
    c.stores_down = least_stride(&p.rows, OUT) < least_stride(&p.columns, OUT)
    return 0


cdef double split_panels(PanelsChoice* c, const PanelShape* shape, double best) except -1:
    """Take this shape if some number of splits beats `best`, and return the new best."""
    cdef const Problem* p = &c.problem
    cdef int64_t splits, previous = 0
    cdef int64_t most = 1
    cdef int blocks
    cdef double cost
    if shape.count <= MAX_SPLIT_GROUPS:
        most = ceil_div(p.k * p.itemsize, 2 * PANEL_LINE_BYTES)
    # Each of these gives every multiprocessor just under a whole number of blocks.
    for blocks in range(0, 3 * PANEL_RESIDENT_BLOCKS + 1):
        splits = choice("contract.splits", blocks * p.multiprocessors // shape.count)
        splits = max(1, min(splits, most))
        if splits != previous:
            cost = panels_cost(p, shape, splits)
            if cost < best:
                best = cost
                c.shape = shape[0]
                c.splits = splits
        previous = splits
    return best


cdef double choose_panels(PanelsChoice* c, const Problem* given) except -1:
    cdef const Problem* p = &c.problem
    if not suits_tensor_cores(given):
        return INFINITY
    arrange_panels(c, given)
    if not (suits_tensor_cores(p) and offsets_fit(p, &p.terms) and groups_fit(p)):
        return INFINITY

    cdef PanelShape shape
    cdef double best = INFINITY
    cdef int row_bits, width
    cdef int widest = min(PANEL_COLUMNS >> is_complex(p.dtype), 8 * ceil_div(p.n, 8))
    cdef int forced_bits = choice("contract.row_bits", 0)
    cdef int forced_width = min(choice("contract.width", 0), widest)
    for row_bits in range(7, 4, -1):
        for width in range(widest, 0, -8):
            if forced_bits not in (0, row_bits) or forced_width not in (0, width):
                continue
            if width > 8 and not forced_width and ceil_div(p.n, width) == ceil_div(p.n, width - 8):
                continue
            shape_panels(&shape, c, row_bits, width)
            best = split_panels(c, &shape, best)
            # Smaller tiles only serve to fill the device.
            if shape.count * ceil_div(p.k, 512) > PANEL_RESIDENT_BLOCKS * p.multiprocessors:
                break
    return best


cdef Plan plan_panels(const PanelsChoice* c):
    cdef const Problem* p = &c.problem
    cdef const PanelShape* shape = &c.shape
    cdef KernelPlan plan = kernel_plan(p, "panels", "panels", sizeof(PanelsParams))
    cdef PanelsParams* params = <PanelsParams*>plan.params.data()
    cdef int rows = 1 << shape.row_bits
    cdef int depth = PANEL_LINE_BYTES // p.itemsize
    params.tiles = divisor_of(shape.count)
    params.row_tiles = divisor_of(shape.row_tiles)
    params.column_tiles = divisor_of(shape.column_tiles)
    params.rows = p.m
    params.columns = p.n
    params.terms = p.k
    params.row_bits = shape.row_bits
    params.tile_columns = shape.columns
    params.terms_per_split = depth * ceil_div(p.k, depth * c.splits)
    params.splits = ceil_div(p.k, params.terms_per_split)
    params.stage_bytes = (rows + shape.columns) * PANEL_LINE_BYTES
    params.low_line_bits[A] = c.low_line_bits[A]
    params.low_line_bits[B] = c.low_line_bits[B]
    params.stores_down = c.stores_down
    params.store_bits = shape.row_bits if c.stores_down else ceil_log2(min(shape.columns, p.n))
    params.partial_size = (shape.columns if c.stores_down else rows) << params.store_bits
    pack_groups(params.axes, p, &params.columns_at, &params.terms_at, &params.batch_at)
    plan.blocks = shape.count * params.splits
    plan.threads = PANEL_THREADS
    # The kernel aligns its stages to a line.
    cdef int64_t stages = min(<int64_t>PANEL_STAGES, <int64_t>params.terms_per_split // depth)
    plan.shared_bytes = PANEL_LINE_BYTES + max(
        stages * params.stage_bytes, (rows + PANEL_PADDING) * shape.columns * p.itemsize
    )
    if params.splits > 1:
        plan.partials_bytes = plan.blocks * params.partial_size * p.itemsize
    return plan
