"""The operations that change a tensor's layout and move no data."""

from cpython.slice cimport PySlice_GetIndicesEx
from libc.stdint cimport int64_t, uint64_t

from gputensor._core.dtypes cimport is_complex, itemsize, real_dtype
from gputensor._core.layout cimport (
    MAX_RANK,
    View,
    broadcast_view,
    check_rank,
    checked_nbytes,
    copy_view,
    diagonal_view,
    order_by_strides,
    parse_axes,
    parse_axis,
    parse_axis_mask,
    permute_view,
    ranges_overlap,
    reshape_view,
    saturated_index,
    set_shape,
    shape_of,
    share_elements,
    size_of,
)
from gputensor._cpu.arrays cimport as_array
from gputensor._ops.copies cimport copy_as, fill
from gputensor._ops.tape cimport emit
from gputensor._ops.transfer cimport as_tensor
from gputensor._tensor cimport allocate, backend_of, blank_tensor, blank_view

import numpy as np

cdef type _NumpyInteger = np.integer


cdef Tensor permute(Tensor tensor, object axes):
    cdef int ndim = tensor._view.ndim
    cdef int parsed[MAX_RANK]
    cdef int k
    if axes is None:
        for k in range(ndim):
            parsed[k] = ndim - 1 - k
    elif parse_axes("permute", axes, ndim, parsed) != ndim:
        raise ValueError(f"permute: axes {axes} do not name all {ndim} axes of the tensor")
    cdef Tensor result = blank_view(tensor)
    permute_view(&result._view, &tensor._view, parsed)
    result._is_scalar = tensor._is_scalar
    return emit("permute", result, tensor, axes)


cdef int _fit_shape(View* view, const View* source, object shape) except -1:
    """Read a new shape for the elements of `source`, working out an extent of -1."""
    cdef int unknown = -1
    cdef int axis
    set_shape("reshape", view, shape)
    view.dtype = source.dtype
    for axis in range(view.ndim):
        if view.shape[axis] == -1:
            if unknown >= 0:
                raise ValueError(f"reshape: shape {shape} has more than one extent of -1")
            unknown = axis
            view.shape[axis] = 1
    cdef bint empty = checked_nbytes("reshape", view) == 0
    if unknown >= 0 and not empty:
        view.shape[unknown] = size_of(source) // size_of(view)
    if size_of(view) != size_of(source) or (unknown >= 0 and empty):
        raise ValueError(f"reshape: shape {shape_of(source)} cannot be reshaped to {shape}")
    return 0


cdef Tensor reshape(Tensor tensor, object shape, object order, object copy):
    cdef Tensor result = blank_view(tensor)
    _fit_shape(&result._view, &tensor._view, shape)
    if order != "C":
        if order != "F":
            raise ValueError(f"reshape: order must be 'C' or 'F', not {order!r}")
        backwards = shape_of(&result._view)[::-1]
        return permute(reshape(permute(tensor, None), backwards, "C", copy), None)
    if copy or not reshape_view(&result._view, &tensor._view) or (
        tensor._is_scalar and copy is None
    ):
        if copy is not None and not copy:
            raise ValueError(
                f"reshape: shape {shape_of(&tensor._view)} with strides {tensor.strides} cannot "
                f"be viewed as {shape}, and copy=False forbids a copy"
            )
        return reshape(copy_as(tensor, tensor._view.dtype, "C"), shape, "C", None)
    return emit("reshape", result, tensor)


def broadcast_to(Tensor tensor not None, shape):
    """A read-only view that repeats `tensor` to `shape`."""
    cdef Tensor result = blank_view(tensor)
    set_shape("broadcast_to", &result._view, shape)
    result._view.dtype = tensor._view.dtype
    checked_nbytes("broadcast_to", &result._view)
    if not broadcast_view(&result._view, &tensor._view, &result._view):
        raise ValueError(f"broadcast_to: shape {tensor.shape} cannot be broadcast to {shape}")
    result._readonly = True
    return emit("broadcast_to", result, tensor)


cdef Tensor diagonal(Tensor tensor, object offset, object axis1, object axis2):
    if tensor._view.ndim < 2:
        raise ValueError(f"diagonal: a tensor of shape {tensor.shape} has fewer than two axes")
    cdef int first = parse_axis("diagonal", axis1, tensor._view.ndim)
    cdef int second = parse_axis("diagonal", axis2, tensor._view.ndim)
    if first == second:
        raise ValueError(f"diagonal: axis1 and axis2 are both axis {first}")
    cdef Tensor result = blank_view(tensor)
    diagonal_view(&result._view, &tensor._view, saturated_index(offset), first, second)
    result._readonly = True
    return emit("diagonal", result, tensor, offset, axis1, axis2)


cdef Tensor part(Tensor tensor, bint imaginary):
    """The real or the imaginary part."""
    cdef Tensor result
    cdef int axis
    if is_complex(tensor._view.dtype):
        result = blank_view(tensor)
        copy_view(&result._view, &tensor._view)
        result._view.dtype = real_dtype(tensor._view.dtype)
        result._view.data += imaginary * itemsize(result._view.dtype)
        for axis in range(result._view.ndim):
            result._view.strides[axis] *= 2
    elif imaginary:
        result = blank_tensor()
        copy_view(&result._view, &tensor._view)
        fill(allocate("imag", backend_of(tensor), result), 0)
        result._readonly = True
    else:
        return tensor
    result._is_scalar = tensor._is_scalar
    return emit("imag" if imaginary else "real", result, tensor)


cdef inline void _append_axis(View* view, int64_t extent, int64_t stride) noexcept:
    view.shape[view.ndim] = extent
    view.strides[view.ndim] = stride
    view.ndim += 1


cdef Tensor basic_view(Tensor tensor, tuple key):
    cdef const View* source = &tensor._view
    cdef Py_ssize_t integers = 0
    cdef Py_ssize_t slices = 0
    cdef Py_ssize_t added = 0
    cdef Py_ssize_t ellipses = 0
    for item in key:
        if type(item) is slice:
            slices += 1
        elif item is None:
            added += 1
        elif item is Ellipsis:
            ellipses += 1
        elif (isinstance(item, int) and type(item) is not bool) or isinstance(item, _NumpyInteger):
            integers += 1
        else:
            return None
    if ellipses > 1:
        raise IndexError("index: an index can have only one ellipsis ('...')")
    if integers + slices > source.ndim:
        raise IndexError(
            f"index: {integers + slices} indices are too many for shape {shape_of(source)}"
        )
    check_rank("index", source.ndim - integers + added)

    cdef Tensor result = blank_view(tensor)
    cdef View* view = &result._view
    cdef Py_ssize_t start, stop, step, length
    cdef int64_t offset = 0
    cdef int axis = 0
    share_elements(view, source)
    for item in key:
        if item is None:
            _append_axis(view, 1, 0)
        elif item is Ellipsis:
            for _ in range(source.ndim - integers - slices):
                _append_axis(view, source.shape[axis], source.strides[axis])
                axis += 1
        else:
            if type(item) is slice:
                PySlice_GetIndicesEx(item, source.shape[axis], &start, &stop, &step, &length)
                _append_axis(view, length, source.strides[axis] * (step if length > 1 else 1))
                start = start if length else 0
            else:
                start = saturated_index(item)
                if not -source.shape[axis] <= start < source.shape[axis]:
                    raise IndexError(
                        f"index: {item} is out of bounds for axis {axis} of extent "
                        f"{source.shape[axis]}"
                    )
                start += source.shape[axis] if start < 0 else 0
            offset += start * source.strides[axis]
            axis += 1
    for axis in range(axis, source.ndim):
        _append_axis(view, source.shape[axis], source.strides[axis])
    view.data += offset * itemsize(view.dtype)
    order_by_strides(view)
    return emit("slice", result, tensor, key)


def may_share_memory(Tensor a not None, Tensor b not None):
    """Whether the address ranges of two tensors overlap."""
    return ranges_overlap(&a._view, &b._view)


def addresses_only(Tensor tensor not None):
    """A NumPy array with a tensor's address and layout, whose elements must never be read."""
    return as_array(&tensor._view)


include "view_functions.pxi"
