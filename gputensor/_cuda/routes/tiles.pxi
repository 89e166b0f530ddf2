# Matrix products of any layout on the float64 tensor cores: src/contract/tiles.cu.

cdef extern from "contract/params.h":
    cdef struct TilesParams:
        Divisor row_tiles, column_tiles, groups
        uint32_t rows, columns, terms, tiles, terms_per_warp, share_bits, splits, rows_first
        uint32_t columns_at, terms_at, batch_at
        char axes[TILES_AXES_BYTES]

cdef enum:
    TILE_SHAPES = 4

cdef tuple TILE_ENTRIES = tuple([f"tiles_{number}" for number in range(TILE_SHAPES)])


cdef struct TileShape:
    int rows, columns
    int depth  # the terms whose loads are in flight together
    int max_share_bits
    int resident_warps  # on one multiprocessor


cdef struct TilesChoice:
    Problem problem
    int shape, share_bits
    int64_t splits


cdef TileShape tile_shape(int number, const Problem* p) noexcept:
    """The kernel tiles_<number>."""
    cdef int parts = 2 if is_complex(p.dtype) else 1
    if number == 0:
        return TileShape(16, 8, 32 // parts, 4, 16)
    if number == 1:
        return TileShape(16, 16, 8 if p.itemsize == 16 else 16, 4, 16)
    if number == 2:
        return TileShape(32, 16 // parts, 16 // parts, 3, 16)
    return TileShape(32, 32 // parts, 16 // parts, 3, 12)


cdef inline int64_t tile_count(const TileShape* shape, const Problem* p) noexcept:
    return ceil_div(p.m, shape.rows) * ceil_div(p.n, shape.columns) * p.batches


cdef inline int tile_block_bits(int share_bits) noexcept:
    """A block has 2 to this power warps."""
    return max(share_bits, 2)


cdef int64_t tile_splits(const TileShape* shape, const Problem* p, int share_bits) noexcept:
    cdef int64_t room = p.multiprocessors * (shape.resident_warps >> tile_block_bits(share_bits))
    cdef int64_t groups = ceil_div(tile_count(shape, p), 1 << (2 - min(share_bits, 2)))
    # A split pays only if it saves several rounds of loads.
    cdef int64_t rounds = p.k // (shape.depth << share_bits)
    return 1 if rounds < 6 else max(1, min(room // groups, rounds // 2))


cdef double tiles_cost(
    const Problem* p, const TileShape* shape, int share_bits, int64_t splits, const double* lines
) noexcept:
    """`lines` has the cycles that the L1 cache spends on a fragment of each operand."""
    cdef int block_bits = tile_block_bits(share_bits)
    cdef int64_t blocks = ceil_div(tile_count(shape, p), 1 << (block_bits - share_bits)) * splits
    cdef double warps = ceil_div(blocks, p.multiprocessors) << block_bits
    cdef int64_t steps = ceil_div(p.k, 4 * splits << share_bits)
    cdef double rounds = ceil_div(4 * steps, shape.depth)
    cdef double area = shape.rows * shape.columns
    cdef double arithmetic = area / 32 * (4 if is_complex(p.dtype) else 1)
    cdef double loading = (shape.rows * lines[A] + shape.columns * lines[B]) / 8
    cdef double storing = area / 32 * (lines[OUT] / (1 << share_bits) + 4 * (share_bits > 0))
    cdef double indexing = 60 + 5 * (p.rows.rank + p.columns.rank + p.batch.rank)
    cdef double busy = warps * (steps * max(arithmetic, loading) + storing + indexing)
    cdef double alone = 0.6 + 0.35 * rounds + 4 * steps * arithmetic / CYCLES_PER_MICROSECOND
    cdef double waiting = max(1.0, warps / shape.resident_warps) * (alone + 0.2 * (share_bits > 0))
    cdef double finishing = 0 if splits == 1 else 1.5 + 0.1 * splits * area / (32 << share_bits)
    busy /= CYCLES_PER_MICROSECOND
    return 1.5 + finishing + max(1.2 * busy, waiting, 1.15 * memory_time(p))


cdef double fragment_lines(
    const Problem* p, int operand, const Space* eight, const Space* four
) noexcept:
    cdef int64_t run = run_bytes(p.itemsize, operand, eight, 8, four, 4)
    return <double>WARP_SIZE * p.itemsize / min(run, LINE_BYTES)


cdef double choose_tiles(TilesChoice* c, const Problem* given) except -1:
    if given.dtype < DT_FLOAT32:
        return INFINITY
    if max(given.m * given.n * given.batches, given.k) > INT32_MAX // 2:
        return INFINITY
    # A store covers 8 rows but only 4 columns, so the rows should be the result's fast way.
    cdef Problem* p = &c.problem
    cdef bint by_columns = least_stride(&given.columns, OUT) < least_stride(&given.rows, OUT)
    copy_problem(p, given, choice("contract.swap", by_columns and given.n >= 32))
    interleave(&p.rows, OUT, A)
    interleave(&p.columns, OUT, B)
    interleave(&p.terms, A, B)
    cdef int nbytes = packed_bytes(&p.rows, 2) + packed_bytes(&p.columns, 2)
    if nbytes + packed_bytes(&p.terms, 2) + packed_bytes(&p.batch, 3) > TILES_AXES_BYTES:
        return INFINITY

    cdef double[3] lines
    lines[A] = fragment_lines(p, A, &p.rows, &p.terms)
    lines[B] = fragment_lines(p, B, &p.columns, &p.terms)
    lines[OUT] = fragment_lines(p, OUT, &p.rows, &p.columns)
    cdef TileShape shape
    cdef double cost, best = INFINITY
    cdef int64_t splits
    cdef int number, share_bits
    cdef int forced_shape = choice("contract.shape", -1)
    cdef int forced_bits = choice("contract.share_bits", -1)
    cdef int forced_splits = choice("contract.splits", 0)
    for number in range(TILE_SHAPES):
        shape = tile_shape(number, p)
        for share_bits in range(shape.max_share_bits + 1):
            if forced_shape not in (-1, number) or forced_bits not in (-1, share_bits):
                continue
            splits = forced_splits or tile_splits(&shape, p, share_bits)
            if tile_count(&shape, p) > MAX_SPLIT_GROUPS:
                splits = 1
            cost = tiles_cost(p, &shape, share_bits, splits, lines)
            if cost < best:
                best = cost
                c.shape = number
                c.share_bits = share_bits
                c.splits = splits
    return best if p.has_fast_doubles or real_dtype(p.dtype) == DT_FLOAT64 else INFINITY


cdef Plan plan_tiles(const TilesChoice* c, const Problem* given):
    cdef const Problem* p = &c.problem
    cdef TileShape shape = tile_shape(c.shape, p)
    cdef KernelPlan plan = kernel_plan(p, "tiles", TILE_ENTRIES[c.shape], sizeof(TilesParams))
    cdef TilesParams* params = <TilesParams*>&plan.params
    cdef int warps = 1 << tile_block_bits(c.share_bits)
    cdef int tile_bytes = shape.rows * shape.columns * (16 if is_complex(p.dtype) else 8)
    params.rows = p.m
    params.columns = p.n
    params.terms = p.k
    params.tiles = tile_count(&shape, p)
    params.row_tiles = divisor_of(ceil_div(p.m, shape.rows))
    params.column_tiles = divisor_of(ceil_div(p.n, shape.columns))
    params.groups = divisor_of(ceil_div(params.tiles, warps >> c.share_bits))
    # The larger operand is then read from memory once.
    params.rows_first = p.m < p.n
    params.share_bits = c.share_bits
    params.terms_per_warp = 4 * ceil_div(p.k, 4 * c.splits << c.share_bits)
    params.splits = ceil_div(p.k, params.terms_per_warp << c.share_bits)
    params.columns_at = pack_pair(params.axes, 0, &p.rows, A, OUT)
    params.terms_at = pack_pair(params.axes, params.columns_at, &p.columns, B, OUT)
    params.batch_at = pack_pair(params.axes, params.terms_at, &p.terms, A, B)
    pack_group(params.axes, params.batch_at, &p.batch)
    plan.blocks = params.groups.extent * params.splits
    plan.threads = warps * WARP_SIZE
    if c.share_bits or params.splits > 1:
        plan.shared_bytes = warps * tile_bytes
    if params.splits > 1:
        plan.partials_bytes = plan.blocks * (warps >> c.share_bits) * tile_bytes
    return plan
