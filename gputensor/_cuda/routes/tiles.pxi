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
    int64_t count  # of tiles in the result
    double store_lines
    double step_cycles  # for four terms
    double memory  # the microseconds that device memory takes


cdef struct TilesChoice:
    Problem problem
    int shape, share_bits
    int64_t splits


cdef inline int tile_block_bits(int share_bits) noexcept:
    """A block has 2 to this power warps."""
    return max(share_bits, 2)


cdef int64_t tile_splits(const TileShape* shape, const Problem* p, int share_bits) noexcept:
    cdef int64_t room = p.multiprocessors * (shape.resident_warps >> tile_block_bits(share_bits))
    cdef int64_t groups = ceil_div(shape.count, 1 << (2 - min(share_bits, 2)))
    # A split pays only if it saves several rounds of loads.
    cdef int64_t rounds = p.k // (shape.depth << share_bits)
    return 1 if rounds < 6 else max(1, min(room // groups, rounds // 2))


cdef double fragment_lines(
    const Problem* p, int operand, const Space* eight, const Space* four
) noexcept:
    """The cache lines that a fragment of an operand touches."""
    cdef int64_t run = run_bytes(p.itemsize, operand, eight, 8, four, 4)
    return <double>WARP_SIZE * p.itemsize / min(run, LINE_BYTES)


cdef double loading_cycles(
    const Problem* p, int operand, const Space* free, int side, int depth
) noexcept:
    """What the caches spend on four terms of one side of a tile."""
    cdef double waste = sector_waste(run_bytes(p.itemsize, operand, free, side, &p.terms, depth))
    cdef double lines = fragment_lines(p, operand, free, &p.terms)
    return side // 8 * (0.18 * lines + 0.75 * p.itemsize * waste)


cdef TileShape tile_shape(int number, const Problem* p) noexcept:
    """The kernel tiles_<number>."""
    cdef int parts = 2 if is_complex(p.dtype) else 1
    cdef TileShape shape
    if number < 2:
        shape.rows = 16
        shape.columns = 8 << number
        shape.depth = 32 // parts if number == 0 else 8 if p.itemsize == 16 else 16
    else:
        shape.rows = 32
        shape.columns = (4 << number) // parts
        shape.depth = 16 // parts
    shape.max_share_bits = 4 if number < 3 else 3
    shape.resident_warps = 16 if number < 3 else 12
    shape.count = ceil_div(p.m, shape.rows) * ceil_div(p.n, shape.columns) * p.batches
    shape.store_lines = fragment_lines(p, OUT, &p.rows, &p.columns)
    shape.step_cycles = blend(
        <double>shape.rows * shape.columns / WARP_SIZE * parts * parts,
        loading_cycles(p, A, &p.rows, shape.rows, shape.depth)
        + loading_cycles(p, B, &p.columns, shape.columns, shape.depth),
    )
    cdef Patch warp = Patch(shape.rows, shape.columns, shape.depth)
    cdef Patch wave = Patch(warp.rows, warp.columns, 4 * warp.terms)
    cdef int64_t resident = shape.resident_warps * p.multiprocessors
    if goes_down_the_rows(p):
        wave.rows *= resident
        wave.columns *= ceil_div(resident, ceil_div(p.m, shape.rows))
    else:
        wave.columns *= resident
        wave.rows *= ceil_div(resident, ceil_div(p.n, shape.columns))
    shape.memory = 1.1 * memory_time(p) + 1.2 * scattering_time(p, warp, wave)
    return shape


cdef double tiles_cost(
    const Problem* p, const TileShape* shape, int share_bits, int64_t splits
) noexcept:
    cdef int block_bits = tile_block_bits(share_bits)
    cdef int64_t blocks = ceil_div(shape.count, 1 << (block_bits - share_bits)) * splits
    cdef double warps = ceil_div(blocks, p.multiprocessors) << block_bits
    cdef int64_t steps = ceil_div(p.k, 4 * splits << share_bits)
    cdef double rounds = ceil_div(4 * steps, shape.depth)
    cdef double sums = shape.rows * shape.columns // WARP_SIZE
    cdef int parts = 2 if is_complex(p.dtype) else 1
    cdef double indexing = rounds * indexing_steps(&p.terms)

    cdef double storing = 1.1 * shape.store_lines / (1 << share_bits)
    if share_bits:
        storing += 9.1 * parts
    cdef double cycles = steps * shape.step_cycles + sums * storing
    cycles += 6.0 * indexing + 13 * (p.rows.rank + p.columns.rank)
    cdef double alone = 0.6 + 0.4 * rounds + 0.059 * indexing + 0.013 * sums * parts
    alone += 8.2 * steps * sums * parts * parts / CYCLES_PER_MICROSECOND
    # Blocks that start early crowd onto the first multiprocessors to fall free, if two fit there.
    if p.multiprocessors // 2 < blocks <= p.multiprocessors and 2 * warps <= shape.resident_warps:
        warps *= 1.25
    cdef double finishing = 0 if splits == 1 else 1.7 + 0.054 * splits * sums / (1 << share_bits)
    return 1.7 + finishing + blend(
        warps * cycles / CYCLES_PER_MICROSECOND,
        max(1.0, warps / shape.resident_warps) * alone,
        shape.memory,
    )


cdef void order_free_axes(Space* group, const Problem* p, int operand, int64_t across) noexcept:
    """Order the rows or columns, which `operand` shares with a result that is `across` wide."""
    if across > p.k:
        order_group(group, OUT)
    # With few terms, even a sector for each load costs less than breaking up the stores.
    if across <= p.k or p.k * SECTOR_BYTES > 2 * min(across, 32) * p.itemsize:
        interleave(group, OUT, operand)


cdef bint fills_sectors(const Space* group, int operand) noexcept:
    """Whether an operand's fastest axis in a group is dense enough, and whole sectors long."""
    cdef int i = fastest_axis(group, operand)
    cdef int64_t stride = 0 if i < 0 else llabs(group.axis[i].stride[operand])
    return 0 < stride < SECTOR_BYTES and stride * group.axis[i].extent % SECTOR_BYTES == 0


cdef bint goes_down_the_rows(const Problem* p) noexcept:
    """Consecutive tiles share the larger operand, or lie side by side in a still larger result."""
    if min(p.m, p.n) > 4 * p.k and max(operand_bytes(p, A), operand_bytes(p, B)) < CACHED_BYTES:
        return least_stride(&p.rows, OUT) < least_stride(&p.columns, OUT)
    return p.m < p.n


cdef bint suits_tensor_cores(const Problem* p) noexcept:
    # The kernels count rows, columns, terms and tiles in 32 bits, with room to step past the last.
    if p.dtype < DT_FLOAT32 or max(p.m, p.n, 2 * p.k) > <int64_t>INT32_MAX + 1:
        return False
    if ceil_div(p.m, 8) * ceil_div(p.n, 8) * p.batches > INT32_MAX:
        return False
    return p.has_fast_doubles or real_dtype(p.dtype) == DT_FLOAT64


cdef bint groups_fit(const Problem* p) noexcept:
    cdef int nbytes = packed_bytes(&p.rows, 2) + packed_bytes(&p.columns, 2)
    return nbytes + packed_bytes(&p.terms, 2) + packed_bytes(&p.batch, 3) <= TILES_AXES_BYTES


cdef int pack_groups(
    char* axes, const Problem* p, uint32_t* columns_at, uint32_t* terms_at, uint32_t* batch_at
) except -1:
    columns_at[0] = pack_pair(axes, 0, &p.rows, A, OUT)
    terms_at[0] = pack_pair(axes, columns_at[0], &p.columns, B, OUT)
    batch_at[0] = pack_pair(axes, terms_at[0], &p.terms, A, B)
    return pack_group(axes, batch_at[0], &p.batch)


cdef double choose_tiles(TilesChoice* c, const Problem* given) except -1:
    if not suits_tensor_cores(given):
        return INFINITY
    # A store covers 8 rows but only 4 columns, so unless long sums dwarf the stores, the rows
    # should be the result's fast way.
    cdef Problem* p = &c.problem
    cdef bint by_columns = least_stride(&given.columns, OUT) < least_stride(&given.rows, OUT)
    copy_problem(p, given, choice("contract.swap", by_columns and given.n >= 32 and given.k < 512))
    order_free_axes(&p.rows, p, A, p.n)
    order_free_axes(&p.columns, p, B, p.m)
    if fills_sectors(&p.terms, B) and not fills_sectors(&p.terms, A):
        interleave(&p.terms, B, A)
    else:
        interleave(&p.terms, A, B)
    if not groups_fit(p):
        return INFINITY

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
            if shape.count << share_bits > INT32_MAX:
                break
            splits = forced_splits or tile_splits(&shape, p, share_bits)
            if shape.count > MAX_SPLIT_GROUPS:
                splits = 1
            cost = tiles_cost(p, &shape, share_bits, splits)
            if cost < best:
                best = cost
                c.shape = number
                c.share_bits = share_bits
                c.splits = splits
            # Sharing does not pay once one round of loads covers a warp's terms.
            if forced_bits < 0 and shape.depth << share_bits >= p.k:
                break
    return best


cdef Plan plan_tiles(const TilesChoice* c):
    cdef const Problem* p = &c.problem
    cdef TileShape shape = tile_shape(c.shape, p)
    cdef KernelPlan plan = kernel_plan(p, "tiles", TILE_ENTRIES[c.shape], sizeof(TilesParams))
    cdef TilesParams* params = <TilesParams*>plan.params.data()
    cdef int warps = 1 << tile_block_bits(c.share_bits)
    cdef int tile_bytes = shape.rows * shape.columns * (16 if is_complex(p.dtype) else 8)
    params.rows = p.m
    params.columns = p.n
    params.terms = p.k
    params.tiles = shape.count
    params.row_tiles = divisor_of(ceil_div(p.m, shape.rows))
    params.column_tiles = divisor_of(ceil_div(p.n, shape.columns))
    params.groups = divisor_of(ceil_div(params.tiles, warps >> c.share_bits))
    params.rows_first = goes_down_the_rows(p)
    params.share_bits = c.share_bits
    params.terms_per_warp = 4 * ceil_div(p.k, 4 * c.splits << c.share_bits)
    params.splits = ceil_div(p.k, params.terms_per_warp << c.share_bits)
    pack_groups(params.axes, p, &params.columns_at, &params.terms_at, &params.batch_at)
    plan.blocks = params.groups.extent * params.splits
    plan.threads = warps * WARP_SIZE
    if c.share_bits or params.splits > 1:
        plan.shared_bytes = warps * tile_bytes
    if params.splits > 1:
        plan.partials_bytes = plan.blocks * (warps >> c.share_bits) * tile_bytes
    return plan
