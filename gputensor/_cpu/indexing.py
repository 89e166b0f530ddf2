"""Gathers and scatters on NumPy arrays. The indices apply to the leading axes of `base`."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def check_bounds(operation: str, index: Array, axis: int, extent: int) -> None:
    """Raise unless every index is valid. NumPy would take a huge uint64 for a negative one."""
    # argmin starts far sooner than min.
    for value in (index.item(index.argmin()), index.item(index.argmax())) if index.size else ():
        if not -extent <= value < extent:
            raise IndexError(
                f"{operation}: {value} is out of bounds for axis {axis} of extent {extent}"
            )


def wide_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype that long sums are kept in."""
    return dtype if dtype.kind in "biu" else np.dtype(complex if dtype.kind == "c" else float)


def _checked(
    operation: str, base: Array, indices: list[Array | None], axes: list[int]
) -> tuple[Array, tuple[Array, ...]]:
    """The base and NumPy's key for it, without the idle axes: NumPy takes only 63 indices."""
    checked, idle = [], []
    for k, index in enumerate(indices):
        if index is None and base.shape[k] == 1:
            idle.append(k)
            continue
        if index is None:
            index = np.arange(base.shape[k]).reshape(-1, *[1] * (len(indices) - 1 - k))
        else:
            check_bounds(operation, index, axes[k], base.shape[k])
        checked.append(index.astype(np.intp, copy=False))
    return base.squeeze(tuple(idle)), tuple(checked)


def _stretched(index: Array, shape: tuple[int, ...]) -> Array:
    """`np.broadcast_to` takes microseconds to start."""
    if index.shape == shape:
        return index
    stretched = np.empty(shape, index.dtype)
    stretched[...] = index
    return stretched


def gather(
    operation: str, out: Array, base: Array, indices: list[Array | None], axes: list[int]
) -> None:
    base, key = _checked(operation, base, indices, axes)
    if len(indices) == 1 and base.flags.c_contiguous and out.flags.c_contiguous:
        base.take(key[0], 0, out, "wrap")  # the default mode would go through a buffer
    else:
        out[...] = base[key]


def scatter(
    operation: str,
    base: Array,
    indices: list[Array | None],
    axes: list[int],
    values: Array,
    accumulate: bool,
) -> None:
    base, key = _checked(operation, base, indices, axes)
    shape = values.shape[: values.ndim - base.ndim + len(key)]
    # numpy.add.at crashes if a row has 32 axes or more.
    base = base.squeeze(tuple(k for k in range(len(key), base.ndim) if base.shape[k] == 1))
    row = base.shape[len(key) :]
    # NumPy walks indices of several axes in memory order, which would change the last write.
    key = tuple(_stretched(index, shape).ravel() for index in key)
    values = values.reshape(math.prod(shape), *row)
    if not accumulate:
        base[key] = values
    elif wide_dtype(base.dtype) == base.dtype:
        np.add.at(base, key, values)
    else:
        _add_rounding_once(base, key, values)


def _add_rounding_once(base: Array, key: tuple[Array, ...], values: Array) -> None:
    touched: Any = ...
    if base.size > values.size:  # then widen only the rows that change
        extents = base.shape[: len(key)]
        rows, slots = np.unique(np.ravel_multi_index(key, extents, "wrap"), return_inverse=True)
        touched, key = np.unravel_index(rows, extents), (slots,)
    sums = base[touched].astype(wide_dtype(base.dtype))
    np.add.at(sums, key, values.astype(sums.dtype))
    base[touched] = sums
