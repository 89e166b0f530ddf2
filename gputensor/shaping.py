"""Rearranging axes, mostly as views, and joining tensors."""

import functools
from collections.abc import Iterable
from typing import SupportsIndex

import numpy as np

from gputensor._core.dtypes import can_cast, promote_types
from gputensor._core.layout import common_shape, normalize_axes, normalize_axis
from gputensor._ops import views
from gputensor._ops.copies import new_like, write, write_out
from gputensor._ops.transfer import operand, operands
from gputensor._tensor import Tensor
from gputensor._typing import Axes, DTypeLike, Order, Shape, TensorLike

__all__ = [
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "concat",
    "concatenate",
    "diagonal",
    "expand_dims",
    "flip",
    "imag",
    "matrix_transpose",
    "may_share_memory",
    "moveaxis",
    "permute_dims",
    "ravel",
    "real",
    "reshape",
    "shares_memory",
    "squeeze",
    "stack",
    "swapaxes",
    "transpose",
]


def transpose(a: TensorLike, axes: Axes | None = None) -> Tensor:
    """Return a view whose axis ``k`` is axis ``axes[k]`` of `a`; by default they are reversed."""
    return operand("transpose", a).permute(axes)


permute_dims = transpose


def swapaxes(a: TensorLike, axis1: SupportsIndex, axis2: SupportsIndex) -> Tensor:
    """Return a view with two axes exchanged."""
    a = operand("swapaxes", a)
    axes = list(range(a.ndim))
    first = normalize_axis("swapaxes", axis1, a.ndim)
    second = normalize_axis("swapaxes", axis2, a.ndim)
    axes[first], axes[second] = second, first
    return a.permute(axes)


def matrix_transpose(x: TensorLike, /) -> Tensor:
    """Return a view with the last two axes exchanged."""
    x = operand("matrix_transpose", x)
    if x.ndim < 2:
        raise ValueError(f"matrix_transpose: shape {x.shape} has fewer than two axes")
    return x.permute(*range(x.ndim - 2), -1, -2)


def moveaxis(a: TensorLike, source: Axes, destination: Axes) -> Tensor:
    """Return a view with the `source` axes at `destination`, and the others in their order."""
    a = operand("moveaxis", a)
    moved = normalize_axes("moveaxis", source, a.ndim)
    places = normalize_axes("moveaxis", destination, a.ndim)
    if len(moved) != len(places):
        raise ValueError(f"moveaxis: source {source} and destination {destination} differ in size")
    axes = [axis for axis in range(a.ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        axes.insert(place, axis)
    return a.permute(axes)


def reshape(
    a: TensorLike, /, shape: Shape, order: Order = "C", *, copy: bool | None = None
) -> Tensor:
    """Return the elements in a new shape: a view if the strides allow it, else a copy.

    One extent may be -1. ``copy=True`` always copies, and ``copy=False`` raises rather than copy.
    """
    return operand("reshape", a).reshape(shape, order=order, copy=copy)


def ravel(a: TensorLike, order: Order = "C") -> Tensor:
    """Return the elements along one contiguous axis: a view if they already are."""
    return operand("ravel", a).ravel(order)


def squeeze(a: TensorLike, axis: Axes | None = None) -> Tensor:
    """Return a view without the given axes of extent 1, or without all of them."""
    a = operand("squeeze", a)
    shape = a.shape
    if axis is None:
        return a.reshape([extent for extent in shape if extent != 1])
    dropped = normalize_axes("squeeze", axis, a.ndim)
    if any(shape[k] != 1 for k in dropped):
        raise ValueError(f"squeeze: axis {axis} of shape {shape} does not have extent 1")
    return a.reshape([extent for k, extent in enumerate(shape) if k not in dropped])


def expand_dims(a: TensorLike, axis: Axes = 0) -> Tensor:
    """Return a view with new axes of extent 1, at these positions of the result."""
    a = operand("expand_dims", a)
    shape = list(a.shape)
    ndim = a.ndim + (len(axis) if isinstance(axis, tuple | list) else 1)
    for position in sorted(normalize_axes("expand_dims", axis, ndim)):
        shape.insert(position, 1)
    return a.reshape(shape)


def flip(m: TensorLike, axis: Axes | None = None) -> Tensor:
    """Return a view that is reversed along the given axes, or along all."""
    m = operand("flip", m)
    flipped = range(m.ndim) if axis is None else normalize_axes("flip", axis, m.ndim)
    return m[tuple(slice(None, None, -1 if k in flipped else 1) for k in range(m.ndim))]


def diagonal(
    a: TensorLike, offset: SupportsIndex = 0, axis1: SupportsIndex = 0, axis2: SupportsIndex = 1
) -> Tensor:
    """Return a read-only view of the elements ``[i, i + offset]`` of two axes, as the last axis."""
    return operand("diagonal", a).diagonal(offset, axis1, axis2)


def real(val: TensorLike) -> Tensor:
    """Return a view of the real part."""
    return operand("real", val).real


def imag(val: TensorLike) -> Tensor:
    """Return a view of the imaginary part; read-only zeros for a real tensor."""
    return operand("imag", val).imag


def broadcast_shapes(*shapes: Shape) -> tuple[int, ...]:
    """Return the shape that these shapes broadcast to."""
    return common_shape("broadcast_shapes", shapes)


def broadcast_to(array: TensorLike, shape: Shape) -> Tensor:
    """Return a read-only view that repeats `array` to fill `shape`."""
    return views.broadcast_to(operand("broadcast_to", array), shape)


def broadcast_arrays(*args: TensorLike) -> tuple[Tensor, ...]:
    """Return the tensors in their common shape, as read-only views where they need stretching."""
    tensors = operands("broadcast_arrays", args)
    shape = common_shape("broadcast_arrays", [tensor.shape for tensor in tensors])
    return tuple(t if t.shape == shape else views.broadcast_to(t, shape) for t in tensors)


def may_share_memory(a: Tensor, b: Tensor, /) -> bool:
    """Return whether the address ranges of two tensors overlap."""
    return views.may_share_memory(a, b)


def shares_memory(a: Tensor, b: Tensor, /) -> bool:
    """Return whether some element of `a` lies on the same bytes as one of `b`."""
    return np.shares_memory(views.addresses_only(a), views.addresses_only(b))


def _join(
    operation: str, tensors: list[Tensor], axis: SupportsIndex, dtype: DTypeLike | None
) -> Tensor:
    if not tensors:
        raise ValueError(f"{operation}: there are no tensors to join")
    first = tensors[0].shape
    if not first:
        raise ValueError(f"{operation}: 0-d tensors have no axis to be joined along")
    k = normalize_axis(operation, axis, len(first))
    for tensor in tensors:
        shape = tensor.shape
        if len(shape) != len(first) or shape[:k] != first[:k] or shape[k + 1 :] != first[k + 1 :]:
            raise ValueError(f"{operation}: shapes {first} and {shape} differ off axis {k}")
        if dtype is not None and not can_cast(tensor.dtype, dtype, "same_kind"):
            raise TypeError(f"{operation}: {tensor.dtype} cannot be cast to {np.dtype(dtype)}")
    if dtype is None:
        dtypes = sorted({tensor.dtype for tensor in tensors}, key=lambda d: d.kind in "biu")
        dtype = functools.reduce(promote_types, dtypes)
    extents = [tensor.shape[k] for tensor in tensors]
    result = new_like(operation, (*first[:k], sum(extents), *first[k + 1 :]), dtype, tensors)
    before = (slice(None),) * k
    start = 0
    for tensor, extent in zip(tensors, extents, strict=True):
        write(operation, result[*before, start : start + extent], tensor)
        start += extent
    return result


def concatenate(
    arrays: Iterable[TensorLike],
    /,
    axis: SupportsIndex | None = 0,
    out: Tensor | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Join tensors along an axis that they have, or flattened if `axis` is None. Copies."""
    tensors = operands("concatenate", arrays)
    if axis is None:
        tensors, axis = [tensor.reshape(-1) for tensor in tensors], 0
    return write_out("concatenate", _join("concatenate", tensors, axis, dtype), out)


concat = concatenate


def stack(
    arrays: Iterable[TensorLike],
    axis: SupportsIndex = 0,
    out: Tensor | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Join tensors of one shape along a new axis. Copies."""
    tensors = operands("stack", arrays)
    shapes = {tensor.shape for tensor in tensors}
    if len(shapes) != 1:
        raise ValueError(f"stack: expected tensors of one shape, got {sorted(shapes)}")
    shape = list(shapes.pop())
    shape.insert(normalize_axis("stack", axis, len(shape) + 1), 1)
    slabs = [tensor.reshape(shape, copy=False) for tensor in tensors]
    return write_out("stack", _join("stack", slabs, axis, dtype), out)
