"""A gradient from its neighbours, where a degenerate factorisation has lost a block of it.

Such a block matters only if a change of the arguments can split the multiplet or raise the rank.
A random change then does so, and the rules hold there.
"""

import contextlib
import functools
import math
import operator
from collections.abc import Callable, Sequence

import numpy as np

from gputensor._ops import reductions, regions
from gputensor._ops.tape import GradientError
from gputensor._tensor import Tensor
from gputensor.autodiff._doubts import Doubts
from gputensor.conversion import asarray, copyto
from gputensor.dtypes import finfo

Evaluation = tuple[float, list[Tensor]]
Evaluator = Callable[[list[Tensor]], Evaluation]

# Not one that the arguments might have been drawn with, as they could then move along themselves.
_SEED = 0x9E3779B97F4A7C15


def unrecoverable(reason: str) -> GradientError:
    return GradientError(
        "grad: equal or vanishing values in svd, eigh or qr hide a part of the gradient, which "
        f"calling the function again at nearby arguments should recover, but {reason}; drop the "
        "vanishing values with svd_truncated's cutoff, or add a little noise to the arguments"
    )


def refuse_in_graph(gradients: list[Tensor], is_doubtful: Tensor) -> None:
    """Make the doubtful replays raise at the next read, and spoil what they leave behind."""
    from gputensor._cuda.alarm import raise_later_if  # which needs the CUDA bindings

    for gradient in gradients:
        copyto(gradient, math.nan, where=is_doubtful)
    error = unrecoverable("a captured function cannot be called again")
    raise_later_if(regions.storage_of(is_doubtful.astype("int32")), GradientError, str(error))


def _norm(tensor: Tensor) -> float:
    return float(reductions.norm(tensor))


def _direction(rng: np.random.Generator, argument: Tensor) -> Tensor:
    """A random tensor of norm 1."""
    real, imaginary = rng.standard_normal((2, *argument.shape))
    entries = real + 1j * imaginary if argument.dtype.kind == "c" else real
    return asarray(entries / (np.linalg.norm(entries) or 1), argument.dtype, device=argument.device)


def _combined(weights: Sequence[float], *gradients: list[Tensor]) -> list[Tensor]:
    columns = zip(*gradients, strict=True)
    return [functools.reduce(operator.add, map(operator.mul, weights, parts)) for parts in columns]


def _length(sizes: list[float], gradient: list[Tensor]) -> float:
    """In the units of the loss, so that arguments of any scale compare."""
    return math.hypot(*[_norm(g) * size for g, size in zip(gradient, sizes, strict=True)])


def _mean_or_obstacle(
    evaluate: Evaluator,
    arguments: list[Tensor],
    found: Evaluation,
    step: float,
    sizes: list[float],
    seed: int = _SEED,
) -> list[Tensor] | str:
    """The mean of the gradients on either side of `arguments`, unless it confirms the one found."""
    rng = np.random.default_rng(seed)
    directions = [_direction(rng, x) * size for x, size in zip(arguments, sizes, strict=True)]

    def at(steps: int) -> Evaluation:
        return evaluate([x + steps * step * d for x, d in zip(arguments, directions, strict=True)])

    length = functools.partial(_length, sizes)
    value, gradient = found
    (value_ahead, ahead), (value_behind, behind) = at(1), at(-1)
    mean = _combined((0.5, 0.5), ahead, behind)
    scale, spread = length(mean), length(_combined((1, -1), ahead, behind))
    if not abs((value_ahead + value_behind) / 2 - value) <= step * (abs(value) + scale + spread):
        return "its value jumps there: it depends on the gauge, or on changing state"
    correction = length(_combined((1, -1), mean, gradient))
    if correction <= step**1.5 * scale:
        return gradient
    # A third point tells curvature from a corner or noise, and bounds the error of the mean.
    error = length(_combined((1, -2, 1), at(3)[1], ahead, behind))
    if not error <= step**0.75 * scale + spread / 10 + step**1.5 * abs(value):
        return "its gradient is not smooth there, as at a cut through equal values"
    return gradient if correction <= error / 4 else mean


def _agree_along(
    arguments: list[Tensor], first: list[Tensor], second: list[Tensor], tolerance: float
) -> bool:
    """Compare two gradients in the directions that only scale an argument, which are not lost."""
    return all(
        abs(float(reductions.vdot(x, a - b).real)) <= tolerance * _norm(x) * _norm(b)
        for x, a, b in zip(arguments, first, second, strict=True)
    )


def _on_unit_scale(
    evaluate: Evaluator, arguments: list[Tensor], found: Evaluation, step: float, units: list[float]
) -> list[Tensor] | None:
    """The mean for moves that dwarf some arguments, if the function is smooth on that scale."""
    probe = functools.partial(_mean_or_obstacle, evaluate, arguments, found, step, units)
    mean = probe()
    if isinstance(mean, str) or not _agree_along(arguments, found[1], mean, step**1.5):
        return None
    # A function with no scale, such as a truncation, has another gradient along each direction.
    other = probe(_SEED + 1)
    if isinstance(other, str):
        return None
    difference = _length(units, _combined((1, -1), mean, other))
    return mean if difference <= step * _length(units, mean) else None


def recovered(
    evaluate: Evaluator, arguments: list[Tensor], found: Evaluation, doubts: Doubts
) -> list[Tensor]:
    """The gradient at `arguments`, given the doubtful one that was found there."""
    step = max(doubts.epsilon, *[float(finfo(x.dtype).eps) for x in arguments]) ** 0.25
    sizes = [_norm(argument) or 1.0 for argument in arguments]
    # To a function such as exp, tiny arguments are as good as zero, and a move within them is lost.
    units = [1.0 if size < step**1.5 else size for size in sizes]
    if units != sizes:
        # Such a move may leave the function's domain. Any other error comes again below.
        with contextlib.suppress(Exception):
            if gradient := _on_unit_scale(evaluate, arguments, found, step, units):
                return gradient
    mean = _mean_or_obstacle(evaluate, arguments, found, step, sizes)
    if not isinstance(mean, str):
        return mean
    if doubts.is_lost:
        raise unrecoverable(mean)
    return found[1]  # It is a cut with no derivative.
