"""Trading recomputation for memory."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from gputensor._cuda import recording as graphs
from gputensor._ops import reductions, tape
from gputensor._ops.tape import GradientError, Place
from gputensor._tensor import Tensor
from gputensor._trees import flatten, unflatten
from gputensor.autodiff._cotangents import Cotangents
from gputensor.autodiff._frozen import frozen
from gputensor.autodiff._steps import overwritten, run_backward
from gputensor.autodiff._tape import Scope, Tape, current_tape
from gputensor.dtypes import finfo
from gputensor.joining import stack
from gputensor.ranges import arange

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _digest(tensor: Tensor) -> Tensor:
    """Two numbers by which to recognise a result and its order, without keeping it."""
    weights = arange(1.0, tensor.size + 1, device=tensor.device).reshape(tensor.shape)
    return stack([reductions.norm(tensor), reductions.vdot(weights, tensor)])


def _agrees(tensor: Tensor, digest: Tensor) -> bool:
    (norm, moment), (new_norm, new_moment) = stack([digest, _digest(tensor)]).tolist()
    drift = abs(new_norm - norm) + abs(new_moment - moment) / tensor.size**1.5
    return not drift > float(finfo(tensor.dtype).eps) ** 0.75 * abs(norm)


class Checkpoint:
    """A step that holds a call's arguments, and makes the call again to find its gradient."""

    def __init__(self, f: Callable[..., Any], arguments: Any, parent: Scope) -> None:
        self._parent = parent
        tensors: list[Tensor] = []
        self._call = f, flatten(arguments, tensors)
        self._tensors = tuple(tensors)
        self._writes = tape.count_writes(self._tensors)
        self._results: list[Place] = []
        self._digests: list[Tensor] = []
        self._uses: tuple[Any, ...] = ()

    def _run(self, call: Any, keeps_steps: bool) -> tuple[Tape, Any, list[tuple[Tensor, Place]]]:
        """Returns the call's own tape, its result, and the traced tensors that it made for that."""
        inner = Tape(Scope(self._parent.history, self._parent), keeps_steps)
        f, skeleton = call
        args, kwargs = unflatten(skeleton, iter(self._tensors))
        with tape.recording(inner):
            result = f(*args, **kwargs)
        if tape.count_writes(self._tensors) != self._writes:
            raise overwritten("checkpoint")
        outputs: list[Tensor] = []
        flatten(result, outputs)
        made = []
        for output in outputs:
            place = inner.place(output)
            if place is not None and place.trace.scope is inner.scope:
                made.append((output, place))
        return inner, result, made

    @tape.unrecorded
    def forward(self, outer: Tape) -> Any:
        call, self._call = self._call, frozen(self._call)
        inner, result, made = self._run(call, keeps_steps=False)
        self._uses = inner.borrowed, inner.saved_writes
        outer.saved_writes += inner.saved_writes
        outer.borrowed += [use for use in inner.borrowed if use[0].scope is not outer.scope]
        # Results that share a storage must end up with the same trace.
        for output, place in {place.trace: (output, place) for output, place in made}.values():
            tape.start_trace(output, outer.scope, place.trace.nbytes)
        self._results = [moved for output, _ in made if (moved := tape.place_of(output))]
        if not graphs.is_recording():
            self._digests = [_digest(output) for output, _ in made]
        if made:
            outer.append(self)
        return result

    def backward(self, cotangents: Cotangents) -> None:
        if any(cotangents.has(place.trace) for place in self._results):
            run_backward(self._repeat(cotangents).steps, cotangents)

    def _repeat(self, cotangents: Cotangents) -> Tape:
        """Record the call in full, and give its results the first call's cotangents."""
        inner, _, made = self._run(frozen(self._call), keeps_steps=True)
        if not (
            (inner.borrowed, inner.saved_writes) == self._uses
            and [place.layout for _, place in made] == [place.layout for place in self._results]
            and all(map(_agrees, [output for output, _ in made], self._digests))
        ):
            raise GradientError(
                "checkpoint: the function did something else when it was run again for the "
                "gradient; pass it as arguments any random numbers, and any object or tensor "
                "that changes later (through stop_gradient, if it is to be a constant)"
            )
        for (_, again), first in zip(made, self._results, strict=True):
            cotangents.move(first.trace, again.trace)
        return inner


def checkpoint(f: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Return a version of `f` whose intermediate tensors are not kept for a gradient.

    Only its arguments are kept, and the backward pass calls `f` again. So `f` must do the same
    both times, and must not write to its arguments. It may close over traced tensors, and sees its
    enclosing functions' variables as they were the first time. It may take and return nested
    tuples, lists and dicts. Outside a gradient, it is simply called.

    Raises
    ------
    GradientError
        If the second call uses other traced tensors or gives other results. Comparing the
        results synchronises, and is left out under `capture`.
    """

    @functools.wraps(f)
    def checkpointed(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        outer = current_tape()
        if outer is None:
            return f(*args, **kwargs)
        result: _Result = Checkpoint(f, (args, kwargs), outer.scope).forward(outer)
        return result

    return checkpointed
