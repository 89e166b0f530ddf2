# New tensors that the device fills from many pieces, or from a first value and a step.


def new_ramp(str operation, count, start, step, dtype, device):
    """The vector ``start + k * step``, in int32, int64, float32 or float64.

    In bool, it is whether that integer is at least 0.
    """
    cdef Tensor tensor = new_tensor(operation, count, dtype, "C", device)
    cdef DType counted = DT_INT64 if tensor._view.dtype == DT_BOOL else tensor._view.dtype
    cdef double buffers[2][2]
    cdef View constants[2]
    if size_of(&tensor._view):
        set_constant(&constants[0], buffers[0], start, counted)
        set_constant(&constants[1], buffers[1], step, counted)
        backend_of(tensor).ramp(&tensor._view, &constants[0], &constants[1])
    return tensor


def triangle_mask(str operation, shape, offset, bint upper, device):
    """A read-only matrix that is true on a diagonal, and above or below it.

    It views one bool for each diagonal.
    """
    cdef View matrix
    set_shape(operation, &matrix, shape)
    rows, columns = shape_of(&matrix)
    if rows < 0 or columns < 0:
        raise ValueError(f"{operation}: shape {(rows, columns)} has a negative extent")
    diagonal = rows + max(-rows, min(saturated_index(offset), columns))
    step = 1 if upper else -1
    cdef Tensor mask = new_ramp(operation, rows + columns, -step * diagonal, step, bool, device)
    set_c_order(&matrix)
    copy_axes(&mask._view, &matrix)
    mask._view.data += matrix.shape[0]
    mask._view.strides[0], mask._view.strides[1] = -1, 1
    mask._readonly = True
    return mask


cdef void _insert_axis(View* view, const View* source, int axis) noexcept:
    """View `source` with a new axis of extent 1, which is the slowest in memory if it is first."""
    cdef int k
    share_elements(view, source)
    view.ndim = source.ndim + 1
    view.shape[axis] = 1
    view.strides[axis] = 0
    view.invmapper[axis] = axis
    for k in range(source.ndim):
        view.shape[k + (k >= axis)] = source.shape[k]
        view.strides[k + (k >= axis)] = source.strides[k]
        view.invmapper[k + (k >= axis)] = source.invmapper[k] + (source.invmapper[k] >= axis)


cdef DType _joined_dtype(str operation, list tensors, object dtype, casting) except DTYPE_COUNT:
    cdef unsigned present = 0
    cdef int code, result = -1
    for tensor in tensors:
        present |= 1 << <int>(<Tensor>tensor)._view.dtype
    if dtype is not None:
        result = parse_dtype(operation, dtype)
    else:
        # Floats first, since two integers may need a wider float together than either alone.
        for code in reversed(range(<int>DTYPE_COUNT)):
            if present >> code & 1:
                result = code if result < 0 else promote(result, code)
    for code in range(<int>DTYPE_COUNT):
        if present >> code & 1 and (casting != "same_kind" or dtype is not None and code != result):
            if not can_cast(numpy_dtype(<DType>code), numpy_dtype(<DType>result), casting):
                raise TypeError(
                    f"{operation}: {dtype_name(<DType>code)} cannot be cast to "
                    f"{dtype_name(<DType>result)}"
                )
            _warn_if_imaginary_is_lost(<DType>code, <DType>result)
    return <DType>result


cdef int _set_joined_axes(
    str operation, View* result, list tensors, int axis, bint new_axis
) except -1:
    """Set the result's shape, and the memory order that the pieces agree on."""
    cdef const View* first = &(<Tensor>tensors[0])._view
    cdef const View* piece
    cdef bint agreed = True
    cdef int64_t extent = 0
    cdef int k
    for tensor in tensors:
        piece = &(<Tensor>tensor)._view
        for k in range(max(first.ndim, piece.ndim)):
            if piece.ndim != first.ndim or (
                piece.shape[k] != first.shape[k] and (new_axis or k != axis)
            ):
                rule = "are not one shape" if new_axis else f"differ off axis {axis}"
                raise ValueError(
                    f"{operation}: shapes {shape_of(first)} and {shape_of(piece)} {rule}"
                )
            agreed = agreed and piece.invmapper[k] == first.invmapper[k]
        # Saturating, so that the allocation refuses a sum that is too large.
        extent += min(1 if new_axis else piece.shape[axis], INT64_MAX - extent)
    if new_axis:
        _insert_axis(result, first, axis)
    else:
        copy_axes(result, first)
    result.shape[axis] = extent
    if not agreed:
        set_c_order(result)
    return 0


cdef int _join_pieces(Tensor result, list tensors, int axis, bint new_axis) except -1:
    cdef const View* pieces[JOINED_AT_ONCE]
    cdef View slabs[JOINED_AT_ONCE]
    cdef View part
    cdef int count = 0
    cdef Py_ssize_t k
    copy_view(&part, &result._view)
    part.shape[axis] = 0
    for k in range(len(tensors)):
        pieces[count] = &(<Tensor>tensors[k])._view
        if new_axis:
            _insert_axis(&slabs[count], pieces[count], axis)
            pieces[count] = &slabs[count]
        part.shape[axis] += pieces[count].shape[axis]
        count += pieces[count].shape[axis] > 0
        if count == JOINED_AT_ONCE or (count and k == len(tensors) - 1):
            backend_of(result).join(&part, pieces, count, axis)
            part.data += part.shape[axis] * part.strides[axis] * itemsize(part.dtype)
            part.shape[axis] = count = 0
    return 0


def join(
    str operation,
    list tensors,
    axis,
    out=None,
    dtype=None,
    casting="same_kind",
    *,
    bint new_axis=False,
):
    """Tensors of one device, end to end along one of their axes or along a new one."""
    if not tensors:
        raise ValueError(f"{operation}: there are no tensors to join")
    if out is not None and dtype is not None:
        raise TypeError(f"{operation}: give out or dtype, not both")
    cdef Tensor first = tensors[0]
    cdef int ndim = first._view.ndim + new_axis
    if ndim == 0:
        raise ValueError(f"{operation}: 0-d tensors have no axis to be joined along")
    check_rank(operation, ndim)
    cdef int along = parse_axis(operation, axis, ndim)
    cdef Tensor result = blank_tensor()
    _set_joined_axes(operation, &result._view, tensors, along, new_axis)
    dtype = out.dtype if type(out) is Tensor else dtype
    result._view.dtype = _joined_dtype(operation, tensors, dtype, casting)
    allocate(operation, backend_of(first), result)
    if size_of(&result._view):
        _join_pieces(result, tensors, along, new_axis)
    if recorder_count:
        emit("join", result, tuple(tensors), along, new_axis)
    return deliver(operation, result, out)
