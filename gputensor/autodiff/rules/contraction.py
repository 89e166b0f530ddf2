"""The pairwise contraction, which every product, einsum and ncon comes down to."""

import functools
import math

from gputensor._ops.pairwise import Program
from gputensor._tensor import Tensor
from gputensor.autodiff._steps import Term, rule
from gputensor.shaping import broadcast_to

Numbers = tuple[int, ...]

# Copying this many elements costs about as much as one more launch.
CHEAP_COPY = 2**17


@functools.lru_cache(maxsize=4096)
def _transposed(
    kept: int, own: Numbers, other: Numbers, unit_axes: Numbers, invmapper: Numbers
) -> Program:
    """Contracts the result's cotangent with the other operand, into this one's memory order."""
    # An axis of extent 1 may have been broadcast, so its label is summed like a foreign one.
    labels = {label: axis for axis, label in enumerate(own) if axis not in unit_axes}
    summed = sorted({*range(kept), *other} - labels.keys())
    labels |= {label: len(own) + count for count, label in enumerate(summed)}
    of_result = tuple([labels[label] for label in range(kept)])
    return Program([(0, 1, of_result, tuple([labels[label] for label in other]), invmapper)])


def _pullback(
    g: Tensor, partner: Tensor, own: Numbers, other: Numbers, shape: Numbers, invmapper: Numbers
) -> Tensor:
    unit_axes = tuple([axis for axis, n in enumerate(shape) if n == 1]) if 1 in shape else ()
    program = _transposed(g.ndim, own, other, unit_axes, invmapper)
    if partner.dtype.kind != "c":
        cotangent = program.run("grad", [g, partner])
    elif partner.size <= max(g.size + math.prod(shape), CHEAP_COPY):
        cotangent = program.run("grad", [g, partner.conj()])
    else:  # Two small copies, in place of a large one.
        cotangent = program.run("grad", [g.conj(), partner]).conj()
    return cotangent if cotangent.shape == shape else broadcast_to(cotangent, shape)


@rule("contract")
def _contract(result: Tensor, a: Tensor, b: Tensor, of_a: Numbers, of_b: Numbers) -> list[Term]:
    return [
        (a, _pullback, (b, of_a, of_b, a.shape, a.invmapper)),
        (b, _pullback, (a, of_b, of_a, b.shape, b.invmapper)),
    ]
