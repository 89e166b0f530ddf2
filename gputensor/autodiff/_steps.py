"""The entries of a tape, and what a rule must say to make one.

A pullback is a plain function. It gets whatever it needs as saved arguments, never through a
closure, so that the tape can tell whether one of them has been overwritten. It writes to
none of its arguments, and returns a new tensor or a view of the cotangent that it was given.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, TypeAlias, TypeVar

from gputensor._ops.tape import GradientError, Place, count_writes
from gputensor._tensor import Tensor
from gputensor.autodiff._cotangents import Cotangents
from gputensor.dtypes import finfo

Pullback: TypeAlias = Callable[..., Tensor]

# An operand, the function that gives its cotangent as `pullback(g, *saved)`, and `saved`. That
# cotangent may still be broadcast or promoted. An operand with no term has derivative zero.
Term: TypeAlias = tuple[Any, Pullback, tuple[Any, ...]]
TracedTerm: TypeAlias = tuple[Place, Pullback, tuple[Any, ...], int]

# Called as `rule(result, *arguments)`, with the arguments that the primitive emits.
Rule: TypeAlias = Callable[..., Iterable[Term]]

RULES: dict[str, Rule] = {}

# The primitives that are known to have no rule, and the public names to blame.
REFUSALS: dict[str, str] = {}

_Rule = TypeVar("_Rule", bound=Rule)


def rule(*primitives: str) -> Callable[[_Rule], _Rule]:
    """Register a function as the rule of some primitives."""

    def register(function: _Rule) -> _Rule:
        RULES.update(dict.fromkeys(primitives, function))
        return function

    return register


def unchanged(g: Tensor) -> Tensor:
    """The pullback of a copy."""
    return g


def overwritten(name: str) -> GradientError:
    return GradientError(
        f"{name}: its gradient needs a tensor that has since been written in place, perhaps "
        "through a view; write to a copy instead (x = x + y, not x += y), or use stop_gradient"
    )


class Step(Protocol):
    def backward(self, cotangents: Cotangents) -> None:
        """Turn the cotangents of the step's results into those of its operands."""


class Primitive:
    """An operation with one result. `overwrites` says that it went into a traced storage."""

    __slots__ = ("name", "overwrites", "result", "terms")

    def __init__(self, name: str, result: Place, terms: list[TracedTerm], overwrites: bool) -> None:
        self.name = name
        self.result = result
        self.terms = terms
        self.overwrites = overwrites

    def backward(self, cotangents: Cotangents) -> None:
        g = cotangents.cut(self.result) if self.overwrites else cotangents.take(self.result)
        if g is None:
            return
        for place, pullback, saved, writes in self.terms:
            if count_writes(saved) != writes:
                raise overwritten(self.name)
            cotangents.add(place, pullback(g, *saved), g)


class Factorisation:
    """An operation with several results, whose pullback is ``pullback(gs, doubts, *saved)``.

    `gs` holds a cotangent or None for each result.
    """

    def __init__(self, name: str, results: Sequence[Place], term: TracedTerm) -> None:
        self.name = name
        self.results = results
        self.term = term

    def backward(self, cotangents: Cotangents) -> None:
        gs = [cotangents.take(result) for result in self.results]
        if all(g is None for g in gs):
            return
        place, pullback, saved, writes = self.term
        if count_writes(saved) != writes:
            raise overwritten(self.name)
        doubts = cotangents.doubts
        cotangents.add(place, pullback(gs, doubts, *saved), None)
        doubts.epsilon = max(doubts.epsilon, float(finfo(place.dtype).eps))


def run_backward(steps: list[Step], cotangents: Cotangents) -> None:
    """Empty `steps` from the end, so that what each has saved is freed once it has been used."""
    while steps:
        steps.pop().backward(cotangents)
