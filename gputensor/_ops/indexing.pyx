"""Reading and writing through a subscript, by NumPy's rules."""

cimport cython
cimport numpy as cnp
from cpython.number cimport PyIndex_Check
from libc.stdint cimport int64_t, uint64_t

from gputensor._core.backend cimport Backend, Selection, Storage
from gputensor._core.dtypes cimport DT_BOOL, DT_INT32, DT_INT64, DT_UINT64, is_inexact
from gputensor._core.layout cimport (
    MAX_RANK,
    View,
    broadcast_shapes,
    copy_axes,
    copy_view,
    permute_view,
    ranges_overlap,
    set_c_order,
    shape_of,
    size_of,
)
from gputensor._ops.copies cimport (
    as_values,
    assign,
    broadcast_values,
    cast,
    check_writable,
    copy_as,
    fill,
    mark_written,
)
from gputensor._ops.elementwise cimport Operation, operation as elementwise
from gputensor._ops.sequences cimport positions, repeat
from gputensor._ops.tape cimport emit
from gputensor._ops.transfer cimport as_tensor, from_host, set_constant
from gputensor._ops.views cimport basic_view, reshape
from gputensor._tensor cimport allocate, backend_of, blank_tensor, scalar_if_0d

import operator

import numpy as np

from gputensor._cpu.indexing import check_bounds
from gputensor._ops.elementwise import divide_with_remainder

cnp.import_array()

include "selections.pxi"

cdef tuple _NUMBER_TYPES = (float, int, complex, np.number, np.bool_)
cdef tuple _BOOL_TYPES = (bool, np.bool_)
cdef slice _ALL = slice(None)


cpdef object as_index(str operation, object item, Tensor tensor):
    """A tensor on the device of `tensor`, or a host array, of integers or bools."""
    if type(item) is Tensor:
        index = as_tensor(operation, item, backend_of(tensor))
        if not is_inexact((<Tensor>index)._view.dtype):
            return index
    else:
        index = np.asarray(item)
        if index.size == 0 and not isinstance(item, np.ndarray):
            index = index.astype(np.int64)
        if index.dtype.kind in "biu":
            return index
    found = f"an array of {index.dtype}" if index.ndim or type(item) is Tensor else repr(item)
    raise IndexError(
        f"{operation}: an index must be an integer, a slice, None, '...', or an array of integers "
        f"or bools, not {found}"
    )


cdef inline bint _is_mask(object index) except -1:
    if type(index) is Tensor:
        return (<Tensor>index)._view.dtype == DT_BOOL
    return type(index) is cnp.ndarray and cnp.PyArray_TYPE(index) == cnp.NPY_BOOL


cdef inline bint _is_array(object item) noexcept:
    return type(item) is Tensor or type(item) is cnp.ndarray


cdef object _parse_item(str operation, object item, Tensor tensor):
    """A slice, None, Ellipsis, an int or an array."""
    if type(item) is not Tensor:
        if item is None or item is Ellipsis or type(item) is slice:
            return item
        if PyIndex_Check(item) and not isinstance(item, _BOOL_TYPES) and not (
            hasattr(item, "__len__")
        ):
            return operator.index(item)
    return as_index(operation, item, tensor)


cdef inline int _axes_taken(object item) except -1:
    if item is None or item is Ellipsis:
        return 0
    return item.ndim if _is_mask(item) else 1


cdef int _check_mask(str operation, object mask, Tensor tensor, int axis) except -1:
    """As in NumPy, an axis of extent 0 in the mask matches any."""
    cdef int k
    for k, extent in enumerate(mask.shape):
        if extent and extent != tensor._view.shape[axis + k]:
            raise IndexError(
                f"{operation}: a mask of shape {mask.shape} does not match axis {axis + k} of "
                f"shape {shape_of(&tensor._view)}"
            )
    return 0


cdef Selected _parse(str operation, Tensor tensor, tuple key):
    """Apply a key's integers, slices and new axes, and collect its arrays, masks included."""
    cdef list items = [_parse_item(operation, item, tensor) for item in key]
    cdef int spare = tensor._view.ndim
    cdef int ellipses = 0
    for item in items:
        spare -= _axes_taken(item)
        ellipses += item is Ellipsis
    if ellipses > 1:
        raise IndexError(f"{operation}: an index can have only one ellipsis ('...')")
    if spare < 0:
        raise IndexError(
            f"{operation}: {tensor._view.ndim - spare} indices are too many for shape "
            f"{shape_of(&tensor._view)}"
        )

    cdef Selected selected = _selected(tensor, [], [], 0)
    cdef list basic = []
    cdef bint is_whole = True  # so far, `basic` selects the tensor as it is
    cdef bint in_group = False
    cdef int groups = 0  # of neighbouring arrays and integers
    cdef int axis = 0  # of the tensor
    cdef int kept = 0  # axes of the view
    cdef int taken
    selected.labels = []
    for item in items:
        if _is_array(item) or type(item) is int:
            groups += not in_group
            if not in_group:
                # If there are several groups, the indices' axes go first.
                selected.place = kept if groups == 1 else 0
            in_group = True
        else:
            in_group = False
        taken = spare if item is Ellipsis else _axes_taken(item)
        if not _is_array(item):
            basic.append(item)
            is_whole &= item is Ellipsis or item == _ALL
            kept += 1 if item is None else 0 if type(item) is int else taken
        else:
            if _is_mask(item):
                _check_mask(operation, item, tensor, axis)
            selected.indices.append(item if taken else item.reshape(1))
            selected.axes.append(kept)
            selected.labels.append(axis)
            # A single bool is a mask along a new axis.
            for _ in range(taken or 1):
                basic.append(_ALL if taken else None)
                kept += 1
            is_whole &= taken > 0
        axis += taken
    if not is_whole:
        selected.tensor = basic_view(tensor, tuple(basic))
    return selected


cpdef tuple nonzero(str operation, Tensor mask):
    """For each axis of a mask, the coordinates of its true elements."""
    rest = positions(operation, mask)
    cdef list coordinates = []
    cdef int axis
    for axis in range(mask._view.ndim - 1, 0, -1):
        rest, coordinate = divide_with_remainder(rest, mask._view.shape[axis])
        coordinates.append(coordinate)
    return (rest, *reversed(coordinates))


cdef int _replace_masks(str operation, Selected selected) except -1:
    """Put the coordinates of its true elements in place of each mask."""
    cdef int k, count
    selected.distinct = len(selected.indices) == 1 and _is_mask(selected.indices[0])
    for k in range(len(selected.indices) - 1, -1, -1):
        mask = selected.indices[k]
        if _is_mask(mask):
            count = mask.ndim
            coordinates = nonzero(operation, mask) if type(mask) is Tensor else mask.nonzero()
            selected.indices[k:k + 1] = coordinates
            selected.axes[k:k + 1] = range(selected.axes[k], selected.axes[k] + count)
            selected.labels[k:k + 1] = range(selected.labels[k], selected.labels[k] + count)
    return 0


cdef Tensor _lone_mask(Selected selected):
    """The only index, if that is a mask on the device whose axis stays where it is."""
    if len(selected.indices) != 1:
        return None
    index = selected.indices[0]
    if type(index) is Tensor and _is_mask(index) and selected.place == selected.axes[0]:
        return index if size_of(&(<Tensor>index)._view) else None
    return None


cdef Tensor _merge_masked_axes(Selected selected, Tensor mask, object copy):
    if mask._view.ndim == 1:
        return selected.tensor
    shape = shape_of(&selected.tensor._view)
    shape = (*shape[:selected.place], mask.size, *shape[selected.place + mask._view.ndim:])
    return reshape(selected.tensor, shape, "C", copy)


cdef inline tuple _items(object key):
    return tuple(key) if isinstance(key, tuple) else (key,)


cdef Tensor get_item(Tensor tensor, object key):
    cdef tuple items = _items(key)
    cdef Tensor view = basic_view(tensor, items)
    if view is None:
        return _read(tensor, items)
    if view._view.ndim == 0 and len(items) == tensor._view.ndim:
        return scalar_if_0d(copy_as(view, view._view.dtype, "C"))
    return copy_as(view, view._view.dtype, "C") if tensor._is_scalar else view


cdef Tensor _read(Tensor tensor, tuple key):
    cdef Selected selected = _parse("index", tensor, key)
    if not selected.indices:
        return get_item(tensor, tuple([_parse_item("index", item, tensor) for item in key]))
    cdef Tensor mask = _lone_mask(selected)
    if mask is not None:
        merged = _merge_masked_axes(selected, mask, None)
        return repeat("index", merged, reshape(mask, -1, "C", None), selected.place, -1)
    _replace_masks("index", selected)
    cdef Tensor result = _gather("index", selected, False)
    return scalar_if_0d(result) if len(key) == tensor._view.ndim else result


cdef int _fill_masked(str operation, Selected selected, Tensor mask, object value) except -1:
    """One value needs no positions, and so no read."""
    cdef Tensor target = selected.tensor
    cdef Operation where = elementwise("where")
    cdef int after = target._view.ndim - selected.place - mask._view.ndim
    if after:
        mask = reshape(mask, shape_of(&mask._view) + (1,) * after, "C", None)
    if type(value) is Tensor:
        value = cast(as_values(operation, value, target), target._view.dtype)
    else:
        number = np.empty((), target.dtype)
        number[()] = value
        value = number[()]
    where.apply((mask, value, target), target)
    return 0


cdef int _write(str operation, Tensor tensor, object key, object value, bint accumulate) except -1:
    cdef tuple items = _items(key)
    check_writable(operation, tensor)
    cdef Tensor view = basic_view(tensor, items)
    cdef Selected selected = None
    if view is None:
        selected = _parse(operation, tensor, items)
        view = selected.tensor
    if selected is None or not selected.indices:
        if not accumulate:
            return assign(operation, view, value)
        # A new axis with one index lets the values be checked and summed as for any other key.
        selected = _parse(operation, view, (True,))
    cdef Tensor mask = _lone_mask(selected)
    if mask is not None:
        if not accumulate and (
            isinstance(value, _NUMBER_TYPES) or (type(value) is Tensor and value.ndim == 0)
        ):
            return _fill_masked(operation, selected, mask, value)
        if selected.tensor.is_contiguous:
            selected.tensor = _merge_masked_axes(selected, mask, False)
            selected.indices[0] = reshape(mask, -1, "C", None)
    _replace_masks(operation, selected)
    return _scatter(operation, selected, value, accumulate)


cdef int set_item(Tensor tensor, object key, object value) except -1:
    return _write("setitem", tensor, key, value, False)


def put(str operation, Tensor tensor not None, key, value, bint accumulate):
    """tensor[key] = value, or with `accumulate`, add each value to the element that it names."""
    _write(operation, tensor, key, value, accumulate)
