"""The singular value decomposition, whole and truncated."""

import math
from typing import Any

from gputensor._ops import factor, reductions, tape
from gputensor._tensor import Tensor
from gputensor.autodiff._tape import Tape
from gputensor.autodiff.rules import _spectra
from gputensor.autodiff.rules._spectra import column_noise, denoised, nonzero, stand_in
from gputensor.creation import zeros_like
from gputensor.elementwise import where
from gputensor.linalg import _drivers, _truncation
from gputensor.linalg._matrices import epsilon
from gputensor.ufuncs import maximum


def _split(s: Tensor, kept: int) -> Tensor:
    """The values, with the kept ones made distinct and positive, but still below rounding if so."""
    head = maximum(s[..., :kept], nonzero(s[..., :1]) * epsilon(s) ** 2)
    split = s.copy()
    split[..., :kept] = _spectra.spread_out(head, head * _spectra.splitting(head))
    return split


def _one_side(
    vectors: Tensor, g: Tensor | None, split: Tensor, is_null: Tensor
) -> tuple[Tensor | None, Tensor | None]:
    """What the cotangent of U or of V contributes.

    Returns how it turns the kept vectors towards each of the others that have a value, and the
    term for turning them out of that span. Either is None if it is zero.
    """
    if g is None:
        return None, None
    count, kept = split.shape[-1], is_null.shape[-1]
    spanning = vectors[..., :count]
    g_kept = g[..., :kept]
    overlaps = spanning.H @ g_kept
    noise = column_noise(g_kept)
    outside = None
    if vectors.shape[-2] > count:
        rest = vectors[..., count:], g[..., count:] if g.shape[-1] > count else None
        outside = _spectra.beyond_span(spanning, g_kept, overlaps, rest)
        outside = denoised(outside, noise, is_null) / split[..., None, :kept]
    _spectra.make_skew(overlaps[..., :kept, :], noise, is_null & is_null.mT)
    return overlaps, outside


def _denominators(s: Tensor, split: Tensor, kept: int, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Twice the differences and sums of each value (row) and each kept one (column).

    Infinity drops a term: the diagonal, and a cut through equal values, which has no derivative.
    """
    rows, columns = split[..., None], split[..., None, :kept]
    differences = columns - rows
    sums = columns + rows
    if kept < s.shape[-1]:
        rows, columns = s[..., kept:, None], s[..., None, :kept]
        differences[..., kept:, :] = where(columns - rows > noise, columns - rows, 0)
        sums[..., kept:, :] = where(columns > noise, columns + rows, math.inf)
    return where(differences == 0, math.inf, 2 * differences), 2 * sums


def _from_values(g: Tensor, u: Tensor, vh: Tensor) -> Tensor:
    count = g.shape[-1]
    return (u[..., :count] * g[..., None, :]) @ vh[..., :count, :]


def _pullback(
    gs: list[Tensor | None], u: Tensor, s: Tensor, vh: Tensor, split: Tensor, kept: int
) -> Tensor:
    """Takes the cotangents of the first `kept` or of all vectors, and of two runs of the values."""
    g_u, g_head, g_vh, *g_tail = gs
    count = s.shape[-1]
    noise = _spectra.rounding(s) * s[..., None, :1]
    is_null = s[..., None, :kept] <= noise
    turn_u, outside_u = _one_side(u, g_u, split, is_null)
    turn_v, outside_v = _one_side(vh.H, None if g_vh is None else g_vh.H, split, is_null)
    u, vh = u[..., :count], vh[..., :count, :]

    differences, sums = _denominators(s, split, kept, noise)
    left: Any = 0 if turn_u is None else turn_u
    right: Any = 0 if turn_v is None else turn_v
    together = (left + right) / differences
    opposed = (left - right) / sums
    core = together + opposed
    if g_head is not None:
        _spectra.set_diagonal(core, core.diagonal(0, -2, -1) + g_head)

    columns = u @ core
    if outside_u is not None:
        columns += outside_u
    cotangent: Tensor = columns @ vh[..., :kept, :]
    rows = None if outside_v is None else outside_v.H
    if kept < count:
        towards_discarded = (together - opposed)[..., kept:, :].H @ vh[..., kept:, :]
        rows = towards_discarded if rows is None else rows + towards_discarded
    if rows is not None:
        cotangent += u[..., :kept] @ rows
    if g_tail and g_tail[0] is not None:
        cotangent += _from_values(g_tail[0], u[..., kept:], vh[..., kept:, :])
    return cotangent


def _record(recorder: Tape, operation: str, a: Tensor, factors: tuple[Tensor, ...]) -> Any:
    u, s, vh = factors
    count = s.shape[-1]
    split = _split(s, count)
    recorder.factorisation(operation, a, (u, split, vh), _pullback, u, s, vh, split, count)
    return u, split, vh


@stand_in("svd", _drivers.svd)
def _reduced(recorder: Tape, operation: str, a: Tensor) -> Any:
    return _record(recorder, operation, a, _drivers.svd(operation, a))


@stand_in("full_svd", _drivers.full_svd)
def _full(recorder: Tape, operation: str, a: Tensor) -> Any:
    return _record(recorder, operation, a, _drivers.full_svd(operation, a))


@stand_in("svdvals", _drivers.svdvals)
def _values(recorder: Tape, operation: str, a: Tensor) -> Tensor:
    u, s, vh = _drivers.svd(operation, a)
    recorder.factorisation(operation, a, (s,), lambda gs, *saved: _from_values(*gs, *saved), u, vh)
    return s


def _share(part: Tensor, head: Tensor, power: int) -> Tensor:
    """The sum of the powers of `part`, over that of `head`."""
    if power == 1:
        return part.sum(-1) / head.sum(-1)
    return (reductions.norm(part, -1) / reductions.norm(head, -1)) ** 2


@stand_in("svd_truncated", _truncation.leading_triplets)
def _truncated(
    recorder: Tape, operation: str, a: Tensor, truncation: factor.Truncation
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    u, s, vh = _drivers.svd(operation, a)
    *_, kept = factor.truncate(s, truncation)
    split = _split(s, kept)
    u_kept, head, vh_kept = u[..., :kept], split[..., :kept].copy(), vh[..., :kept, :]
    if kept == s.shape[-1]:
        results = u_kept, head, vh_kept
        recorder.factorisation(operation, a, results, _pullback, u, s, vh, split, kept)
        return *results, zeros_like(s[..., 0])[()]
    tail = s[..., kept:].copy()
    recorder.factorisation(
        operation, a, (u_kept, head, vh_kept, tail), _pullback, u, s, vh, split, kept
    )
    with tape.recording(recorder):
        ratio = _share(tail, head, 2)
        if power := truncation.conserved_power:
            head = head * ((1 + _share(tail, head, power)) ** (1 / power))[..., None]
        return u_kept, head, vh_kept, ratio / (1 + ratio)
