"""Reduces the layouts of a kernel's operands to the fewest axes, in the best order."""

from libc.stdint cimport int32_t
from libc.stdlib cimport llabs

from gputensor._core.dtypes cimport itemsize
from gputensor._cuda.tuning cimport choice

cdef enum:
    NARROW_BITS = 31


cdef void plan_space(Space* space, const View** views, int count) noexcept:
    fill_space(space, views, count)
    flip_axes(space, 0)
    sort_axes(space, 0)
    merge_axes(space)


cdef void fill_space(
    Space* space, const View** views, int count, uint64_t mask=0xFFFFFFFFFFFFFFFFULL
) noexcept:
    cdef SpaceAxis* entry
    cdef int position, axis, k
    space.operands = count
    space.rank = 0
    for k in range(count):
        space.data[k] = <char*>views[k].data
    for position in range(views[0].ndim - 1, -1, -1):
        axis = views[0].invmapper[position]
        if views[0].shape[axis] == 1 or not mask >> axis & 1:
            continue
        entry = &space.axis[space.rank]
        space.rank += 1
        entry.extent = views[0].shape[axis]
        for k in range(count):
            entry.stride[k] = 0
            if views[k].shape[axis] != 1:
                entry.stride[k] = views[k].strides[axis] * itemsize(views[k].dtype)


cdef void flip_axes(Space* space, int operand) noexcept:
    cdef SpaceAxis* entry
    cdef int axis, k
    for axis in range(space.rank):
        entry = &space.axis[axis]
        if entry.stride[operand] < 0:
            for k in range(space.operands):
                space.data[k] += (entry.extent - 1) * entry.stride[k]
                entry.stride[k] = -entry.stride[k]


cdef inline uint64_t _sort_key(const SpaceAxis* entry, int operand) noexcept:
    return <uint64_t>llabs(entry.stride[operand]) - 1  # wraps, so that 0 is the largest


cdef void sort_axes(Space* space, int operand) noexcept:
    cdef SpaceAxis entry
    cdef int axis, k
    for axis in range(1, space.rank):
        entry = space.axis[axis]
        k = axis
        while k and _sort_key(&space.axis[k - 1], operand) > _sort_key(&entry, operand):
            space.axis[k] = space.axis[k - 1]
            k -= 1
        space.axis[k] = entry


cdef inline bint _continues(const SpaceAxis* fast, const SpaceAxis* slow, int operands) noexcept:
    cdef int k
    for k in range(operands):
        if slow.stride[k] != fast.stride[k] * fast.extent:
            return False
    return True


cdef void merge_axes(Space* space) noexcept:
    cdef int kept = 0
    cdef int axis
    for axis in range(space.rank):
        if kept and _continues(&space.axis[kept - 1], &space.axis[axis], space.operands):
            space.axis[kept - 1].extent *= space.axis[axis].extent
        else:
            space.axis[kept] = space.axis[axis]
            kept += 1
    space.rank = kept


cdef Divisor divisor_of(int64_t extent) noexcept:
    """Granlund and Montgomery's multiplier, less its 33rd bit, which the kernel adds back."""
    cdef Divisor divisor
    divisor.extent = extent
    divisor.magic = 0
    divisor.shift = 0
    while divisor.shift < NARROW_BITS and <int64_t>1 << divisor.shift < extent:
        divisor.shift += 1
    # A larger extent exceeds every narrow index, and the shift alone gives the quotient 0.
    if extent < <int64_t>1 << NARROW_BITS:
        divisor.magic = (((<uint64_t>1 << divisor.shift) - extent) << 32) // extent + 1
    return divisor


cdef int write_axes(void* axes, const Space* space, int capacity=FULL_RANK) except -1:
    cdef int32_t* heading = <int32_t*>axes
    cdef Divisor* divisor = <Divisor*>(heading + 2)
    cdef int64_t* strides
    cdef int axis, k
    if space.rank > capacity:
        raise ValueError(
            f"cuda: {space.rank} axes with {space_size(space):,} elements in all are more than "
            f"a kernel can walk; the limit is {capacity} axes that do not merge"
        )
    heading[0] = max(space.rank, 1)
    heading[1] = choice("offsets.narrow_bits", NARROW_BITS)
    for axis in range(heading[0]):
        divisor[0] = divisor_of(space.axis[axis].extent if space.rank else 1)
        strides = <int64_t*>(divisor + 1)
        for k in range(space.operands):
            strides[k] = space.axis[axis].stride[k] if space.rank else 0
        divisor = <Divisor*>(strides + space.operands)
    return 0
