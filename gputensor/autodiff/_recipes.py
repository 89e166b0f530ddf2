"""Large products of small tensors, which a tape need not keep, as they are cheap to make again."""

import functools
import math
from typing import Any, NamedTuple

from gputensor._ops.pairwise import Program, result_dtype
from gputensor._ops.tape import Place, Trace, count_writes, place_of
from gputensor._tensor import Tensor
from gputensor.autodiff._steps import Pullback

# Anything smaller is not worth a launch.
LEAST_BYTES = 2**18

# A product must be this many times the size of either factor, which then cost little to read.
LEAST_GROWTH = 3

# Up to this many terms in each sum, a GPU makes a product about as fast as a copy of it.
MOST_TERMS = 128

Labels = tuple[int, ...]


class Recipe(NamedTuple):
    program: Program
    factors: tuple[Tensor, Tensor]
    writes: int


Recipes = dict[Trace, Recipe]


def recipe_for(product: Tensor, a: Tensor, b: Tensor, of_a: Labels, of_b: Labels) -> Recipe | None:
    """How to repeat a contraction, if that is better than keeping its result."""
    if product.size < LEAST_GROWTH * max(a.size, b.size) or product.dtype != result_dtype([a, b]):
        return None
    labelled = zip(of_a + of_b, a.shape + b.shape, strict=True)
    if math.prod([n for label, n in set(labelled) if label >= product.ndim]) > MOST_TERMS:
        return None
    return Recipe(Program([(0, 1, of_a, of_b, product.invmapper)]), (a, b), count_writes((a, b)))


def _with_product(
    pullback: Pullback, from_end: int, place: Place, program: Program, *given: Any
) -> Tensor:
    """Positions count from the end, since steps differ in what they pass before the saved."""
    arguments = list(given)
    arguments[-from_end] = place.within(program.run("grad", list(given[-from_end])))
    return pullback(*arguments)


def lightened(
    recipes: Recipes, pullback: Pullback, saved: tuple[Any, ...]
) -> tuple[Pullback, tuple[Any, ...]]:
    """Save factors in place of their product. Only once, since one in constant use is best kept."""
    for position, value in enumerate(saved):
        place = place_of(value)
        if place is not None and place.trace in recipes and place.fits(value):
            program, factors, writes = recipes.pop(place.trace)
            if count_writes((value, factors)) == writes:
                from_end = len(saved) - position
                pullback = functools.partial(_with_product, pullback, from_end, place, program)
                return pullback, (*saved[:position], factors, *saved[position + 1 :])
    return pullback, saved
