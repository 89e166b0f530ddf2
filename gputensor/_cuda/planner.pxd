from libc.stdint cimport int64_t, uint32_t, uint64_t

from gputensor._core.layout cimport MAX_RANK, View


cdef extern from "common/axes.h":
    enum:
        COMPACT_RANK
        FULL_RANK

    cdef struct Divisor:
        uint64_t extent
        uint32_t magic
        uint32_t shift


cdef enum:
    MAX_OPERANDS = 4


cdef struct SpaceAxis:
    int64_t extent
    int64_t stride[MAX_OPERANDS]  # in bytes


# The axes that several operands are walked along together, fastest first, none of extent 1.
cdef struct Space:
    int operands
    char* data[MAX_OPERANDS]
    int rank
    SpaceAxis axis[MAX_RANK]


# The usual plan: fill_space, then flip_axes and sort_axes by the first view, then merge_axes.
cdef void plan_space(Space* space, const View** views, int count) noexcept

# Take the axes in `mask` from views of one shape, in the first view's invmapper order.
# A view that has extent 1 where the first has more counts as broadcast.
cdef void fill_space(Space* space, const View** views, int count, uint64_t mask=*) noexcept

# Walk backwards along the axes where one operand's stride is negative.
cdef void flip_axes(Space* space, int operand) noexcept

# Order by the size of one operand's strides, stably; axes of stride 0 go last.
cdef void sort_axes(Space* space, int operand) noexcept

# Join neighbours that every operand steps through as one.
cdef void merge_axes(Space* space) noexcept

cdef Divisor divisor_of(int64_t extent) noexcept

# Write a kernel's Axes<space.operands, capacity>.
cdef int write_axes(void* axes, const Space* space, int capacity=*) except -1


cdef inline int64_t space_size(const Space* space) noexcept nogil:
    cdef int64_t size = 1
    cdef int k
    for k in range(space.rank):
        size *= space.axis[k].extent
    return size
