# NumPy's functions that only rearrange axes. Each is a permutation, a reshape or a slice.


def swapaxes(a, axis1, axis2):
    """Return a view with two axes exchanged."""
    cdef Tensor tensor = as_tensor("swapaxes", a)
    cdef int first = parse_axis("swapaxes", axis1, tensor._view.ndim)
    cdef int second = parse_axis("swapaxes", axis2, tensor._view.ndim)
    return _swap(tensor, first, second)


def matrix_transpose(x, /):
    """Return a view with the last two axes exchanged."""
    cdef Tensor tensor = as_tensor("matrix_transpose", x)
    if tensor._view.ndim < 2:
        raise ValueError(f"matrix_transpose: shape {tensor.shape} has fewer than two axes")
    return _swap(tensor, tensor._view.ndim - 2, tensor._view.ndim - 1)


cdef Tensor _swap(Tensor tensor, int first, int second):
    cdef int axis
    return permute(tensor, tuple([
        second if axis == first else first if axis == second else axis
        for axis in range(tensor._view.ndim)
    ]))


def moveaxis(a, source, destination):
    """Return a view with the `source` axes at `destination`, and the others in their order."""
    cdef Tensor tensor = as_tensor("moveaxis", a)
    cdef int ndim = tensor._view.ndim
    cdef int moved[MAX_RANK]
    cdef int places[MAX_RANK]
    cdef int count = parse_axes("moveaxis", source, ndim, moved)
    if parse_axes("moveaxis", destination, ndim, places) != count:
        raise ValueError(f"moveaxis: source {source} and destination {destination} differ in size")
    cdef list axes = [None] * ndim
    cdef uint64_t placed = 0
    cdef int k, following = 0
    for k in range(count):
        axes[places[k]] = moved[k]
        placed |= <uint64_t>1 << moved[k]
    for k in range(ndim):
        if axes[k] is None:
            while placed >> following & 1:
                following += 1
            axes[k] = following
            following += 1
    return permute(tensor, tuple(axes))


def squeeze(a, axis=None):
    """Return a view without the given axes of extent 1, or without all of them."""
    cdef Tensor tensor = as_tensor("squeeze", a)
    # NumPy lets a 0-d tensor be squeezed along axis 0 or -1.
    cdef int ndim = max(tensor._view.ndim, <int>isinstance(axis, (int, _NumpyInteger)))
    cdef uint64_t named = parse_axis_mask("squeeze", axis, ndim)
    cdef list shape = []
    cdef int k
    for k in range(tensor._view.ndim):
        if tensor._view.shape[k] != 1 and named >> k & 1 and axis is not None:
            raise ValueError(f"squeeze: axis {axis} of shape {tensor.shape} does not have extent 1")
        if tensor._view.shape[k] != 1 or not named >> k & 1:
            shape.append(tensor._view.shape[k])
    return reshape(tensor, tuple(shape), "C", None)


def expand_dims(a, axis=0):
    """Return a view with new axes of extent 1, at these positions of the result."""
    cdef Tensor tensor = as_tensor("expand_dims", a)
    cdef Py_ssize_t ndim = tensor._view.ndim + (len(axis) if isinstance(axis, (tuple, list)) else 1)
    cdef int positions[MAX_RANK]
    cdef int k, old = 0
    check_rank("expand_dims", ndim)
    cdef list shape = [None] * ndim
    if parse_axes("expand_dims", axis, ndim, positions) != ndim - tensor._view.ndim:
        raise TypeError(f"expand_dims: axis must be an integer, a tuple or a list, not {axis!r}")
    for k in range(ndim - tensor._view.ndim):
        shape[positions[k]] = 1
    for k in range(ndim):
        if shape[k] is None:
            shape[k] = tensor._view.shape[old]
            old += 1
    return reshape(tensor, tuple(shape), "C", None)


cdef tuple _DIRECTIONS = (slice(None), slice(None, None, -1))


def flip(m, axis=None):
    """Return a view that is reversed along the given axes, or along all."""
    cdef Tensor tensor = as_tensor("flip", m)
    cdef uint64_t named = parse_axis_mask("flip", axis, tensor._view.ndim)
    cdef int k
    key = tuple([_DIRECTIONS[named >> k & 1] for k in range(tensor._view.ndim)])
    return basic_view(tensor, key) if key else tensor[()]
