"""Vector and matrix norms. None overflows or underflows unless its result does."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from gputensor._core.layout import normalize_axes
from gputensor._ops import factor, reductions
from gputensor._ops.transfer import operand
from gputensor._tensor import Tensor
from gputensor._typing import TensorLike
from gputensor.elementwise import where
from gputensor.linalg import _drivers
from gputensor.linalg._matrices import MATRIX_AXES
from gputensor.shaping import moveaxis
from gputensor.ufuncs import isfinite

Order: TypeAlias = float | str | None
Axes: TypeAlias = int | Sequence[int] | None

MATRIX_ORDERS = (None, "fro", "f", "nuc", 1, -1, 2, -2, math.inf, -math.inf)


def _magnitudes(x: Tensor) -> Tensor:
    return abs(x.astype(np.float64) if x.dtype.kind in "biu" else x)


def _parsed(operation: str, axis: Axes, ndim: int) -> tuple[int, ...]:
    return tuple(range(ndim)) if axis is None else normalize_axes(operation, axis, ndim)


def _with_unit_axes(result: Tensor, x: Tensor, axes: tuple[int, ...]) -> Tensor:
    return result.reshape([1 if axis in axes else extent for axis, extent in enumerate(x.shape)])


def _vector_norm(
    operation: str, x: Tensor, order: Order, axes: tuple[int, ...], keepdims: bool
) -> Tensor:
    if isinstance(order, str):
        raise ValueError(f"{operation}: {order!r} is not an order for vectors")
    if order is None or order == 2 or (x.size == 0 and order >= 0):
        return reductions.norm(x, axes, keepdims)
    magnitudes = _magnitudes(x)
    if order == 0:
        return reductions.sum(magnitudes != 0, axis=axes, dtype=magnitudes.dtype, keepdims=keepdims)
    if order == 1:
        return reductions.sum(magnitudes, axis=axes, keepdims=keepdims)
    extreme = reductions.max if order > 0 else reductions.min
    if math.isinf(order):
        return extreme(magnitudes, axis=axes, keepdims=keepdims)

    # In units of the element that weighs most, no power exceeds one.
    wide = magnitudes.astype(np.promote_types(magnitudes.dtype, np.float32), copy=False)
    if x.size:
        heaviest = extreme(wide, axis=axes, keepdims=True)
        unit = where(isfinite(heaviest) & (heaviest > 0), heaviest, 1)
        total = reductions.sum((wide / unit) ** float(order), axis=axes, keepdims=True)
        # Only zeros have a total below one, and there the root would have an infinite gradient.
        result = where(total < 1, 1, total) ** (1 / float(order)) * heaviest
    else:
        result = reductions.sum(wide, axis=axes, keepdims=True) + math.inf
    # Summing over axes of extent 1 drops them, and makes a scalar of a 0-d result.
    return reductions.sum(result, axis=axes, keepdims=keepdims).astype(magnitudes.dtype, copy=False)


def _matrix_norm(
    operation: str, x: Tensor, order: Order, axes: tuple[int, ...], keepdims: bool
) -> Tensor:
    if order not in MATRIX_ORDERS:
        raise ValueError(f"{operation}: {order!r} is not an order for matrices")
    if order in (None, "fro", "f"):
        return reductions.norm(x, axes, keepdims)
    matrices = moveaxis(x, axes, MATRIX_AXES)
    if order in (2, -2, "nuc"):
        terms = _drivers.svdvals(operation, factor.as_matrices(operation, matrices))
    else:
        terms = reductions.sum(_magnitudes(matrices), axis=-2 if order in (1, -1) else -1)
    if order in (-1, -2, -math.inf):
        result = reductions.min(terms, axis=-1)
    elif order == "nuc" or terms.size == 0:
        result = reductions.sum(terms, axis=-1)
    else:
        result = reductions.max(terms, axis=-1)
    return _with_unit_axes(result, x, axes) if keepdims else result


def norm(x: TensorLike, ord: Order = None, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """A vector or matrix norm, as in NumPy. Only the orders that need an SVD synchronise.

    Parameters
    ----------
    x : tensor
    ord : float or {"fro", "nuc"}, optional
        See `vector_norm` and `matrix_norm`. The default is the root of the sum of squares.
    axis : int or pair of ints, optional
        One axis for a vector norm, two for a matrix norm. By default all axes, of which there
        must be one or two if `ord` is given.
    keepdims : bool
        Leave those axes in place with extent 1.
    """
    tensor = operand("norm", x)
    if ord is None and axis is None:
        return reductions.norm(tensor, None, keepdims)
    axes = _parsed("norm", axis, tensor.ndim)
    if len(axes) == 1:
        return _vector_norm("norm", tensor, ord, axes, keepdims)
    if len(axes) == 2:
        return _matrix_norm("norm", tensor, ord, axes, keepdims)
    raise ValueError(f"norm: needs one axis or two, got {axes} of shape {tensor.shape}")


def vector_norm(
    x: TensorLike, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """``sum(abs(x) ** ord) ** (1 / ord)`` over any axes, by default all. Does not synchronise.

    The order inf gives the largest magnitude, -inf the smallest, and 0 the count of nonzeros.
    """
    tensor = operand("vector_norm", x)
    axes = _parsed("vector_norm", axis, tensor.ndim)
    return _vector_norm("vector_norm", tensor, ord, axes, keepdims)


def matrix_norm(x: TensorLike, /, *, keepdims: bool = False, ord: Order = "fro") -> Tensor:
    """A norm of each matrix. Only the orders 2, -2 and "nuc" synchronise.

    Parameters
    ----------
    x : (..., m, n) tensor
    keepdims : bool
        Leave the last two axes in place with extent 1.
    ord : {"fro", "nuc", 1, 2, inf, -1, -2, -inf}
        The Frobenius norm; the sum of the singular values; the largest column sum, singular
        value or row sum; or, if negative, the smallest.
    """
    tensor = operand("matrix_norm", x)
    axes = _parsed("matrix_norm", MATRIX_AXES, tensor.ndim)
    return _matrix_norm("matrix_norm", tensor, ord, axes, keepdims)
