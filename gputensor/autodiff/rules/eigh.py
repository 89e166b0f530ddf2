"""The Hermitian eigenproblem."""

import math
from typing import Any

from gputensor._tensor import Tensor
from gputensor.autodiff._tape import Tape
from gputensor.autodiff.rules import _spectra
from gputensor.autodiff.rules._spectra import stand_in
from gputensor.elementwise import where
from gputensor.linalg import _drivers
from gputensor.ufuncs import minimum, sqrt


def _split(values: Tensor) -> tuple[Tensor, Tensor]:
    """Distinct values, and the level of their rounding errors.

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
    gaps = where(is_null, minimum(widest, room), widest * sqrt(sizes / scale))
    return -_spectra.spread_out(-values, gaps), noise


def _from_values(gs: list[Tensor], vectors: Tensor, lower: bool) -> Tensor:
    return _spectra.read_triangle((vectors * gs[0][..., None, :]) @ vectors.H, lower)


def _in_eigenbasis(
    g_values: Tensor | None, g_vectors: Tensor, values: Tensor, vectors: Tensor, noise: Tensor
) -> Tensor:
    rows, columns = values[..., None], values[..., None, :]
    core = vectors.H @ g_vectors
    is_close = abs(columns - rows) <= noise[..., None]
    _spectra.make_skew(core, _spectra.column_noise(g_vectors), is_close)
    core /= where(columns == rows, math.inf, 2 * columns - 2 * rows)
    if g_values is not None:
        _spectra.set_diagonal(core, g_values)
    return core


def _pullback(gs: list[Any], values: Tensor, vectors: Tensor, noise: Tensor, lower: bool) -> Tensor:
    g_values, g_vectors = gs
    if g_vectors is None:
        return _from_values(gs, vectors, lower)
    return _spectra.read_triangle(
        vectors @ _in_eigenbasis(g_values, g_vectors, values, vectors, noise) @ vectors.H, lower
    )


@stand_in("eigh", _drivers.eigh)
def _eigh(recorder: Tape, operation: str, a: Tensor, lower: bool) -> tuple[Tensor, Tensor]:
    values, vectors = _drivers.eigh(operation, a, lower)
    split, noise = _split(values)
    recorder.factorisation(operation, a, (split, vectors), _pullback, split, vectors, noise, lower)
    return split, vectors


@stand_in("eigvalsh", _drivers.eigvalsh)
def _eigvalsh(recorder: Tape, operation: str, a: Tensor, lower: bool) -> Tensor:
    values, vectors = _drivers.eigh(operation, a, lower)
    recorder.factorisation(operation, a, (values,), _from_values, vectors, lower)
    return values
