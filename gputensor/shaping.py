"""Views that rearrange, split and stretch axes."""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np

from gputensor._core.layout import common_shape, normalize_axes, normalize_axis
from gputensor._ops import views
from gputensor._ops.transfer import operand, operands
from gputensor._ops.views import expand_dims, flip, matrix_transpose, moveaxis, squeeze, swapaxes
from gputensor._tensor import Tensor
from gputensor._typing import Axes, Order, Shape, TensorLike

__all__ = [
    "array_split",
    "atleast_1d",
    "atleast_2d",
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "diagonal",
    "expand_dims",
    "flip",
    "imag",
    "matrix_transpose",
    "may_share_memory",
    "moveaxis",
    "ndim",
    "permute_dims",
    "ravel",
    "real",
    "reshape",
    "shape",
    "shares_memory",
    "size",
    "split",
    "squeeze",
    "swapaxes",
    "transpose",
    "unstack",
]


def shape(a: TensorLike) -> tuple[int, ...]:
    """Return the extent of each axis."""
    return a.shape if type(a) is Tensor else np.shape(a)


def ndim(a: TensorLike) -> int:
    """Return the number of axes."""
    return a.ndim if type(a) is Tensor else np.ndim(a)


def size(a: TensorLike, axis: Axes | None = None) -> int:
    """Return the number of elements, or the product of the extents of some axes."""
    if axis is None:
        return a.size if type(a) is Tensor else math.prod(np.shape(a))
    extents = shape(a)
    return math.prod(extents[k] for k in normalize_axes("size", axis, len(extents)))


def transpose(a: TensorLike, axes: Axes | None = None) -> Tensor:
    """Return a view whose axis ``k`` is axis ``axes[k]`` of `a`; by default they are reversed."""
    return operand("transpose", a).permute(axes)


permute_dims = transpose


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
    common = common_shape("broadcast_arrays", [tensor.shape for tensor in tensors])
    return tuple([t if t.shape == common else views.broadcast_to(t, common) for t in tensors])


def _addresses(a: TensorLike) -> Any:
    return views.addresses_only(a) if type(a) is Tensor else a


def may_share_memory(a: TensorLike, b: TensorLike, /) -> bool:
    """Return whether the address ranges of two tensors or NumPy arrays overlap."""
    if type(a) is Tensor and type(b) is Tensor:
        return views.may_share_memory(a, b)
    return np.may_share_memory(_addresses(a), _addresses(b))


def shares_memory(a: TensorLike, b: TensorLike, /) -> bool:
    """Return whether some element of `a` lies on the same bytes as one of `b`."""
    return np.shares_memory(_addresses(a), _addresses(b))


def _at_least(operation: str, rank: int, arrays: Sequence[TensorLike]) -> Any:
    tensors = tuple(
        t if t.ndim >= rank else t.reshape((1,) * (rank - t.ndim) + t.shape)
        for t in operands(operation, arrays)
    )
    return tensors[0] if len(tensors) == 1 else tensors


def atleast_1d(*arys: TensorLike) -> Any:
    """Return a view with at least one axis, or a tuple of them for several tensors."""
    return _at_least("atleast_1d", 1, arys)


def atleast_2d(*arys: TensorLike) -> Any:
    """Return a view with at least two axes, new ones first, or a tuple for several tensors."""
    return _at_least("atleast_2d", 2, arys)


def unstack(x: TensorLike, /, *, axis: SupportsIndex = 0) -> tuple[Tensor, ...]:
    """Return a view of each position along an axis; the elements of a vector are copied."""
    x = operand("unstack", x)
    if x.ndim == 0:
        raise ValueError("unstack: a 0-d tensor has no axis to be taken apart along")
    return tuple(moveaxis(x, normalize_axis("unstack", axis, x.ndim), 0))


def _split(
    operation: str, ary: TensorLike, sections: Any, axis: SupportsIndex, equal: bool
) -> list[Tensor]:
    ary = operand(operation, ary)
    k = normalize_axis(operation, axis, ary.ndim)
    if type(sections) is int or not ndim(sections):
        count = operator.index(sections)
        if count <= 0 or (equal and ary.shape[k] % count):
            raise ValueError(f"{operation}: extent {ary.shape[k]} does not split into {count}")
        each, longer = divmod(ary.shape[k], count)
        cuts = list(itertools.accumulate([each + 1] * longer + [each] * (count - longer - 1)))
    else:
        cuts = sections.tolist() if type(sections) is Tensor else list(sections)
    before = (slice(None),) * k
    return [ary[*before, start:stop] for start, stop in itertools.pairwise([0, *cuts, None])]


def split(ary: TensorLike, indices_or_sections: Axes, axis: SupportsIndex = 0) -> list[Tensor]:
    """Return views of so many equal parts of an axis, or of its parts between given positions."""
    return _split("split", ary, indices_or_sections, axis, equal=True)


def array_split(
    ary: TensorLike, indices_or_sections: Axes, axis: SupportsIndex = 0
) -> list[Tensor]:
    """`split`, but where the parts cannot be equal the first ones are longer by one."""
    return _split("array_split", ary, indices_or_sections, axis, equal=False)
