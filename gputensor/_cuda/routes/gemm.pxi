# cuBLAS, on the operands as they lie where it can, and on permuted copies of those that it cannot.

# A longer sum of halves would lose precision in cuBLAS's float32 accumulator.
cdef int64_t MAX_HALF_TERMS = 1 << 20

# A call of cuBLAS keeps the host busy for as long as three launches.
cdef double GEMM_HOST_TIME = 10


cdef struct GemmChoice:
    int copied  # a bit for each operand
    Gemm product
    bint swapped  # the product is of B and A, so that its result is column-major


@cython.final
@cython.no_gc
@cython.internal
cdef class GemmPlan(Plan):
    cdef GemmChoice chosen
    cdef View sources[3]  # the axes of each copied operand, in the order of its copy

    cdef int run(self, Device device, const View* out, const View* a, const View* b) except -1:
        cdef View[3] given, copies
        cdef const View* operands[3]
        cdef char* data[3]
        cdef list storages = []
        cdef int i
        operands[A] = a
        operands[B] = b
        operands[OUT] = out
        for i in range(3):
            data[i] = operands[i].data
            if self.chosen.copied >> i & 1:
                share_elements(&given[i], operands[i])
                copy_axes(&given[i], &self.sources[i])
                copy_axes(&copies[i], &self.sources[i])
                copies[i].dtype = out.dtype
                storages.append(device.allocate_view("contract", &copies[i]))
                data[i] = copies[i].data
                if i != OUT:
                    device.copy(&copies[i], &given[i])
        i = self.chosen.swapped
        gemm(device, &self.chosen.product, data[i], data[1 - i], data[OUT])
        if self.chosen.copied >> OUT & 1:
            device.copy(&given[OUT], &copies[OUT])
        return 0


cdef void sort_for_gemm(Space* group, int first, int second, int copied) noexcept:
    """Order a group as the first of two operands that stays in place has it."""
    sort_axes(group, second if copied >> first & 1 and not copied >> second & 1 else first)


cdef void make_dense(Problem* p, int operand, View* source) noexcept:
    """Give an operand the strides of a copy in matrix form, and list its old axes in `source`."""
    cdef Space* groups[3]
    cdef SpaceAxis* axis
    cdef int64_t stride = p.itemsize
    cdef int g, i
    groups[0] = &p.columns if operand == OUT else &p.terms
    groups[1] = &p.columns if operand == B else &p.rows
    groups[2] = &p.batch
    # A copy is cheapest when the fastest axis stays the fastest.
    if least_stride(groups[1], operand) < least_stride(groups[0], operand):
        groups[0], groups[1] = groups[1], groups[0]
    source.ndim = groups[0].rank + groups[1].rank + groups[2].rank
    cdef int position = source.ndim
    for g in range(3):
        for i in range(groups[g].rank):
            axis = &groups[g].axis[i]
            position -= 1
            source.shape[position] = axis.extent
            source.strides[position] = axis.stride[operand] // p.itemsize
            axis.stride[operand] = stride
            stride *= axis.extent
    set_c_order(source)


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


cdef bint arrange_gemm(GemmChoice* c, const Problem* given, View* sources) noexcept:
    """Whether the contraction is one strided batch of products once `c.copied` are copied."""
    cdef Problem p
    cdef Gemm* product = &c.product
    cdef int operand
    p.itemsize = given.itemsize
    copy_group(&p.rows, &given.rows)
    copy_group(&p.columns, &given.columns)
    copy_group(&p.terms, &given.terms)
    copy_group(&p.batch, &given.batch)
    sort_for_gemm(&p.rows, OUT, A, c.copied)
    sort_for_gemm(&p.columns, OUT, B, c.copied)
    sort_for_gemm(&p.terms, A, B, c.copied)
    sort_for_gemm(&p.batch, OUT, B if c.copied >> A & 1 else A, c.copied)
    for operand in range(3):
        if c.copied >> operand & 1:
            make_dense(&p, operand, &sources[operand])

    merge_axes(&p.terms)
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


cdef double gemm_calls(const Problem* p) noexcept:
    return ceil_div(p.k, SINGLE_PRECISION_TERMS) if real_dtype(p.dtype) == DT_FLOAT32 else 1


cdef double gemm_cost(const Gemm* product, const Problem* p) noexcept:
    # Multiply-adds in a microsecond.
    cdef double rate = 29e6 if real_dtype(p.dtype) == DT_FLOAT64 else 23e6
    if is_half(p.dtype):
        rate = 250e6
    elif is_complex(p.dtype):
        rate /= 4
    cdef double memory = 1.5 * memory_time(p)
    if min(product.m, product.n) == 1:
        return 5.5 * gemm_calls(p) + blend(memory, 0.001 * product.batches)
    cdef double tiles = ceil_div(product.m, 32) * ceil_div(product.n, 32) * product.batches
    cdef double waiting = 5.5 + 0.2 * sqrt(min(p.k, 4096))
    return waiting * gemm_calls(p) + blend(tiles * 32 * 32 * (p.k + 13) / rate, memory)


cdef double copies_cost(const Problem* p, int copied) noexcept:
    cdef double cost = 0
    cdef int operand
    for operand in range(3):
        if copied >> operand & 1:
            cost += 3.5 + 1.1 * transfer_time(2 * operand_bytes(p, operand))
    return cost


cdef double choose_gemm(GemmChoice* best, const Problem* p) except -1:
    cdef View[3] sources
    cdef GemmChoice c
    cdef double cost, least = INFINITY
    cdef int copied
    cdef int required = choice("contract.copied", 0)
    if not is_inexact(p.dtype) or (is_half(p.dtype) and p.k > MAX_HALF_TERMS):
        return INFINITY
    for copied in range(8):
        c.copied = copied
        cost = copies_cost(p, c.copied)
        if c.copied & required == required and cost < least and arrange_gemm(&c, p, sources):
            cost = max(cost + gemm_cost(&c.product, p), GEMM_HOST_TIME + 3.5 * (copied > 0))
            if cost < least:
                least = cost
                best[0] = c
    return least


cdef Plan plan_gemm(const GemmChoice* c, const Problem* p):
    cdef GemmPlan plan = GemmPlan.__new__(GemmPlan)
    plan.chosen = c[0]
    plan.swapped = p.swapped
    arrange_gemm(&plan.chosen, p, plan.sources)
    return plan
