"""Evenly spaced values and grids, computed on the device."""

import math
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np

from gputensor._core.dtypes import canonical_dtype
from gputensor._ops.copies import new_ramp, new_tensor, write
from gputensor._ops.transfer import operands, to_device
from gputensor._tensor import Tensor
from gputensor._typing import DTypeLike, TensorLike
from gputensor.dtypes import result_type
from gputensor.elementwise import where
from gputensor.shaping import broadcast_arrays, moveaxis
from gputensor.ufuncs import floor, power

__all__ = ["arange", "indices", "linspace", "logspace", "meshgrid"]

_INT64 = np.dtype(np.int64)
_FLOAT64 = np.dtype(np.float64)


def _count(start: Any, stop: Any, step: Any) -> int:
    if step == 0:
        raise ZeroDivisionError("arange: the step is 0")
    if type(start) is type(stop) is type(step) is int:
        return max(0, -((start - stop) // step))
    steps = float((stop - start) / step)
    if math.isnan(steps) or steps == math.inf:
        raise ValueError(f"arange: from {start} to {stop} by {step} has no finite length")
    # A quotient that underflows, as it does for an infinite step, still leaves the first value.
    return max(math.ceil(max(steps, 0)), int(start < stop if step > 0 else start > stop))


def _arange(start: Any, step: Any, count: int, dtype: np.dtype[Any], device: str | None) -> Tensor:
    """As NumPy does, convert the first two values and carry on by their difference."""
    first, second = np.array([start if count else 0, start + step if count > 1 else 0], dtype)
    if dtype.kind in "iu":
        first, step = int(first), int(second) - int(first)
        wide = "int32" if dtype.itemsize <= 4 else "int64"
        half = 2 ** (8 * np.dtype(wide).itemsize - 1)
        first, step = ((value + half) % (2 * half) - half for value in (first, step))
    else:
        first, step = float(first), float(second) - float(first) if count > 1 else 0.0
        wide = "float32" if dtype.itemsize <= 4 else "float64"
    return new_ramp("arange", count, first, step, wide, device).astype(dtype, copy=False)


def arange(
    start: Any = 0,
    stop: Any = None,
    step: Any = 1,
    dtype: DTypeLike | None = None,
    *,
    device: str | None = None,
) -> Tensor:
    """Return evenly spaced values in [start, stop), or in [0, start).

    A tensor among the arguments is read, which synchronises. NumPy computes complex and boolean
    ranges on the host.
    """
    if stop is None:
        start, stop = 0, start
    step = 1 if step is None else step
    only_ints = type(start) is type(stop) is type(step) is int
    if only_ints and dtype is None and max(abs(start), abs(stop), abs(step)) < 2**63:
        return new_ramp("arange", _count(start, stop, step), start, step, _INT64, device)
    ends = [np.asarray(value) for value in (start, stop, step)]
    dtype = canonical_dtype("arange", np.result_type(_INT64, *ends) if dtype is None else dtype)
    # NumPy steps in the precision of a narrow float, but a narrow integer would overflow.
    start, stop, step = (end[()] if end.dtype.name == "float32" else end.item() for end in ends)
    if dtype.kind in "bc" or complex in (type(start), type(stop), type(step)):
        return to_device("arange", np.arange(start, stop, step, dtype=dtype), device)
    return _arange(start, step, _count(start, stop, step), dtype, device)


def _between_tensors(
    start: Any, stop: Any, count: int, steps: int, device: str | None
) -> tuple[Tensor, Tensor, Tensor]:
    """The values along a new first axis, the last end, and the step."""
    ends = [v if type(v) in (Tensor, int, float, complex) else np.asarray(v) for v in (start, stop)]
    dtype = result_type(*ends, 1.0)
    if device is not None:
        ends = [to_device("linspace", end, device) for end in ends]
    first, last = (end.astype(dtype, copy=False) for end in operands("linspace", ends))
    span = last - first
    step = span / max(steps, 1)
    positions = new_ramp("linspace", count, 0.0, 1.0, _FLOAT64, first.device)
    positions = _along(positions, 0, span.ndim + 1)
    if dtype.itemsize > 2:  # a half cannot count far
        positions = positions.astype(dtype, copy=False)
    # Where the step underflows, divide the positions instead.
    offsets = where(step == 0, positions / max(steps, 1) * span, positions * step)
    return (offsets + first).astype(dtype, copy=False), last, step if steps > 0 else step * math.nan


def linspace(
    start: TensorLike,
    stop: TensorLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: SupportsIndex = 0,
    *,
    device: str | None = None,
) -> Any:
    """Return `num` evenly spaced values from `start` to `stop`, and with `retstep` their step.

    The ends may be tensors, which are broadcast together; the values then run along `axis`.
    """
    count = operator.index(num)
    if count < 0:
        raise ValueError(f"linspace: the number of values, {count}, is negative")
    steps = count - bool(endpoint)
    step: Any = math.nan
    if isinstance(start, int | float) and isinstance(stop, int | float) and steps > 0:
        step = (float(stop) - float(start)) / steps
    if math.isfinite(step) and step != 0:
        first = float(start)  # type: ignore[arg-type]
        values = new_ramp("linspace", count, first, step, _FLOAT64, device)
        # Saves a launch. A zero could have the other sign.
        ends_exactly = first + steps * step == stop != 0
    else:
        values, stop, step = _between_tensors(start, stop, count, steps, device)
        ends_exactly = False
    if endpoint and count > 1 and not ends_exactly:
        write("linspace", values[-1:], stop)
    if dtype is not None:
        dtype = canonical_dtype("linspace", dtype)
        values = (floor(values) if dtype.kind in "iu" else values).astype(dtype, copy=False)
    if axis != 0:
        values = moveaxis(values, 0, axis)
    return (values, step) if retstep else values


def logspace(
    start: TensorLike,
    stop: TensorLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DTypeLike | None = None,
    axis: SupportsIndex = 0,
    *,
    device: str | None = None,
) -> Tensor:
    """Return the number `base` to each power in ``linspace(start, stop, num, endpoint)``."""
    values = power(float(base), linspace(start, stop, num, endpoint, axis=axis, device=device))
    return values if dtype is None else values.astype(dtype, copy=False)


def _along(vector: Tensor, axis: int, ndim: int) -> Tensor:
    return vector.reshape((1,) * axis + (vector.size,) + (1,) * (ndim - 1 - axis))


def meshgrid(
    *xi: TensorLike, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Tensor, ...]:
    """Return each vector stretched over the grid that all of them span.

    With ``indexing="ij"`` vector ``k`` runs along axis ``k``; "xy" exchanges the first two axes.
    `sparse` leaves the other extents at 1, and ``copy=False`` gives views.
    """
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: indexing must be 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    vectors = operands("meshgrid", xi)
    grids = tuple(_along(vector, k, len(xi)) for vector, k in zip(vectors, axes, strict=True))
    if not sparse:
        grids = broadcast_arrays(*grids)
    return tuple(grid.copy() for grid in grids) if copy else grids


def indices(
    dimensions: Sequence[SupportsIndex],
    dtype: DTypeLike | None = int,
    sparse: bool = False,
    *,
    device: str | None = None,
) -> Any:
    """Return a tensor whose slice ``k`` holds each position's index along axis ``k``.

    With `sparse` the result is a tuple of tensors that broadcast to those slices.
    """
    shape = [operator.index(extent) for extent in dimensions]
    if min(shape, default=0) < 0:
        raise ValueError(f"indices: shape {dimensions} has a negative extent")
    counting = new_ramp("indices", max(shape, default=0), 0, 1, _INT64, device)
    lines = [_along(counting[:extent], k, len(shape)) for k, extent in enumerate(shape)]
    if sparse:
        return tuple(line.astype(dtype or int) for line in lines)
    result = new_tensor("indices", (len(shape), *shape), dtype, "C", device)
    for k, line in enumerate(lines):
        write("indices", result[k], line)
    return result
