"""The singular value decomposition, whole and truncated."""

from typing import Any

from gputensor._ops import factor, reductions, tape
from gputensor._tensor import Tensor
from gputensor.autodiff._tape import Tape
from gputensor.autodiff.rules import _spectra
from gputensor.autodiff.rules._spectra import nonzero, stand_in
from gputensor.autodiff.rules._svd_pullback import Factors, from_values, pullback
from gputensor.creation import zeros_like
from gputensor.joining import concatenate
from gputensor.linalg import _drivers, _truncation
from gputensor.ufuncs import maximum


def _prepared(
    recorder: Tape, u: Tensor, s: Tensor, vh: Tensor, kept: int, absorb: str | None
) -> Factors:
    """Make the kept values positive and, unless they will be absorbed, distinct."""
    gap = _spectra.least_gap(s, kept)
    if gap > _spectra.closeness(s):
        return Factors(u, s, vh, s, kept, absorb, gap, False)
    head = maximum(s[..., :kept], _spectra.least_value(nonzero(s[..., :1])))
    if is_split := absorb is None and not recorder.scope.history.is_repeat:
        head = _spectra.spread_out(head, head * _spectra.splitting(head))
    split = head if kept == s.shape[-1] else concatenate([head, s[..., kept:]], -1)
    return Factors(u, s, vh, split, kept, absorb, gap, is_split)


def _record(recorder: Tape, operation: str, a: Tensor, found: tuple[Tensor, ...]) -> Any:
    u, s, vh = found
    factors = _prepared(recorder, u, s, vh, s.shape[-1], None)
    results = u, factors.split, vh
    recorder.factorisation(operation, a, results, pullback, *factors)
    return results


@stand_in("svd", _drivers.svd)
def _reduced(recorder: Tape, operation: str, a: Tensor) -> Any:
    return _record(recorder, operation, a, _drivers.svd(operation, a))


@stand_in("full_svd", _drivers.full_svd)
def _full(recorder: Tape, operation: str, a: Tensor) -> Any:
    return _record(recorder, operation, a, _drivers.full_svd(operation, a))


@stand_in("svdvals", _drivers.svdvals)
def _values(recorder: Tape, operation: str, a: Tensor) -> Tensor:
    u, s, vh = _drivers.svd(operation, a)
    recorder.factorisation(operation, a, (s,), lambda gs, _, *uv: from_values(*gs, *uv), u, vh)
    return s


def _share(part: Tensor, head: Tensor, power: int) -> Tensor:
    """The sum of the powers of `part`, over that of `head`."""
    if power == 1:
        return part.sum(-1) / head.sum(-1)
    return (reductions.norm(part, -1) / reductions.norm(head, -1)) ** 2


@stand_in("svd_truncated", _truncation.leading_triplets)
def _truncated(
    recorder: Tape, operation: str, a: Tensor, truncation: factor.Truncation, absorb: str | None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    u, s, vh = _drivers.svd(operation, a)
    *_, kept = factor.truncate(s, truncation)
    kept = min(recorder.scope.history.bond(kept), s.shape[-1])
    factors = _prepared(recorder, u, s, vh, kept, absorb)
    left, head, right = u[..., :kept], factors.split[..., :kept].copy(), vh[..., :kept, :]
    tails = [s[..., kept:].copy()] if kept < s.shape[-1] else []
    results = left, head, right, *tails
    recorder.factorisation(operation, a, results, pullback, *factors)
    with tape.recording(recorder):
        if tails:
            ratio = _share(tails[0], head, 2)
            discarded = ratio / (1 + ratio)
            if power := truncation.conserved_power:
                head = head * ((1 + _share(tails[0], head, power)) ** (1 / power))[..., None]
        else:
            discarded = zeros_like(s[..., 0])[()]
        left, right = _truncation.absorbed(left, head, right, absorb)
    return left, head, right, discarded
