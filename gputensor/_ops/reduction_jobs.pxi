# The dtype, shape and memory order of a reduction's result. Part of reductions.pyx.

from libc.math cimport NAN
from libc.stdint cimport int64_t, uint8_t, uint64_t

from gputensor._core.backend cimport (
    REDUCE_ALL,
    REDUCE_ANY,
    REDUCE_ARGMAX,
    REDUCE_ARGMIN,
    REDUCE_MAX,
    REDUCE_MIN,
    REDUCE_PROD,
    REDUCE_SUM,
    Backend,
    Reduction,
)
from gputensor._core.dtypes cimport (
    DT_BOOL,
    DT_FLOAT64,
    DT_INT64,
    DT_UINT64,
    DTYPE_COUNT,
    DType,
    dtype_name,
    is_inexact,
    is_unsigned,
    numpy_dtype,
    parse_dtype,
    promote,
)
from gputensor._core.layout cimport (
    MAX_RANK,
    View,
    copy_axes,
    copy_view,
    order_like,
    parse_axis_mask,
    set_c_order,
    shape_of,
    size_of,
)
from gputensor._ops.copies cimport fill
from gputensor._ops.tape cimport emit
from gputensor._tensor cimport Tensor, allocate, backend_of, blank_tensor, scalar_if_0d

from numbers import Integral


# One call of Backend.reduce.
cdef struct Job:
    Reduction kind
    DType dtype
    const View* source
    const View* other
    uint64_t axes
    int64_t count  # elements for each result
    double divisor
    bint keepdims


cdef Job describe(Reduction kind, DType dtype, const View* source, uint64_t axes) noexcept:
    cdef int64_t count = 1
    cdef int axis
    for axis in range(source.ndim):
        if axes >> axis & 1:
            count *= source.shape[axis]
    return Job(kind, dtype, source, NULL, axes, count, 1, False)


cdef void drop_axes(View* target, const View* source, uint64_t axes) noexcept:
    cdef uint8_t renumbered[MAX_RANK]
    cdef int axis, position, kept = 0
    target.ndim = 0
    for axis in range(source.ndim):
        if not axes >> axis & 1:
            renumbered[axis] = target.ndim
            target.shape[target.ndim] = source.shape[axis]
            target.strides[target.ndim] = source.strides[axis]
            target.ndim += 1
    for position in range(source.ndim):
        axis = source.invmapper[position]
        if not axes >> axis & 1:
            target.invmapper[kept] = renumbered[axis]
            kept += 1


cdef Tensor run(str operation, Backend backend, Job* job):
    """Allocate the result in NumPy's memory order, and compute it."""
    cdef Tensor result = blank_tensor()
    cdef View* view = &result._view
    cdef View out
    cdef int axis
    copy_axes(view, job.source)
    view.dtype = job.dtype
    if job.kind == REDUCE_ARGMAX or job.kind == REDUCE_ARGMIN:
        set_c_order(view)
    else:
        order_like(view, &job.source, 1)
    for axis in range(view.ndim):
        if job.axes >> axis & 1:
            view.shape[axis] = 1
    allocate(operation, backend, result)
    copy_view(&out, view)
    if not job.keepdims:
        drop_axes(view, &out, job.axes)

    if job.count == 0:
        fill(result, value_of_nothing(operation, job))
    elif size_of(view):
        backend.reduce(job.kind, &out, job.source, job.other, job.axes, job.divisor)
    return scalar_if_0d(result)


cdef object value_of_nothing(str operation, const Job* job):
    if job.kind in (REDUCE_MAX, REDUCE_MIN, REDUCE_ARGMAX, REDUCE_ARGMIN):
        raise ValueError(
            f"{operation}: cannot reduce over an empty axis of shape {shape_of(job.source)}"
        )
    if job.divisor == 0:
        return NAN
    return 1 if job.kind == REDUCE_PROD or job.kind == REDUCE_ALL else 0


cdef uint64_t axes_of(str operation, Tensor a, object axis) except? 0xdead:
    # NumPy lets a 0-d tensor be reduced along axis 0 or -1.
    if a._view.ndim == 0 and isinstance(axis, Integral) and -1 <= axis <= 0:
        return 0
    return parse_axis_mask(operation, axis, a._view.ndim)


cdef Tensor over_axes(
    str operation, Reduction kind, DType dtype, Tensor a, object axis, bint keepdims
):
    cdef Job job = describe(kind, dtype, &a._view, axes_of(operation, a, axis))
    job.keepdims = keepdims
    return emit(operation, run(operation, backend_of(a), &job), a, axis, keepdims)


cdef inline object dtype_for_out(Tensor a, object requested, object out):
    """As in NumPy, an `out` with more range or precision than `a` is computed in that."""
    if requested is None and isinstance(out, Tensor) and is_inexact((<Tensor>out)._view.dtype):
        return numpy_dtype(promote(a._view.dtype, (<Tensor>out)._view.dtype))
    return requested


cdef DType sum_dtype(str operation, DType source, object requested) except DTYPE_COUNT:
    if requested is not None:
        return parse_dtype(operation, requested)
    if is_inexact(source):
        return source
    return DT_UINT64 if is_unsigned(source) else DT_INT64


cdef DType mean_dtype(str operation, DType source, object requested) except DTYPE_COUNT:
    if requested is None:
        return source if is_inexact(source) else DT_FLOAT64
    cdef DType dtype = parse_dtype(operation, requested)
    if not is_inexact(dtype):
        raise TypeError(f"{operation}: dtype must be a float or complex, not {dtype_name(dtype)}")
    return dtype


cdef inline Reduction in_dtype(Reduction kind, DType dtype) noexcept:
    """Adding bools is `or`, and multiplying them is `and`."""
    if dtype != DT_BOOL:
        return kind
    return REDUCE_ANY if kind == REDUCE_SUM else REDUCE_ALL
