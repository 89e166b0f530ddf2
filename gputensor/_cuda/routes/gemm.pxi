# cuBLAS, for a contraction that is one strided batch of matrix products.


cdef struct GemmChoice:
    Gemm product
    bint swapped  # the product is of B and A, so that its result is column-major


@cython.final
@cython.no_gc
@cython.internal
cdef class GemmPlan(Plan):
    cdef Gemm product

    cdef int run(self, Device device, const View* out, const View* a, const View* b) except -1:
        return gemm(device, &self.product, a.data, b.data, out)


cdef SpaceAxis matrix_axis(Space* group, Space* batch, int operand, int64_t size) noexcept:
    """Pick the one axis of a free group that the matrices have. The others join the batch."""
    cdef SpaceAxis* axis
    cdef SpaceAxis kept
    cdef int i, best = 0
    merge_axes(group)
    if group.rank == 0:
        memset(&kept, 0, sizeof(kept))
        kept.extent = 1
        return kept
    for i in range(group.rank):
        axis = &group.axis[i]
        if axis.stride[operand] == size or axis.stride[OUT] == size:
            best = i
            break
        if axis.extent > group.axis[best].extent:
            best = i
    for i in range(group.rank):
        if i != best:
            batch.axis[batch.rank] = group.axis[i]
            batch.rank += 1
    return group.axis[best]


cdef bint as_matrices(
    Matrices* matrices, int operand, SpaceAxis down, SpaceAxis across, const Problem* p
) noexcept:
    """Whether cuBLAS can walk an operand with these two axes."""
    matrices.step = p.batch.axis[0].stride[operand] // p.itemsize if p.batch.rank else 0
    cdef int transposed
    for transposed in range(2):
        matrices.transposed = transposed
        matrices.leading = down.extent
        if across.extent > 1:
            matrices.leading = across.stride[operand] // p.itemsize
        if down.extent == 1 or down.stride[operand] == p.itemsize:
            if down.extent <= matrices.leading <= INT32_MAX:
                return matrices.step >= 0
        down, across = across, down
    return False


cdef bint arrange_gemm(GemmChoice* c, const Problem* given) noexcept:
    """Whether cuBLAS can take the contraction."""
    cdef Problem p
    cdef Gemm* product = &c.product
    p.itemsize = given.itemsize
    copy_group(&p.rows, &given.rows)
    copy_group(&p.columns, &given.columns)
    copy_group(&p.terms, &given.terms)
    copy_group(&p.batch, &given.batch)
    sort_axes(&p.rows, OUT)
    sort_axes(&p.columns, OUT)
    if p.terms.rank != 1:
        return False
    cdef SpaceAxis term = p.terms.axis[0]
    cdef SpaceAxis row = matrix_axis(&p.rows, &p.batch, A, p.itemsize)
    cdef SpaceAxis column = matrix_axis(&p.columns, &p.batch, B, p.itemsize)
    order_group(&p.batch, OUT)
    if p.batch.rank > 1 or not as_matrices(&product.out, OUT, row, column, &p):
        return False
    c.swapped = product.out.transposed
    if c.swapped:
        row, column = column, row
        product.out.transposed = False
    product.dtype = given.dtype
    product.m = row.extent
    product.n = column.extent
    product.k = term.extent
    product.batches = space_size(&p.batch)
    return as_matrices(&product.a, B if c.swapped else A, row, term, &p) and as_matrices(
        &product.b, A if c.swapped else B, term, column, &p
    )


cdef double read_bytes(const Matrices* matrices, int64_t free, const Gemm* product) noexcept:
    """A matrix that the whole batch shares is read each time, unless it stays in the cache."""
    cdef double nbytes = <double>free * product.k * itemsize(product.dtype)
    return nbytes if matrices.step == 0 and nbytes < CACHED_BYTES else nbytes * product.batches


cdef double layout_penalty(const Gemm* product) noexcept:
    """What the operands' directions and alignments add to the arithmetic, as a share of it."""
    if product.dtype == DT_FLOAT32:
        return 0.04 * (product.a.transposed + (not product.b.transposed))
    cdef int64_t of_a = product.a.leading * itemsize(product.dtype)
    cdef int64_t of_b = product.b.leading * itemsize(product.dtype)
    cdef int split = (of_a % SECTOR_BYTES != 0) + (of_b % SECTOR_BYTES != 0)
    if real_dtype(product.dtype) == DT_FLOAT32:
        return 0
    if product.dtype == DT_COMPLEX128:
        return 0.13 * split
    return 0.05 * split + (0.17 if (of_a | of_b) % 16 else 0)


cdef double gemm_cost(const Gemm* product, const Problem* p) noexcept:
    cdef double memory = 0.95 * transfer_time(
        read_bytes(&product.a, product.m, product) + read_bytes(&product.b, product.n, product)
    )
    cdef double storing = 1.04 if product.k < 16 else 0.89
    if product.out.leading * p.itemsize % SECTOR_BYTES:
        storing += 0.39
    memory += storing * transfer_time(operand_bytes(p, OUT))
    if min(product.m, product.n) == 1:
        return 11.0 * gemm_calls(product) + blend(memory, 0.001 * product.batches)

    # Multiply-adds in a microsecond; what a tile's start and end cost, in terms; and how much of
    # the last wave's idle time is lost.
    cdef double rate = 250e6, overhead = 13, idling = 0
    if p.dtype == DT_FLOAT32:
        rate, overhead, idling = 23.1e6, 17.0, 0.15
    elif p.dtype == DT_FLOAT64:
        rate, overhead, idling = 28.6e6, 50.0, 0.33
    elif p.dtype == DT_COMPLEX64:
        rate, overhead = 6.43e6, 4.0
    elif p.dtype == DT_COMPLEX128:
        rate, overhead = 7.29e6, 42.0
    cdef double tiles = ceil_div(product.m, 64) * ceil_div(product.n, 64)
    cdef double area = 0.85 * ceil_div(product.m, 32) * ceil_div(product.n, 32) * 1024
    area += 0.15 * tiles * 4096
    cdef double waves = tiles * product.batches / p.multiprocessors
    rate /= (1 + layout_penalty(product)) * (1 + idling * (ceil(waves) - waves) / max(waves, 1.0))
    cdef double products = area * product.batches * (16 * ceil_div(product.k, 16) + overhead)

    cdef bint is_single = real_dtype(p.dtype) == DT_FLOAT32
    cdef double waiting = (2.6 + 0.11 * sqrt(min(product.k, 4096))) * (1.4 if is_single else 1)
    # cuBLAS does not share the sums of a batch among blocks.
    cdef double serial = product.k * (0.028 if is_single else 0.01) if product.batches > 1 else 0
    return waiting * gemm_calls(product) + blend(products / rate, memory, serial)


cdef double choose_gemm(GemmChoice* c, const Problem* p) except -1:
    return gemm_cost(&c.product, p) if is_inexact(p.dtype) and arrange_gemm(c, p) else INFINITY


cdef Plan plan_gemm(const GemmChoice* c, const Problem* p):
    cdef GemmPlan plan = GemmPlan.__new__(GemmPlan)
    plan.product = c.product
    plan.swapped = p.swapped != c.swapped
    return plan
