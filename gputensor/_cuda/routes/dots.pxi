# The route that is always possible: src/contract/dots.cu.

cdef enum:
    DOTS_MAX_BITS = 10  # of a thread's number
    DOTS_RESIDENT_THREADS = 1024  # on one multiprocessor


cdef struct DotsChoice:
    Space results
    Space terms
    int block_bits, low_result_bits, term_bits
    int64_t splits


cdef inline int64_t dots_groups(const DotsChoice* c, int64_t results) noexcept:
    return ceil_div(results, <int64_t>1 << (c.block_bits - c.term_bits))


cdef int share_out_terms(DotsChoice* c, const Problem* p, int64_t results, int in_flight) except -1:
    """Give each result more threads, and then more blocks, until the device is full."""
    cdef int64_t room = p.multiprocessors * DOTS_RESIDENT_THREADS
    while (
        c.low_result_bits + c.term_bits < DOTS_MAX_BITS
        and results << c.term_bits <= room // 2
        and p.k > in_flight << c.term_bits
    ):
        c.term_bits += 1
    c.block_bits = max(c.low_result_bits + c.term_bits, 7 if results < room else 8)
    c.splits = 1
    # A split costs about as much as three more rounds of loads.
    if results << c.term_bits <= room // 2 and p.k > 4 * in_flight << c.term_bits:
        # Four results in a block share the other operand through the L1 cache.
        c.block_bits = 9
        c.term_bits = c.block_bits - max(c.low_result_bits, min(2, ceil_log2(results)))
        c.splits = (room >> c.block_bits) // dots_groups(c, results)
        c.splits = min(c.splits, ceil_div(p.k, in_flight << c.term_bits))

    c.term_bits = min(choice("contract.term_bits", c.term_bits), DOTS_MAX_BITS - c.low_result_bits)
    c.block_bits = max(c.block_bits, c.low_result_bits + c.term_bits)
    while dots_groups(c, results) > INT32_MAX and c.term_bits:
        c.term_bits -= 1
    c.splits = max(1, choice("contract.splits", c.splits))
    if dots_groups(c, results) > MAX_SPLIT_GROUPS:
        c.splits = 1
    return 0


cdef double dots_traffic(const DotsChoice* c, const Problem* p, int operand) noexcept:
    """The cycles that one multiprocessor's L1 cache spends on a warp's load of an operand."""
    cdef int term_bits = min(c.term_bits, 5 - c.low_result_bits)
    cdef int64_t results = WARP_SIZE >> term_bits
    cdef int64_t run = run_bytes(p.itemsize, operand, &c.results, results, &c.terms, 1 << term_bits)
    cdef double distinct = min(1 << term_bits, p.k)
    cdef int i
    for i in range(c.results.rank):
        if c.results.axis[i].stride[operand]:
            distinct *= min(results, c.results.axis[i].extent)
        results = ceil_div(results, c.results.axis[i].extent)
    return max(1.0, distinct * p.itemsize / min(run, LINE_BYTES))


cdef double dots_scattering(
    const DotsChoice* c, const Problem* p, int operand, int in_flight
) noexcept:
    cdef int64_t results = 1 << (c.block_bits - c.term_bits)
    cdef int64_t terms = in_flight << c.term_bits
    cdef int64_t blocks = p.multiprocessors * (DOTS_RESIDENT_THREADS >> c.block_bits)
    return scattered_time(
        p,
        operand,
        run_bytes(p.itemsize, operand, &c.results, results, &c.terms, terms),
        run_bytes(p.itemsize, operand, &c.results, results * blocks, &c.terms, 4 * terms),
    )


cdef double dots_cost(const DotsChoice* c, const Problem* p, int in_flight) noexcept:
    cdef int64_t blocks = dots_groups(c, p.m * p.n * p.batches) * c.splits
    cdef double warps = ceil_div(blocks, p.multiprocessors) << (c.block_bits - 5)
    cdef int64_t loads = ceil_div(p.k, c.splits << c.term_bits)
    cdef double rounds = ceil_div(loads, in_flight)
    cdef int steps = indexing_steps(&c.terms)
    cdef double per_load = 0.8 * (dots_traffic(c, p, A) + dots_traffic(c, p, B)) + 3.8 + 8.9 * steps
    cdef double storing = 1.5 * dots_traffic(c, p, OUT) / (1 << c.term_bits)
    cdef double cycles = warps * (loads * per_load + 2.8 + 11 * c.results.rank + storing)
    cdef double waves = max(1.0, warps * WARP_SIZE / DOTS_RESIDENT_THREADS)
    cdef double scattering = dots_scattering(c, p, A, in_flight)
    scattering += dots_scattering(c, p, B, in_flight) + dots_scattering(c, p, OUT, in_flight)
    return 2.3 + 0.58 * (c.splits > 1) + blend(
        cycles / CYCLES_PER_MICROSECOND,
        waves * (1.8 + rounds * (0.31 + 0.2 * steps)),
        operand_bytes(p, A) * p.n / CACHE_RATE,
        1.1 * memory_time(p) + 1.2 * scattering,
    )


cdef inline int loads_in_flight(const Problem* p) noexcept:
    return 4 if p.itemsize == 16 or p.terms.rank > 1 else 8


cdef int arrange_dots(DotsChoice* c, const Problem* p) except -1:
    cdef int64_t results = p.m * p.n * p.batches
    cdef int in_flight = loads_in_flight(p)
    copy_group(&c.results, &p.rows)
    add_axes(&c.results, &p.batch)
    order_group(&c.results, A)
    copy_group(&c.terms, &p.terms)
    interleave(&c.terms, A, B)

    c.low_result_bits = c.term_bits = 0
    cdef bint along_terms = least_stride(&c.terms, A) < least_stride(&c.results, A)
    if along_terms and p.k > in_flight:
        # Neighbouring threads take neighbouring terms, at least a sector of them.
        c.term_bits = max(ceil_log2(SECTOR_BYTES // p.itemsize), ceil_log2(p.k // in_flight))
        c.term_bits = min(c.term_bits, ceil_log2(p.k), 5)
    elif not along_terms:
        c.low_result_bits = min(5, ceil_log2(p.m * p.batches))
    add_axes(&c.results, &p.columns)
    if c.low_result_bits:
        interleave(&c.results, A, OUT)
    else:
        order_group(&c.results, OUT)
    if packed_bytes(&c.results, 3) + packed_bytes(&c.terms, 2) > FULL_AXES_BYTES:
        raise ValueError(f"contract: {results} sums of {p.k} terms would never finish")
    return share_out_terms(c, p, results, in_flight)


cdef double choose_dots(DotsChoice* c, const Problem* p) except -1:
    arrange_dots(c, p)
    return dots_cost(c, p, loads_in_flight(p))


cdef Plan plan_dots(const DotsChoice* c, const Problem* p):
    cdef int64_t results = p.m * p.n * p.batches
    cdef int nbytes = packed_bytes(&c.results, 3) + packed_bytes(&c.terms, 2)
    cdef KernelPlan plan
    if choice("contract.compact", 1) and nbytes <= COMPACT_AXES_BYTES:
        plan = kernel_plan(p, "dots", "dots_compact", sizeof(CompactDotsParams))
    else:
        plan = kernel_plan(p, "dots", "dots_full", sizeof(FullDotsParams))
    cdef FullDotsParams* params = <FullDotsParams*>plan.params.data()
    cdef DotsPlan* dots = &params.plan
    dots.results = results
    dots.terms = p.k
    dots.terms_per_split = ceil_div(p.k, c.splits << c.term_bits) << c.term_bits
    dots.splits = ceil_div(p.k, dots.terms_per_split)
    dots.groups = divisor_of(dots_groups(c, results))
    dots.low_result_bits = c.low_result_bits
    dots.term_bits = c.term_bits
    dots.terms_at = pack_group(params.axes, 0, &c.results)
    pack_pair(params.axes, dots.terms_at, &c.terms, A, B)
    plan.blocks = dots.groups.extent * dots.splits
    plan.threads = 1 << c.block_bits
    if dots.splits > 1:
        plan.partials_bytes = results * dots.splits * (16 if is_complex(p.dtype) else 8)
    return plan
