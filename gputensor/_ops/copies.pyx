"""New tensors, copies, casts and assignment, and the gate that every in-place write passes."""

from libc.stdint cimport INT64_MAX, int64_t

from gputensor._core.dtypes cimport (
    DT_BOOL,
    DT_INT64,
    DTYPE_COUNT,
    dtype_name,
    is_complex,
    itemsize,
    numpy_dtype,
    parse_dtype,
    promote,
)
from gputensor._core.layout cimport (
    broadcast_view,
    check_rank,
    copy_axes,
    copy_view,
    diagonal_view,
    is_c_contiguous,
    parse_axis,
    ranges_overlap,
    same_elements,
    same_shape,
    saturated_index,
    set_c_order,
    set_shape,
    shape_of,
    share_elements,
    size_of,
)
from gputensor._ops.tape cimport emit, recorder_count
from gputensor._ops.transfer cimport as_tensor, from_host, set_constant
from gputensor._tensor cimport allocate, backend_of, blank_tensor, blank_view

import warnings

import numpy as np

from gputensor._core.dtypes import can_cast
from gputensor._devices import get_backend

cdef tuple _NUMBER_TYPES = (float, int, complex, np.generic)

cdef enum:
    JOINED_AT_ONCE = 64  # bounds the views that are kept on the stack


cdef bint _is_f_contiguous(const View* view) noexcept:
    cdef View reverse
    cdef int axis
    reverse.ndim = view.ndim
    for axis in range(view.ndim):
        reverse.shape[axis] = view.shape[view.ndim - 1 - axis]
        reverse.strides[axis] = view.strides[view.ndim - 1 - axis]
    return is_c_contiguous(&reverse)


cdef bint has_order(Tensor tensor, str order) except -1:
    """Whether a tensor already meets one of NumPy's order letters."""
    return (
        order == "K"
        or (order in ("C", "A") and is_c_contiguous(&tensor._view))
        or (order in ("F", "A") and _is_f_contiguous(&tensor._view))
    )


cdef int _set_order(str operation, View* view, str order, const View* model) except -1:
    """Set an invmapper by one of NumPy's order letters. "A" and "K" follow `model`."""
    cdef int axis
    if order == "K" and model != NULL:
        if model.ndim == view.ndim:
            for axis in range(view.ndim):
                view.invmapper[axis] = model.invmapper[axis]
            return 0
        order = "C"
    elif order == "A" and model != NULL:
        order = "F" if _is_f_contiguous(model) and not is_c_contiguous(model) else "C"
    if order == "C":
        set_c_order(view)
    elif order == "F":
        for axis in range(view.ndim):
            view.invmapper[axis] = view.ndim - 1 - axis
    else:
        allowed = "'C' or 'F'" if model == NULL else "'C', 'F', 'A' or 'K'"
        raise ValueError(f"{operation}: order must be {allowed}, not {order!r}")
    return 0


cdef const View* _view_or_null(Tensor tensor) noexcept:
    if tensor is None:
        return NULL
    return &tensor._view


def new_tensor(str operation, shape, dtype, str order, device, Tensor model=None, number=None):
    """A tensor that holds `number` everywhere, or is uninitialised if that is None."""
    cdef Tensor tensor = blank_tensor()
    set_shape(operation, &tensor._view, shape)
    tensor._view.dtype = parse_dtype(operation, dtype)
    _set_order(operation, &tensor._view, order, _view_or_null(model))
    allocate(operation, get_backend(operation, device), tensor)
    if number is not None:
        fill(tensor, number)
    return tensor


cdef int _warn_if_imaginary_is_lost(DType source, DType target) except -1:
    if is_complex(source) and not is_complex(target) and target != DT_BOOL:
        warnings.warn(
            "Casting complex values to real discards the imaginary part",
            np.exceptions.ComplexWarning,
        )
    return 0


cdef Tensor copy_as(Tensor tensor, DType dtype, str order):
    cdef Tensor copy = blank_tensor()
    cdef Backend backend = backend_of(tensor)
    _warn_if_imaginary_is_lost(tensor._view.dtype, dtype)
    copy_axes(&copy._view, &tensor._view)
    copy._view.dtype = dtype
    _set_order("copy", &copy._view, order, &tensor._view)
    allocate("copy", backend, copy)
    if size_of(&copy._view):
        backend.copy(&copy._view, &tensor._view)
    return emit("copy", copy, tensor)


cdef Tensor cast(Tensor tensor, DType dtype):
    return tensor if tensor._view.dtype == dtype else copy_as(tensor, dtype, "K")


cdef int fill(Tensor fresh, object number) except -1:
    cdef double buffer[2]
    cdef View constant
    cdef View source
    set_constant(&constant, buffer, number, fresh._view.dtype)
    broadcast_view(&source, &constant, &fresh._view)
    if size_of(&source):
        backend_of(fresh).copy(&fresh._view, &source)
    return 0


cdef int check_writable(str operation, Tensor target) except -1:
    if target._is_scalar:
        raise TypeError(f"{operation}: a scalar cannot be written to; write to a copy of it")
    if target._readonly:
        raise ValueError(
            f"{operation}: the target of shape {shape_of(&target._view)} is read-only, as "
            "broadcast and diagonal views are; write to a copy of it"
        )
    emit("before_write", target)
    return 0


cdef Tensor unaliased(Tensor source, const View* target):
    if ranges_overlap(&source._view, target) and not same_elements(&source._view, target):
        return copy_as(source, source._view.dtype, "K")
    return source


cdef int mark_written(str operation, Tensor target, object sources) except -1:
    target._storage.version += 1
    emit("write", target, operation, sources)
    return 0


cdef void _drop_leading_ones(View* view, int ndim) noexcept:
    """NumPy lets a source have more axes than its target, if they have extent 1."""
    cdef int dropped = 0
    cdef int axis
    while view.ndim - dropped > ndim and view.shape[dropped] == 1:
        dropped += 1
    if dropped:
        view.ndim -= dropped
        for axis in range(view.ndim):
            view.shape[axis] = view.shape[axis + dropped]
            view.strides[axis] = view.strides[axis + dropped]
        set_c_order(view)


cdef Tensor as_values(str operation, object value, Tensor target):
    """What a user assigns to `target`, as a tensor on its device."""
    if type(value) is Tensor:
        return as_tensor(operation, value, backend_of(target))
    array = np.asarray(value)
    parse_dtype(operation, array.dtype)  # or NumPy would parse text, and take None for NaN
    if not isinstance(value, np.ndarray) and array.dtype != target.dtype:
        array = np.asarray(value, target.dtype)  # which checks the range of integers
    return from_host(operation, array, backend_of(target))


cdef int broadcast_values(
    str operation, View* values, const View* source, const View* target
) except -1:
    """Stretch what a user assigns to the shape of its target."""
    cdef View trimmed
    copy_view(&trimmed, source)
    _drop_leading_ones(&trimmed, target.ndim)
    if not broadcast_view(values, &trimmed, target):
        raise ValueError(
            f"{operation}: shape {shape_of(source)} cannot be broadcast to the target's shape "
            f"{shape_of(target)}"
        )
    return 0


cdef int assign(str operation, Tensor target, object value) except -1:
    cdef View values
    check_writable(operation, target)
    if isinstance(value, _NUMBER_TYPES):
        fill(target, value)
        return mark_written(operation, target, value)
    cdef Tensor source = unaliased(as_values(operation, value, target), &target._view)
    broadcast_values(operation, &values, &source._view, &target._view)
    _warn_if_imaginary_is_lost(values.dtype, target._view.dtype)
    # `t[i] += x` ends by assigning t[i] to itself.
    unchanged = values.dtype == target._view.dtype and same_elements(&values, &target._view)
    if size_of(&values) and not unchanged:
        backend_of(target).copy(&target._view, &values)
    return mark_written(operation, target, source)


cdef int check_out(str operation, object out, Backend backend, DType dtype) except -1:
    """Check that `out` can take a result of this dtype, under NumPy's same-kind rule."""
    if type(out) is not Tensor:
        raise TypeError(f"{operation}: out must be a Tensor, not {type(out).__name__}")
    cdef Tensor target = as_tensor(operation, out, backend)
    cdef DType held = target._view.dtype
    check_writable(operation, target)
    if held != dtype and not can_cast(numpy_dtype(dtype), numpy_dtype(held), "same_kind"):
        raise TypeError(
            f"{operation}: a {dtype_name(dtype)} result cannot be stored in a "
            f"{dtype_name(held)} tensor"
        )
    return 0


cdef Tensor deliver(str operation, Tensor result, object out):
    if out is None:
        return result
    check_out(operation, out, backend_of(result), result._view.dtype)
    cdef Tensor target = out
    if not same_shape(&target._view, &result._view):
        raise ValueError(
            f"{operation}: out has shape {shape_of(&target._view)}, but the result has "
            f"{shape_of(&result._view)}"
        )
    assign(operation, target, result)
    return target


def write(str operation, Tensor target not None, value):
    """target[...] = value, with errors that name `operation`."""
    assign(operation, target, value)


def write_out(str operation, Tensor result not None, out):
    """`result` if `out` is None, else `out` after checking and filling it."""
    return deliver(operation, result, out)


def write_diagonal(Tensor matrix not None, offset, value):
    """Assign to a diagonal of a new matrix, which `diagonal` would give read-only."""
    cdef Tensor diagonal = blank_view(matrix)
    diagonal_view(&diagonal._view, &matrix._view, saturated_index(offset), 0, 1)
    assign("diag", emit("diagonal", diagonal, matrix, offset, 0, 1), value)


include "assembly.pxi"
