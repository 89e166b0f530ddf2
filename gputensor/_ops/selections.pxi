# Gathers and scatters through integer indices. Part of indexing.pyx.


@cython.final
@cython.internal
@cython.no_gc
@cython.freelist(8)
cdef class Selected:
    """Elements of a tensor that integer indices name."""

    cdef Tensor tensor
    cdef list indices  # tensors and host arrays; None for the coordinate along that axis
    cdef list axes  # of the tensor, one for each index
    cdef list labels  # the user's numbers for those axes
    cdef int place  # where the indices' axes go among the others
    cdef bint distinct


cdef Selected _selected(Tensor tensor, list indices, list axes, int place):
    cdef Selected selected = Selected.__new__(Selected)
    selected.tensor = tensor
    selected.indices = indices
    selected.axes = selected.labels = axes
    selected.place = place
    return selected


cdef int _check_on_host(str operation, cnp.ndarray index, int axis, int64_t extent) except -1:
    """Leaves the message, and other layouts, to NumPy, which is slow to start."""
    cdef const int64_t* values = <int64_t*>cnp.PyArray_DATA(index)
    cdef bint valid = cnp.PyArray_TYPE(index) == cnp.NPY_INT64 and cnp.PyArray_ISCARRAY_RO(index)
    cdef Py_ssize_t k
    for k in range(cnp.PyArray_SIZE(index) if valid else 0):
        valid &= -extent <= values[k] < extent
    if not valid:
        check_bounds(operation, index, axis, extent)
    return 0


cdef int _bring_indices(str operation, Selected selected) except -1:
    """Check the host's indices, and make them all tensors of a dtype that a backend takes."""
    cdef Tensor tensor = selected.tensor
    cdef int k
    for k in range(len(selected.indices)):
        index = selected.indices[k]
        if type(index) is Tensor:
            if (<Tensor>index)._view.dtype not in (DT_INT64, DT_INT32, DT_UINT64):
                selected.indices[k] = cast(<Tensor>index, DT_INT64)
        elif index is not None:
            if all([other is None or other.size for other in selected.indices]) or not index.ndim:
                extent = tensor._view.shape[<int>selected.axes[k]]
                _check_on_host(operation, index, selected.labels[k], extent)
            index = index.astype(np.int64, copy=False)
            selected.indices[k] = from_host(operation, index, backend_of(tensor))
    return 0


cdef int _describe(str operation, Selection* selection, View* shaped, Selected selected) except -1:
    """Fill in a selection, and give `shaped` its shape."""
    cdef const View* view = &selected.tensor._view
    cdef const View* given[MAX_RANK]
    cdef int axes[MAX_RANK]
    cdef uint64_t indexed = 0
    cdef int count = 0
    cdef int k, axis
    _bring_indices(operation, selected)
    selection.count = len(selected.indices)
    selection.distinct = selected.distinct
    for k in range(selection.count):
        axes[k] = selected.axes[k]
        indexed |= <uint64_t>1 << axes[k]
        selection.axes[k] = selected.labels[k]
        selection.indices[k] = NULL
        if selected.indices[k] is not None:
            given[count] = selection.indices[k] = &(<Tensor>selected.indices[k])._view
            count += 1
    try:
        broadcast_shapes(operation, shaped, given, count)
    except ValueError as error:
        raise IndexError(f"{error}, as indices must") from None
    for k in range(selection.count):
        if selection.indices[k] != NULL or view.shape[k] in (1, shaped.shape[k]):
            continue
        if shaped.shape[k] != 1:
            raise IndexError(
                f"{operation}: indices of shape {shape_of(shaped)} do not match shape "
                f"{shape_of(view)} along axis {k}"
            )
        shaped.shape[k] = view.shape[k]

    selection.ndim = shaped.ndim
    if shaped.ndim + view.ndim - selection.count > MAX_RANK:
        raise IndexError(f"{operation}: the result would have more than {<int>MAX_RANK} axes")
    k = selection.count
    for axis in range(view.ndim):
        if not indexed >> axis & 1:
            axes[k] = axis
            k += 1
            shaped.shape[shaped.ndim] = view.shape[axis]
            shaped.ndim += 1
    permute_view(&selection.base, view, axes)
    shaped.dtype = view.dtype
    return 0


cdef void _order_result(View* out, const Selection* selection, int place) noexcept:
    """Keep the tensor's memory order, except that leading index axes are slowest, as in NumPy."""
    cdef bint pending = True
    cdef int position = 0
    cdef int k, axis
    for k in range(selection.base.ndim):
        axis = selection.base.invmapper[k]
        if pending and (place == 0 or axis < selection.count):
            pending = False
            for position in range(position, position + selection.ndim):
                out.invmapper[position] = position - k
            position = k + selection.ndim
        if axis >= selection.count:
            out.invmapper[position] = axis - selection.count + selection.ndim
            position += 1


cdef void _move_axes(View* target, const View* source, int count, int start, int place) noexcept:
    """Move `count` axes from `start` to `place`."""
    cdef int axes[MAX_RANK]
    cdef int k, other
    for k in range(source.ndim):
        other = k if k < place else k - count
        if place <= k < place + count:
            axes[k] = start + k - place
        else:
            axes[k] = other if other < start else other + count
    permute_view(target, source, axes)


cdef int _check_indices_only(
    str operation, Backend backend, Selection* selection, const View* shaped
) except -1:
    """Nothing is selected, but there may still be indices, which NumPy would check."""
    cdef View out
    cdef int k
    copy_axes(&out, shaped)
    out.ndim = selection.ndim
    if size_of(&out) == 0:
        return 0
    out.dtype = selection.base.dtype = DT_BOOL
    set_c_order(&out)
    held = backend.allocate_view(operation, &out)  # no-cython-lint
    cdef Storage element = backend.allocate(1)
    selection.base.data = element.data
    selection.base.storage = <void*>element
    selection.base.ndim = selection.count
    set_c_order(&selection.base)
    for k in range(selection.count):
        selection.base.strides[k] = 0
    return backend.gather(operation, &out, selection)


cdef int _refuse_empty_axes(
    str operation, const Selection* selection, const View* shaped
) except -1:
    cdef int k
    for k in range(selection.ndim):
        if shaped.shape[k] == 0:
            return 0
    for k in range(selection.count):
        if selection.base.shape[k] == 0:
            raise IndexError(
                f"{operation}: no index is in bounds for axis {selection.axes[k]} of extent 0"
            )
    return 0


cdef Tensor _gather(str operation, Selected selected, bint in_c_order):
    cdef Backend backend = backend_of(selected.tensor)
    cdef Tensor result = blank_tensor()
    cdef Selection selection
    cdef View out
    _describe(operation, &selection, &out, selected)
    _refuse_empty_axes(operation, &selection, &out)
    _order_result(&out, &selection, selected.place)
    _move_axes(&result._view, &out, selection.ndim, 0, selected.place)
    if in_c_order:
        set_c_order(&result._view)
    allocate(operation, backend, result)
    _move_axes(&out, &result._view, selection.ndim, selected.place, 0)
    if size_of(&out):
        backend.gather(operation, &out, &selection)
    else:
        _check_indices_only(operation, backend, &selection, &out)
    return emit("gather", result, selected.tensor, selected.indices, selected.axes, selected.place)


cdef inline Tensor _apart(Tensor source, Tensor target):
    """Even the very same elements would be read in another order than they are written."""
    if ranges_overlap(&source._view, &target._view):
        return copy_as(source, source._view.dtype, "K")
    return source


cdef int _scatter(str operation, Selected selected, object value, bint accumulate) except -1:
    cdef Tensor target = selected.tensor
    cdef Backend backend = backend_of(target)
    cdef Selection selection
    cdef View shaped, placed, given, values
    cdef double buffer[2]
    cdef Tensor source
    selected.indices = [
        _apart(index, target) if type(index) is Tensor else index for index in selected.indices
    ]
    _describe(operation, &selection, &shaped, selected)
    if not isinstance(value, _NUMBER_TYPES):
        value = source = _apart(cast(as_values(operation, value, target), shaped.dtype), target)
        copy_view(&given, &source._view)
    elif accumulate:
        source = blank_tensor()
        source._view.dtype = shaped.dtype
        fill(allocate(operation, backend, source), value)
        copy_view(&given, &source._view)
    else:
        set_constant(&given, buffer, value, shaped.dtype)
    set_c_order(&shaped)
    _move_axes(&placed, &shaped, selection.ndim, 0, selected.place)
    broadcast_values(operation, &values, &given, &placed)
    _move_axes(&given, &values, selection.ndim, selected.place, 0)
    _refuse_empty_axes(operation, &selection, &shaped)
    if size_of(&given):
        backend.scatter(operation, &selection, &given, accumulate)
    else:
        _check_indices_only(operation, backend, &selection, &shaped)
    written = selected.indices, selected.axes, selected.place, value, accumulate
    return mark_written("scatter", target, written)


def gather(str operation, Tensor tensor not None, indices, axes, int place):
    """Index some axes with integers from `as_index`, and put the indices' own axes at `place`.

    If every axis is indexed, None stands for the coordinate along it. The result is in C order.
    """
    cdef Selected selected = _selected(tensor, list(indices), list(axes), place)
    return scalar_if_0d(_gather(operation, selected, True))


def scatter(
    str operation, Tensor target not None, indices, axes, int place, value, bint accumulate
):
    """Assign or add to the elements that `gather` reads. Adding to zeros is its transpose."""
    check_writable(operation, target)
    _scatter(operation, _selected(target, list(indices), list(axes), place), value, accumulate)
