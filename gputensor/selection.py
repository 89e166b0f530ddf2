"""Reading and writing through indices, and repeating."""

import math
import operator
from typing import Any, Literal, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from gputensor._core.layout import normalize_axis
from gputensor._cpu.sequences import checked_total
from gputensor._ops import indexing, sequences, views
from gputensor._ops.copies import new_tensor, write_out
from gputensor._ops.transfer import operand, operands, to_device
from gputensor._tensor import Tensor
from gputensor._typing import TensorLike
from gputensor.elementwise import where
from gputensor.ufuncs import floor_divide, remainder

__all__ = [
    "argwhere",
    "flatnonzero",
    "index_put_",
    "nonzero",
    "put_along_axis",
    "repeat",
    "repeat_interleave",
    "take",
    "take_along_axis",
]

_Index = Tensor | NDArray[Any]
_COUNT_DTYPES = np.dtype(np.int64), np.dtype(np.int32)
_MAX_RANK = 64
_GENERALITY = {"b": 0, "i": 0, "u": 0, "c": 2}  # by NumPy's kind; real floats have 1


def _beside(operation: str, data: TensorLike, other: object) -> Tensor:
    """`data` as a tensor. Host data goes to the device of `other`, if that is a tensor."""
    if isinstance(other, Tensor) and not isinstance(data, Tensor):
        return to_device(operation, data, other.device)
    return operand(operation, data)


def along_axis(operation: str, a: TensorLike, axis: SupportsIndex | None) -> tuple[Tensor, int]:
    """A tensor and its axis. An axis of None flattens, and a 0-d tensor counts as a vector."""
    a = operand(operation, a)
    if axis is None or a.ndim == 0:
        a = a.reshape(-1)
    return a, 0 if axis is None else normalize_axis(operation, axis, a.ndim)


def _within(index: _Index, extent: int, mode: str) -> _Index:
    if mode not in ("wrap", "clip"):
        raise ValueError(f"take: mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    if extent == 0:
        return index
    if index.dtype != np.uint64:
        index = index.astype(np.int64, copy=False)
    moved = index % extent if mode == "wrap" else index.clip(0, extent - 1)
    return moved if isinstance(moved, Tensor) else np.asarray(moved)


def take(
    a: TensorLike,
    indices: TensorLike,
    axis: SupportsIndex | None = None,
    out: Tensor | None = None,
    mode: Literal["raise", "wrap", "clip"] = "raise",
) -> Tensor:
    """Return a copy of the slices at `indices` along an axis, or of the flattened elements.

    ``"wrap"`` and ``"clip"`` move an index that is out of bounds. Does not synchronise.
    """
    a, k = along_axis("take", _beside("take", a, indices), axis)
    index = indexing.as_index("take", indices, a)
    if index.dtype == bool:
        index = index.astype(np.int64)
    if mode != "raise":
        index = _within(index, a.shape[k], mode)
    taken = indexing.gather("take", a, [index], [k], k)
    if isinstance(out, Tensor) and mode == "raise" and out.device != "cpu":
        # A bad index raises later, and must find the target as it was.
        is_good = ((index >= -a.shape[k]) & (index < a.shape[k])).all()
        taken = where(is_good, write_out("take", taken, out.copy("K")), out)
    return write_out("take", taken, out)


def _indices_along(operation: str, a: Tensor, indices: TensorLike, k: int) -> list[_Index | None]:
    index = indexing.as_index(operation, indices, a)
    if index.dtype == bool:
        raise IndexError(f"{operation}: indices must be integers, not bools")
    if index.ndim != a.ndim:
        raise ValueError(
            f"{operation}: indices of shape {index.shape} need as many axes as shape {a.shape}"
        )
    return [index if axis == k else None for axis in range(a.ndim)]


def take_along_axis(
    arr: TensorLike, indices: TensorLike, axis: SupportsIndex | None = -1
) -> Tensor:
    """Return a copy in which each line along `axis` is indexed by that line of `indices`.

    The other axes broadcast. Does not synchronise.
    """
    a, k = along_axis("take_along_axis", _beside("take_along_axis", arr, indices), axis)
    key = _indices_along("take_along_axis", a, indices, k)
    return indexing.gather("take_along_axis", a, key, range(a.ndim), 0)


def _target(operation: str, a: object) -> Tensor:
    if not isinstance(a, Tensor):
        raise TypeError(f"{operation}: the target must be a Tensor, not {type(a).__name__}")
    return a


def put_along_axis(
    arr: Tensor, indices: TensorLike, values: TensorLike, axis: SupportsIndex | None
) -> None:
    """Assign, in place, to the elements that `take_along_axis` would read.

    The last of several values for one element wins. Does not synchronise.
    """
    target = _target("put_along_axis", arr)
    if axis is None and not target.is_contiguous:
        flat = target.flatten()
        put_along_axis(flat, indices, values, 0)
        write_out("put_along_axis", flat.reshape(target.shape), target)
        return
    if axis is None:
        target, axis = target.reshape(-1, copy=False), 0
    k = normalize_axis("put_along_axis", axis, target.ndim)
    key = _indices_along("put_along_axis", target, indices, k)
    indexing.scatter("put_along_axis", target, key, range(target.ndim), 0, values, False)


def _check_addable(values: TensorLike, target: Tensor) -> None:
    """Like ``+=``, refuse to drop a fraction or an imaginary part."""
    given = values if isinstance(values, Tensor) else np.asarray(values)
    if given.size and _GENERALITY.get(given.dtype.kind, 1) > _GENERALITY.get(target.dtype.kind, 1):
        raise TypeError(f"index_put_: {given.dtype} values cannot be added to {target.dtype} ones")


def index_put_(a: Tensor, indices: Any, values: TensorLike, accumulate: bool = False) -> Tensor:
    """Do ``a[indices] = values`` in place, or add the values, and return `a`.

    Parameters
    ----------
    a
        The target.
    indices
        Any subscript. As in PyTorch, a list that holds a tensor means one index for each axis.
    values
        Broadcast to the shape of ``a[indices]``, and cast to the dtype of `a`.
    accumulate
        Add every value to its element, however often that is named, as `numpy.add.at` does.
        Floats are summed in 64 bits, in a fixed order, and rounded once. Bools are or-ed.

    Notes
    -----
    Only a mask synchronises. If an index is out of bounds, nothing is written.
    """
    if isinstance(indices, list) and any(isinstance(index, Tensor) for index in indices):
        indices = tuple(indices)
    a = _target("index_put_", a)
    if accumulate:
        _check_addable(values, a)
    indexing.put("index_put_", a, indices, values, accumulate)
    return a


def _mask(operation: str, a: TensorLike) -> Tensor:
    return operand(operation, a).astype(bool, copy=False)


def nonzero(a: TensorLike) -> tuple[Tensor, ...]:
    """Return the coordinates of the nonzero elements in C order, a vector for each axis.

    Synchronises, to read how many there are.
    """
    mask = _mask("nonzero", a)
    if mask.ndim == 0:
        raise ValueError("nonzero: a 0-d tensor has no coordinates; reshape it to a vector")
    return indexing.nonzero("nonzero", mask)


def flatnonzero(a: TensorLike) -> Tensor:
    """Return the flat positions of the nonzero elements. Synchronises."""
    return sequences.positions("flatnonzero", _mask("flatnonzero", a))


def argwhere(a: TensorLike) -> Tensor:
    """Return a row of coordinates for each nonzero element. Synchronises."""
    mask = _mask("argwhere", a)
    rest = sequences.positions("argwhere", mask)
    if mask.ndim < 2:
        return rest[:, None][:, : mask.ndim]
    rows = new_tensor("argwhere", (mask.ndim, rest.size), rest.dtype, "C", mask.device)
    for axis in range(mask.ndim - 1, 0, -1):
        quotients = floor_divide(rest, mask.shape[axis], out=rows[axis - 1])
        remainder(rest, mask.shape[axis], out=rows[axis])
        rest = quotients
    return rows.T


def _repeat_evenly(a: Tensor, count: int, axis: int) -> Tensor:
    before, extent, after = a.shape[:axis], a.shape[axis], a.shape[axis + 1 :]
    shape = (*before, extent * count, *after)
    if a.ndim == _MAX_RANK:
        a = a.reshape(math.prod(before), extent, math.prod(after))
        return _repeat_evenly(a, count, 1).reshape(shape)
    slabs = a.reshape((*before, extent, 1, *after))
    return views.broadcast_to(slabs, (*before, extent, count, *after)).copy().reshape(shape)


def _check_counts(counts: _Index, extent: int) -> None:
    if counts.dtype.kind not in "biu":
        raise TypeError(f"repeat: counts must be integers, not {counts.dtype}")
    if counts.shape not in ((), (1,), (extent,)):
        raise ValueError(f"repeat: counts of shape {counts.shape} do not fit an axis of {extent}")


def repeat(
    a: TensorLike,
    repeats: TensorLike,
    axis: SupportsIndex | None = None,
    *,
    output_size: SupportsIndex | None = None,
) -> Tensor:
    """Return a copy with each slice along an axis repeated. Also named `repeat_interleave`.

    Parameters
    ----------
    a
        The tensor, which is flattened if `axis` is None.
    repeats
        One count for all slices, or one for each. A count may be zero.
    axis
        The axis to repeat along.
    output_size
        The result's extent along `axis`. With it, counts on the device cause no synchronisation,
        and a negative count or a wrong sum raises `ValueError` at the next read. Without it,
        their total is read.

    Examples
    --------
    >>> gt.repeat(gt.asarray([7, 8, 9]), gt.asarray([2, 0, 1]), output_size=3).tolist()
    [7, 7, 9]
    """
    a, k = along_axis("repeat", _beside("repeat", a, repeats), axis)
    extent = a.shape[k]
    total = -1 if output_size is None else operator.index(output_size)
    if output_size is not None and total < 0:
        raise ValueError(f"repeat: output_size {total} is negative")
    if isinstance(repeats, Tensor):
        counts = repeats
        if counts.device != a.device:
            operands("repeat", (a, counts))  # raises
        if counts.shape != (extent,) or counts.dtype not in _COUNT_DTYPES:
            _check_counts(counts, extent)
            counts = views.broadcast_to(counts.astype(np.int64, copy=False), extent)
        return sequences.repeat("repeat", a, counts, k, total)

    given = np.asarray(repeats)
    given = given if given.size else given.astype(np.int64)
    _check_counts(given, extent)
    if given.size == 1:
        count = checked_total("repeat", given, -1)
        if total not in (-1, count * extent):
            raise ValueError(f"repeat: the counts sum to {count * extent}, not to {total}")
        return _repeat_evenly(a, count, k)
    total = checked_total("repeat", given, total)
    return sequences.repeat("repeat", a, _beside("repeat", given.astype(np.int64), a), k, total)


repeat_interleave = repeat
