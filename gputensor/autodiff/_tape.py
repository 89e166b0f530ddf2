"""The recorder that turns a thread's primitives into steps."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from gputensor._cuda import recording as graphs
from gputensor._ops import regions, tape
from gputensor._ops.tape import (
    GradientError,
    Place,
    count_writes,
    has_trace,
    is_differentiable,
    is_shared,
    place_of,
    trace_result,
)
from gputensor._tensor import Tensor
from gputensor.autodiff._history import History
from gputensor.autodiff._recipes import LEAST_BYTES, Recipes, lightened, recipe_for
from gputensor.autodiff._steps import (
    REFUSALS,
    RULES,
    Factorisation,
    Primitive,
    Pullback,
    Step,
    Term,
    TracedTerm,
    unchanged,
)
from gputensor.elementwise import array_equal

# These share their operand's storage, and so its trace.
VIEWS = frozenset(["broadcast_to", "diagonal", "imag", "permute", "real", "reshape", "slice"])


class Scope:
    """One run of a differentiated function, or of a checkpointed one inside it.

    Traces refer to this rather than to the tape, which would then be kept alive by its own tensors.
    """

    def __init__(self, history: History, parent: Scope | None = None) -> None:
        self.history = history
        self.ancestors: tuple[Scope, ...] = () if parent is None else (*parent.ancestors, parent)
        self.is_open = parent is None

    @property
    def root(self) -> Scope:
        return self.ancestors[0] if self.ancestors else self


def nested_gradient() -> GradientError:
    return GradientError(
        "grad: a gradient of a gradient is not supported, but a tensor that is traced by one "
        "entered another; pass stop_gradient(tensor) to treat it as a constant"
    )


class Tape:
    """The steps of one scope.

    Attributes
    ----------
    borrowed
        Each use of a tensor from an enclosing scope: its trace, its layout and its writes so far.
    saved_writes
        The writes so far to each tensor that a rule has saved, in total.
    """

    def __init__(self, scope: Scope, keeps_steps: bool = True) -> None:
        self.scope = scope
        self.steps: list[Step] = []
        self.borrowed: list[tuple[Any, ...]] = []
        self.saved_writes = 0
        self._keeps_steps = keeps_steps
        self._copies: dict[tuple[Any, ...], Tensor] = {}
        self._recipes: Recipes = {}

    def append(self, step: Step) -> None:
        if self._keeps_steps:
            self.steps.append(step)

    def place(self, value: object) -> Place | None:
        """The place of a traced tensor, and None for a constant."""
        place = place_of(value)
        if place is None or place.trace.scope is self.scope:
            return place
        scope = place.trace.scope
        if scope in self.scope.ancestors:
            self.borrowed.append((place.trace, place.layout, count_writes(value)))
            return place
        if scope.root is self.scope.root:
            raise GradientError(
                "checkpoint: a traced tensor left the function other than as its result; return "
                "it in a tuple, list or dict, or keep stop_gradient(tensor)"
            )
        if scope.root.is_open:
            raise nested_gradient()
        return None

    def __call__(self, primitive: str, result: Tensor, arguments: tuple[Any, ...]) -> None:
        if primitive in VIEWS:
            return
        if primitive == "before_write":
            place = place_of(result)
            if place is None or place.trace.scope.root is not self.scope.root:
                self.scope.history.note_write(result)
        elif primitive == "write":
            self._write(result, *arguments[:2])
        elif primitive == "to_host":
            self._refuse_host(result)
        elif primitive == "random":
            if self.scope.ancestors:
                raise GradientError(
                    "checkpoint: the function runs twice, and would draw other random numbers the "
                    "second time; draw them outside, and pass them as arguments"
                )
            self.scope.history.has_drawn = True
        elif has_trace(arguments) and is_differentiable(result):
            if primitive == "map":
                primitive, arguments = arguments[:2]
            if terms := self._terms(primitive, result, arguments):
                place = trace_result(result, self.scope)
                self.append(Primitive(primitive, place, terms, False))
                # With two terms, both factors are saved anyway.
                if result.nbytes >= LEAST_BYTES and primitive == "contract" and len(terms) == 2:
                    self._note_product(place, result, arguments)

    def _note_product(self, place: Place, product: Tensor, arguments: tuple[Any, ...]) -> None:
        if self._keeps_steps and (recipe := recipe_for(product, *arguments)):
            self._recipes[place.trace] = recipe

    def factorisation(
        self, name: str, a: Tensor, results: Sequence[Tensor], pullback: Pullback, *saved: Any
    ) -> None:
        """Record new tensors as the results of one operation on `a`."""
        for term in self._traced([(a, pullback, saved)]):
            places = [trace_result(result, self.scope) for result in results]
            self.append(Factorisation(name, places, term))

    def _traced(self, terms: Iterable[Term]) -> list[TracedTerm]:
        traced = []
        for operand, pullback, saved in terms:
            place = self.place(operand)
            if place is not None:
                writes = count_writes(saved)
                self.saved_writes += writes
                if self._recipes:
                    pullback, saved = lightened(self._recipes, pullback, saved)
                    writes = count_writes(saved)
                # Nothing on the host can come between the nodes of a graph.
                if is_shared(saved) and self._keeps_steps and not graphs.is_recording():
                    saved = self._unshared(saved)
                    writes = count_writes(saved)
                traced.append((place, pullback, saved, writes))
        return traced

    def _unshared(self, value: Any) -> Any:
        """Copy what another library could overwrite unseen, once for each content that it has."""
        if not is_shared(value):
            return value
        if type(value) is tuple:
            return tuple(map(self._unshared, value))
        key = regions.span(value), regions.layout_key(value)
        if key not in self._copies or not array_equal(self._copies[key], value):
            self._copies[key] = value.copy("K")
        return self._copies[key]

    def _terms(self, name: str, result: Tensor, arguments: tuple[Any, ...]) -> list[TracedTerm]:
        rule = RULES.get(name)
        if rule is not None:
            return self._traced(rule(result, *arguments))
        if self._any_traced((result, arguments)):
            raise GradientError(
                f"{REFUSALS.get(name, name)}: there is no gradient rule for this operation; pass "
                "it stop_gradient(tensor) to treat its input as a constant"
            )
        return []

    def _any_traced(self, value: object) -> bool:
        if type(value) is tuple:
            return any(map(self._any_traced, value))
        return self.place(value) is not None

    def _write(self, target: Tensor, name: str, sources: Any) -> None:
        if not (has_trace((target, sources)) and is_differentiable(target)):
            return
        if type(sources) is tuple:
            terms = self._terms(name, target, sources)
        else:
            terms = self._traced([(sources, unchanged, ())])
        place = self.place(target)
        if place is not None:
            if place.trace.scope is not self.scope:
                raise GradientError(
                    f"{name}: a checkpointed function runs twice, so it must not write in place "
                    "to a tensor from outside; write to a copy, or to stop_gradient(tensor)"
                )
            self.append(Primitive(name, place, terms, True))
        elif terms:
            if is_shared(target):
                raise GradientError(
                    f"{name}: a traced value cannot be written to memory that is shared with "
                    "another library; write stop_gradient(value) to treat it as a constant"
                )
            self.append(Primitive(name, tape.start_trace(target, self.scope, 0), terms, False))

    def _refuse_host(self, tensor: Tensor) -> None:
        if self.place(tensor) is not None:
            raise GradientError(
                f"grad: a traced tensor of shape {tensor.shape} cannot leave through item, float, "
                "NumPy, DLPack or pickle, where its gradient would be lost; keep it a tensor, or "
                "read stop_gradient(tensor) to treat it as a constant"
            )


def current_tape() -> Tape | None:
    recorder = tape.current_recorder()
    return recorder if isinstance(recorder, Tape) else None
