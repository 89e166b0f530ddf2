"""NumPy's products of two tensors. Each labels the axes, and calls the pairwise contraction."""

from cpython.number cimport PyIndex_Check
from libc.stdint cimport uint8_t, uint64_t

from gputensor._core.backend cimport Backend
from gputensor._core.dtypes cimport is_complex, promote
from gputensor._core.layout cimport (
    MAX_RANK,
    View,
    check_rank,
    parse_axes,
    parse_axis,
    saturated_index,
    shape_of,
    size_of,
)
from gputensor._ops.copies cimport deliver
from gputensor._ops.pairwise cimport Labels, contract_pair
from gputensor._ops.transfer cimport as_tensor, common_backend
from gputensor._tensor cimport Tensor, backend_of, scalar_if_0d


cdef inline bint are_ready(object a, object b):
    return type(a) is Tensor and type(b) is Tensor and backend_of(a) is backend_of(b)


cdef tuple on_one_device(str operation, object a, object b):
    cdef Backend backend = common_backend(operation, (a, b))
    return as_tensor(operation, a, backend), as_tensor(operation, b, backend)


cdef Tensor product(str operation, Tensor a, Tensor b, Labels* labels):
    """The contraction in C order, and in the promoted dtype."""
    cdef int axis
    check_rank(operation, labels.kept)
    for axis in range(labels.kept):
        labels.invmapper[axis] = axis
    return contract_pair(operation, a, b, labels, promote(a._view.dtype, b._view.dtype))


cdef int check_bond(str operation, const View* a, int left, const View* b, int right) except -1:
    if a.shape[left] != b.shape[right]:
        raise ValueError(
            f"{operation}: axis {left} of shape {shape_of(a)} has extent {a.shape[left]}, but "
            f"axis {right} of shape {shape_of(b)} has extent {b.shape[right]}"
        )
    return 0


cdef int label_free_axes(uint8_t* labels, int ndim, uint64_t summed, int first) noexcept:
    cdef int axis
    for axis in range(ndim):
        if not summed >> axis & 1:
            labels[axis] = first
            first += 1
    return first


cdef Tensor sum_over(
    str operation, Tensor a, Tensor b, const int* a_axes, const int* b_axes, int count
):
    """The free axes of `a`, then those of `b`."""
    cdef Labels labels
    cdef uint64_t a_summed = 0
    cdef uint64_t b_summed = 0
    cdef int i
    labels.kept = a._view.ndim + b._view.ndim - 2 * count
    labels.count = labels.kept + count
    for i in range(count):
        check_bond(operation, &a._view, a_axes[i], &b._view, b_axes[i])
        labels.a[a_axes[i]] = labels.b[b_axes[i]] = labels.kept + i
        a_summed |= <uint64_t>1 << a_axes[i]
        b_summed |= <uint64_t>1 << b_axes[i]
    i = label_free_axes(labels.a, a._view.ndim, a_summed, 0)
    label_free_axes(labels.b, b._view.ndim, b_summed, i)
    return product(operation, a, b, &labels)


cdef Tensor sum_over_last(str operation, Tensor a, Tensor b, int b_axis):
    """Sum the last axis of `a` with one of `b`, or just multiply if either has no axes."""
    cdef int a_axis = a._view.ndim - 1
    cdef int count = a._view.ndim > 0 and b._view.ndim > 0
    return scalar_if_0d(sum_over(operation, a, b, &a_axis, &b_axis, count))


cdef int check_batches(str operation, const View* a, const View* b, const Labels* labels) except -1:
    cdef int left, right
    for left in range(a.ndim):
        for right in range(b.ndim):
            if labels.a[left] == labels.b[right] and a.shape[left] != 1 and b.shape[right] != 1:
                check_bond(operation, a, left, b, right)
    return 0


def tensordot(a, b, axes=2):
    """Sum the products of two tensors over the given axes, without synchronising.

    Parameters
    ----------
    a, b : Tensor or array_like
        They may have any layout, and are not transposed unless that is the fastest way.
    axes : int or (axes of a, axes of b)
        An integer n pairs the last n axes of `a` with the first n of `b`.

    Returns
    -------
    Tensor
        A new contiguous tensor, with the other axes of `a` and then those of `b`.

    Raises
    ------
    ValueError
        If two paired axes differ in extent.
    """
    cdef int[MAX_RANK] a_axes, b_axes
    cdef Py_ssize_t count, i
    if not are_ready(a, b):
        a, b = on_one_device("tensordot", a, b)
    cdef int a_ndim = (<Tensor>a)._view.ndim
    cdef int b_ndim = (<Tensor>b)._view.ndim
    if type(axes) is int or (PyIndex_Check(axes) and getattr(axes, "ndim", 0) == 0):
        count = saturated_index(axes)
        if not 0 <= count <= min(a_ndim, b_ndim):
            raise ValueError(f"tensordot: cannot sum {axes} axes of ranks {a_ndim} and {b_ndim}")
        for i in range(count):
            a_axes[i] = a_ndim - count + i
            b_axes[i] = i
    else:
        try:
            of_a, of_b = axes
        except (TypeError, ValueError) as error:
            raise type(error)(
                f"tensordot: axes must be an integer or a pair, not {axes!r}"
            ) from None
        count = parse_axes("tensordot", of_a, a_ndim, a_axes)
        if parse_axes("tensordot", of_b, b_ndim, b_axes) != count:
            raise ValueError(f"tensordot: axes {of_a} and {of_b} differ in number")
    return sum_over("tensordot", a, b, a_axes, b_axes, count)


def matmul(x1, x2, /, out=None):
    """Return the matrix product as a new contiguous tensor, without synchronising.

    The last two axes hold the matrices, and the others broadcast. A vector stands for a row on
    the left and a column on the right. This is the ``@`` operator.
    """
    cdef Labels labels
    cdef int axis
    if not are_ready(x1, x2):
        x1, x2 = on_one_device("matmul", x1, x2)
    cdef const View* a = &(<Tensor>x1)._view
    cdef const View* b = &(<Tensor>x2)._view
    if a.ndim == 0 or b.ndim == 0:
        raise ValueError(
            f"matmul: both operands need an axis, but have shapes {shape_of(a)} and {shape_of(b)}"
        )
    cdef int batch = max(a.ndim, b.ndim, 2) - 2
    cdef int b_summed = max(b.ndim - 2, 0)
    labels.kept = batch + (a.ndim > 1) + (b.ndim > 1)
    labels.count = labels.kept + 1
    for axis in range(a.ndim - 1):
        labels.a[axis] = batch - (a.ndim - 2) + axis
    for axis in range(b.ndim - 2):
        labels.b[axis] = batch - (b.ndim - 2) + axis
    labels.b[b.ndim - 1] = labels.kept - 1
    labels.a[a.ndim - 1] = labels.b[b_summed] = labels.kept
    check_bond("matmul", a, a.ndim - 1, b, b_summed)
    check_batches("matmul", a, b, &labels)
    return deliver("matmul", scalar_if_0d(product("matmul", x1, x2, &labels)), out)


def dot(a, b, out=None):
    """Sum over the last axis of `a` and the last but one of `b`, or its only one.

    If either operand has no axes, this multiplies. The result is a new contiguous tensor, and
    the call does not synchronise.
    """
    if not are_ready(a, b):
        a, b = on_one_device("dot", a, b)
    return deliver("dot", sum_over_last("dot", a, b, max((<Tensor>b)._view.ndim - 2, 0)), out)


def inner(a, b, /):
    """Sum over the last axes of `a` and `b`, with no conjugation.

    If either operand has no axes, this multiplies. The result is a new contiguous tensor, and
    the call does not synchronise.
    """
    a, b = on_one_device("inner", a, b)
    return sum_over_last("inner", a, b, (<Tensor>b)._view.ndim - 1)


def outer(a, b, out=None):
    """Return a new matrix of all products of the flattened operands, without synchronising."""
    a, b = on_one_device("outer", a, b)
    return deliver("outer", sum_over("outer", a.reshape(-1), b.reshape(-1), NULL, NULL, 0), out)


def kron(a, b):
    """Return the Kronecker product as a new contiguous tensor, without synchronising.

    The operand of lower rank is given leading axes of extent 1.
    """
    a, b = on_one_device("kron", a, b)
    cdef Labels labels
    cdef const View* views[2]
    cdef uint8_t* numbers[2]
    views[0], views[1] = &(<Tensor>a)._view, &(<Tensor>b)._view
    numbers[0], numbers[1] = labels.a, labels.b
    cdef int ndim = max(views[0].ndim, views[1].ndim)
    cdef list shape = [1] * ndim
    cdef int axis, side, own
    # Axes of extent 1 count as summed, so that the two operands' axes fit in one tensor.
    cdef int unit = views[0].ndim + views[1].ndim
    labels.count = unit
    labels.kept = 0
    for axis in range(ndim):
        for side in range(2):
            own = axis - ndim + views[side].ndim
            if own >= 0 and views[side].shape[own] == 1:
                unit -= 1
                numbers[side][own] = unit
            elif own >= 0:
                shape[axis] *= views[side].shape[own]
                numbers[side][own] = labels.kept
                labels.kept += 1
    cdef Tensor result = product("kron", a, b, &labels)
    return result.reshape(shape) if ndim else scalar_if_0d(result)


def vecdot(x1, x2, /, out=None, *, axis=-1):
    """Sum ``conj(x1) * x2`` over one axis of each, and broadcast the others.

    The result is a new contiguous tensor, and the call does not synchronise.
    """
    x1, x2 = on_one_device("vecdot", x1, x2)
    cdef const View* a = &(<Tensor>x1)._view
    cdef const View* b = &(<Tensor>x2)._view
    cdef int left = parse_axis("vecdot", axis, a.ndim)
    cdef int right = parse_axis("vecdot", axis, b.ndim)
    cdef Labels labels
    cdef Tensor result
    labels.count = max(a.ndim, b.ndim)
    labels.kept = labels.a[left] = labels.b[right] = labels.count - 1
    label_free_axes(labels.a, a.ndim, <uint64_t>1 << left, labels.count - a.ndim)
    label_free_axes(labels.b, b.ndim, <uint64_t>1 << right, labels.count - b.ndim)
    check_bond("vecdot", a, left, b, right)
    check_batches("vecdot", a, b, &labels)
    if not is_complex(a.dtype):
        result = product("vecdot", x1, x2, &labels)
    elif size_of(a) <= size_of(b):
        result = product("vecdot", x1.conj(), x2, &labels)
    else:
        # Conjugating the smaller operand and the result spares a copy of the larger.
        result = product("vecdot", x1, x2.conj() if is_complex(b.dtype) else x2, &labels).conj()
    return deliver("vecdot", scalar_if_0d(result), out)
