"""Pairwise contraction on the host, as one call of NumPy's matmul."""

from libc.stdint cimport int64_t
from libc.stdlib cimport llabs

from gputensor._core.dtypes cimport DT_FLOAT32, is_half, real_dtype
from gputensor._core.layout cimport MAX_RANK, share_elements
from gputensor._cpu.arrays cimport as_array

import numpy as np

cdef enum:
    # Single precision sums at most this many terms in one call, which may use one accumulator.
    SINGLE_PRECISION_TERMS = 1 << 16
    # Products with a shorter side than this are slower in a loop than copied into one.
    SHORTEST_LOOPED_SIDE = 16


cdef struct Group:
    int rank
    int axes[MAX_RANK]  # slowest first
    int64_t size


cdef void insert(Group* group, int axis, const View* leader) noexcept:
    """Add an axis, keeping the group in the memory order of `leader`."""
    cdef int place = group.rank
    while place and llabs(leader.strides[group.axes[place - 1]]) < llabs(leader.strides[axis]):
        group.axes[place] = group.axes[place - 1]
        place -= 1
    group.axes[place] = axis
    group.rank += 1
    group.size *= leader.shape[axis]


cdef int unmerged_axes(const Group* group, const View* view) noexcept:
    """How many leading axes of a group do not merge with its last."""
    cdef int place, fast
    for place in range(group.rank - 1, 0, -1):
        fast = group.axes[place]
        if view.strides[group.axes[place - 1]] != view.strides[fast] * view.shape[fast]:
            return place
    return 0


cdef void loop_over_gaps(Group* group, Group* batch, const View* out) noexcept:
    """Move to the batch those free axes that would otherwise force a copy of the result."""
    cdef int moved = unmerged_axes(group, out)
    cdef int64_t size = 1
    cdef int place
    for place in range(moved, group.rank):
        size *= out.shape[group.axes[place]]
    if moved == 0 or size < SHORTEST_LOOPED_SIDE:
        return
    for place in range(group.rank):
        if place < moved:
            insert(batch, group.axes[place], out)
        else:
            group.axes[place - moved] = group.axes[place]
    group.rank -= moved
    group.size = size


cdef object grouped(const View* view, const Group* batch, const Group* down, const Group* across):
    """An array with the axes of three groups in turn, leaving broadcast batch axes at extent 1."""
    cdef View arranged
    cdef const Group* groups[3]
    cdef const Group* group
    cdef int place, axis
    groups[0], groups[1], groups[2] = batch, down, across
    share_elements(&arranged, view)
    arranged.ndim = 0
    for group in groups:
        for place in range(group.rank):
            axis = group.axes[place]
            arranged.strides[arranged.ndim] = view.strides[axis]
            arranged.shape[arranged.ndim] = view.shape[axis]
            if group == batch and view.strides[axis] == 0:
                arranged.shape[arranged.ndim] = 1
            arranged.ndim += 1
    return as_array(&arranged)


cdef object matrices(object array, const Group* batch, const Group* down, const Group* across):
    """A `grouped` array as a stack of matrices, which is a view if it can be."""
    if down.rank == 1 and across.rank == 1:
        return array
    if batch.rank == 0:
        return array.reshape(down.size, across.size)
    return array.reshape(array.shape[:batch.rank] + (down.size, across.size))


def multiply_widened(left, right, out):
    """Multiply in at least single precision, and add up stretches of terms in double precision."""
    single = np.complex64 if out.dtype.kind == "c" else np.float32
    total = None
    for first in range(0, left.shape[-1], SINGLE_PRECISION_TERMS):
        stretch = slice(first, first + SINGLE_PRECISION_TERMS)
        part = np.matmul(
            left[..., stretch].astype(single, copy=False),
            right[..., stretch, :].astype(single, copy=False),
        )
        wide = np.promote_types(single, np.float64)
        total = part if total is None else np.add(total, part, dtype=wide)
    out[...] = total


# A GPU raises no floating-point warnings, so neither does this device.
cdef object quietly = np.errstate(all="ignore")
cdef object multiply = quietly(np.multiply)
cdef object matmul = quietly(np.matmul)
cdef object matmul_widened = quietly(multiply_widened)


cdef int contract(const View* out, const View* a, const View* b) except -1:
    cdef Group batch, rows, columns, terms
    cdef int axis
    batch.rank = rows.rank = columns.rank = terms.rank = 0
    batch.size = rows.size = columns.size = terms.size = 1
    for axis in range(out.ndim):
        if out.strides[axis] == 0 or out.shape[axis] == 1:
            continue
        if b.strides[axis] == 0:
            insert(&rows, axis, out)
        else:
            insert(&batch if a.strides[axis] else &columns, axis, out)
    for axis in range(out.ndim):
        if out.strides[axis] == 0 and out.shape[axis] > 1:
            insert(&terms, axis, a if rows.size >= columns.size else b)
    if terms.rank == 0:
        multiply(as_array(a), as_array(b), as_array(out))
        return 0

    loop_over_gaps(&rows, &batch, out)
    loop_over_gaps(&columns, &batch, out)
    left = matrices(grouped(a, &batch, &rows, &terms), &batch, &rows, &terms)
    right = matrices(grouped(b, &batch, &terms, &columns), &batch, &terms, &columns)
    target = grouped(out, &batch, &rows, &columns)
    cdef bint in_place = not (unmerged_axes(&rows, out) or unmerged_axes(&columns, out))
    if in_place:
        result = matrices(target, &batch, &rows, &columns)
    else:
        result = np.empty(target.shape[:batch.rank] + (rows.size, columns.size), target.dtype)
    cdef bint long_sum = real_dtype(out.dtype) == DT_FLOAT32 and terms.size > SINGLE_PRECISION_TERMS
    (matmul_widened if long_sum or is_half(out.dtype) else matmul)(left, right, result)
    if not in_place:
        target[...] = result.reshape(target.shape)
    return 0
