"""The gradient of a matrix, from the cotangents of its leading singular triplets."""

import math
from typing import Any, NamedTuple

from gputensor._tensor import Tensor
from gputensor.autodiff.rules import _spectra
from gputensor.conversion import copyto
from gputensor.creation import zeros_like
from gputensor.elementwise import where
from gputensor.joining import concatenate
from gputensor.shaping import broadcast_to
from gputensor.ufuncs import equal, subtract


class Factors(NamedTuple):
    """An SVD, and what the function was given of it."""

    u: Tensor
    s: Tensor
    vh: Tensor
    split: Tensor  # the values as they were moved
    kept: int
    absorb: str | None
    are_apart: bool


class _Side(NamedTuple):
    """What the cotangent of U or of V contributes. A plain 0 stands for zeros."""

    turn: Any = 0  # of each kept vector (column) towards each that has a value (row)
    outside: Tensor | None = None  # the term for turning it out of their span
    overlaps: Any = 0  # of the kept vectors with their cotangents, if the values have one too
    norms: Any = 0
    drowned: Any = False


def _side(
    vectors: Tensor, g: Tensor | None, g_head: Tensor | None, factors: Factors, is_null: Tensor
) -> _Side:
    if g is None:
        return _Side()
    count, kept = factors.s.shape[-1], factors.kept
    spanning, g_kept, head = vectors[..., :count], g[..., :kept], factors.split[..., :kept]
    turn = spanning.H @ g_kept
    outside = None
    if vectors.shape[-2] > count:
        rest = vectors[..., count:], g[..., count:] if g.shape[-1] > count else None
        outside = _spectra.beyond_span(spanning, g_kept, turn, rest)
    if factors.are_apart:
        _spectra.make_skew(turn[..., :kept, :], None)
        return _Side(turn, None if outside is None else outside / head[..., None, :])

    overlaps = 0 if g_head is None else turn[..., :kept, :].copy()
    norms = _spectra.column_norms(g_kept)
    noise = _spectra.column_noise(norms, is_null)
    drowned: Tensor | bool = False
    if outside is not None or g_head is not None:
        mismatches = turn.diagonal(0, -2, -1).real - (0 if g_head is None else g_head * head)
        drowned = _spectra.is_drowned(norms, abs(mismatches)[..., None, :], is_null)
    if outside is not None:
        _spectra.denoise(outside, noise)
        outside /= where(drowned, math.inf, head[..., None, :])
    _spectra.make_skew(turn[..., :kept, :], noise)
    return _Side(turn, outside, overlaps, norms, drowned)


def _quotients(
    left: _Side, right: _Side, s: Tensor, split: Tensor, is_null: Tensor, resolves_equal: bool
) -> tuple[Tensor, Tensor]:
    """The gradient in the singular bases: its kept columns, and the adjoint of the kept rows' rest.

    Infinity drops a term between equal values. Across the cut it has no derivative, and unless
    the loss uses values that have been split it is only rounding.
    """
    kept = is_null.shape[-1]
    differences = s[..., None, :kept] - s[..., None]
    is_equal = abs(differences) <= _spectra.rounding(s) * s[..., None, :1]
    rows, columns = split[..., None], split[..., None, :kept]
    among_kept = subtract(columns, rows[..., :kept, :], out=differences[..., :kept, :])
    if resolves_equal:
        equal(among_kept, 0, out=is_equal[..., :kept, :])
    together = (left.turn + right.turn) / where(is_equal, math.inf, 2 * differences)
    opposed = (left.turn - right.turn) / where(is_equal & is_null, math.inf, 2 * (columns + rows))
    return together + opposed, together[..., kept:, :] - opposed[..., kept:, :]


def _if_absorbed(side: str, left: _Side, right: _Side, head: Tensor) -> Any:
    """The kept block, for a loss that sees the values only as they are multiplied into a side."""
    rows, columns = head[..., None], head[..., None, :]
    adjoint = right.overlaps.H if isinstance(right.overlaps, Tensor) else 0
    if side == "both":
        return (left.overlaps + adjoint) / (rows + columns)
    return left.overlaps / columns if side == "left" else adjoint / rows


def _explains(diagonal: Tensor, g_head: Tensor) -> Tensor:
    """For each pair, whether the values' cotangents bear out an estimate with this diagonal.

    A function of the values alone, such as their norm, adds the same to those of a cluster.
    """
    tolerance = _spectra.disturbance(g_head)
    misses, diagonal = (diagonal - g_head)[..., None, :], diagonal[..., None, :]
    fits = abs(misses) < tolerance * abs(diagonal)
    return (fits & fits.mT) | (abs(misses - misses.mT) < tolerance * abs(diagonal - diagonal.mT))


def _steadied(
    block: Tensor, left: _Side, right: _Side, head: Tensor, g_head: Tensor, absorb: str | None
) -> Tensor:
    """Replace the quotients between close values, if the values were just multiplied into a side.

    A function may do that itself, so with no `absorb` each side is tried.
    """
    gaps = abs(head[..., None, :] - head[..., None])
    norms = left.norms + right.norms
    noise = _spectra.disturbance(head) * (norms + norms.mT) + _spectra.matrix_noise(norms)
    doubt = where(gaps <= _spectra.closeness(head) * head[..., None, :1], noise / gaps, 0)
    steadied = block
    for side in [absorb] if absorb else ["left", "right"]:
        estimate = broadcast_to(_if_absorbed(side, left, right, head), block.shape)
        distances = abs(estimate - block)
        is_better = distances < doubt
        if absorb is None:
            is_better &= _explains(estimate.diagonal(0, -2, -1).real, g_head)
            doubt = where(is_better, distances, doubt)
        steadied = where(is_better, estimate, steadied)
    return steadied


def from_values(g: Tensor, u: Tensor, vh: Tensor) -> Tensor:
    count = g.shape[-1]
    return (u[..., :count] * g[..., None, :]) @ vh[..., :count, :]


def _projected(gs: list[Any], factors: Factors) -> tuple[Tensor, Tensor | None]:
    """The gradient times the kept right vectors, and the kept left ones times what that leaves."""
    g_u, g_head, g_vh = gs
    u, s, vh, split, kept, absorb, are_apart = factors
    count = s.shape[-1]
    is_null = s[..., None, :kept] <= _spectra.rounding(s) * s[..., None, :1]
    left = _side(u, g_u, g_head, factors, is_null)
    right = _side(vh.H, None if g_vh is None else g_vh.H, g_head, factors, is_null)
    resolves_equal = g_head is not None and absorb is None
    core, towards_discarded = _quotients(left, right, s, split, is_null, resolves_equal)
    if g_head is not None and not are_apart:
        block, drowned = core[..., :kept, :], left.drowned | right.drowned
        if absorb is None:
            copyto(block, 0, where=(drowned & is_null.mT) | (drowned.mT & is_null))
        block[...] = _steadied(block, left, right, split[..., :kept], g_head, absorb)
    if g_head is not None:
        _spectra.set_diagonal(core.real, g_head)

    columns = u[..., :count] @ core
    if left.outside is not None:
        columns += left.outside
    rows = None if right.outside is None else right.outside.H
    if kept < count:
        turned = towards_discarded.H @ vh[..., kept:count, :]
        rows = turned if rows is None else rows + turned
    return columns, rows


def pullback(gs: list[Any], *saved: Any) -> Tensor:
    """Takes the cotangents of the first `kept` or of all vectors, and of two runs of the values.

    `saved` holds the fields of `Factors`.
    """
    factors = Factors(*saved)
    u, s, vh, kept = factors.u, factors.s, factors.vh, factors.kept
    g_u, g_head, g_vh, *g_tail = gs
    if g_u is None and g_vh is None:
        pairs = zip((g_head, *g_tail), (s[..., :kept], s[..., kept:]), strict=False)
        g_values = [zeros_like(values) if g is None else g for g, values in pairs]
        return from_values(concatenate(g_values, -1), u, vh)
    columns, rows = _projected(gs[:3], factors)
    cotangent = columns @ vh[..., :kept, :]
    if rows is not None:
        cotangent += u[..., :kept] @ rows
    if g_tail and g_tail[0] is not None:
        cotangent += from_values(g_tail[0], u[..., kept:], vh[..., kept:, :])
    return cotangent
