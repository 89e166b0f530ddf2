"""The Hermitian eigenproblem."""

import math
from typing import Any

from gputensor._tensor import Tensor
from gputensor.autodiff._doubts import Doubts
from gputensor.autodiff._tape import Tape
from gputensor.autodiff.rules import _spectra
from gputensor.autodiff.rules._spectra import stand_in
from gputensor.elementwise import where
from gputensor.linalg import _drivers
from gputensor.ufuncs import minimum, sqrt

# If any values were close: all as they were found, their rounding, which stay within that, and
# their least gap.
_Unsplit = tuple[Tensor, Tensor, Tensor, float] | None


def _gaps(values: Tensor) -> tuple[Tensor, Tensor]:
    """The gap to leave beside each value, and the level of their rounding errors.

    A function of the values may vary on the scale of the largest, as exp does, or on that of each,
    as log does, so the gap follows their geometric mean. Zeros take what room the others leave.
    They move downwards, where a test for positive values still rejects them.
    """
    sizes = abs(values)
    scale = _spectra.nonzero(sizes.max(-1, keepdims=True))
    noise = _spectra.rounding(values) * scale
    widest = _spectra.splitting(values) * scale
    is_null = sizes <= noise
    room = where(is_null, math.inf, sizes).min(-1, keepdims=True) / (2 * values.shape[-1])
    return where(is_null, minimum(widest, room), widest * sqrt(sizes / scale)), noise


def _from_values(gs: list[Tensor], _: Doubts, vectors: Tensor, lower: bool) -> Tensor:
    return _spectra.read_triangle((vectors * (2 * gs[0][..., None, :])) @ vectors.H, lower)


def _report(
    doubts: Doubts, g_values: Any, norms: Tensor, core: Tensor, values: Tensor, found: Tensor
) -> None:
    """Say whether noise was divided by a tiny gap, and how far the values (a row) were moved."""
    scale = _spectra.nonzero(abs(found).max(-1, keepdims=True))
    is_used = norms != 0 if g_values is None else (norms != 0) | (g_values != 0)[..., None, :]
    cut_gaps = _spectra.cut_gaps(abs(found) / scale, is_used)
    if g_values is None:
        turns = abs(core * (values - values.mT))
        _spectra.report_bare_vectors(doubts, turns, abs(core) * scale, norms, cut_gaps)
        return
    gaps = _spectra.nearest_gaps((values / scale)[..., 0, :])
    is_lost = _spectra.is_unresolved(norms, gaps, doubts, (core, scale))
    doubts.add_losses(is_used & (is_lost | _spectra.is_cut_blurred(cut_gaps)))
    doubts.add_shifts(where(is_used, (found - values) / scale, 0))


def _in_eigenbasis(
    gs: list[Any], doubts: Doubts, values: Tensor, vectors: Tensor, unsplit: _Unsplit
) -> Tensor:
    """Twice the gradient, which is Hermitian."""
    g_values, g_vectors = gs
    core: Tensor = vectors.H @ g_vectors
    if unsplit is None:
        _spectra.make_skew(core, None)
        core /= values[..., None, :] - values[..., None]
    else:
        found, noise, is_crowded, gap = unsplit
        norms = _spectra.column_norms(g_vectors)
        _spectra.make_skew(core, _spectra.column_noise(norms, is_crowded[..., None, :]))
        if g_values is None:  # The loss has not seen the values move.
            values = found
        # Unless the loss uses values that were split, a term between equal ones is only rounding.
        if values is found:
            is_equal = abs(found[..., None, :] - found[..., None]) <= noise[..., None]
        else:
            is_equal = values[..., None, :] == values[..., None]
        core /= where(is_equal, math.inf, values[..., None, :] - values[..., None])
    _spectra.set_diagonal(core, 0 if g_values is None else 2 * g_values)
    if unsplit is not None and not _spectra.is_safe(gap, values, doubts):
        _report(doubts, g_values, norms, core, values[..., None, :], found[..., None, :])
    return core


def _pullback(
    gs: list[Any], doubts: Doubts, values: Tensor, vectors: Tensor, unsplit: _Unsplit, lower: bool
) -> Tensor:
    if gs[1] is None:
        return _from_values(gs, doubts, vectors, lower)
    twice = vectors @ _in_eigenbasis(gs, doubts, values, vectors, unsplit) @ vectors.H
    return _spectra.read_triangle(twice, lower)


@stand_in("eigh", _drivers.eigh)
def _eigh(recorder: Tape, operation: str, a: Tensor, lower: bool) -> tuple[Tensor, Tensor]:
    found, vectors = _drivers.eigh(operation, a, lower)
    values, unsplit = found, None
    if (gap := _spectra.least_gap(found)) <= _spectra.closeness(found):
        gaps, noise = _gaps(found)
        unsplit = found, noise, gaps <= noise, gap
        if not recorder.scope.history.is_repeat:
            values = -_spectra.spread_out(-found, gaps)
    saved = values, vectors, unsplit, lower
    recorder.factorisation(operation, a, (values, vectors), _pullback, *saved)
    return values, vectors


@stand_in("eigvalsh", _drivers.eigvalsh)
def _eigvalsh(recorder: Tape, operation: str, a: Tensor, lower: bool) -> Tensor:
    values, vectors = _drivers.eigh(operation, a, lower)
    recorder.factorisation(operation, a, (values,), _from_values, vectors, lower)
    return values
