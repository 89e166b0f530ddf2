"""Arithmetic on shapes, strides and axis orders. Nothing here touches memory."""

from cpython.number cimport PyIndex_Check
from libc.stdint cimport INT64_MAX
from libc.stdlib cimport llabs

from gputensor._core.dtypes cimport DT_BOOL, dtype_name, itemsize

from numpy.exceptions import AxisError


cdef tuple shape_of(const View* view):
    return tuple([view.shape[axis] for axis in range(view.ndim)])


cdef int check_rank(str operation, Py_ssize_t ndim) except -1:
    if ndim > MAX_RANK:
        raise ValueError(f"{operation}: rank {ndim} is above the maximum of {<int>MAX_RANK}")
    return 0


cdef tuple _integers(str operation, str what, object value):
    """An integer or a sequence of them, as a tuple whose items are still to be checked."""
    if type(value) is tuple:
        return value
    if type(value) is int or (PyIndex_Check(value) and getattr(value, "ndim", 0) == 0):
        return (value,)
    try:
        if type(value) is list or not isinstance(value, (set, frozenset, dict, str, bytes)):
            return tuple(value)
    except TypeError:
        pass
    raise TypeError(
        f"{operation}: {what} must be an integer or a sequence of integers, not {value!r}"
    )


cdef inline Py_ssize_t _integer(str operation, str what, object value) except? -1:
    if type(value) is not int and (type(value) is bool or not PyIndex_Check(value)):
        raise TypeError(f"{operation}: {what} must be an integer, not {value!r}")
    return saturated_index(value)


cdef int set_shape(str operation, View* view, object shape) except -1:
    """Read a user's shape. Negative extents are left for `checked_nbytes` to refuse."""
    cdef tuple extents = _integers(operation, "a shape", shape)
    cdef int axis
    check_rank(operation, len(extents))
    view.ndim = len(extents)
    for axis in range(view.ndim):
        view.shape[axis] = _integer(operation, "an extent", extents[axis])
    return 0


cdef int64_t checked_nbytes(str operation, const View* view) except -1:
    """The bytes of a dense tensor of this shape and dtype, all of whose strides fit in 63 bits."""
    cdef int64_t nbytes = itemsize(view.dtype)
    cdef int64_t extent
    cdef bint empty = False
    cdef int axis
    for axis in range(view.ndim):
        extent = view.shape[axis]
        if extent < 0:
            raise ValueError(f"{operation}: shape {shape_of(view)} has a negative extent")
        if extent == 0:
            empty = True
        elif (nbytes | extent) >> 31 and nbytes > (INT64_MAX - 1) // extent:
            raise ValueError(
                f"{operation}: a {dtype_name(view.dtype)} tensor of shape {shape_of(view)} "
                "is too big to address"
            )
        else:
            nbytes *= extent
    return 0 if empty else nbytes


cdef int parse_axis(str operation, object axis, int ndim) except -1:
    cdef Py_ssize_t index = _integer(operation, "an axis", axis)
    if not -ndim <= index < ndim:
        raise AxisError(axis, ndim, operation)
    return index + ndim if index < 0 else index


cdef int parse_axes(str operation, object axes, int ndim, int* parsed) except -1:
    """Read one axis or a sequence of distinct ones, and return how many there are."""
    cdef uint64_t seen = 0
    cdef int count = 0
    cdef int axis
    for item in _integers(operation, "axes", axes):
        axis = parse_axis(operation, item, ndim)
        if seen >> axis & 1:
            raise ValueError(f"{operation}: axis {axis} is repeated in {axes}")
        seen |= <uint64_t>1 << axis
        parsed[count] = axis
        count += 1
    return count


cdef uint64_t parse_axis_mask(str operation, object axes, int ndim) except? 0xdead:
    """A bit for each axis named; None names them all."""
    cdef int parsed[MAX_RANK]
    cdef uint64_t mask = 0
    cdef int k
    if axes is None:
        return ~mask >> (MAX_RANK - ndim) if ndim else 0
    for k in range(parse_axes(operation, axes, ndim, parsed)):
        mask |= <uint64_t>1 << parsed[k]
    return mask


def normalize_axes(str operation, axes, int ndim):
    """One axis or a sequence of distinct ones, as a tuple of non-negative axes."""
    cdef int parsed[MAX_RANK]
    check_rank(operation, ndim)
    cdef int count = parse_axes(operation, axes, ndim, parsed)
    return tuple([parsed[k] for k in range(count)])


def normalize_axis(str operation, axis, int ndim):
    """One axis, made non-negative."""
    return parse_axis(operation, axis, ndim)


cdef void set_c_order(View* view) noexcept:
    cdef int axis
    for axis in range(view.ndim):
        view.invmapper[axis] = axis


cdef void set_dense_strides(View* view) noexcept:
    """Lay the elements out without gaps, in the order that the invmapper gives."""
    cdef int64_t stride = 1
    cdef int position, axis
    for position in range(view.ndim - 1, -1, -1):
        axis = view.invmapper[position]
        view.strides[axis] = stride
        stride *= max(view.shape[axis], 1)


cdef void order_by_strides(View* view) noexcept:
    """Set the invmapper from the strides. Axes of extent 1 keep their logical places."""
    cdef int ordered[MAX_RANK]
    cdef int count = 0
    cdef int axis, k
    for axis in range(view.ndim):
        if view.shape[axis] == 1:
            continue
        k = count
        while k and llabs(view.strides[ordered[k - 1]]) < llabs(view.strides[axis]):
            ordered[k] = ordered[k - 1]
            k -= 1
        ordered[k] = axis
        count += 1
    k = 0
    for axis in range(view.ndim):
        if view.shape[axis] == 1:
            view.invmapper[axis] = axis
        else:
            view.invmapper[axis] = ordered[k]
            k += 1


cdef inline int64_t _step(const View* view, int axis) noexcept:
    return llabs(view.strides[axis]) if view.shape[axis] != 1 else 0


cdef enum Vote:
    NO_OPINION
    FASTER
    NOT_FASTER


cdef Vote _vote(const View** operands, int count, int axis, int other) noexcept:
    """Whether all the operands that move along both axes have `axis` as the faster."""
    cdef Vote vote = NO_OPINION
    cdef int k
    for k in range(count):
        if _step(operands[k], axis) and _step(operands[k], other):
            if _step(operands[k], axis) >= _step(operands[k], other):
                return NOT_FASTER
            vote = FASTER
    return vote


cdef bint _adopt_shared_order(View* view, const View** operands, int count) noexcept:
    """Take the operands' invmapper if they agree on it, which also places axes of extent 1."""
    cdef bint found = False
    cdef int k, axis, moving, broadcast
    for k in range(count):
        moving = broadcast = 0
        for axis in range(view.ndim):
            moving += _step(operands[k], axis) != 0
            broadcast += view.shape[axis] != 1 and operands[k].strides[axis] == 0
        if broadcast and not moving:
            continue
        for axis in range(view.ndim):
            if broadcast or (found and view.invmapper[axis] != operands[k].invmapper[axis]):
                return False
            view.invmapper[axis] = operands[k].invmapper[axis]
        found = True
    return found


cdef void order_like(View* view, const View** operands, int count) noexcept:
    """Give a result the order that NumPy would, from operands of its shape.

    Where the operands disagree or do not care, C order wins.
    """
    cdef int axis, place, k
    cdef Vote vote
    if _adopt_shared_order(view, operands, count):
        return
    for axis in range(view.ndim - 1, -1, -1):
        place = axis
        for k in range(axis + 1, view.ndim):
            vote = _vote(operands, count, axis, view.invmapper[k])
            if vote == NOT_FASTER:
                break
            if vote == FASTER:
                place = k
        for k in range(axis, place):
            view.invmapper[k] = view.invmapper[k + 1]
        view.invmapper[place] = axis


cdef bint is_c_contiguous(const View* view) noexcept:
    cdef int64_t expected = 1
    cdef int axis
    for axis in range(view.ndim - 1, -1, -1):
        if view.shape[axis] != 1 and view.strides[axis] != expected:
            return size_of(view) == 0
        expected *= view.shape[axis]
    return True


cdef void permute_view(View* target, const View* source, const int* axes) noexcept:
    cdef uint8_t moved_to[MAX_RANK]
    cdef int k
    share_elements(target, source)
    target.ndim = source.ndim
    for k in range(source.ndim):
        target.shape[k] = source.shape[axes[k]]
        target.strides[k] = source.strides[axes[k]]
        moved_to[axes[k]] = k
    for k in range(source.ndim):
        target.invmapper[k] = moved_to[source.invmapper[k]]


cdef bint reshape_view(View* target, const View* source) noexcept:
    """Find strides for the shape of `target`, which has as many elements, if there are any."""
    cdef int64_t stride = 1
    cdef int64_t run = 1  # evenly spaced source elements that no new axis has taken yet
    cdef int old = source.ndim
    cdef int axis
    share_elements(target, source)
    if is_c_contiguous(source):
        set_c_order(target)
        set_dense_strides(target)
        return True
    for axis in range(target.ndim - 1, -1, -1):
        while run % target.shape[axis]:
            old -= 1
            if run == 1:
                stride = source.strides[old]
            elif source.shape[old] != 1 and source.strides[old] != stride * run:
                return False
            run *= source.shape[old]
        target.strides[axis] = stride
        stride *= target.shape[axis]
        run //= target.shape[axis]
    order_by_strides(target)
    return True


cdef bint broadcast_view(View* target, const View* source, const View* shaped) noexcept:
    """Stretch `source` to the shape of `shaped`, which may be `target`, if the rules allow."""
    cdef int added = shaped.ndim - source.ndim
    cdef int axis
    if same_shape(source, shaped):
        copy_view(target, source)
        return True
    if added < 0:
        return False
    share_elements(target, source)
    target.ndim = shaped.ndim
    for axis in range(shaped.ndim):
        target.shape[axis] = shaped.shape[axis]
        if axis < added or source.shape[axis - added] == 1:
            target.strides[axis] = 0
        elif source.shape[axis - added] == shaped.shape[axis]:
            target.strides[axis] = source.strides[axis - added]
        else:
            return False
    order_by_strides(target)
    return True


cdef int broadcast_shapes(str operation, View* target, const View** operands, int count) except -1:
    """Give `target` the shape that the operands broadcast to."""
    cdef int k, axis, added
    cdef int64_t extent
    target.ndim = 0
    for k in range(count):
        target.ndim = max(target.ndim, operands[k].ndim)
    for axis in range(target.ndim):
        target.shape[axis] = 1
    for k in range(count):
        added = target.ndim - operands[k].ndim
        for axis in range(operands[k].ndim):
            extent = operands[k].shape[axis]
            if target.shape[added + axis] == 1:
                target.shape[added + axis] = extent
            elif extent != 1 and extent != target.shape[added + axis]:
                shapes = " and ".join([str(shape_of(operands[k])) for k in range(count)])
                raise ValueError(f"{operation}: shapes {shapes} cannot be broadcast together")
    return 0


cdef void diagonal_view(
    View* target, const View* source, int64_t offset, int axis1, int axis2
) noexcept:
    """Drop two distinct axes and append their diagonal."""
    cdef int64_t row = -max(offset, -source.shape[axis1]) if offset < 0 else 0
    cdef int64_t column = min(offset, source.shape[axis2]) if offset > 0 else 0
    cdef int64_t length = min(source.shape[axis1] - row, source.shape[axis2] - column)
    cdef int axis
    share_elements(target, source)
    target.ndim = 0
    for axis in range(source.ndim):
        if axis != axis1 and axis != axis2:
            target.shape[target.ndim] = source.shape[axis]
            target.strides[target.ndim] = source.strides[axis]
            target.ndim += 1
    target.shape[target.ndim] = length
    target.strides[target.ndim] = source.strides[axis1] + source.strides[axis2]
    target.ndim += 1
    if length:
        target.data += itemsize(source.dtype) * (
            row * source.strides[axis1] + column * source.strides[axis2]
        )
    order_by_strides(target)


cdef void byte_range(const View* view, char** start, char** stop) noexcept:
    """The addresses that a view spans, if it is not empty."""
    cdef int64_t reach
    cdef int axis
    start[0] = <char*>view.data
    stop[0] = <char*>view.data + itemsize(view.dtype)
    for axis in range(view.ndim):
        reach = (view.shape[axis] - 1) * view.strides[axis] * itemsize(view.dtype)
        if reach < 0:
            start[0] += reach
        else:
            stop[0] += reach


cdef bint ranges_overlap(const View* first, const View* second) noexcept:
    cdef char* starts[2]
    cdef char* stops[2]
    if size_of(first) == 0 or size_of(second) == 0:
        return False
    byte_range(first, &starts[0], &stops[0])
    byte_range(second, &starts[1], &stops[1])
    return starts[0] < stops[1] and starts[1] < stops[0]


cdef bint same_elements(const View* first, const View* second) noexcept:
    """Whether every index names the same bytes in both."""
    cdef int axis
    if first.data != second.data or itemsize(first.dtype) != itemsize(second.dtype):
        return False
    if not same_shape(first, second):
        return False
    for axis in range(first.ndim):
        if first.shape[axis] != 1 and first.strides[axis] != second.strides[axis]:
            return False
    return True


def common_shape(str operation, shapes):
    """The shape that users' shapes broadcast to."""
    cdef View pair[2]
    cdef const View* operands[2]
    cdef View common
    operands[0], operands[1] = &pair[0], &pair[1]
    common.ndim = 0
    for shape in shapes:
        copy_axes(&pair[0], &common)
        set_shape(operation, &pair[1], shape)
        pair[1].dtype = DT_BOOL
        checked_nbytes(operation, &pair[1])
        broadcast_shapes(operation, &common, operands, 2)
    return shape_of(&common)
