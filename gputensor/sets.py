"""Distinct values and membership."""

from typing import Any, NamedTuple

from gputensor._ops import sequences
from gputensor._ops.transfer import operand, operands
from gputensor._tensor import Tensor
from gputensor._typing import TensorLike
from gputensor.creation import empty_like, full_like, ones, zeros
from gputensor.dtypes import result_type
from gputensor.ordering import argsort, as_keys, searchsorted, sort
from gputensor.ufuncs import isnan, not_equal

__all__ = ["isin", "unique", "unique_all", "unique_counts", "unique_inverse", "unique_values"]

# Up to this many comparisons, making them all is quicker than sorting.
_COMPARED_DIRECTLY = 1 << 14

# From this many integers, reading their range costs little beside sorting them.
_RANGE_READ_FROM = 1 << 16


class UniqueAllResult(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCountsResult(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def _run_bounds(ordered: Tensor, equal_nan: bool) -> Tensor:
    """Whether each element of a sorted vector differs from the one before, and a last True."""
    bounds = ones(ordered.size + 1, bool, device=ordered.device)
    not_equal(ordered[1:], ordered[:-1], out=bounds[1:-1])
    if equal_nan and ordered.dtype.kind not in "biu":
        bounds[1:-1] &= ~isnan(ordered[:-1])  # NaN sorts last
    return bounds


def _ticked_off(integers: Tensor) -> Tensor | None:
    """The distinct values, found in a table of their range. None if that is the longer."""
    lowest, highest = integers.min(), integers.max()
    span = int(highest) - int(lowest) + 1
    if span > integers.size:
        return None
    wide = "uint64" if integers.dtype.kind == "u" else "int64"
    lowest = lowest.astype(wide)
    present = zeros(span, bool, device=integers.device)
    present[integers - lowest] = True
    values: Tensor = sequences.positions("unique", present).astype(wide, copy=False) + lowest
    return values.astype(integers.dtype, copy=False)


def unique(
    ar: TensorLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Any:
    """Return the distinct values in ascending order. Synchronises.

    The flags make the result a tuple, adding in this order: where each value first occurs in the
    flattened tensor, each element's position among the values, and how often each value occurs.
    """
    ar = operand("unique", ar)
    flat = ar.reshape(-1)
    only_values = not (return_index or return_inverse or return_counts)
    exact = flat.dtype.kind in "biu"  # so a search tells the elements apart as a comparison does
    if only_values and exact and flat.size >= _RANGE_READ_FROM:
        values = _ticked_off(flat)
        if values is not None:
            return values
    if return_index or (return_inverse and not exact):
        order = argsort(flat, stable=True)
        ordered = flat[order]
    else:
        order, ordered = None, sort(flat)
    bounds = _run_bounds(ordered, equal_nan)
    if only_values:
        return ordered[bounds[:-1]]
    edges = sequences.positions("unique", bounds)
    starts = edges[:-1]
    results = [ordered[starts]]
    if return_index and order is not None:
        results.append(order[starts])
    if return_inverse and order is None:
        results.append(searchsorted(results[0], flat).reshape(ar.shape))
    elif return_inverse and order is not None:
        inverse = empty_like(order)
        inverse[order] = bounds[:-1].cumsum() - 1
        results.append(inverse.reshape(ar.shape))
    if return_counts:
        results.append(edges[1:] - starts)
    return tuple(results)


def unique_values(x: TensorLike, /) -> Tensor:
    """Return the distinct values in ascending order, each NaN by itself. Synchronises."""
    values: Tensor = unique(x, equal_nan=False)
    return values


def unique_counts(x: TensorLike, /) -> UniqueCountsResult:
    """Return `unique_values` and how often each occurs. Synchronises."""
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


def unique_inverse(x: TensorLike, /) -> UniqueInverseResult:
    """Return `unique_values` and each element's position among them. Synchronises."""
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


def unique_all(x: TensorLike, /) -> UniqueAllResult:
    """Return `unique_values`, their first indices, the inverse and the counts. Synchronises."""
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


def isin(
    element: TensorLike,
    test_elements: TensorLike,
    assume_unique: bool = False,
    invert: bool = False,
) -> Tensor:
    """Return whether each element equals one of `test_elements`, or with `invert` none of them."""
    elements, candidates = operands("isin", (element, test_elements))
    candidates = candidates.reshape(-1)
    if not candidates.size:
        return full_like(elements, bool(invert), bool)
    if elements.size * candidates.size <= _COMPARED_DIRECTLY:
        found = (elements.reshape(-1, 1) == candidates).any(1).reshape(elements.shape)
    else:
        dtype = result_type(elements, candidates)
        # No dtype holds both int64 and uint64, but they share the integers that have one meaning.
        mixes_signs = dtype.kind == "f" and {elements.dtype.kind, candidates.dtype.kind} == {
            "i",
            "u",
        }
        keys = as_keys(elements, "int64" if mixes_signs else dtype)
        found = sequences.contains(sort(as_keys(candidates, keys.dtype)), keys)
        if mixes_signs:
            found = found & (keys >= 0)
    return ~found if invert else found
