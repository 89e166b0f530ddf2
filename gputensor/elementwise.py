"""The elementwise functions that are not ufuncs."""

from typing import overload

import numpy as np

from gputensor._ops.elementwise import operation
from gputensor._ops.transfer import operand, operands
from gputensor._tensor import Tensor
from gputensor._typing import TensorLike
from gputensor.ufuncs import isfinite, isnan, maximum, minimum

__all__ = ["allclose", "array_equal", "clip", "isclose", "where"]

_WHERE = operation("where")
_CLIP = operation("clip")


@overload
def where(condition: TensorLike, /) -> tuple[Tensor, ...]: ...
@overload
def where(condition: TensorLike, x: TensorLike, y: TensorLike, /) -> Tensor: ...
def where(condition: TensorLike, /, *choices: TensorLike) -> Tensor | tuple[Tensor, ...]:
    """Return `x` where `condition` is nonzero and `y` elsewhere, all broadcast together.

    With the condition alone, this is `nonzero`, which synchronises.
    """
    if not choices:
        return operand("where", condition).nonzero()
    if len(choices) != 2:
        raise ValueError("where: give both x and y, or neither")
    x, y = choices
    if isinstance(condition, Tensor):
        return _WHERE(condition.astype(bool, copy=False), x, y)
    return _WHERE(np.asarray(condition, bool), x, y)


def clip(
    a: TensorLike,
    a_min: TensorLike | None = None,
    a_max: TensorLike | None = None,
    out: Tensor | None = None,
    *,
    min: TensorLike | None = None,
    max: TensorLike | None = None,
) -> Tensor:
    """Return `a` limited to an interval. A bound of None means no limit."""
    if (a_min is not None and min is not None) or (a_max is not None and max is not None):
        raise ValueError("clip: a bound is given twice, as a_min or a_max and as min or max")
    low = min if a_min is None else a_min
    high = max if a_max is None else a_max
    a = operand("clip", a)
    if a.dtype.kind in "iu":
        # A Python integer outside the dtype's range limits nothing.
        low = None if type(low) is int and low <= np.iinfo(a.dtype).min else low
        high = None if type(high) is int and high >= np.iinfo(a.dtype).max else high
    if high is None:
        return maximum(a, a if low is None else low, out=out)
    return minimum(a, high, out=out) if low is None else _CLIP(a, low, high, out=out)


def isclose(
    a: TensorLike, b: TensorLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Return where ``abs(a - b) <= atol + rtol * abs(b)``, or both are the same infinity."""
    x, y = operands("isclose", (a, b))
    if y.dtype.kind in "biu":
        y = y.astype(float)
    close = ((abs(x - y) <= atol + rtol * abs(y)) & isfinite(y)) | (x == y)
    return close | (isnan(x) & isnan(y)) if equal_nan else close


def allclose(
    a: TensorLike, b: TensorLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Return whether `isclose` holds everywhere. Synchronises."""
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a1: TensorLike, a2: TensorLike, equal_nan: bool = False) -> bool:
    """Return whether two tensors have the same shape and elements. Synchronises."""
    x, y = operands("array_equal", (a1, a2))
    if x.shape != y.shape:
        return False
    return bool(((x == y) | (isnan(x) & isnan(y)) if equal_nan else x == y).all())
