# A contraction as a batch of matrix products, whose four dimensions are each a group of axes.

cdef enum:
    A
    B
    OUT

cdef enum:
    SECTOR_BYTES = 32
    LINE_BYTES = 128
    WARP_SIZE = 32
    LONG_RUN_BYTES = 1024  # a longer run is no faster

# What an H100 moves in a microsecond, reads plus writes, and how much its L2 cache holds on to.
cdef double MEMORY_RATE = 2.95e6
cdef double CACHE_RATE = 6e6
cdef double CACHED_BYTES = 6e6
# Up to this many bytes, a sector stays in the L2 cache until the rest of it is wanted.
cdef double RESIDENT_BYTES = 2e7
cdef double CYCLES_PER_MICROSECOND = 1750


# Each group has the strides of A, B and OUT.
cdef struct Problem:
    DType dtype
    int itemsize
    int multiprocessors
    bint has_fast_doubles
    bint swapped  # A is the caller's second operand
    Space rows, columns, terms, batch
    int64_t m, n, k, batches


# The leading indices of each group.
cdef struct Patch:
    int64_t rows, columns, terms


cdef inline void clear_group(Space* group, int operands=3) noexcept:
    group.operands = operands
    group.rank = 0


cdef inline void add_axis(
    Space* group, int64_t extent, int64_t first, int64_t second, int64_t third=0
) noexcept:
    cdef SpaceAxis* axis = &group.axis[group.rank]
    if extent > 1:
        axis.extent = extent
        axis.stride[0] = first
        axis.stride[1] = second
        axis.stride[2] = third
        group.rank += 1


cdef inline void add_axes(Space* group, const Space* more) noexcept:
    memcpy(&group.axis[group.rank], more.axis, more.rank * sizeof(SpaceAxis))
    group.rank += more.rank


cdef inline void copy_group(Space* group, const Space* source) noexcept:
    clear_group(group, source.operands)
    add_axes(group, source)


cdef inline void order_group(Space* group, int operand) noexcept:
    if group.rank > 1:
        sort_axes(group, operand)
        merge_axes(group)


cdef void order_groups(Problem* p) noexcept:
    order_group(&p.rows, A)
    order_group(&p.columns, B)
    order_group(&p.terms, A)
    order_group(&p.batch, A)


cdef void measure_groups(Problem* p) noexcept:
    p.m = space_size(&p.rows)
    p.n = space_size(&p.columns)
    p.k = space_size(&p.terms)
    p.batches = space_size(&p.batch)


cdef void set_groups(Problem* p, const Space* whole, bint swap) noexcept:
    cdef const SpaceAxis* axis
    cdef Space* group
    cdef int64_t of_a, of_b
    cdef int i
    clear_group(&p.rows)
    clear_group(&p.columns)
    clear_group(&p.terms)
    clear_group(&p.batch)
    for i in range(whole.rank):
        axis = &whole.axis[i]
        of_a = axis.stride[B if swap else A]
        of_b = axis.stride[A if swap else B]
        if axis.stride[OUT] == 0:
            group = &p.terms
        elif of_b == 0:
            group = &p.rows
        else:
            group = &p.batch if of_a else &p.columns
        add_axis(group, axis.extent, of_a, of_b, axis.stride[OUT])
    order_groups(p)
    measure_groups(p)


cdef void describe(
    Problem* p, Device device, const View* out, const View* a, const View* b
) noexcept:
    """Sort the axes into groups, taking the operand with more free elements as A."""
    cdef Space whole
    cdef int64_t size = itemsize(out.dtype)
    cdef int64_t only_a = 1
    cdef int64_t only_b = 1
    cdef int i
    clear_group(&whole)
    for i in range(out.ndim):
        add_axis(
            &whole, out.shape[i], a.strides[i] * size, b.strides[i] * size, out.strides[i] * size
        )
        if out.strides[i] and a.strides[i] and not b.strides[i]:
            only_a *= out.shape[i]
        if out.strides[i] and b.strides[i] and not a.strides[i]:
            only_b *= out.shape[i]
    p.dtype = out.dtype
    p.itemsize = size
    p.multiprocessors = device.multiprocessors
    # The A100, H100 and B200. Graphics cards run float64 at 1/64 of the float32 rate.
    p.has_fast_doubles = device.compute_capability in (80, 90, 100)
    p.swapped = only_b > only_a
    set_groups(p, &whole, p.swapped)


cdef void copy_problem(Problem* target, const Problem* p, bint swap) noexcept:
    cdef Space whole
    copy_group(&whole, &p.rows)
    add_axes(&whole, &p.columns)
    add_axes(&whole, &p.terms)
    add_axes(&whole, &p.batch)
    target.dtype = p.dtype
    target.itemsize = p.itemsize
    target.multiprocessors = p.multiprocessors
    target.has_fast_doubles = p.has_fast_doubles
    target.swapped = p.swapped != swap
    set_groups(target, &whole, swap)


cdef int fastest_axis(const Space* group, int operand, int first=0) noexcept:
    """The axis, from `first` on, with an operand's smallest nonzero stride; -1 if there is none."""
    cdef int64_t stride, least = 0
    cdef int i, found = -1
    for i in range(first, group.rank):
        stride = llabs(group.axis[i].stride[operand])
        if stride and (found < 0 or stride < least):
            found = i
            least = stride
    return found


cdef double least_stride(const Space* group, int operand) noexcept:
    cdef int axis = fastest_axis(group, operand)
    return INFINITY if axis < 0 else llabs(group.axis[axis].stride[operand])


cdef int64_t reach(const Space* group, int operand) noexcept:
    """How far apart an operand's first and last elements in a group lie."""
    cdef int64_t total = 0
    cdef int i
    for i in range(group.rank):
        total += (group.axis[i].extent - 1) * llabs(group.axis[i].stride[operand])
    return total


cdef int bring_forward(Space* group, int placed, int operand, int64_t span) noexcept:
    """Put next, after `placed` axes, those along which an operand stays within `span` bytes.

    A long axis is split if it has a divisor near the needed length. Returns the number placed.
    """
    cdef SpaceAxis moved
    cdef int64_t needed, part
    cdef int i, found = fastest_axis(group, operand, placed)
    while found >= 0 and llabs(group.axis[found].stride[operand]) < span:
        moved = group.axis[found]
        needed = ceil_div(span, llabs(moved.stride[operand]))
        part = needed
        while part <= 2 * needed and moved.extent % part:
            part += 1
        if part < moved.extent and moved.extent % part == 0 and group.rank < MAX_RANK:
            group.axis[found].extent //= part
            for i in range(3):
                group.axis[found].stride[i] *= part
            moved.extent = part
            found = group.rank
            group.rank += 1
        for i in range(found, placed, -1):
            group.axis[i] = group.axis[i - 1]
        group.axis[placed] = moved
        placed += 1
        found = fastest_axis(group, operand, placed)
    return placed


cdef void interleave(Space* group, int first, int second) noexcept:
    """Reorder a group so that neighbouring indices are near in memory for two operands."""
    cdef int placed = 0
    cdef int64_t span = SECTOR_BYTES
    while group.rank > 1 and span <= LINE_BYTES:
        placed = bring_forward(group, placed, first, span)
        placed = bring_forward(group, placed, second, span)
        span *= 4
    merge_axes(group)


cdef void balance(Space* group, int first, double weight, int second, double other_weight) noexcept:
    """As `interleave`, for longer runs. The operand with more traffic gets its own sooner."""
    cdef int placed = 0
    cdef int64_t span = SECTOR_BYTES, other_span = SECTOR_BYTES
    while group.rank > 1 and min(span, other_span) < LONG_RUN_BYTES:
        if other_span > LONG_RUN_BYTES or (
            span < LONG_RUN_BYTES and weight / span >= other_weight / other_span
        ):
            placed = bring_forward(group, placed, first, span)
            span *= 4
        else:
            placed = bring_forward(group, placed, second, other_span)
            other_span *= 4
    merge_axes(group)


cdef int64_t extend_run(int64_t run, int operand, const Space* group, int64_t count) noexcept:
    cdef int i
    for i in range(group.rank):
        if count > 1 and llabs(group.axis[i].stride[operand]) == run:
            run *= min(count, group.axis[i].extent)
        count = ceil_div(count, group.axis[i].extent)
    return run


cdef int64_t run_bytes(
    int64_t size, int operand, const Space* one, int64_t count, const Space* other, int64_t more
) noexcept:
    """How many contiguous bytes of an operand the leading indices of two groups cover together."""
    cdef int64_t before = 0
    while size != before and size < LONG_RUN_BYTES:
        before = size
        size = extend_run(extend_run(size, operand, one, count), operand, other, more)
    return size


cdef inline double blend(double x, double y, double z=0, double w=0) noexcept:
    """The time of limits that overlap: a little more than the largest."""
    return cbrt(x * x * x + y * y * y + z * z * z + w * w * w)


cdef inline int indexing_steps(const Space* group) noexcept:
    """The axes that a kernel divides by for each term. It steps along a lone one."""
    return group.rank if group.rank > 1 else 0


cdef inline double sector_waste(int64_t run) noexcept:
    """The bytes that cross the chip for each one wanted, when runs have this length."""
    return max(1.0, <double>SECTOR_BYTES / run)


cdef double operand_bytes(const Problem* p, int operand) noexcept:
    cdef double rows = 1 if operand == B else p.m
    cdef double columns = 1 if operand == A else p.n
    cdef double terms = 1 if operand == OUT else p.k
    return rows * columns * terms * p.batches * p.itemsize


cdef double transfer_time(double nbytes) noexcept:
    return max(nbytes / CACHE_RATE, (nbytes - CACHED_BYTES) / MEMORY_RATE)


cdef double memory_time(const Problem* p) noexcept:
    return transfer_time(operand_bytes(p, A) + operand_bytes(p, B) + operand_bytes(p, OUT))


cdef bint splits_sectors(const Problem* p, int operand, int64_t run) noexcept:
    """Whether an operand's runs of this length start or end inside a sector."""
    cdef const Space** groups = [&p.rows, &p.columns, &p.terms, &p.batch]
    cdef int64_t stride
    cdef int g, i
    for g in range(4):
        for i in range(groups[g].rank):
            stride = llabs(groups[g].axis[i].stride[operand])
            if stride >= run and stride % SECTOR_BYTES:
                return True
    return run % SECTOR_BYTES != 0


cdef double evicted_share(const Problem* p) noexcept:
    cdef double total = operand_bytes(p, A) + operand_bytes(p, B) + operand_bytes(p, OUT)
    return max(0.0, 1 - RESIDENT_BYTES / total)


cdef double scattered_time(const Problem* p, int operand, int64_t near, int64_t far) noexcept:
    """What short runs add to an operand's time in memory.

    A block covers runs of `near` bytes, and all the blocks that run together, of `far` bytes.
    """
    cdef double nbytes = operand_bytes(p, operand)
    cdef double evicted = evicted_share(p)
    cdef double extra
    if operand == OUT:
        extra = (33.0 if splits_sectors(p, operand, near) else 8.1) / near
        extra += evicted * (120.0 if splits_sectors(p, operand, far) else 43.0) / far
    else:
        extra = (6.8 if splits_sectors(p, operand, near) else 5.7) / near
        if nbytes > CACHED_BYTES:
            extra += evicted * (50.0 if splits_sectors(p, operand, far) else 39.0) / far
    return nbytes * extra / MEMORY_RATE


cdef int64_t patch_run(const Problem* p, int operand, Patch patch) noexcept:
    if operand == A:
        return run_bytes(p.itemsize, A, &p.rows, patch.rows, &p.terms, patch.terms)
    if operand == B:
        return run_bytes(p.itemsize, B, &p.columns, patch.columns, &p.terms, patch.terms)
    return run_bytes(p.itemsize, OUT, &p.rows, patch.rows, &p.columns, patch.columns)


cdef double scattering_time(const Problem* p, Patch near, Patch far) noexcept:
    cdef double time = 0
    cdef int64_t run
    cdef int i
    for i in range(3):
        run = patch_run(p, i, near)
        time += scattered_time(p, i, run, patch_run(p, i, far) if evicted_share(p) else run)
    return time


cdef inline int ceil_log2(int64_t count) noexcept:
    cdef int bits = 0
    while (<int64_t>1 << bits) < count:
        bits += 1
    return bits
