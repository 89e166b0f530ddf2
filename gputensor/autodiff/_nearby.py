"""A gradient from its neighbours, where a degenerate factorisation has lost a block of it.

Such a block matters only if a change of the arguments can split the multiplet or raise the rank.
A random change then does so, and the rules hold there.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence

import numpy as np

from gputensor._ops import reductions
from gputensor._ops.tape import GradientError
from gputensor._tensor import Tensor
from gputensor.conversion import asarray
from gputensor.dtypes import finfo

Evaluation = tuple[float, list[Tensor]]

# Not one that the arguments might have been drawn with, as they could then move along themselves.
_SEED = 0x9E3779B97F4A7C15


def unrecoverable(reason: str) -> GradientError:
    return GradientError(
        "grad: equal or vanishing values in svd, eigh or qr hide a part of the gradient, which "
        f"calling the function again at nearby arguments should recover, but {reason}; drop the "
        "vanishing values with svd_truncated's cutoff, or add a little noise to the arguments"
    )


def _direction(rng: np.random.Generator, argument: Tensor) -> Tensor:
    """A random tensor of norm 1."""
    real, imaginary = rng.standard_normal((2, *argument.shape))
    entries = real + 1j * imaginary if argument.dtype.kind == "c" else real
    return asarray(entries / (np.linalg.norm(entries) or 1), argument.dtype, device=argument.device)


def recovered(
    evaluate: Callable[[list[Tensor]], Evaluation],
    arguments: list[Tensor],
    found: Evaluation,
    epsilon: float,
) -> list[Tensor]:
    """The mean of the gradients on either side of `arguments`, unless it confirms the one found."""
    epsilon = max(epsilon, *[float(finfo(argument.dtype).eps) for argument in arguments])
    step = epsilon**0.25
    rng = np.random.default_rng(_SEED)
    sizes = [float(reductions.norm(argument)) or 1.0 for argument in arguments]
    directions = [_direction(rng, x) * size for x, size in zip(arguments, sizes, strict=True)]

    def at(steps: int) -> Evaluation:
        return evaluate([x + steps * step * d for x, d in zip(arguments, directions, strict=True)])

    def combined(weights: Sequence[float], *gradients: list[Tensor]) -> list[Tensor]:
        columns = zip(*gradients, strict=True)
        return [
            functools.reduce(operator.add, map(operator.mul, weights, parts)) for parts in columns
        ]

    def length(gradient: list[Tensor]) -> float:
        """In the units of the loss, so that arguments of any scale compare."""
        pairs = zip(gradient, sizes, strict=True)
        return math.hypot(*[float(reductions.norm(g)) * size for g, size in pairs])

    value, gradient = found
    (value_ahead, ahead), (value_behind, behind) = at(1), at(-1)
    mean = combined((0.5, 0.5), ahead, behind)
    scale, spread = length(mean), length(combined((1, -1), ahead, behind))
    if not abs((value_ahead + value_behind) / 2 - value) <= step * (abs(value) + scale + spread):
        raise unrecoverable("its value jumps there: it depends on the gauge, or on changing state")
    correction = length(combined((1, -1), mean, gradient))
    if correction <= step**1.5 * scale:
        return gradient
    # A third point tells curvature from a corner or noise, and bounds the error of the mean.
    error = length(combined((1, -2, 1), at(3)[1], ahead, behind))
    if not error <= step**0.75 * scale + spread / 10 + step**1.5 * abs(value):
        raise unrecoverable("its gradient is not smooth there, as at a cut through equal values")
    return gradient if correction <= error / 4 else mean
