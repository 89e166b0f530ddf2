"""The QR factorisation. A vanishing pivot is raised a little, as equal values are split."""

import math
from typing import Any, NamedTuple

import numpy as np

from gputensor._cuda import recording as graphs
from gputensor._ops import reductions
from gputensor._tensor import Tensor
from gputensor.autodiff._doubts import Doubts
from gputensor.autodiff._tape import Tape
from gputensor.autodiff.rules import _spectra
from gputensor.autodiff.rules._spectra import column_norms, nonzero, stand_in
from gputensor.conversion import copyto
from gputensor.creation import zeros_like
from gputensor.elementwise import where
from gputensor.linalg import _drivers, solve_triangular
from gputensor.linalg._matrices import epsilon, identities
from gputensor.ufuncs import maximum, minimum


class _Weakness(NamedTuple):
    """What is known of the pivots, unless the host has seen that none is weak."""

    least_pivot: float
    is_weak: Tensor  # for each matrix
    is_null: Tensor  # for each row of R
    shifts: Tensor | None  # how far each pivot was moved, relative to the matrix


def _column_scales(a: Tensor) -> tuple[Tensor, Tensor]:
    """The leading columns' norms, with the matrix's in place of zeros, and of mere rounding."""
    norms = reductions.norm(a[..., : min(a.shape[-2:])], -2)
    largest = nonzero(reductions.norm(a, (-2, -1))[..., None])
    is_rounding = norms <= _spectra.rounding(norms) * largest
    return where(norms == 0, largest, norms), where(is_rounding, largest, norms)


def _pivots(r: Tensor, scales: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """The diagonal, the least size that each entry needs, and the largest row from each on."""
    pivots = r.diagonal(0, -2, -1).real
    rows = reductions.norm(r[..., : pivots.shape[-1], :], -1)
    from_here_down = _spectra.spread_out(rows, zeros_like(rows))
    least = minimum(from_here_down, scales[1]) * _spectra.splitting(pivots)
    return pivots, maximum(least, _spectra.least_value(scales[0])), from_here_down


def _of_full_rank(operation: str, a: Tensor, scales: Tensor) -> Tensor:
    """`a`, with the singular values of its leading, scaled columns raised clear of rounding."""
    count = scales.shape[-1]
    u, s, vh = _drivers.svd(operation, a[..., :count] / scales[..., None, :])
    raised = a.copy()
    shortfalls = maximum(_spectra.splitting(s) - s, 0)
    raised[..., :count] += (u * shortfalls[..., None, :]) @ vh * scales[..., None, :]
    return raised


def _least_pivot(r: Tensor) -> float:
    """Relative to its matrix, as far as the host can know, or the least divisor that they hide."""
    if graphs.is_recording():
        return 0.0
    count = min(r.shape[-2:])
    square = r[..., :count, :count] / reductions.norm(r, (-2, -1), True)
    least = _least(abs(square.diagonal(0, -2, -1).real))
    if least <= math.sqrt(epsilon(r)):
        return least
    # Fair pivots can belong to a nearly singular matrix, such as Kahan's.
    return _least(_divisors(square))


def _least(values: Tensor) -> float:
    return float(np.nan_to_num(values.numpy()).min(initial=1))


def _factors(
    operation: str, a: Tensor, mode: str, nonnegative: bool
) -> tuple[Tensor, Tensor, tuple[Any, ...]]:
    """Q, an R with no vanishing pivot, and the fields of `_Weakness` if it has any."""
    q, r = _drivers.qr(operation, a, mode, nonnegative)
    least_pivot = _least_pivot(r)
    if least_pivot > _spectra.closeness(r):
        return q, r, ()
    scales = _column_scales(a)
    pivots, least, rows = _pivots(r, scales)
    largest = nonzero(rows[..., :1])
    # Dividing by one raised pivot after another would compound their errors. That needs an SVD to
    # avoid, which a graph cannot decide on, and so always takes.
    compound = ((abs(pivots) < least) & (least > epsilon(r) * scales[1])).sum(-1) > 1
    if pivots.shape[-1] > 1 and (graphs.is_recording() or compound.any()):
        a = where(compound[..., None, None], _of_full_rank(operation, a, scales[1]), a)
        q, r = _drivers.qr(operation, a, mode, nonnegative)
        pivots, least, rows = _pivots(r, scales)
    raised = where(abs(pivots) < least, where(pivots < 0, -least, least), pivots)
    shifts = None
    if least_pivot <= math.sqrt(epsilon(r)):
        shifts = abs(raised - pivots) / largest + compound[..., None] * _spectra.splitting(pivots)
    _spectra.set_diagonal(r, raised)
    is_weak = (abs(raised) <= _spectra.closeness(r) * largest).any(-1, keepdims=True)
    is_null = rows <= _spectra.rounding(rows) * largest
    return q, r, (least_pivot, is_weak[..., None, :], is_null[..., None, :], shifts)


def _divisors(square: Tensor) -> Tensor:
    """What each column of Q's cotangent is in effect divided by. It can be far below its pivot."""
    return 1 / column_norms(solve_triangular(square, identities(square, square.shape[-1])))


def _scaled_square(r: Tensor, is_used: Tensor) -> Tensor:
    """The leading columns, relative to the matrix or, for a loss that does not use R, to each."""
    scales = where(is_used, reductions.norm(r, (-2, -1))[..., None], _column_scales(r)[1])
    return r[..., : r.shape[-2]] / scales[..., None, :]


def _make_clean_skew(
    turn: Tensor,
    outside: Tensor | None,
    g_q: Tensor,
    balance: Tensor,
    r: Tensor,
    weakness: _Weakness,
    doubts: Doubts,
) -> None:
    """Make `turn` skew, and rid it and `outside` of what weak pivots would blow up."""
    least_pivot, is_weak, is_null, shifts = weakness
    norms = column_norms(g_q)
    sizes = norms + column_norms(balance)
    noise = _spectra.column_noise(sizes, is_null)
    if outside is not None:
        drowned = _spectra.is_drowned(norms, column_norms(turn * is_null.mT), is_null)
        _spectra.denoise(outside, noise)
        copyto(outside, 0, where=is_null & drowned.any(-1, keepdims=True))
    _spectra.make_skew(turn, noise)
    # It all vanishes for a loss that does not depend on the basis between Q and R.
    whole = _spectra.disturbance(turn) * reductions.norm(sizes, -1, True)
    copyto(turn, 0, where=is_weak & (reductions.norm(turn, (-2, -1), True) <= whole))
    if _spectra.is_safe(least_pivot, r, doubts):
        return
    is_lost = _spectra.is_unresolved(norms, _divisors(_scaled_square(r, balance.any())), doubts)
    if outside is None:
        doubts.add_losses(is_lost & turn.any((-2, -1), keepdims=True))
    else:
        if shifts is not None:  # A loss that does not use R has not seen its pivots raised.
            is_lost |= (shifts > 0)[..., None, :] & ~balance.any()
        doubts.add_losses(is_lost & norms.any(-1, keepdims=True) | drowned)
    if shifts is not None:
        doubts.add_shifts(shifts)


def _pullback(gs: list[Any], doubts: Doubts, q: Tensor, r: Tensor, *weakness: Any) -> Tensor:
    g_r, g_q = gs[0], gs[1] if len(gs) > 1 else None
    count = min(r.shape[-2:])
    g_r = zeros_like(r) if g_r is None else g_r
    g_q = zeros_like(q) if g_q is None else g_q
    rest = q[..., count:], g_q[..., count:] if q.shape[-1] > count else None
    q, g_q, r, g_r = q[..., :count], g_q[..., :count], r[..., :count, :], g_r[..., :count, :]

    overlaps = q.H @ g_q
    balance = g_r @ r.H
    turn = overlaps - balance
    outside = _spectra.beyond_span(q, g_q, overlaps, rest) if q.shape[-2] > count else None
    if not weakness:
        _spectra.make_skew(turn, None)
    else:
        _make_clean_skew(turn, outside, g_q, balance, r, _Weakness(*weakness), doubts)
    sides = q @ _spectra.lower_half(turn)
    if outside is not None:
        sides += outside
    cotangent = q @ g_r
    cotangent[..., :count] += solve_triangular(r[..., :count], sides.H).H
    return cotangent


@stand_in("qr", _drivers.qr)
def _qr(
    recorder: Tape, operation: str, a: Tensor, mode: str, nonnegative: bool = False
) -> tuple[Tensor, Tensor]:
    q, r, weakness = _factors(operation, a, mode, nonnegative)
    recorder.factorisation(operation, a, (r, q), _pullback, q, r, *weakness)
    return q, r


@stand_in("triangular_factor", _drivers.triangular_factor)
def _triangular(recorder: Tape, operation: str, a: Tensor, nonnegative: bool = False) -> Tensor:
    q, r, weakness = _factors(operation, a, "reduced", nonnegative)
    recorder.factorisation(operation, a, (r,), _pullback, q, r, *weakness)
    return r
