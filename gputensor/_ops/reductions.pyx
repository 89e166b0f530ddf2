"""Sums, extrema, statistics and traces over any axes."""

from cpython.number cimport PyIndex_Check
from libc.math cimport NAN
from libc.stdint cimport int64_t, uint8_t, uint64_t

from gputensor._core.backend cimport (
    REDUCE_ALL,
    REDUCE_ANY,
    REDUCE_ARGMAX,
    REDUCE_ARGMIN,
    REDUCE_COUNT,
    REDUCE_DOT,
    REDUCE_MAX,
    REDUCE_MIN,
    REDUCE_NORM,
    REDUCE_PROD,
    REDUCE_STD,
    REDUCE_SUM,
    REDUCE_VARIANCE,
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
    is_signed,
    is_unsigned,
    itemsize,
    numpy_dtype,
    parse_dtype,
    promote,
    real_dtype,
)
from gputensor._core.layout cimport (
    MAX_RANK,
    View,
    copy_axes,
    copy_view,
    diagonal_view,
    order_like,
    parse_axis,
    parse_axis_mask,
    reshape_view,
    same_shape,
    saturated_index,
    set_c_order,
    shape_of,
    size_of,
)
from gputensor._ops.copies cimport copy_as, deliver, fill
from gputensor._ops.tape cimport emit
from gputensor._ops.transfer cimport as_tensor, common_backend
from gputensor._tensor cimport Tensor, allocate, backend_of, blank_tensor, scalar_if_0d

import warnings

from gputensor._ops import reduction_options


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
    if a._view.ndim == 0 and type(axis) is int and -1 <= axis <= 0:
        return 0
    return parse_axis_mask(operation, axis, a._view.ndim)


cdef Tensor over_axes(
    str operation, Reduction kind, DType dtype, Tensor a, object axis, bint keepdims
):
    cdef Job job = describe(kind, dtype, &a._view, axes_of(operation, a, axis))
    job.keepdims = keepdims
    return emit(operation, run(operation, backend_of(a), &job), a, axis, keepdims)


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


cdef Tensor fold(str operation, Reduction kind, a, axis, dtype, out, keepdims, initial, where):
    """The reductions that NumPy makes from a binary ufunc."""
    cdef Tensor tensor = as_tensor(operation, a)
    cdef DType result_dtype = tensor._view.dtype
    if initial is not None or where is not True:
        result = reduction_options.fold(operation, tensor, axis, dtype, keepdims, initial, where)
        return deliver(operation, result, out)
    if kind == REDUCE_SUM or kind == REDUCE_PROD:
        result_dtype = sum_dtype(operation, result_dtype, dtype)
        kind = in_dtype(kind, result_dtype)
    elif kind == REDUCE_ANY or kind == REDUCE_ALL:
        result_dtype = DT_BOOL
    return deliver(operation, over_axes(operation, kind, result_dtype, tensor, axis, keepdims), out)


cdef Tensor spread(str operation, a, axis, dtype, out, ddof, keepdims, where, mean, correction):
    """`var` and `std`."""
    cdef Tensor tensor = as_tensor(operation, a)
    cdef DType result_dtype = real_dtype(mean_dtype(operation, tensor._view.dtype, dtype))
    if correction is not None:
        if ddof != 0:
            raise ValueError(f"{operation}: got both ddof={ddof} and correction={correction}")
        ddof = correction
    if where is not True or mean is not None:
        result = reduction_options.spread(
            operation, tensor, axis, numpy_dtype(result_dtype), ddof, keepdims, where, mean
        )
        return deliver(operation, result, out)
    cdef Reduction kind = REDUCE_STD if operation == "std" else REDUCE_VARIANCE
    cdef Job job = describe(kind, result_dtype, &tensor._view, axes_of(operation, tensor, axis))
    job.keepdims = keepdims
    job.divisor = job.count - <double>ddof
    if job.divisor <= 0 or job.count == 0:
        message = f"{operation}: ddof={ddof} leaves no degrees of freedom in {job.count} elements"
        warnings.warn(message, RuntimeWarning)
        job.divisor = 0
    result = run(operation, backend_of(tensor), &job)
    return deliver(operation, emit(operation, result, tensor, axis, keepdims, ddof), out)


cdef Tensor locate(str operation, Reduction kind, a, axis, out, keepdims, dtype):
    """`argmax` and `argmin`."""
    cdef Tensor tensor = as_tensor(operation, a)
    cdef DType index = DT_INT64 if dtype is None else parse_dtype(operation, dtype)
    if not (is_signed(index) or is_unsigned(index)):
        raise TypeError(f"{operation}: dtype must be an integer, not {dtype_name(index)}")
    if axis is not None:
        axis = parse_axis(operation, axis, tensor._view.ndim or 1)
    cdef Job job = describe(kind, index, &tensor._view, axes_of(operation, tensor, axis))
    if job.count > 0 and itemsize(index) < 8:
        if job.count > <int64_t>1 << (8 * itemsize(index) - is_signed(index)):
            raise ValueError(f"{operation}: {dtype_name(index)} cannot index {job.count} elements")
    job.keepdims = keepdims
    result = run(operation, backend_of(tensor), &job)
    return deliver(operation, emit(operation, result, tensor, axis, keepdims), out)


def sum(a, axis=None, dtype=None, out=None, keepdims=False, initial=None, where=True):
    """Add the elements over the given axes.

    Like every reduction, this reads `a` in place whatever its layout, returns a new tensor and
    does not synchronise. Floats are added as a tree, in at least single precision.

    Parameters
    ----------
    a : Tensor or array_like
    axis : int or tuple of int, optional
        The axes to reduce. By default all of them, which gives a scalar.
    dtype : dtype, optional
        The result's dtype. By default that of `a`, with bool and integers widened to 64 bits.
        Integers wrap on overflow.
    out : Tensor, optional
        Receives a copy of the result.
    keepdims : bool, optional
        Keep the reduced axes, with extent 1.
    initial : scalar, optional
        A value that takes part in every result.
    where : Tensor or array_like of bool, optional
        The elements to include. A mask costs a temporary the size of `a`.
    """
    return fold("sum", REDUCE_SUM, a, axis, dtype, out, keepdims, initial, where)


def prod(a, axis=None, dtype=None, out=None, keepdims=False, initial=None, where=True):
    """Multiply the elements over the given axes into a new tensor, without synchronising.

    The parameters are those of `sum`.
    """
    return fold("prod", REDUCE_PROD, a, axis, dtype, out, keepdims, initial, where)


def max(a, axis=None, out=None, keepdims=False, initial=None, where=True):
    """Return the largest elements over the given axes, as a new tensor, without synchronising.

    NaN propagates. Complex numbers are ordered by real part, then imaginary part. The parameters
    are those of `sum`; an empty axis or a `where` mask needs `initial`.
    """
    return fold("max", REDUCE_MAX, a, axis, None, out, keepdims, initial, where)


def min(a, axis=None, out=None, keepdims=False, initial=None, where=True):
    """Return the smallest elements over the given axes, as a new tensor, without synchronising.

    See `max`.
    """
    return fold("min", REDUCE_MIN, a, axis, None, out, keepdims, initial, where)


def any(a, axis=None, out=None, keepdims=False, *, where=True):
    """Test whether any element over the given axes is nonzero, without synchronising.

    The result is a new tensor of bool. The parameters are those of `sum`.
    """
    return fold("any", REDUCE_ANY, a, axis, None, out, keepdims, None, where)


def all(a, axis=None, out=None, keepdims=False, *, where=True):
    """Test whether every element over the given axes is nonzero, without synchronising.

    The result is a new tensor of bool. The parameters are those of `sum`.
    """
    return fold("all", REDUCE_ALL, a, axis, None, out, keepdims, None, where)


def count_nonzero(a, axis=None, *, keepdims=False):
    """Count the nonzero elements over the given axes, without synchronising.

    The result is a new tensor of int64. The parameters are those of `sum`.
    """
    cdef Tensor tensor = as_tensor("count_nonzero", a)
    return over_axes("count_nonzero", REDUCE_COUNT, DT_INT64, tensor, axis, keepdims)


def mean(a, axis=None, dtype=None, out=None, keepdims=False, *, where=True):
    """Average the elements over the given axes into a new tensor, without synchronising.

    The parameters are those of `sum`, except that `dtype` must be a float or complex, and is
    float64 by default for bool and integers. The mean of nothing is NaN, with a warning.
    """
    cdef Tensor tensor = as_tensor("mean", a)
    cdef DType result_dtype = mean_dtype("mean", tensor._view.dtype, dtype)
    if where is not True:
        result = reduction_options.mean(tensor, axis, numpy_dtype(result_dtype), keepdims, where)
        return deliver("mean", result, out)
    cdef Job job = describe(REDUCE_SUM, result_dtype, &tensor._view, axes_of("mean", tensor, axis))
    job.keepdims = keepdims
    job.divisor = job.count
    if job.count == 0:
        warnings.warn(f"mean: an empty axis of shape {shape_of(job.source)}", RuntimeWarning)
    result = run("mean", backend_of(tensor), &job)
    return deliver("mean", emit("mean", result, tensor, axis, keepdims), out)


def var(
    a, axis=None, dtype=None, out=None, ddof=0, keepdims=False, *,
    where=True, mean=None, correction=None,
):
    """Return the variance over the given axes, as a new real tensor, without synchronising.

    Parameters
    ----------
    a, axis, dtype, out, keepdims, where
        As for `mean`.
    ddof, correction : float, optional
        Two names for one thing: the sum of ``abs(a - mean)**2`` is divided by ``n - ddof``.
    mean : Tensor or array_like, optional
        The mean to measure from, shaped as by ``keepdims=True``. It costs temporaries.
    """
    return spread("var", a, axis, dtype, out, ddof, keepdims, where, mean, correction)


def std(
    a, axis=None, dtype=None, out=None, ddof=0, keepdims=False, *,
    where=True, mean=None, correction=None,
):
    """Return the square root of `var`, as a new real tensor, without synchronising."""
    return spread("std", a, axis, dtype, out, ddof, keepdims, where, mean, correction)


def argmax(a, axis=None, out=None, *, keepdims=False, dtype=None):
    """Return the index of the largest element, as a new tensor, without synchronising.

    The first NaN wins, and otherwise the lowest index among equals, whatever the layout.

    Parameters
    ----------
    a, out, keepdims
        As for `sum`.
    axis : int, optional
        The axis to search. By default the index is into `a` flattened in C order.
    dtype : dtype, optional
        An integer dtype for the result, int64 by default. One too narrow raises ValueError.
    """
    return locate("argmax", REDUCE_ARGMAX, a, axis, out, keepdims, dtype)


def argmin(a, axis=None, out=None, *, keepdims=False, dtype=None):
    """Return the index of the smallest element, as a new tensor, without synchronising.

    See `argmax`.
    """
    return locate("argmin", REDUCE_ARGMIN, a, axis, out, keepdims, dtype)


def norm(a, axis=None, keepdims=False):
    """Return the 2-norm over the given axes, as a new real tensor, without synchronising.

    It overflows or underflows only if the result itself does. Bool and integers give float64.
    """
    cdef Tensor tensor = as_tensor("norm", a)
    cdef DType dtype = real_dtype(mean_dtype("norm", tensor._view.dtype, None))
    return over_axes("norm", REDUCE_NORM, dtype, tensor, axis, keepdims)


def trace(a, offset=0, axis1=0, axis2=1, dtype=None, out=None):
    """Add up a diagonal, read in place, into a new tensor, without synchronising.

    Parameters
    ----------
    a, dtype, out
        As for `sum`.
    offset : int, optional
        The diagonal holds the elements whose index on `axis2` is `offset` more than on `axis1`.
    axis1, axis2 : int, optional
        The two axes, whose extents may differ. The result has the other axes.
    """
    cdef Tensor tensor = as_tensor("trace", a)
    cdef View diagonal
    if tensor._view.ndim < 2:
        raise ValueError(f"trace: needs two axes, but the shape is {shape_of(&tensor._view)}")
    cdef int first = parse_axis("trace", axis1, tensor._view.ndim)
    cdef int second = parse_axis("trace", axis2, tensor._view.ndim)
    if first == second:
        raise ValueError(f"trace: axis1={axis1} and axis2={axis2} are the same axis")
    if not PyIndex_Check(offset):
        raise TypeError(f"trace: offset must be an integer, not {offset!r}")
    diagonal_view(&diagonal, &tensor._view, saturated_index(offset), first, second)
    cdef DType result_dtype = sum_dtype("trace", diagonal.dtype, dtype)
    cdef uint64_t last = <uint64_t>1 << (diagonal.ndim - 1)
    cdef Job job = describe(in_dtype(REDUCE_SUM, result_dtype), result_dtype, &diagonal, last)
    result = run("trace", backend_of(tensor), &job)
    return deliver("trace", emit("trace", result, tensor, offset, first, second), out)


def vdot(a, b, /):
    """Return the sum of ``conj(a) * b`` as a new scalar, without synchronising.

    The operands are paired as if flattened in C order, so only their sizes must agree. They are
    read in place, unless their shapes differ and neither can be viewed in the other's.
    """
    cdef Backend backend = common_backend("vdot", (a, b))
    cdef Tensor left = as_tensor("vdot", a, backend), right = as_tensor("vdot", b, backend)
    cdef Tensor flattened
    cdef View reshaped
    cdef const View* source = &left._view
    cdef const View* other = &right._view
    if size_of(source) != size_of(other):
        raise ValueError(f"vdot: shapes {shape_of(source)} and {shape_of(other)} differ in size")
    if not same_shape(source, other):
        if view_like(&reshaped, source, other):
            source = &reshaped
        else:
            if not view_like(&reshaped, other, source):
                flattened = copy_as(right, other.dtype, "C")
                view_like(&reshaped, &flattened._view, source)
            other = &reshaped
    cdef uint64_t axes = parse_axis_mask("vdot", None, source.ndim)
    cdef Job job = describe(REDUCE_DOT, promote(source.dtype, other.dtype), source, axes)
    job.other = other
    return emit("vdot", run("vdot", backend, &job), left, right)


cdef bint view_like(View* target, const View* source, const View* shaped) noexcept:
    copy_axes(target, shaped)
    return reshape_view(target, source)
