"""The QR factorisation. A vanishing pivot is raised a little, as equal values are split."""

from typing import Any

from gputensor._cuda import recording as graphs
from gputensor._ops import reductions
from gputensor._tensor import Tensor
from gputensor.autodiff._tape import Tape
from gputensor.autodiff.rules import _spectra
from gputensor.autodiff.rules._spectra import column_norms, nonzero, stand_in
from gputensor.conversion import copyto
from gputensor.creation import zeros_like
from gputensor.elementwise import where
from gputensor.linalg import _drivers, solve_triangular
from gputensor.linalg._matrices import epsilon
from gputensor.ufuncs import maximum, minimum

# Unless the host has seen that none has: which matrices have a weak pivot, and which rows are null.
_Weakness = tuple[Tensor, Tensor] | None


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


def _is_well_pivoted(r: Tensor) -> bool:
    """Whether no pivot is weak, as far as the host can know. Nothing then needs any care."""
    if graphs.is_recording():
        return False
    least = _spectra.closeness(r) * reductions.norm(r, (-2, -1))[..., None]
    return bool((abs(r.diagonal(0, -2, -1).real) > least).all())


def _factors(
    operation: str, a: Tensor, mode: str, nonnegative: bool
) -> tuple[Tensor, Tensor, _Weakness]:
    """Q, and an R with no vanishing pivot."""
    q, r = _drivers.qr(operation, a, mode, nonnegative)
    if _is_well_pivoted(r):
        return q, r, None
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
    _spectra.set_diagonal(r, raised)
    is_weak = (abs(raised) <= _spectra.closeness(r) * largest).any(-1, keepdims=True)
    is_null = rows <= _spectra.rounding(rows) * largest
    return q, r, (is_weak[..., None, :], is_null[..., None, :])


def _make_clean_skew(
    turn: Tensor, outside: Tensor | None, g_q: Tensor, balance: Tensor, masks: tuple[Tensor, Tensor]
) -> None:
    """Make `turn` skew, and rid it and `outside` of what weak pivots would blow up."""
    is_weak, is_null = masks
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


def _pullback(gs: list[Any], q: Tensor, r: Tensor, weakness: _Weakness) -> Tensor:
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
    if weakness is None:
        _spectra.make_skew(turn, None)
    else:
        _make_clean_skew(turn, outside, g_q, balance, weakness)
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
    recorder.factorisation(operation, a, (r, q), _pullback, q, r, weakness)
    return q, r


@stand_in("triangular_factor", _drivers.triangular_factor)
def _triangular(recorder: Tape, operation: str, a: Tensor, nonnegative: bool = False) -> Tensor:
    q, r, weakness = _factors(operation, a, "reduced", nonnegative)
    recorder.factorisation(operation, a, (r,), _pullback, q, r, weakness)
    return r
