"""Sums, extrema, statistics and traces over any axes."""

from cpython.number cimport PyIndex_Check
from libc.stdint cimport int64_t, uint64_t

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
    DT_INT64,
    DType,
    dtype_name,
    is_signed,
    is_unsigned,
    itemsize,
    numpy_dtype,
    parse_dtype,
    promote,
    real_dtype,
)
from gputensor._core.layout cimport (
    View,
    copy_axes,
    diagonal_view,
    parse_axis,
    parse_axis_mask,
    reshape_view,
    same_shape,
    saturated_index,
    shape_of,
    size_of,
)
from gputensor._ops.copies cimport copy_as, deliver
from gputensor._ops.tape cimport emit
from gputensor._ops.transfer cimport as_tensor, common_backend
from gputensor._tensor cimport Tensor, backend_of

import warnings

from gputensor._ops import reduction_options

include "reduction_jobs.pxi"


cdef Tensor fold(str operation, Reduction kind, a, axis, dtype, out, keepdims, initial, where):
    """The reductions that NumPy makes from a binary ufunc."""
    cdef Tensor tensor = as_tensor(operation, a)
    cdef DType result_dtype = tensor._view.dtype
    if kind == REDUCE_SUM or kind == REDUCE_PROD:
        dtype = dtype_for_out(tensor, dtype, out)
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
    dtype = dtype_for_out(tensor, dtype, out)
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
        Receives a copy of the result. If it is a wider float, it is the default `dtype`.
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
    dtype = dtype_for_out(tensor, dtype, out)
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
    cdef DType result_dtype = sum_dtype("trace", diagonal.dtype, dtype_for_out(tensor, dtype, out))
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
