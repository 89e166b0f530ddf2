from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint8_t, uint64_t

from gputensor._core.dtypes cimport DType

cdef enum:
    MAX_RANK = 64


# Elements in memory. Only the first `ndim` entries of each array are meaningful.
cdef struct View:
    char* data  # the element at index (0, ..., 0)
    void* storage  # the borrowed Storage; NULL for a constant, whose `data` is on the host
    DType dtype
    int ndim
    int64_t shape[MAX_RANK]
    int64_t strides[MAX_RANK]  # in elements, signed
    uint8_t invmapper[MAX_RANK]  # the logical axes, slowest in memory first


cdef extern from "Python.h":
    Py_ssize_t PyNumber_AsSsize_t(object value, PyObject* overflow_error) except? -1


cdef tuple shape_of(const View* view)
cdef int set_shape(str operation, View* view, object shape) except -1
cdef int check_rank(str operation, Py_ssize_t ndim) except -1
cdef int64_t checked_nbytes(str operation, const View* view) except -1
cdef int parse_axis(str operation, object axis, int ndim) except -1
cdef int parse_axes(str operation, object axes, int ndim, int* parsed) except -1
cdef uint64_t parse_axis_mask(str operation, object axes, int ndim) except? 0xdead

cdef void set_c_order(View* view) noexcept
cdef void set_dense_strides(View* view) noexcept
cdef void order_by_strides(View* view) noexcept
cdef void order_like(View* view, const View** operands, int count) noexcept
cdef bint is_c_contiguous(const View* view) noexcept

cdef void permute_view(View* target, const View* source, const int* axes) noexcept
cdef bint reshape_view(View* target, const View* source) noexcept
cdef bint broadcast_view(View* target, const View* source, const View* shaped) noexcept
cdef int broadcast_shapes(str operation, View* target, const View** operands, int count) except -1
cdef void diagonal_view(
    View* target, const View* source, int64_t offset, int axis1, int axis2
) noexcept

cdef void byte_range(const View* view, char** start, char** stop) noexcept
cdef bint ranges_overlap(const View* first, const View* second) noexcept
cdef bint same_elements(const View* first, const View* second) noexcept


cdef inline Py_ssize_t saturated_index(object value) except? -1:
    """Integers beyond 64 bits saturate, and so fail the range check that follows."""
    return PyNumber_AsSsize_t(value, NULL)


cdef inline int64_t size_of(const View* view) noexcept nogil:
    cdef int64_t size = 1
    cdef int axis
    for axis in range(view.ndim):
        size *= view.shape[axis]
    return size


cdef inline bint same_shape(const View* first, const View* second) noexcept nogil:
    cdef int axis
    if first.ndim != second.ndim:
        return False
    for axis in range(first.ndim):
        if first.shape[axis] != second.shape[axis]:
            return False
    return True


cdef inline void share_elements(View* target, const View* source) noexcept nogil:
    """Point `target` at the first element of `source`, leaving its axes alone."""
    target.data = <char*>source.data
    target.storage = <void*>source.storage
    target.dtype = source.dtype


cdef inline void copy_axes(View* target, const View* source) noexcept nogil:
    cdef int axis
    target.ndim = source.ndim
    for axis in range(source.ndim):
        target.shape[axis] = source.shape[axis]
        target.strides[axis] = source.strides[axis]
        target.invmapper[axis] = source.invmapper[axis]


cdef inline void copy_view(View* target, const View* source) noexcept nogil:
    """Cheaper than assigning the struct, which moves all 64 axes."""
    share_elements(target, source)
    copy_axes(target, source)
