"""Indexing with integers, its writes, joining, repeat, running totals and sorting."""

from collections.abc import Iterator, Sequence
from typing import Any

from gputensor._ops import indexing, sequences
from gputensor._tensor import Tensor
from gputensor.autodiff._steps import Term, rule, unchanged
from gputensor.autodiff.rules.reductions import products_before
from gputensor.creation import empty, empty_like, zeros
from gputensor.elementwise import where
from gputensor.ordering import cumsum
from gputensor.ranges import arange
from gputensor.selection import put_along_axis
from gputensor.shaping import flip, moveaxis

# The indices, the axes that they index and the place of their own axes, as `gather` takes them.
Selection = tuple[tuple[Tensor | None, ...], Sequence[int], int]


def _scattered(g: Tensor, shape: tuple[int, ...], selection: Selection) -> Tensor:
    cotangent = zeros(shape, g.dtype, device=g.device)
    indexing.scatter("grad", cotangent, *selection, g, True)
    return cotangent


@rule("gather")
def _gather(result: Tensor, a: Tensor, indices: Any, axes: Any, place: int) -> list[Term]:
    return [(a, _scattered, (a.shape, (tuple(indices), axes, place)))]


def _gathered(g: Tensor, selection: Selection) -> Tensor:
    return indexing.gather("grad", g, *selection)


def _last_writes(g: Tensor, selection: Selection) -> Tensor:
    """Of the values written to one element, only the one that stayed has a derivative."""
    selected = _gathered(g, selection)
    numbers = arange(selected.size, device=g.device).reshape(selected.shape)
    winners = empty(g.shape, numbers.dtype, device=g.device)
    indexing.scatter("grad", winners, *selection, numbers, False)
    return where(_gathered(winners, selection) == numbers, selected, 0)


def _untouched(g: Tensor, selection: Selection) -> Tensor:
    cotangent = g.copy("K")
    indexing.scatter("grad", cotangent, *selection, 0, False)
    return cotangent


@rule("scatter")
def _scatter(
    target: Tensor, indices: Any, axes: Any, place: int, value: Any, accumulate: bool
) -> list[Term]:
    saved = ((tuple(indices), axes, place),)
    if accumulate:
        return [(target, unchanged, ()), (value, _gathered, saved)]
    return [(target, _untouched, saved), (value, _last_writes, saved)]


@rule("join")
def _join(
    result: Tensor, pieces: tuple[Tensor, ...], axis: int, new_axis: bool, *_: Any
) -> Iterator[Term]:
    start = 0
    for piece in pieces:
        stop = start + (1 if new_axis else piece.shape[axis])
        key = (*[slice(None)] * axis, start if new_axis else slice(start, stop), ...)
        yield piece, Tensor.__getitem__, (key,)
        start = stop


def _summed_runs(g: Tensor, counts: Tensor, axis: int) -> Tensor:
    return sequences.segment_sum("repeat", g, counts, axis)


@rule("repeat")
def _repeat(result: Tensor, a: Tensor, counts: Tensor, axis: int, *_: Any) -> list[Term]:
    return [(a, _summed_runs, (counts, axis))]


def _sums_from_the_end(g: Tensor, axis: int) -> Tensor:
    return flip(cumsum(flip(g, axis), axis), axis)


@rule("cumsum")
def _cumsum(result: Tensor, a: Tensor, axis: int, *_: Any) -> list[Term]:
    return [(a, _sums_from_the_end, (axis,))]


def _running_products(g: Tensor, a: Tensor, axis: int) -> Tensor:
    """Sums the later terms in doubling steps. Dividing by `a` would fail at zeros and underflow."""
    line = moveaxis(a, axis, -1).conj()
    sums, links = moveaxis(g, axis, -1).copy("K"), line[..., 1:]
    step = 1
    while links.size:
        sums[..., :-step] += links * sums[..., step:]
        links = links[..., :-step] * links[..., step:]
        step *= 2
    sums *= products_before(line)
    return moveaxis(sums, -1, axis)


@rule("cumprod")
def _cumprod(result: Tensor, a: Tensor, axis: int, *_: Any) -> list[Term]:
    return [(a, _running_products, (a, axis))]


def _unsorted(g: Tensor, rows: Tensor) -> Tensor:
    cotangent = empty_like(rows)
    put_along_axis(cotangent, sequences.argsort("sort", rows), g, -1)
    return cotangent


@rule("sort")
def _sort(result: Tensor, rows: Tensor, *_: Any) -> list[Term]:
    return [(rows, _unsorted, (rows,))]
