"""The products and diagonals that the Array API standard also puts under `linalg`."""

from typing import SupportsIndex

from gputensor._core.dtypes import promote_types
from gputensor._core.layout import normalize_axis
from gputensor._ops import products, reductions
from gputensor._ops.elementwise import operation
from gputensor._ops.products import matmul, tensordot, vecdot
from gputensor._ops.transfer import operand, operands
from gputensor._ops.views import matrix_transpose, moveaxis
from gputensor._tensor import Tensor
from gputensor._typing import DTypeLike, TensorLike

__all__ = [
    "cross",
    "diagonal",
    "matmul",
    "matrix_transpose",
    "outer",
    "tensordot",
    "trace",
    "vecdot",
]

_CROSS = operation("cross")


def cross(x1: TensorLike, x2: TensorLike, /, *, axis: SupportsIndex = -1) -> Tensor:
    """Return the cross products of vectors of three elements along `axis`, broadcast."""
    a, b = operands("cross", (x1, x2))
    moves = type(axis) is not int or axis != -1 or not (a.ndim and b.ndim)
    if moves:
        a, b = (moveaxis(x, normalize_axis("cross", axis, x.ndim), -1) for x in (a, b))
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise ValueError(f"cross: the vectors have {a.shape[-1]} and {b.shape[-1]} elements, not 3")
    dtype = promote_types(a.dtype, b.dtype)
    if dtype.kind == "b":
        raise TypeError("cross: not defined for bool and bool")
    wide = "int64" if dtype.kind in "iu" else "float32" if dtype.itemsize == 2 else dtype
    result = _CROSS(a.astype(wide, copy=False), b.astype(wide, copy=False))
    result = result.astype(dtype, "C", copy=False)
    return moveaxis(result, -1, axis) if moves else result


def diagonal(x: TensorLike, /, *, offset: SupportsIndex = 0) -> Tensor:
    """Return a read-only view of a diagonal of the last two axes."""
    return operand("diagonal", x).diagonal(offset, -2, -1)


def trace(x: TensorLike, /, *, offset: SupportsIndex = 0, dtype: DTypeLike | None = None) -> Tensor:
    """Return the sum along a diagonal of the last two axes."""
    return reductions.trace(x, offset, -2, -1, dtype)


def outer(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return the outer product of two vectors."""
    a, b = operands("outer", (x1, x2))
    if a.ndim != 1 or b.ndim != 1:
        raise ValueError(f"outer: expected two vectors, got shapes {a.shape} and {b.shape}")
    return products.outer(a, b)
