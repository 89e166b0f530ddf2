# Any route can work on permuted copies of the operands, or write a copy of the result.

# Of a card's memory. The driver and the libraries take some.
cdef double USABLE_SHARE = 0.95


cdef struct Copies:
    int copied  # a bit for each operand
    int turned  # likewise: the copies whose fastest group of axes is not the operand's own
    View sources[3]  # the axes of each copied operand, in the order of its copy


@cython.final
@cython.no_gc
@cython.internal
cdef class CopyingPlan(Plan):
    cdef Copies copies
    cdef Plan inner

    cdef int run(self, Device device, const View* out, const View* a, const View* b) except -1:
        cdef View[3] given, dense
        cdef const View* operands[3]
        cdef list storages = []
        cdef int i
        operands[A] = a
        operands[B] = b
        operands[OUT] = out
        for i in range(3):
            if self.copies.copied >> i & 1:
                share_elements(&given[i], operands[i])
                copy_axes(&given[i], &self.copies.sources[i])
                copy_axes(&dense[i], &self.copies.sources[i])
                dense[i].dtype = out.dtype
                storages.append(device.allocate_view("contract", &dense[i]))
                operands[i] = &dense[i]
                if i != OUT:
                    device.copy(&dense[i], &given[i])
        i = self.inner.swapped
        self.inner.run(device, operands[OUT], operands[i], operands[1 - i])
        if self.copies.copied >> OUT & 1:
            device.copy(&given[OUT], &dense[OUT])
        return 0


cdef void sort_for_copies(Space* group, int first, int second, int copied) noexcept:
    """Order a group as the first of two operands that stays in place has it."""
    sort_axes(group, second if copied >> first & 1 and not copied >> second & 1 else first)


cdef void make_dense(Problem* p, int operand, Copies* copies) noexcept:
    """Give an operand the strides of a copy in matrix form, and list its old axes in `copies`."""
    cdef View* source = &copies.sources[operand]
    cdef Space* groups[3]
    cdef SpaceAxis* axis
    cdef int64_t stride = p.itemsize
    cdef int g, i
    groups[0] = &p.columns if operand == OUT else &p.terms
    groups[1] = &p.columns if operand == B else &p.rows
    groups[2] = &p.batch
    cdef bint is_second_faster = least_stride(groups[1], operand) < least_stride(groups[0], operand)
    if is_second_faster != copies.turned >> operand & 1:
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


cdef void apply_copies(Problem* p, Copies* copies, const Problem* given) noexcept:
    """Make `p` the problem that is left once `copies.copied` are copied."""
    cdef int operand
    copy_problem(p, given, False)
    p.swapped = False
    sort_for_copies(&p.rows, OUT, A, copies.copied)
    sort_for_copies(&p.columns, OUT, B, copies.copied)
    sort_for_copies(&p.terms, A, B, copies.copied)
    sort_for_copies(&p.batch, OUT, B if copies.copied >> A & 1 else A, copies.copied)
    for operand in range(3):
        if copies.copied >> operand & 1:
            make_dense(p, operand, copies)
    order_groups(p)


cdef double least_copying(const Problem* p, int copied) noexcept:
    cdef double cost = 0
    cdef int operand
    for operand in range(3):
        if copied >> operand & 1:
            cost += 3.2 + 0.97 * transfer_time(2 * operand_bytes(p, operand))
    return cost


cdef int64_t kept_run(const View* source) noexcept:
    """How many elements that lie together are still together in the copy."""
    cdef int64_t run = 1
    cdef int axis
    for axis in range(source.ndim - 1, -1, -1):
        if source.strides[axis] != run:
            break
        run *= source.shape[axis]
    return run


cdef double copies_cost(const Problem* p, const Copies* copies) noexcept:
    cdef double extra, cost = least_copying(p, copies.copied)
    cdef int64_t run
    cdef int operand
    for operand in range(3):
        if copies.copied >> operand & 1:
            run = kept_run(&copies.sources[operand]) * p.itemsize
            extra = 0.28 if run < SECTOR_BYTES else 0.18 if run < LONG_RUN_BYTES else 0
            cost += extra * transfer_time(2 * operand_bytes(p, operand))
    return cost


cdef bint copies_fit(const Problem* p, int copied, size_t total_bytes) noexcept:
    """Whether a card could hold the copies. Its free memory must not decide the result's bits."""
    cdef double needed = 0
    cdef int64_t span
    cdef int operand
    for operand in range(3):
        span = reach(&p.rows, operand) + reach(&p.columns, operand)
        span += reach(&p.terms, operand) + reach(&p.batch, operand)
        needed += span + (copied >> operand & 1) * operand_bytes(p, operand)
    return needed <= USABLE_SHARE * total_bytes


cdef Plan plan_copies(const Copies* copies, const Problem* given, Plan inner):
    cdef CopyingPlan plan = CopyingPlan.__new__(CopyingPlan)
    plan.copies = copies[0]
    plan.inner = inner
    plan.swapped = given.swapped
    return plan
