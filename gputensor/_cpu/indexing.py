"""Gathers and scatters on NumPy arrays. The indices apply to the leading axes of `base`."""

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


def _check_all(operation: str, base: Array, indices: list[Array | None], axes: list[int]) -> None:
    for k, index in enumerate(indices):
        if index is not None:
            check_bounds(operation, index, axes[k], base.shape[k])


def _keyed(
    operation: str, base: Array, indices: list[Array | None], axes: list[int]
) -> tuple[Array, tuple[Array, ...]]:
    """The base and NumPy's key for it, without the idle axes: NumPy takes only 63 indices.

    NumPy checks signed indices itself before it writes, so those are left unchecked.
    """
    key, idle = [], []
    for k, index in enumerate(indices):
        if index is None and base.shape[k] == 1:
            idle.append(k)
        elif index is None:
            key.append(np.arange(base.shape[k]).reshape(-1, *[1] * (len(indices) - 1 - k)))
        elif index.dtype.kind == "u":
            check_bounds(operation, index, axes[k], base.shape[k])
            key.append(index.astype(np.intp))
        else:
            key.append(index)
    return base.squeeze(tuple(idle)) if idle else base, tuple(key)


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
    source, key = _keyed(operation, base, indices, axes)
    if len(indices) == 1 and base.flags.c_contiguous and out.flags.c_contiguous:
        _check_all(operation, base, indices, axes)
        source.take(key[0], 0, out, "wrap")  # the default mode would go through a buffer
        return
    try:
        out[...] = source[key]
    except IndexError:
        _check_all(operation, base, indices, axes)  # for its message
        raise


def scatter(
    operation: str,
    base: Array,
    indices: list[Array | None],
    axes: list[int],
    values: Array,
    accumulate: bool,
) -> None:
    target, key = _keyed(operation, base, indices, axes)
    shape = values.shape[: values.ndim - target.ndim + len(key)]
    if accumulate:
        _check_all(operation, base, indices, axes)
        # numpy.add.at crashes if a row has 32 axes or more.
        idle = [k for k in range(len(key), target.ndim) if target.shape[k] == 1]
        target = target.squeeze(tuple(idle))
    # NumPy walks indices of several axes in memory order, which would change the last write.
    key = tuple([_stretched(index, shape).ravel() for index in key])
    values = values.reshape(-1, *target.shape[len(key) :])
    if accumulate:
        add = np.add.at if wide_dtype(base.dtype) == base.dtype else _add_rounding_once
        add(target, key, values)
        return
    try:
        target[key] = values
    except IndexError:
        _check_all(operation, base, indices, axes)  # for its message
        raise


def _add_rounding_once(base: Array, key: tuple[Array, ...], values: Array) -> None:
    touched: Any = ...
    if base.size > values.size:  # then widen only the rows that change
        extents = base.shape[: len(key)]
        rows, slots = np.unique(np.ravel_multi_index(key, extents, "wrap"), return_inverse=True)
        touched, key = np.unravel_index(rows, extents), (slots,)
    sums = base[touched].astype(wide_dtype(base.dtype))
    np.add.at(sums, key, values.astype(sums.dtype))
    base[touched] = sums
