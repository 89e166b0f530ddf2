"""The gradient of a matrix, from the cotangents of its leading singular triplets."""

import math
from typing import Any, NamedTuple

from gputensor._tensor import Tensor
from gputensor.autodiff._doubts import Doubts
from gputensor.autodiff.rules import _spectra
from gputensor.conversion import copyto
from gputensor.creation import zeros_like
from gputensor.elementwise import where
from gputensor.joining import concatenate
from gputensor.ufuncs import equal, maximum, minimum, subtract


class Factors(NamedTuple):
    """An SVD, and what the function was given of it."""

    u: Tensor
    s: Tensor
    vh: Tensor
    split: Tensor  # the values as they were moved
    kept: int
    absorb: str | None
    least_gap: float
    is_split: bool

    @property
    def are_apart(self) -> bool:
        return self.least_gap > _spectra.closeness(self.s)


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
        positive = maximum(head, _spectra.least_value(_spectra.nonzero(factors.s[..., :1])))
        outside /= where(drowned, math.inf, positive[..., None, :])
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
    if resolves_equal:
        is_equal[..., :kept, :] = False
    opposed = (left.turn - right.turn) / where(is_equal & is_null, math.inf, 2 * (columns + rows))
    return together + opposed, together[..., kept:, :] - opposed[..., kept:, :]


def _if_absorbed(side: str, left: _Side, right: _Side, head: Tensor) -> Any:
    """The kept block, for a loss that sees the values only as they are multiplied into a side."""
    rows, columns = head[..., None], head[..., None, :]
    adjoint = right.overlaps.H if isinstance(right.overlaps, Tensor) else 0
    if side == "both":
        return (left.overlaps + adjoint) / (rows + columns)
    return left.overlaps / columns if side == "left" else adjoint / rows


def _steadied(
    block: Tensor, left: _Side, right: _Side, head: Tensor, absorb: str, doubts: Doubts
) -> Tensor:
    """Replace the quotients between close values, which were just multiplied into a side."""
    gaps = abs(head[..., None, :] - head[..., None])
    norms = left.norms + right.norms
    noise = _spectra.disturbance(head) * (norms + norms.mT) + _spectra.matrix_noise(norms)
    noise += 4 * doubts.shift * norms.max(-1, keepdims=True)
    doubt = where(gaps <= _spectra.closeness(head) * head[..., None, :1], noise / gaps, 0)
    estimate = _if_absorbed(absorb, left, right, head)
    return where(abs(estimate - block) < doubt, estimate, block)


def _report(
    doubts: Doubts, left: _Side, right: _Side, g_head: Any, core: Tensor, factors: Factors
) -> None:
    """Say whether noise was divided by a tiny gap, and how far the values that are used moved."""
    s, kept, absorb = factors.s, factors.kept, factors.absorb
    bare = {"left": [right], "right": [left]}.get(absorb or "", [left, right])
    is_truncated = kept < s.shape[-1]
    leaves_span = any(side.outside is not None for side in bare)
    leaves_span |= is_truncated and g_head is not None
    scale = _spectra.nonzero(s[..., None, :1])
    sizes, found = factors.split[..., None, :kept] / scale, s[..., None, :kept] / scale
    norms, is_lost = left.norms + right.norms, left.drowned | right.drowned
    # What was sliced away has no cotangent. Neither have the bare vectors of a zero matrix.
    is_used = norms != 0
    if leaves_span:
        doubts.add_losses((found[..., :1] == 0) & ~is_used)
    if g_head is not None:
        is_used |= g_head[..., None, :] != 0
    cut_gaps = found if is_truncated else _spectra.cut_gaps(found, is_used)
    if g_head is None:
        turns = (abs(left.turn) + abs(right.turn))[..., :kept, :]
        quotients = abs(core[..., :kept, :]) * scale
        _spectra.report_bare_vectors(doubts, turns, quotients, norms, cut_gaps)
        if not leaves_span:
            return
    else:
        is_lost |= _spectra.is_cut_blurred(cut_gaps)
    if absorb is None and g_head is not None:
        gaps = minimum(sizes, _spectra.nearest_gaps(sizes[..., 0, :]))
        is_lost |= _spectra.is_unresolved(norms, gaps, doubts, (core, scale))
    elif leaves_span or absorb == "both":
        is_lost |= _spectra.is_unresolved(norms if len(bare) == 2 else bare[0].norms, sizes, doubts)
    doubts.add_losses(is_lost & is_used)
    if factors.is_split and g_head is not None:
        doubts.add_shifts(where(is_used, sizes - found, 0))


def from_values(g: Tensor, u: Tensor, vh: Tensor) -> Tensor:
    count = g.shape[-1]
    return (u[..., :count] * g[..., None, :]) @ vh[..., :count, :]


def _projected(gs: list[Any], doubts: Doubts, factors: Factors) -> tuple[Tensor, Tensor | None]:
    """The gradient times the kept right vectors, and the kept left ones times what that leaves."""
    g_u, g_head, g_vh = gs
    if g_head is None:  # The loss has not seen the values move.
        factors = factors._replace(split=factors.s)
    u, s, vh, split, kept, absorb, _, is_split = factors
    count = s.shape[-1]
    is_null = s[..., None, :kept] <= _spectra.rounding(s) * s[..., None, :1]
    left = _side(u, g_u, g_head, factors, is_null)
    right = _side(vh.H, None if g_vh is None else g_vh.H, g_head, factors, is_null)
    resolves_equal = g_head is not None and is_split
    core, towards_discarded = _quotients(left, right, s, split, is_null, resolves_equal)
    if g_head is not None and not factors.are_apart:
        block, drowned = core[..., :kept, :], left.drowned | right.drowned
        if absorb is None:
            copyto(block, 0, where=(drowned & is_null.mT) | (drowned.mT & is_null))
        else:
            block[...] = _steadied(block, left, right, split[..., :kept], absorb, doubts)
    if g_head is not None:
        _spectra.set_diagonal(core.real, g_head)
    if not (factors.are_apart or _spectra.is_safe(factors.least_gap, s, doubts)):
        _report(doubts, left, right, g_head, core, factors)

    columns = u[..., :count] @ core
    if left.outside is not None:
        columns += left.outside
    rows = None if right.outside is None else right.outside.H
    if kept < count:
        turned = towards_discarded.H @ vh[..., kept:count, :]
        rows = turned if rows is None else rows + turned
    return columns, rows


def pullback(gs: list[Any], doubts: Doubts, *saved: Any) -> Tensor:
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
    columns, rows = _projected(gs[:3], doubts, factors)
    cotangent = columns @ vh[..., :kept, :]
    if rows is not None:
        cotangent += u[..., :kept] @ rows
    if g_tail and g_tail[0] is not None:
        cotangent += from_values(g_tail[0], u[..., kept:], vh[..., kept:, :])
    return cotangent
