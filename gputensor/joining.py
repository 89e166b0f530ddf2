"""Copies that are put together from pieces: joined, tiled, rolled or padded."""

import math
import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex

import numpy as np

from gputensor._core.layout import normalize_axis
from gputensor._ops.copies import join, new_tensor, write
from gputensor._ops.transfer import operand, operands
from gputensor._ops.views import broadcast_to
from gputensor._tensor import Tensor
from gputensor._typing import Axes, DTypeLike, Shape, TensorLike

__all__ = [
    "append",
    "column_stack",
    "concat",
    "concatenate",
    "hstack",
    "pad",
    "roll",
    "stack",
    "tile",
    "vstack",
]

# Up to this size one fill of everything is quicker than a fill of each border.
_FILLED_WHOLE = 1 << 16


def concatenate(
    arrays: Iterable[TensorLike],
    /,
    axis: SupportsIndex | None = 0,
    out: Tensor | None = None,
    *,
    dtype: DTypeLike | None = None,
    casting: str = "same_kind",
) -> Tensor:
    """Join tensors along an axis that they have, or flattened if `axis` is None. Copies."""
    tensors = operands("concatenate", arrays)
    if axis is None:
        tensors, axis = [tensor.reshape(-1) for tensor in tensors], 0
    return join("concatenate", tensors, axis, out, dtype, casting)


concat = concatenate


def stack(
    arrays: Iterable[TensorLike],
    axis: SupportsIndex = 0,
    out: Tensor | None = None,
    *,
    dtype: DTypeLike | None = None,
    casting: str = "same_kind",
) -> Tensor:
    """Join tensors of one shape along a new axis. Copies."""
    return join("stack", operands("stack", arrays), axis, out, dtype, casting, new_axis=True)


def hstack(
    tup: Iterable[TensorLike], *, dtype: DTypeLike | None = None, casting: str = "same_kind"
) -> Tensor:
    """Join vectors end to end, or other tensors along their second axis. Copies."""
    tensors = [t if t.ndim else t.reshape(1) for t in operands("hstack", tup)]
    axis = 1 if tensors and tensors[0].ndim > 1 else 0
    return join("hstack", tensors, axis, None, dtype, casting)


def vstack(
    tup: Iterable[TensorLike], *, dtype: DTypeLike | None = None, casting: str = "same_kind"
) -> Tensor:
    """Join tensors along their first axis, taking a vector as a row. Copies."""
    tensors = [t if t.ndim > 1 else t.reshape(1, t.size) for t in operands("vstack", tup)]
    return join("vstack", tensors, 0, None, dtype, casting)


def column_stack(tup: Iterable[TensorLike]) -> Tensor:
    """Join tensors along their second axis, taking a vector as a column. Copies."""
    tensors = [t if t.ndim > 1 else t.reshape(t.size, 1) for t in operands("column_stack", tup)]
    return join("column_stack", tensors, 1)


def append(arr: TensorLike, values: TensorLike, axis: SupportsIndex | None = None) -> Tensor:
    """Return a copy of `arr` followed by `values`, both flattened if `axis` is None."""
    return concatenate((arr, values), axis)


def _integers(operation: str, what: str, values: Any) -> list[int]:
    try:
        is_one = type(values) is int or not (isinstance(values, tuple | list) or np.ndim(values))
        return [operator.index(value) for value in ((values,) if is_one else values)]
    except TypeError:
        raise TypeError(f"{operation}: {what} must be integers, not {values!r}") from None


def tile(A: TensorLike, reps: Shape) -> Tensor:
    """Return a copy that holds `A` ``reps[k]`` times along axis ``k``, counted from the last."""
    a = operand("tile", A)
    counts = _integers("tile", "reps", reps)
    if min(counts, default=0) < 0:
        raise ValueError(f"tile: reps {reps} has a negative count")
    extents = (1,) * (len(counts) - a.ndim) + a.shape
    counts = [1] * (a.ndim - len(counts)) + counts
    shape = [count * extent for count, extent in zip(counts, extents, strict=True)]
    if 0 in shape:
        return new_tensor("tile", shape, a.dtype, "C", a.device)
    # An axis for the copies goes before each axis. Extents of 1 are left out to keep the rank low.
    held, stretched = [], []
    for count, extent in zip(counts, extents, strict=True):
        for own, full in (1, count), (extent, extent):
            if full != 1:
                held.append(own)
                stretched.append(full)
    return broadcast_to(a.reshape(held), stretched).reshape(shape, copy=True)


def roll(a: TensorLike, shift: Axes, axis: Axes | None = None) -> Tensor:
    """Return a copy moved cyclically by `shift` along `axis`, or as if flattened."""
    a = operand("roll", a)
    if axis is None:
        return roll(a.reshape(-1), shift, 0).reshape(a.shape)
    shifts, axes = _integers("roll", "shift", shift), _integers("roll", "axis", axis)
    if len(shifts) == 1 or len(axes) == 1:
        shifts, axes = shifts * len(axes), axes * len(shifts)
    if len(shifts) != len(axes):
        raise ValueError(f"roll: shift {shift} and axis {axis} differ in length")
    totals = [0] * a.ndim
    for steps, k in zip(shifts, axes, strict=True):
        totals[normalize_axis("roll", k, a.ndim)] += steps
    result = a
    for k, (steps, extent) in enumerate(zip(totals, a.shape, strict=True)):
        if extent and (cut := -steps % extent):
            before = (slice(None),) * k
            result = join("roll", [result[*before, cut:], result[*before, :cut]], k)
    return a.copy("K") if result is a else result


def _pairs(what: str, values: Any, ndim: int) -> list[list[Any]]:
    """A value for before and one for after each axis."""
    pairs = np.empty((ndim, 2), object)
    try:
        pairs[...] = np.asarray(values, object)
    except ValueError:
        raise ValueError(f"pad: {what} {values} is not a pair for each of {ndim} axes") from None
    return list(pairs.tolist())


def _pad_constant(a: Tensor, widths: list[list[int]], values: Any) -> Tensor:
    inside = [slice(low, low + extent) for (low, _), extent in zip(widths, a.shape, strict=True)]
    shape = [own.stop + high for own, (_, high) in zip(inside, widths, strict=True)]
    result = new_tensor("pad", shape, a.dtype, "A", a.device, a)
    is_one_value = np.ndim(values) == 0
    filled_whole = is_one_value and math.prod(shape) <= _FILLED_WHOLE
    if filled_whole:
        write("pad", result, values)
    # Before the borders, whose columns would touch every fresh page once more.
    write("pad", result[*inside, ...], a)
    if not filled_whole:
        pairs = (
            [[values] * 2] * a.ndim if is_one_value else _pairs("constant_values", values, a.ndim)
        )
        for k, (low, high) in enumerate(pairs):
            before = (slice(None),) * k
            write("pad", result[*before, : inside[k].start], low)
            write("pad", result[*before, inside[k].stop :], high)
    return result


def _source_positions(mode: str, positions: Any, extent: int) -> Any:
    """The positions inside an axis that those outside it copy."""
    if mode == "edge" or extent == 1:
        return positions.clip(0, extent - 1)
    if mode == "wrap":
        return positions % extent
    repeats_edge = mode == "symmetric"
    period = 2 * (extent - 1 + repeats_edge)
    positions = positions % period
    return np.minimum(positions, period - repeats_edge - positions)


def pad(
    array: TensorLike, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0
) -> Tensor:
    """Return a copy with borders added.

    Parameters
    ----------
    pad_width
        One width, one (before, after) pair, a pair for each axis, or a dict of them by axis.
    mode
        "constant", "edge", "wrap", "reflect" or "symmetric", as in NumPy.
    constant_values
        What "constant" fills with: one number, one pair, or a pair for each axis.
    """
    a = operand("pad", array)
    if isinstance(pad_width, dict):
        given = {normalize_axis("pad", k, a.ndim): width for k, width in pad_width.items()}
        pad_width = [_pairs("pad_width", given.get(k, 0), 1)[0] for k in range(a.ndim)]
    widths = [_integers("pad", "widths", pair) for pair in _pairs("pad_width", pad_width, a.ndim)]
    if any(min(pair) < 0 for pair in widths):
        raise ValueError(f"pad: pad_width {pad_width} has a negative width")
    if mode == "constant":
        return _pad_constant(a, widths, constant_values)
    if mode not in ("edge", "wrap", "reflect", "symmetric"):
        raise ValueError(f"pad: mode {mode!r} is not constant, edge, wrap, reflect or symmetric")
    # Axis by axis, a result that cannot fit would use up all the memory before it failed.
    shape = [sum(pair) + extent for pair, extent in zip(widths, a.shape, strict=True)]
    new_tensor("pad", shape, a.dtype, "C", a.device)
    result = a
    for k, ((low, high), extent) in enumerate(zip(widths, a.shape, strict=True)):
        if low or high:
            if not extent:
                raise ValueError(f"pad: mode {mode!r} cannot extend the empty axis {k}")
            outside = np.concatenate([np.arange(-low, 0), np.arange(extent, extent + high)])
            borders = result.take(_source_positions(mode, outside, extent), k)
            before = (slice(None),) * k
            result = join("pad", [borders[*before, :low], result, borders[*before, low:]], k)
    return a.copy("A") if result is a else result
