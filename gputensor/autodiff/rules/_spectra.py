"""What the factorisations' rules share.

Where two values of a spectrum are equal, the cotangents of the factors do not determine the
gradient: the missing entry is a difference quotient with the gap as its step. So, only under a
tape, equal values are moved a little apart before the function sees them. The factors are then
exact for a matrix nearby, where the usual formulas hold.

Zeros are raised likewise, to just below rounding. A later factorisation disturbs the cotangents by
as much as these steps, so each rule reports to `Doubts` how far it moved, and any quotient that it
cannot trust. `_nearby` then recovers the gradient.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gputensor._cuda import recording as graphs
from gputensor._ops import reductions, tape
from gputensor._ops.copies import write_diagonal
from gputensor._tensor import Tensor
from gputensor.autodiff._doubts import Doubts
from gputensor.autodiff._tape import current_tape
from gputensor.conversion import copyto
from gputensor.creation import tril
from gputensor.elementwise import where
from gputensor.linalg._matrices import epsilon
from gputensor.ranges import arange
from gputensor.shaping import moveaxis
from gputensor.ufuncs import maximum, minimum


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


def disturbance(values: Tensor) -> float:
    """A relative bound on what later factorisations, by their splitting, do to a cotangent."""
    return math.cbrt(epsilon(values))


def closeness(values: Tensor) -> float:
    """The relative gap or pivot below which a quotient makes too much of a `disturbance`."""
    return math.pow(epsilon(values), 0.25)


def least_gap(values: Tensor, count: int | None = None) -> float:
    """The least relative gap in sorted values or, given a count, after each of so many (then 0).

    Above `closeness`, nothing need be moved or denoised, which saves most of a rule's launches. The
    factorisation has just synchronised; a graph cannot, and always takes the long way. So does a
    tiny matrix, since the function may vary on a scale far above it.
    """
    if graphs.is_recording():
        return 0.0
    found = values.numpy()
    gaps = np.diff(found) if count is None else -np.diff(found, append=0)[..., :count]
    scale = abs(found).max(-1, keepdims=True, initial=closeness(values))
    return float((gaps / scale).min(initial=math.inf))


def is_safe(gap: float, values: Tensor, doubts: Doubts) -> bool:
    """Whether, with this least gap, nothing has been moved and nothing need be reported."""
    is_unmoved = gap > math.sqrt(epsilon(values))
    return is_unmoved and doubts.epsilon + doubts.shift <= disturbance(values) * gap


def least_value(scale: Tensor) -> Tensor:
    """What a zero is raised to: below rounding, yet with a square root far above it."""
    return scale * (epsilon(scale) / 16)


def nonzero(scale: Tensor) -> Tensor:
    """A unit in which to measure a matrix, even if it is zero."""
    return where(scale == 0, 1, scale)


def spread_out(descending: Tensor, gaps: Tensor) -> Tensor:
    """Raise values as little as leaves a gap above each. Those that have one are unchanged."""
    index = arange(descending.shape[-1], dtype=descending.dtype, device=descending.device)
    bounds = (index - index[:, None]) * gaps[..., None, :]
    bounds += descending[..., None, :]
    copyto(bounds, -math.inf, where=index < index[:, None])
    return bounds.max(axis=-1)


def set_diagonal(matrices: Tensor, values: Tensor | float) -> None:
    write_diagonal(moveaxis(matrices, (-2, -1), (0, 1)), 0, values)


def column_norms(matrices: Tensor) -> Tensor:
    return reductions.norm(matrices, -2, True)


def column_noise(norms: Tensor, is_null: Tensor) -> Tensor:
    """The rounding in an overlap with columns of these norms.

    The bound is tight, since the difference quotients lose whatever it covers. For null columns it
    is generous, since whatever it misses is divided by almost nothing.
    """
    eps = epsilon(norms)
    return norms * where(is_null, norms.dtype.type(eps**0.75), 2 * eps)


def matrix_noise(norms: Tensor) -> Tensor:
    """A generous bound on the rounding that spreads from all these columns into each."""
    return reductions.norm(norms, -1, True) * math.pow(epsilon(norms), 0.75)


def is_drowned(norms: Tensor, mismatches: Tensor, is_null: Tensor) -> Tensor:
    """Which null vectors have a cotangent that holds only rounding from the others.

    A true one is the gradient times the tiny value, so the other factor's cotangent predicts a
    part of it. `mismatches` says by how much each misses that.
    """
    return is_null & (norms <= matrix_noise(norms)) & (mismatches > disturbance(norms) * norms)


def nearest_gaps(values: Tensor) -> Tensor:
    """The distance from each value to its nearest neighbour, as a row."""
    distances = abs(values[..., None, :] - values[..., None])
    set_diagonal(distances, math.inf)
    return distances.min(-2, keepdims=True)


def is_unresolved(
    norms: Tensor, gaps: Tensor, doubts: Doubts, outcome: tuple[Tensor, Tensor] | None = None
) -> Tensor:
    """Which cotangents of these norms hold too much noise to be divided by their relative gaps.

    Each has its own rounding, which counts for more if they cancel: `outcome` holds the gradient
    and the size of the matrix. Later factorisations add theirs and their shifts.
    """
    size, is_close = reductions.norm(norms, -1, True), gaps <= closeness(norms)
    if outcome is not None:
        gradient, scale = outcome
        size = minimum(size, reductions.norm(gradient, (-2, -1), True) * scale)
        is_close |= scale <= closeness(norms)
    noise: Tensor = 4 * epsilon(norms) * norms + (doubts.epsilon + doubts.shift) * size
    return is_close & (noise > disturbance(norms) * gaps * size)


def cut_gaps(sizes: Tensor, is_used: Tensor) -> Tensor:
    """How far each value is from a cut through zeros: its size, or that of the least unused."""
    return maximum(sizes, where(is_used, math.inf, sizes).min(-1, keepdims=True))


def is_cut_blurred(gaps: Tensor) -> Tensor:
    """Which relative `cut_gaps` are not known to a quarter of the digits."""
    return gaps <= max(rounding(gaps), epsilon(gaps) / closeness(gaps))


def report_bare_vectors(
    doubts: Doubts, turns: Tensor, quotients: Tensor, norms: Tensor, gaps: Tensor
) -> None:
    """For a loss that uses no values. `quotients` and the `cut_gaps` are for a matrix of size 1.

    Among close vectors such a loss has either no `turns` or large ones, so small ones are noise.
    Vectors whose cotangents have faded do not matter: in CTMRG, those of tiny values and of early
    steps. A zero matrix gives its vectors no cotangent, so it always counts as cut.
    """
    level = disturbance(norms) * doubts.largest_norm(reductions.norm(norms, -1, True))
    matters = norms > level
    is_noise = turns <= minimum(level, closeness(norms) * quotients)
    doubts.add_losses(is_noise & (quotients > level) & matters & matters.mT)
    is_cut = matters & ((4 * epsilon(norms) + doubts.shift) * norms > level * gaps)
    doubts.add_cuts(is_cut | (gaps.max(-1, keepdims=True) == 0))


def denoise(entries: Tensor, noise: Tensor) -> None:
    """Zero, in place, what is only rounding, which dividing by a tiny value would blow up."""
    copyto(entries, 0, where=abs(entries) <= noise)


def make_skew(products: Tensor, noise: Tensor | None) -> None:
    """Subtract the adjoint in place, and denoise by the `column_noise` of either term, if given."""
    products -= products.H
    if noise is not None:
        denoise(products, noise + noise.mT)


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


def read_triangle(twice: Tensor, lower: bool) -> Tensor:
    """The cotangent of the triangle that a matrix was read from, given twice its Hermitian one."""
    return lower_half(twice) if lower else lower_half(twice.mT).mT
