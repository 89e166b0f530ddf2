"""What the factorisations' rules share.

Where two values of a spectrum are equal, the cotangents of the factors do not determine the
gradient: the missing entry is a difference quotient with the gap as its step. So, only under a
tape, equal values are moved a little apart before the function sees them. The factors are then
exact for a matrix nearby, where the usual formulas hold.
"""

import math
from collections.abc import Callable
from typing import Any

from gputensor._ops import reductions, tape
from gputensor._ops.copies import write_diagonal
from gputensor._tensor import Tensor
from gputensor.autodiff._tape import current_tape
from gputensor.conversion import copyto
from gputensor.creation import tril
from gputensor.elementwise import where
from gputensor.linalg._matrices import epsilon
from gputensor.ranges import arange
from gputensor.shaping import moveaxis


def stand_in(name: str, plain: Callable[..., Any]) -> Callable[[Callable[..., Any]], None]:
    """Register `differentiable(recorder, operation, a, ...)` to run, unrecorded, for traced `a`."""

    def register(differentiable: Callable[..., Any]) -> None:
        def run(operation: str, a: Tensor, *options: Any) -> Any:
            recorder = current_tape()
            with tape.recording(None):
                if recorder is None or recorder.place(a) is None:
                    return plain(operation, a, *options)
                return differentiable(recorder, operation, a, *options)

        tape.STAND_INS[name] = run

    return register


def splitting(values: Tensor) -> float:
    """The relative gap that balances rounding in the quotient against the shift of a cluster."""
    return math.sqrt(epsilon(values) / values.shape[-1])


def rounding(values: Tensor) -> float:
    """The error of a factorisation, relative to the largest value."""
    return 8 * math.sqrt(values.shape[-1]) * epsilon(values)


def nonzero(scale: Tensor) -> Tensor:
    """A unit in which to measure a matrix, even if it is zero."""
    return where(scale == 0, 1, scale)


def _steps(like: Tensor) -> Tensor:
    """Column minus row, for a square matrix as wide as `like`."""
    index = arange(like.shape[-1], dtype=like.real.dtype, device=like.device)
    return index - index[:, None]


def spread_out(descending: Tensor, gaps: Tensor) -> Tensor:
    """Raise values as little as leaves a gap above each. Those that have one are unchanged."""
    steps = _steps(descending)
    bounds = descending[..., None, :] + steps * gaps[..., None, :]
    return where(steps >= 0, bounds, -math.inf).max(axis=-1)


def set_diagonal(matrices: Tensor, values: Tensor) -> None:
    write_diagonal(moveaxis(matrices, (-2, -1), (0, 1)), 0, values)


def column_noise(matrices: Tensor) -> Tensor:
    """A generous bound on the rounding in an overlap with each column."""
    return reductions.norm(matrices, -2, True) * math.pow(epsilon(matrices), 0.75)


def denoised(entries: Tensor, noise: Tensor, suspects: Tensor) -> Tensor:
    """Zero what is only rounding, where dividing by a tiny value would blow it up."""
    return where(suspects & (abs(entries) <= noise), 0, entries)


def make_skew(products: Tensor, noise: Tensor, suspects: Tensor) -> Tensor:
    """Subtract the adjoint in place, and denoise by the `column_noise` of either term."""
    products -= products.H
    suspects = suspects & (abs(products) <= noise + noise.mT)
    copyto(products, 0, where=suspects)
    return products


def beyond_span(
    isometry: Tensor, g: Tensor, overlaps: Tensor, rest: tuple[Tensor, Tensor | None]
) -> Tensor:
    """The part of `g` outside the span of `isometry`, where `overlaps` is ``isometry.H @ g``.

    `rest` holds the columns that complete the isometry and their cotangent, or None for that.
    They must turn with it to stay orthogonal.
    """
    outside = g - isometry @ overlaps
    complement, g_complement = rest
    if g_complement is None:
        return outside
    return outside - complement @ (g_complement.H @ isometry)


def lower_half(matrices: Tensor) -> Tensor:
    """The lower triangle, with half of the diagonal."""
    lower = tril(matrices)
    set_diagonal(lower, matrices.diagonal(0, -2, -1) / 2)
    return lower


def read_triangle(g: Tensor, lower: bool) -> Tensor:
    """The cotangent of a Hermitian matrix, for the triangle that it was read from."""
    folded = lower_half(g + g.H)
    return folded if lower else folded.H
