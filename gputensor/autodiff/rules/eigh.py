"""The Hermitian eigenproblem."""

import math
from typing import Any

from gputensor._tensor import Tensor
from gputensor.autodiff._tape import Tape
from gputensor.autodiff.rules import _spectra
from gputensor.autodiff.rules._spectra import stand_in
from gputensor.conversion import copyto
from gputensor.elementwise import where
from gputensor.linalg import _drivers
from gputensor.ufuncs import minimum, sqrt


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


def _from_values(gs: list[Tensor], vectors: Tensor, lower: bool) -> Tensor:
    return _spectra.read_triangle((vectors * (2 * gs[0][..., None, :])) @ vectors.H, lower)


def _in_eigenbasis(
    gs: list[Any], values: Tensor, split: Tensor, vectors: Tensor, gaps: Tensor, noise: Tensor
) -> Tensor:
    """Twice the gradient, which is Hermitian.

    For a loss that ignores the values, a term between equal ones is only rounding, and is dropped.
    """
    g_values, g_vectors = gs
    core: Tensor = vectors.H @ g_vectors
    norms = _spectra.column_norms(g_vectors)
    _spectra.make_skew(core, _spectra.column_noise(norms, (gaps <= noise)[..., None, :]))
    if g_values is None:
        is_equal = abs(values[..., None, :] - values[..., None]) <= noise[..., None]
    else:
        is_equal = split[..., None, :] == split[..., None]
    differences = split[..., None, :] - split[..., None]
    copyto(differences, math.inf, where=is_equal)
    core /= differences
    if g_values is not None:
        _spectra.set_diagonal(core, 2 * g_values)
    return core


def _pullback(
    gs: list[Any], lower: bool, values: Tensor, split: Tensor, vectors: Tensor, *levels: Tensor
) -> Tensor:
    if gs[1] is None:
        return _from_values(gs, vectors, lower)
    twice = vectors @ _in_eigenbasis(gs, values, split, vectors, *levels) @ vectors.H
    return _spectra.read_triangle(twice, lower)


@stand_in("eigh", _drivers.eigh)
def _eigh(recorder: Tape, operation: str, a: Tensor, lower: bool) -> tuple[Tensor, Tensor]:
    values, vectors = _drivers.eigh(operation, a, lower)
    gaps, noise = _gaps(values)
    split = -_spectra.spread_out(-values, gaps)
    saved = lower, values, split, vectors, gaps, noise
    recorder.factorisation(operation, a, (split, vectors), _pullback, *saved)
    return split, vectors


@stand_in("eigvalsh", _drivers.eigvalsh)
def _eigvalsh(recorder: Tape, operation: str, a: Tensor, lower: bool) -> Tensor:
    values, vectors = _drivers.eigh(operation, a, lower)
    recorder.factorisation(operation, a, (values,), _from_values, vectors, lower)
    return values
