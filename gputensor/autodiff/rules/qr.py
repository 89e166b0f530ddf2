"""The QR factorisation. A vanishing pivot is raised a little, as equal values are split."""

from typing import Any

from gputensor._cuda import recording as graphs
from gputensor._ops import reductions
from gputensor._tensor import Tensor
from gputensor.autodiff._tape import Tape
from gputensor.autodiff.rules import _spectra
from gputensor.autodiff.rules._spectra import column_noise, nonzero, stand_in
from gputensor.creation import zeros_like
from gputensor.elementwise import where
from gputensor.linalg import _drivers, solve_triangular
from gputensor.linalg._matrices import epsilon
from gputensor.ufuncs import maximum


def _pivots(r: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The diagonal, the least size that each entry of it needs, and the largest row's norm."""
    pivots = r.diagonal(0, -2, -1).real
    rows = reductions.norm(r[..., : pivots.shape[-1], :], -1)
    from_here_down = _spectra.spread_out(rows, zeros_like(rows))
    scale = nonzero(from_here_down[..., :1])
    least = maximum(from_here_down * _spectra.splitting(pivots), scale * epsilon(r) ** 2)
    return pivots, least, scale


def _of_full_rank(operation: str, a: Tensor) -> Tensor:
    """`a`, with the singular values of its leading columns raised clear of rounding."""
    count = min(a.shape[-2:])
    u, s, vh = _drivers.svd(operation, a[..., :count])
    least = _spectra.splitting(s) * nonzero(reductions.norm(a, (-2, -1))[..., None])
    raised = a.copy()
    raised[..., :count] += (u * maximum(least - s, 0)[..., None, :]) @ vh
    return raised


def _factors(operation: str, a: Tensor, mode: str, nonnegative: bool) -> tuple[Tensor, ...]:
    """Q, an R with no vanishing pivot, and which of the pivots are only rounding."""
    q, r = _drivers.qr(operation, a, mode, nonnegative)
    pivots, least, scale = _pivots(r)
    # Dividing by one raised pivot after another would compound their errors. That needs an SVD to
    # avoid, which a graph cannot decide on, and so always takes.
    count = pivots.shape[-1]
    weak = (abs(pivots) < least) & (least > epsilon(r) * scale)
    if count > 1 and (graphs.is_recording() or (weak.sum(-1) > 1).any()):
        q, r = _drivers.qr(operation, _of_full_rank(operation, a), mode, nonnegative)
        pivots, least, scale = _pivots(r)
    raised = where(abs(pivots) < least, where(pivots < 0, -least, least), pivots)
    _spectra.set_diagonal(r, raised)
    return q, r, (abs(raised) <= _spectra.rounding(raised) * scale)[..., None, :]


def _pullback(gs: list[Any], q: Tensor, r: Tensor, is_null: Tensor) -> Tensor:
    g_r, g_q = gs[0], gs[1] if len(gs) > 1 else None
    count = is_null.shape[-1]
    g_r = zeros_like(r) if g_r is None else g_r
    g_q = zeros_like(q) if g_q is None else g_q
    rest = q[..., count:], g_q[..., count:] if q.shape[-1] > count else None
    q, g_q, r, g_r = q[..., :count], g_q[..., :count], r[..., :count, :], g_r[..., :count, :]

    # `turn` vanishes for a loss that does not depend on the basis between Q and R.
    overlaps = q.H @ g_q
    balance = g_r @ r.H
    noise = column_noise(g_q) + column_noise(balance)
    turn = _spectra.make_skew(overlaps - balance, noise, is_null)
    sides = q @ _spectra.lower_half(turn)
    if q.shape[-2] > count:
        sides += _spectra.denoised(_spectra.beyond_span(q, g_q, overlaps, rest), noise, is_null)
    cotangent = q @ g_r
    cotangent[..., :count] += solve_triangular(r[..., :count], sides.H).H
    return cotangent


@stand_in("qr", _drivers.qr)
def _qr(
    recorder: Tape, operation: str, a: Tensor, mode: str, nonnegative: bool = False
) -> tuple[Tensor, Tensor]:
    q, r, is_null = _factors(operation, a, mode, nonnegative)
    recorder.factorisation(operation, a, (r, q), _pullback, q, r, is_null)
    return q, r


@stand_in("triangular_factor", _drivers.triangular_factor)
def _triangular(recorder: Tape, operation: str, a: Tensor, nonnegative: bool = False) -> Tensor:
    q, r, is_null = _factors(operation, a, "reduced", nonnegative)
    recorder.factorisation(operation, a, (r,), _pullback, q, r, is_null)
    return r
