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


cdef double gemm_cost(const Gemm* product, const Problem* p) noexcept:
    cdef double memory = 1.1 * transfer_time(operand_bytes(p, A) + operand_bytes(p, B))
    memory += 0.89 * transfer_time(operand_bytes(p, OUT))
    if product.out.leading * p.itemsize % SECTOR_BYTES:
        memory += 0.36 * transfer_time(operand_bytes(p, OUT))
    if min(product.m, product.n) == 1:
        return 11.0 * gemm_calls(product) + blend(0.89 * memory, 0.001 * product.batches)

    # Multiply-adds in a microsecond, and what a tile's start and end cost, in terms.
    cdef double rate = 250e6, overhead = 13
    if p.dtype == DT_FLOAT32:
        rate, overhead = 23.5e6, 15.0
    elif p.dtype == DT_FLOAT64:
        rate, overhead = 29.4e6, 50.0
    elif p.dtype == DT_COMPLEX64:
        rate, overhead = 6.63e6, 8.0
    elif p.dtype == DT_COMPLEX128:
        rate, overhead = 7.57e6, 43.0
    if (product.a.leading | product.b.leading) * p.itemsize % 16:
        rate *= 0.92
    cdef double area = ceil_div(product.m, 32) * ceil_div(product.n, 32) * 1024
    area += 0.1 * (ceil_div(product.m, 64) * ceil_div(product.n, 64) * 4096 - area)
    cdef double waiting = 2.5 + 0.13 * sqrt(min(p.k, 4096))
    waiting *= gemm_calls(product)
    if real_dtype(p.dtype) == DT_FLOAT32:
        waiting *= 1.4
    else:
        # Double-precision kernels have too few blocks at once to hide all of their stores.
        waiting += 0.13 * transfer_time(operand_bytes(p, OUT))
    cdef double products = area * product.batches * (16 * ceil_div(p.k, 16) + overhead)
    return waiting + blend(products / rate, memory)


cdef double choose_gemm(GemmChoice* c, const Problem* p) except -1:
    return gemm_cost(&c.product, p) if is_inexact(p.dtype) and arrange_gemm(c, p) else INFINITY


cdef Plan plan_gemm(const GemmChoice* c, const Problem* p):
    cdef GemmPlan plan = GemmPlan.__new__(GemmPlan)
    plan.product = c.product
    plan.swapped = p.swapped != c.swapped
    return plan
