"""New tensors with a given shape and contents."""

import operator
from typing import SupportsIndex

import numpy as np

from gputensor._ops.copies import new_tensor, triangle_mask, write, write_diagonal
from gputensor._ops.elementwise import Operation
from gputensor._ops.elementwise import operation as elementwise
from gputensor._ops.transfer import operand
from gputensor._tensor import Tensor
from gputensor._typing import DTypeLike, Order, Shape, TensorLike
from gputensor.elementwise import where

__all__ = [
    "diag",
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "identity",
    "ones",
    "ones_like",
    "tri",
    "tril",
    "triu",
    "zeros",
    "zeros_like",
]

_TRIL = elementwise("tril")
_TRIU = elementwise("triu")


def empty(
    shape: Shape, dtype: DTypeLike | None = None, order: Order = "C", *, device: str | None = None
) -> Tensor:
    """Return an uninitialised tensor, float64 by default."""
    return new_tensor("empty", shape, dtype, order, device)


def zeros(
    shape: Shape, dtype: DTypeLike | None = None, order: Order = "C", *, device: str | None = None
) -> Tensor:
    """Return a tensor of zeros, float64 by default."""
    return new_tensor("zeros", shape, dtype, order, device, None, 0)


def ones(
    shape: Shape, dtype: DTypeLike | None = None, order: Order = "C", *, device: str | None = None
) -> Tensor:
    """Return a tensor of ones, float64 by default."""
    return new_tensor("ones", shape, dtype, order, device, None, 1)


def full(
    shape: Shape,
    fill_value: TensorLike,
    dtype: DTypeLike | None = None,
    order: Order = "C",
    *,
    device: str | None = None,
) -> Tensor:
    """Return a tensor filled with `fill_value`, whose dtype and device are the defaults."""
    if type(fill_value) is float:
        return new_tensor("full", shape, dtype, order, device, None, fill_value)
    if isinstance(fill_value, Tensor):
        fill_value = fill_value.to(device := device or fill_value.device)
    if dtype is None:
        dtype = (fill_value if isinstance(fill_value, Tensor) else np.asarray(fill_value)).dtype
    result = new_tensor("full", shape, dtype, order, device)
    write("full", result, fill_value)
    return result


def _like(
    operation: str,
    prototype: TensorLike,
    dtype: DTypeLike | None,
    order: Order,
    shape: Shape | None,
    device: str | None,
    number: int | None = None,
) -> Tensor:
    model = operand(operation, prototype)
    shape = model.shape if shape is None else shape
    dtype = model.dtype if dtype is None else dtype
    return new_tensor(operation, shape, dtype, order, device or model.device, model, number)


def empty_like(
    prototype: TensorLike,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    *,
    shape: Shape | None = None,
    device: str | None = None,
) -> Tensor:
    """Return an uninitialised tensor with the shape, dtype, order and device of another."""
    return _like("empty_like", prototype, dtype, order, shape, device)


def zeros_like(
    a: TensorLike,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    *,
    shape: Shape | None = None,
    device: str | None = None,
) -> Tensor:
    """Return zeros with the shape, dtype, order and device of `a`."""
    return _like("zeros_like", a, dtype, order, shape, device, 0)


def ones_like(
    a: TensorLike,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    *,
    shape: Shape | None = None,
    device: str | None = None,
) -> Tensor:
    """Return ones with the shape, dtype, order and device of `a`."""
    return _like("ones_like", a, dtype, order, shape, device, 1)


def full_like(
    a: TensorLike,
    fill_value: TensorLike,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    *,
    shape: Shape | None = None,
    device: str | None = None,
) -> Tensor:
    """Return `fill_value` with the shape, dtype, order and device of `a`."""
    result = _like("full_like", a, dtype, order, shape, device)
    write("full_like", result, fill_value)
    return result


def eye(
    N: SupportsIndex,
    M: SupportsIndex | None = None,
    k: SupportsIndex = 0,
    dtype: DTypeLike | None = None,
    order: Order = "C",
    *,
    device: str | None = None,
) -> Tensor:
    """Return an N × M matrix with ones on diagonal `k` and zeros elsewhere."""
    result = new_tensor("eye", (N, N if M is None else M), dtype, order, device, None, 0)
    write_diagonal(result, k, 1)
    return result


def identity(
    n: SupportsIndex, dtype: DTypeLike | None = None, *, device: str | None = None
) -> Tensor:
    """Return the n × n identity matrix."""
    return eye(n, dtype=dtype, device=device)


def diag(v: TensorLike, k: SupportsIndex = 0) -> Tensor:
    """Return a matrix's diagonal `k` as a read-only view, or a new matrix with a vector there."""
    v = operand("diag", v)
    if v.ndim == 2:
        return v.diagonal(k)
    if v.ndim != 1:
        raise ValueError(f"diag: expected a vector or a matrix, got shape {v.shape}")
    side = v.size + abs(operator.index(k))
    result = zeros((side, side), v.dtype, device=v.device)
    write_diagonal(result, k, v)
    return result


def tri(
    N: SupportsIndex,
    M: SupportsIndex | None = None,
    k: SupportsIndex = 0,
    dtype: DTypeLike | None = None,
    *,
    device: str | None = None,
) -> Tensor:
    """Return an N × M matrix with ones on and below diagonal `k` and zeros above it."""
    mask = triangle_mask("tri", (N, N if M is None else M), k, False, device)
    return mask.astype(float if dtype is None else dtype, "C")


def _triangle(side: Operation, m: TensorLike, k: SupportsIndex) -> Tensor:
    m = operand(side.name, m)
    if m.ndim == 0:
        raise ValueError(f"{side.name}: expected a matrix, got a 0-d tensor")
    rows, columns = m.shape[-2:] if m.ndim > 1 else m.shape * 2
    if m.ndim > 1 and m.is_contiguous:
        return side(m, max(-rows, min(operator.index(k), columns)))
    # Selecting by a mask gives NumPy's memory order, and transposes in tiles.
    return where(triangle_mask(side.name, (rows, columns), k, side is _TRIU, m.device), m, False)


def tril(m: TensorLike, k: SupportsIndex = 0) -> Tensor:
    """Return a copy of a matrix, or a stack of them, with zeros above diagonal `k`."""
    return _triangle(_TRIL, m, k)


def triu(m: TensorLike, k: SupportsIndex = 0) -> Tensor:
    """Return a copy of a matrix, or a stack of them, with zeros below diagonal `k`."""
    return _triangle(_TRIU, m, k)
