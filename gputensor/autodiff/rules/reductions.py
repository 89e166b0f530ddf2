"""Sums, products, extrema, statistics, norms and traces."""

import math
from typing import Any

from gputensor._core.layout import normalize_axes
from gputensor._ops.copies import write_diagonal
from gputensor._tensor import Tensor
from gputensor.autodiff._steps import Term, rule
from gputensor.autodiff.rules.elementwise import quotient_or_zero
from gputensor.creation import zeros
from gputensor.ordering import cumulative_prod
from gputensor.shaping import broadcast_to, moveaxis

Extents = tuple[int, ...]


def _axes(a: Tensor, axis: Any) -> Extents:
    if axis is None or a.ndim == 0:
        return tuple(range(a.ndim))
    return normalize_axes("grad", axis, a.ndim)


def _unreduced(reduced: Tensor, shape: Extents, axes: Extents) -> Tensor:
    """A reduction's result or cotangent, such that it broadcasts against the operand."""
    if reduced.ndim in (0, len(shape)):
        return reduced
    return reduced.reshape([1 if axis in axes else n for axis, n in enumerate(shape)])


def _count(a: Tensor, axes: Extents) -> int:
    return math.prod([a.shape[axis] for axis in axes])


def _divided(g: Tensor, count: float) -> Tensor:
    """In at least single precision, since a count may be beyond the range of float16."""
    return (g.astype("float32") if g.itemsize == 2 else g) / count


def _spread(g: Tensor, shape: Extents, axes: Extents, divisor: int) -> Tensor:
    if divisor != 1:
        g = _divided(g, divisor).astype(g.dtype, copy=False)
    return broadcast_to(_unreduced(g, shape, axes), shape)


@rule("sum")
def _sum(result: Tensor, a: Tensor, axis: Any, *_: Any) -> list[Term]:
    return [(a, _spread, (a.shape, _axes(a, axis), 1))]


@rule("mean")
def _mean(result: Tensor, a: Tensor, axis: Any, *_: Any) -> list[Term]:
    axes = _axes(a, axis)
    return [(a, _spread, (a.shape, axes, _count(a, axes)))]


def products_before(lines: Tensor) -> Tensor:
    """The product of the elements that precede each along the last axis."""
    return cumulative_prod(lines[..., :-1], axis=-1, include_initial=True)


def _times_the_others(g: Tensor, a: Tensor, axes: Extents) -> Tensor:
    """Dividing the whole product by `a` would fail at zeros, and where that product underflows."""
    last = tuple(range(-len(axes), 0))
    moved = moveaxis(a, axes, last)
    lines = moved.reshape(-1, _count(a, axes))
    others = products_before(lines) * products_before(lines[:, ::-1])[:, ::-1]
    return _unreduced(g, a.shape, axes) * moveaxis(others.reshape(moved.shape), last, axes).conj()


@rule("prod")
def _prod(result: Tensor, a: Tensor, axis: Any, *_: Any) -> list[Term]:
    factors = a if result.dtype.kind == "c" else a.real
    return [(a, _times_the_others, (factors, _axes(a, axis)))]


def _shared_by_ties(g: Tensor, a: Tensor, extreme: Tensor, axes: Extents) -> Tensor:
    wins = a == _unreduced(extreme, a.shape, axes)
    return wins * (_unreduced(g, a.shape, axes) / wins.sum(axes, keepdims=True))


@rule("max", "min")
def _extreme(result: Tensor, a: Tensor, axis: Any, *_: Any) -> list[Term]:
    return [(a, _shared_by_ties, (a, result, _axes(a, axis)))]


def _along_deviation(g: Tensor, a: Tensor, axes: Extents, divisor: float) -> Tensor:
    return (a - a.mean(axes, keepdims=True)) * _unreduced(_divided(g, divisor), a.shape, axes)


def _through_root(g: Tensor, root: Tensor, *saved: Any) -> Tensor:
    return _along_deviation(quotient_or_zero(g, root), *saved)


@rule("var")
def _var(result: Tensor, a: Tensor, axis: Any, keepdims: bool, ddof: float) -> list[Term]:
    axes = _axes(a, axis)
    return [(a, _along_deviation, (a, axes, (_count(a, axes) - ddof) / 2))]


@rule("std")
def _std(result: Tensor, a: Tensor, axis: Any, keepdims: bool, ddof: float) -> list[Term]:
    axes = _axes(a, axis)
    return [(a, _through_root, (result, a, axes, _count(a, axes) - ddof))]


def _along_direction(g: Tensor, a: Tensor, norm: Tensor, axes: Extents) -> Tensor:
    cotangent = quotient_or_zero(a, _unreduced(norm, a.shape, axes))
    cotangent *= _unreduced(g, a.shape, axes)
    return cotangent


@rule("norm")
def _norm(result: Tensor, a: Tensor, axis: Any, *_: Any) -> list[Term]:
    return [(a, _along_direction, (a, result, _axes(a, axis)))]


def _on_diagonal(g: Tensor, shape: Extents, offset: int, first: int, second: int) -> Tensor:
    cotangent = zeros(shape, g.dtype, device=g.device)
    write_diagonal(moveaxis(cotangent, (first, second), (0, 1)), offset, g[..., None])
    return cotangent


@rule("trace")
def _trace(result: Tensor, a: Tensor, offset: int, first: int, second: int) -> list[Term]:
    return [(a, _on_diagonal, (a.shape, offset, first, second))]


def _scaled_partner(g: Tensor, partner: Tensor, shape: Extents, conjugated: bool) -> Tensor:
    return (partner * (g.conj() if conjugated else g)).reshape(shape)


@rule("vdot")
def _vdot(result: Tensor, a: Tensor, b: Tensor, *_: Any) -> list[Term]:
    return [(a, _scaled_partner, (b, a.shape, True)), (b, _scaled_partner, (a, b.shape, False))]
