"""The elementwise functions that are not ufuncs."""

import functools
import operator
from typing import SupportsIndex, overload

import numpy as np

from gputensor._core.layout import common_shape, normalize_axis
from gputensor._ops.copies import write_out
from gputensor._ops.elementwise import divide_with_remainder, operation
from gputensor._ops.regions import is_writable
from gputensor._ops.tape import recording
from gputensor._ops.transfer import operand, operands
from gputensor._tensor import Tensor
from gputensor._typing import TensorLike
from gputensor.dtypes import finfo, result_type
from gputensor.joining import concatenate
from gputensor.shaping import broadcast_to
from gputensor.ufuncs import (
    arctan2,
    isfinite,
    isnan,
    maximum,
    minimum,
    rint,
)

__all__ = [
    "allclose",
    "angle",
    "around",
    "array_equal",
    "clip",
    "diff",
    "divmod",
    "isclose",
    "nan_to_num",
    "round",
    "where",
]

_WHERE = operation("where")
_CLIP = operation("clip")
_ANGLE = operation("angle")
_NAN_TO_NUM = operation("nan_to_num")
_CLOSE = operation("close")
_TOLERANCE = operation("tolerance")
_WITHIN = operation("within")


@overload
def where(condition: TensorLike, /) -> tuple[Tensor, ...]: ...
@overload
def where(condition: TensorLike, x: TensorLike, y: TensorLike, /) -> Tensor: ...
def where(
    condition: TensorLike, x: TensorLike | None = None, y: TensorLike | None = None, /
) -> Tensor | tuple[Tensor, ...]:
    """Return `x` where `condition` is nonzero and `y` elsewhere, all broadcast together.

    With the condition alone, this is `nonzero`, which synchronises.
    """
    if x is None and y is None:
        return operand("where", condition).nonzero()
    if x is None or y is None:
        raise ValueError("where: give both x and y, or neither")
    if isinstance(condition, Tensor):
        return _WHERE(condition.astype(bool, copy=False), x, y)
    return _WHERE(np.asarray(condition, bool), x, y)


def clip(
    a: TensorLike,
    min: TensorLike | None = None,
    max: TensorLike | None = None,
    out: Tensor | None = None,
    *,
    a_min: TensorLike | None = None,
    a_max: TensorLike | None = None,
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
    if x.shape != y.shape:
        common_shape("isclose", (x.shape, y.shape))  # for an error under this name
    # A Python number takes the precision of the other operand.
    if type(b) in (int, float, complex):
        y = y.astype(result_type(x, b, 1.0), copy=False)
    elif type(a) in (int, float, complex):
        x = x.astype(result_type(y, a, 1.0), copy=False)
    if y.dtype.kind in "biu":
        y = y.astype(float)
    # `_CLOSE` finds the tolerance in the precision of the difference, and NumPy in that of `b`.
    if x.dtype == y.dtype and y.itemsize > 2 and {type(rtol), type(atol)} <= {int, float}:
        return _CLOSE(x, y, rtol, atol, bool(equal_nan))
    with recording(None):  # a comparison has no gradient
        limit = _TOLERANCE(y, rtol, atol)
        if y.itemsize == 2:  # the limit is rounded to a half, so the difference must be too
            close = ((abs(x - y) <= limit) & isfinite(y)) | (x == y)
        else:
            close = _WITHIN(x, y, limit)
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


def _round_real(x: Tensor, decimals: int) -> Tensor:
    wide = x if x.dtype.kind == "f" and x.itemsize > 2 else x.astype(float)
    # A scale beyond float32 would overflow. One beyond float64 is applied in two halves.
    wide = wide.astype(float, copy=False) if abs(decimals) > 38 else wide
    digits = min(abs(decimals), 600)
    scales = [10.0**digits] if digits <= 308 else [10.0 ** (digits - 300), 1e300]
    there, back = (operator.mul, operator.truediv)[:: 1 if decimals > 0 else -1]
    rounded = rint(functools.reduce(there, scales, wide))
    result: Tensor = functools.reduce(back, scales, rounded)
    if decimals > 0:  # what overflows when scaled has no such digits
        result = where(isfinite(rounded), result, wide)
    return result.astype(x.dtype, copy=False)


def _round_integers(x: Tensor, digits: int) -> Tensor:
    """Exactly, where NumPy passes through float64."""
    wide = x.astype("uint64" if x.dtype.kind == "u" else "int64", copy=False)
    unit = 10 ** min(digits, 20)
    if unit > np.iinfo(wide.dtype).max:
        return x * 0
    quotient, rest = divmod(wide, unit)
    upwards = rest + (quotient & 1) > unit // 2
    rounded: Tensor = (quotient + upwards) * unit
    return rounded.astype(x.dtype, copy=False)


def round(a: TensorLike, decimals: SupportsIndex = 0, out: Tensor | None = None) -> Tensor:
    """Return `a` rounded to `decimals` digits after the point, with ties going to even."""
    a = operand("round", a)
    decimals = operator.index(decimals)
    if a.dtype.kind in "iu":
        result = _round_integers(a, -decimals) if decimals < 0 else +a
    elif decimals == 0:
        return rint(a, out=out)
    elif a.dtype.kind == "c":
        result = a.copy("K")
        result.real, result.imag = _round_real(a.real, decimals), _round_real(a.imag, decimals)
    else:
        result = _round_real(a, decimals)
    return write_out("round", result, out)


around = round


def divmod(x1: TensorLike, x2: TensorLike, /) -> tuple[Tensor, Tensor]:
    """Return ``x1 // x2`` and ``x1 % x2``."""
    return divide_with_remainder(x1, x2)


def angle(z: TensorLike, deg: bool = False) -> Tensor:
    """Return the argument of each complex number, in (-π, π] or in degrees."""
    z = operand("angle", z)
    radians = _ANGLE(z) if z.dtype.kind == "c" else arctan2(0, z)
    return radians * (180 / np.pi) if deg else radians


def nan_to_num(
    x: TensorLike,
    copy: bool = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor:
    """Replace NaN by `nan`, and infinities by the given numbers or the largest finite ones.

    The result is a copy, or with ``copy=False`` `x` itself.
    """
    x = operand("nan_to_num", x)
    if x.dtype.kind in "biu":
        return x.copy("K") if copy else x
    largest = finfo(x).max
    highest = largest if posinf is None else float(posinf)
    lowest = -largest if neginf is None else float(neginf)
    is_scalar = x.ndim == 0 and not is_writable(x)
    return _NAN_TO_NUM(x, float(nan), highest, lowest, out=None if copy or is_scalar else x)


def diff(
    a: TensorLike,
    n: SupportsIndex = 1,
    axis: SupportsIndex = -1,
    prepend: TensorLike | None = None,
    append: TensorLike | None = None,
) -> Tensor:
    """Return the differences between neighbours along an axis, taken `n` times.

    `prepend` and `append` are joined to the ends first. With ``n=0`` the result is `a` itself.
    """
    a = operand("diff", a)
    order = operator.index(n)
    if order == 0:
        return a
    if order < 0 or a.ndim == 0:
        raise ValueError(f"diff: shape {a.shape} has no differences of order {n}")
    k = normalize_axis("diff", axis, a.ndim)
    if prepend is not None or append is not None:
        pieces = operands("diff", [piece for piece in (prepend, a, append) if piece is not None])
        slab = (*a.shape[:k], 1, *a.shape[k + 1 :])
        a = concatenate([piece if piece.ndim else broadcast_to(piece, slab) for piece in pieces], k)
    before = (slice(None),) * k
    difference = operator.ne if a.dtype.kind == "b" else operator.sub
    for _ in range(min(order, max(a.shape[k], 1))):
        a = difference(a[*before, 1:], a[*before, :-1])
    return a
