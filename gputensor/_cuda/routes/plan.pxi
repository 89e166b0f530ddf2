# A plan holds all that a contraction needs except the addresses of its operands.

cdef extern from "contract/params.h":
    enum:
        COMPACT_AXES_BYTES
        FULL_AXES_BYTES
        TILES_AXES_BYTES
        STREAM_AXES_BYTES

    cdef struct ContractOperands:
        const char* a
        const char* b
        char* out
        char* partials
        uint32_t* arrivals

    cdef struct DotsPlan:
        uint64_t results, terms, terms_per_split
        Divisor groups
        uint32_t splits, low_result_bits, term_bits, terms_at

    ctypedef struct CompactDotsParams:
        pass

    # The largest parameters of all.
    ctypedef struct FullDotsParams:
        DotsPlan plan
        char axes[FULL_AXES_BYTES]

# Sums are split only when there are too few results to fill the device.
cdef enum:
    MAX_SPLIT_GROUPS = 1024

cdef dict kernels = {}
cdef dict arrival_counters = {}


@cython.internal
cdef class Plan:
    cdef vector[int64_t] key
    cdef int route, copied
    cdef double cost
    cdef bint swapped

    cdef int run(self, Device device, const View* out, const View* a, const View* b) except -1:
        raise NotImplementedError


@cython.final
@cython.no_gc
@cython.internal
cdef class KernelPlan(Plan):
    """One launch of one of our kernels."""

    cdef Kernel kernel
    cdef vector[char] params
    cdef int64_t blocks
    cdef int threads
    cdef int shared_bytes
    cdef size_t partials_bytes

    cdef int run(self, Device device, const View* out, const View* a, const View* b) except -1:
        # A copy, since another thread may run this plan while the launch waits.
        cdef FullDotsParams params
        cdef ContractOperands* data = <ContractOperands*>&params
        cdef Storage partials
        memcpy(&params, self.params.data(), self.params.size())
        data.a = a.data
        data.b = b.data
        data.out = out.data
        if self.partials_bytes:
            partials = device.allocate(self.partials_bytes)
            data.partials = partials.data
            data.arrivals = arrivals_of(device)
        return self.kernel.launch(device, &params, self.blocks, self.threads, self.shared_bytes)


cdef uint32_t* arrivals_of(Device device) except NULL:
    cdef Storage counters = arrival_counters.get(device.ordinal)
    if counters is None:
        counters = device.allocate_workspace(MAX_SPLIT_GROUPS * sizeof(uint32_t))
        counters = arrival_counters.setdefault(device.ordinal, counters)
    return <uint32_t*>counters.data


cdef KernelPlan kernel_plan(const Problem* p, str source, str entry, size_t params_bytes):
    cdef KernelPlan plan = KernelPlan.__new__(KernelPlan)
    cdef DType dtype = p.dtype
    if is_signed(dtype):
        # Sums of products wrap to the same bits with or without a sign.
        dtype = <DType>(dtype - DT_INT8 + DT_UINT8)
    key = entry, <int>dtype
    plan.kernel = kernels.get(key)
    if plan.kernel is None:
        name = "boolean" if dtype == DT_BOOL else dtype_name(dtype)
        plan.kernel = kernels[key] = Kernel(f"contract/{source}-{name}", entry)
    plan.params.resize(params_bytes)
    plan.swapped = p.swapped
    return plan


cdef inline int packed_bytes(const Space* group, int operands) noexcept:
    """The size of an Axes<operands, rank>."""
    return 8 + max(group.rank, 1) * (sizeof(Divisor) + 8 * operands)


cdef int pack_group(char* axes, int at, const Space* group) except -1:
    """Write a group at `axes + at`, and return where the next one goes."""
    write_axes(axes + at, group, MAX_RANK)
    return at + packed_bytes(group, group.operands)


cdef int pack_pair(char* axes, int at, const Space* group, int first, int second) except -1:
    """As pack_group, with the strides of only two operands."""
    cdef Space pair
    cdef const SpaceAxis* axis
    cdef int i
    clear_group(&pair, 2)
    for i in range(group.rank):
        axis = &group.axis[i]
        add_axis(&pair, axis.extent, axis.stride[first], axis.stride[second])
    return pack_group(axes, at, &pair)
