"""Running totals, sorting and searching."""

from typing import Any, Literal, SupportsIndex

import numpy as np

from gputensor._core.dtypes import canonical_dtype, promote_types
from gputensor._core.layout import normalize_axis
from gputensor._ops import indexing, sequences
from gputensor._ops.copies import write_out
from gputensor._ops.transfer import operand, operands
from gputensor._tensor import Tensor
from gputensor._typing import DTypeLike, TensorLike
from gputensor.creation import empty_like, full
from gputensor.joining import concatenate
from gputensor.selection import along_axis, take_along_axis
from gputensor.shaping import swapaxes
from gputensor.ufuncs import isnan

__all__ = [
    "argsort",
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "searchsorted",
    "sort",
]

_SORT_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")


def _at_least_four_bytes(a: Tensor) -> Tensor:
    if a.itemsize >= 4:
        return a
    return a.astype(np.int32 if a.dtype.kind in "biu" else np.float32)


def as_keys(a: Tensor, dtype: DTypeLike) -> Tensor:
    """The elements in `dtype`, as a search takes them."""
    return _at_least_four_bytes(a.astype(dtype, copy=False)).contiguous()


def _accumulate(
    operation: str, a: Tensor, axis: int, dtype: DTypeLike | None, out: object, multiply: bool
) -> Tensor:
    result: np.dtype[Any] = a.dtype
    if dtype is not None:
        result = canonical_dtype(operation, dtype)
    elif isinstance(out, Tensor) and out.dtype.kind not in "biu":
        result = promote_types(result, out.dtype)
    elif result.kind in "biu":
        result = np.dtype(np.uint64 if result.kind == "u" else np.int64)
    a = a.astype(result, copy=False)
    a = a.astype(np.int64, copy=False) if result.kind in "biu" else _at_least_four_bytes(a)
    return sequences.scan(operation, a, axis, multiply).astype(result, copy=False)


def cumsum(
    a: TensorLike,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Return the running sums along an axis, or of the flattened elements.

    Integers default to 64 bits. Floats are summed in 64 bits, and each result is rounded once.
    Does not synchronise.
    """
    result = _accumulate("cumsum", *along_axis("cumsum", a, axis), dtype, out, False)
    return write_out("cumsum", result, out)


def cumprod(
    a: TensorLike,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Return the running products along an axis, with the dtypes and precision of `cumsum`."""
    result = _accumulate("cumprod", *along_axis("cumprod", a, axis), dtype, out, True)
    return write_out("cumprod", result, out)


def _cumulative(
    operation: str,
    x: TensorLike,
    axis: SupportsIndex | None,
    dtype: DTypeLike | None,
    out: Tensor | None,
    include_initial: bool,
    identity: int,
) -> Tensor:
    x = operand(operation, x)
    if axis is None and x.ndim > 1:
        raise ValueError(f"{operation}: shape {x.shape} needs an axis")
    x, k = along_axis(operation, x, axis)
    result = _accumulate(operation, x, k, dtype, out, multiply=identity == 1)
    if include_initial:
        shape = (*x.shape[:k], 1, *x.shape[k + 1 :])
        result = concatenate([full(shape, identity, result.dtype, device=x.device), result], k)
    return write_out(operation, result, out)


def cumulative_sum(
    x: TensorLike,
    /,
    *,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    include_initial: bool = False,
) -> Tensor:
    """The Array API's `cumsum`, which never flattens, and can start each line with a 0."""
    return _cumulative("cumulative_sum", x, axis, dtype, out, include_initial, 0)


def cumulative_prod(
    x: TensorLike,
    /,
    *,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    include_initial: bool = False,
) -> Tensor:
    """The Array API's `cumprod`, which never flattens, and can start each line with a 1."""
    return _cumulative("cumulative_prod", x, axis, dtype, out, include_initial, 1)


def _order_of_rows(operation: str, rows: Tensor, descending: bool) -> Tensor:
    if descending:
        rows = ~rows if rows.dtype.kind in "biu" else -rows
    if rows.dtype.kind != "c":
        return sequences.argsort(operation, _at_least_four_bytes(rows).contiguous())
    # NumPy orders by which parts are NaN, then by the parts. The least important key goes first.
    order = _order_of_rows(operation, rows.imag, False)
    for key in rows.real, isnan(rows.real) * np.int32(2) + isnan(rows.imag):
        order = take_along_axis(
            order, _order_of_rows(operation, take_along_axis(key, order), False)
        )
    return order


def _swapped(a: Tensor, axis: int) -> Tensor:
    return a if axis == a.ndim - 1 else swapaxes(a, axis, -1)


def _rows(
    operation: str, a: TensorLike, axis: SupportsIndex | None, kind: str | None
) -> tuple[Tensor, int]:
    """A view with `axis` last, and the axis to swap it back with."""
    if kind not in _SORT_KINDS:
        raise ValueError(f"{operation}: kind must be one of {_SORT_KINDS}, not {kind!r}")
    a, k = along_axis(operation, a, axis)
    return _swapped(a, k), k


def argsort(
    a: TensorLike,
    axis: SupportsIndex | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Tensor:
    """Return the int64 indices that sort each line along an axis, as `sort` does."""
    rows, k = _rows("argsort", a, axis, kind)
    return _swapped(_order_of_rows("argsort", rows, descending), k).contiguous()


def sort(
    a: TensorLike,
    axis: SupportsIndex | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Tensor:
    """Return a copy that is sorted along an axis, or flattened and sorted.

    The sort is always stable, whatever `kind` and `stable` say. NaN goes last in either direction,
    and complex numbers go by real part, then imaginary part. Does not synchronise.
    """
    a = operand("sort", a)
    if axis is not None:
        normalize_axis("sort", axis, a.ndim)  # unlike argsort, NumPy's sort refuses a 0-d array
    rows, k = _rows("sort", a, axis, kind)
    if descending or a.dtype.kind == "c":
        ordered = take_along_axis(rows, _order_of_rows("sort", rows, descending))
    else:
        ordered = sequences.sort("sort", _at_least_four_bytes(rows).contiguous())
    ordered = _swapped(ordered.astype(a.dtype, copy=False), k)
    if axis is None or ordered.invmapper == a.invmapper:
        return ordered
    return write_out("sort", ordered, empty_like(a))


def searchsorted(
    a: TensorLike,
    v: TensorLike,
    side: Literal["left", "right"] = "left",
    sorter: TensorLike | None = None,
) -> Tensor:
    """Return where each element of `v` belongs in the sorted vector `a`, as int64.

    `side` chooses before or after equal elements, and `sorter` gives indices that sort `a`.
    Does not synchronise.
    """
    if side not in ("left", "right"):
        raise ValueError(f"searchsorted: side must be 'left' or 'right', not {side!r}")
    haystack, needles = operands("searchsorted", (a, v))
    if haystack.ndim != 1:
        raise ValueError(f"searchsorted: expected a vector, got shape {haystack.shape}")
    if sorter is not None:
        order = indexing.as_index("searchsorted", sorter, haystack)
        if order.shape != haystack.shape or order.dtype == bool:
            raise ValueError(
                f"searchsorted: a {order.dtype} sorter of shape {order.shape} does not order "
                f"shape {haystack.shape}"
            )
        haystack = indexing.gather("searchsorted", haystack, [order], [0], 0)
    dtype = promote_types(haystack.dtype, needles.dtype)
    return sequences.search(as_keys(haystack, dtype), as_keys(needles, dtype), side == "right")
