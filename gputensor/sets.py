"""Distinct values and membership, by sorting."""

from typing import Any, NamedTuple

from gputensor._ops.transfer import operand, operands
from gputensor._tensor import Tensor
from gputensor._typing import TensorLike
from gputensor.creation import empty_like, full_like, ones_like
from gputensor.dtypes import result_type
from gputensor.elementwise import diff
from gputensor.ordering import argsort, searchsorted, sort
from gputensor.ufuncs import isnan, minimum, not_equal

__all__ = ["isin", "unique", "unique_all", "unique_counts", "unique_inverse", "unique_values"]

# Up to this many comparisons, making them all is quicker than sorting.
_COMPARED_DIRECTLY = 1 << 14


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


def _run_starts(ordered: Tensor, equal_nan: bool) -> Tensor:
    """Whether each element of a sorted vector differs from the one before."""
    starts = ones_like(ordered, bool)
    not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    if equal_nan and ordered.dtype.kind not in "biu":
        starts[1:] &= ~isnan(ordered[:-1])  # NaN sorts last
    return starts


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
    if return_index or return_inverse:
        order = argsort(flat, stable=True)
        ordered = flat[order]
    else:
        ordered = sort(flat)
    starts = _run_starts(ordered, equal_nan)
    if not (return_index or return_inverse or return_counts):
        return ordered[starts]
    (positions,) = starts.nonzero()
    results = [ordered[positions]]
    if return_index:
        results.append(order[positions])
    if return_inverse:
        inverse = empty_like(order)
        inverse[order] = starts.cumsum() - 1
        results.append(inverse.reshape(ar.shape))
    if return_counts:
        results.append(diff(positions, append=flat.size))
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
        # No dtype holds both int64 and uint64. An integer that wraps here fails the comparison.
        integers = elements.dtype.kind in "iu" and candidates.dtype.kind in "iu"
        dtype = candidates.dtype if integers else result_type(elements, candidates)
        ordered = sort(candidates.astype(dtype, copy=False))
        positions = searchsorted(ordered, elements.astype(dtype, copy=False))
        found = ordered[minimum(positions, ordered.size - 1)] == elements
    return ~found if invert else found
