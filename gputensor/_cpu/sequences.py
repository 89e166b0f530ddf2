"""Repeats, running totals and sorting on NumPy arrays."""

import numpy as np

from gputensor._cpu.indexing import Array, wide_dtype

LARGEST_COUNT = 2**50 - 1  # as on a GPU, where it keeps sums of counts from wrapping


def checked_total(operation: str, counts: Array, expected: int) -> int:
    """The sum of the counts, which must be `expected` unless that is -1."""
    if counts.dtype == bool:
        total = int(np.count_nonzero(counts))
    elif counts.size == 1 and 0 <= counts.item() <= LARGEST_COUNT:
        total = counts.item()
    else:
        lowest, highest = int(counts.min(initial=0)), int(counts.max(initial=0))
        for count in lowest, highest:
            if not 0 <= count <= LARGEST_COUNT:
                raise ValueError(f"{operation}: a count of {count} is negative or too large")
        total = int(counts.sum(dtype=np.int64 if highest * counts.size < 2**63 else object))
    if expected not in (-1, total):
        raise ValueError(f"{operation}: the counts sum to {total}, not to {expected}")
    if total >= 2**63:
        raise ValueError(f"{operation}: the counts sum to {total}, which is too large")
    return total


def repeat(out: Array, source: Array, counts: Array, axis: int) -> None:
    if out.size == 0:
        return
    if counts.dtype == bool:
        out[...] = source.compress(counts, axis)
    else:
        out[...] = np.repeat(source, counts, axis)


def segment_sum(out: Array, source: Array, counts: Array, axis: int) -> None:
    filled = np.flatnonzero(counts)
    starts = np.cumsum(counts[filled]) - counts[filled]
    out[...] = 0
    if filled.size:
        wide = source.astype(wide_dtype(source.dtype), copy=False)
        sums = np.add.reduceat(wide, starts, axis, wide.dtype)
        out.swapaxes(0, axis)[filled] = sums.swapaxes(0, axis)


def scan(out: Array, source: Array, axis: int, *, multiply: bool) -> None:
    operation = np.multiply if multiply else np.add
    operation.accumulate(source, axis, wide_dtype(source.dtype), out)


def _has_negative_zero(array: Array) -> bool:
    """Its bits are those of the lowest integer."""
    lowest = -1 << 8 * array.itemsize - 1
    return array.dtype.kind == "f" and int(array.view(f"i{array.itemsize}").min()) == lowest


def sort(values: Array | None, order: Array | None, source: Array) -> None:
    rows = -1, source.shape[-1]  # NumPy's sorts take only 32 axes
    if order is not None:
        order.reshape(rows)[...] = np.argsort(source.reshape(rows), stable=True)
    if values is not None:
        values[...] = source
        # The unstable sort is far faster, and only zeros of both signs would show it.
        values.reshape(rows).sort(stable=_has_negative_zero(values))


def search(out: Array, haystack: Array, needles: Array, right: bool) -> None:
    if out.dtype == bool:
        out[...] = np.isin(needles, haystack)
    else:
        out[...] = np.searchsorted(haystack, needles, "right" if right else "left")
