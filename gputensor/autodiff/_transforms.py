"""grad, value_and_grad, vjp and stop_gradient."""

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from gputensor._ops import regions, tape
from gputensor._ops.reductions import vdot
from gputensor._ops.transfer import operand, operands
from gputensor._tensor import Tensor
from gputensor._trees import HOLE, Branch, flatten, unflatten
from gputensor.autodiff._cotangents import Cotangents
from gputensor.autodiff._doubts import Doubts
from gputensor.autodiff._history import History
from gputensor.autodiff._nearby import Evaluation, recovered, refuse_in_graph, unrecoverable
from gputensor.autodiff._steps import Step, run_backward
from gputensor.autodiff._tape import Scope, Tape, nested_gradient
from gputensor.creation import ones_like, zeros

_LEAVES = (Tensor, int, float, complex, np.generic, np.ndarray)

_Function = Callable[[Any], tuple[Any, list[Tensor]]]
_Seeds = list[Tensor | None]


def _only_tensors(operation: str, node: Any, found: Iterator[Tensor], tensors: list[Tensor]) -> Any:
    if type(node) is Branch:
        children = [_only_tensors(operation, child, found, tensors) for child in node.children]
        return Branch(node.kind, node.keys, tuple(children))
    if node is None:
        return None
    leaf = next(found) if node is HOLE else node
    if not isinstance(leaf, _LEAVES):
        raise TypeError(
            f"{operation}: expected tensors in tuples, lists and dicts, got {type(node).__name__}"
        )
    tensors.append(operand(operation, leaf))
    return HOLE


def _take_apart(operation: str, tree: Any) -> tuple[Any, list[Tensor]]:
    """Like `flatten`, but host data becomes tensors, and nothing can hide in another object."""
    found: list[Tensor] = []
    tensors: list[Tensor] = []
    skeleton = flatten(tree, found)
    return _only_tensors(operation, skeleton, iter(found), tensors), tensors


class _Recording:
    """One call of a function, traced with respect to a tree of its arguments.

    `function` takes that tree, and returns its result and the tensors in it that get cotangents.
    """

    def __init__(
        self, operation: str, function: _Function, arguments: Any, first: History | None = None
    ) -> None:
        self._operation, self._function = operation, function
        self._skeleton, self._originals = _take_apart(operation, arguments)
        for tensor in self._originals:
            if tensor.dtype.kind in "biu":
                raise TypeError(
                    f"{operation}: cannot differentiate with respect to {tensor.dtype} values; "
                    "cast them to a float, or leave the argument out of argnums"
                )
        if tape.is_being_traced(tuple(self._originals)):
            raise nested_gradient()
        self._history = History(first)
        recorder = Tape(scope := Scope(self._history))
        # A closure or another argument cannot alias a copy.
        copies = [tensor.astype(tensor.dtype) for tensor in self._originals]
        self._inputs = [tape.trace_result(copy, scope) for copy in copies]
        try:
            with tape.recording(recorder):
                self.result, self.outputs = function(unflatten(self._skeleton, iter(copies)))
        finally:
            scope.is_open = False
        self._places = [recorder.place(output) for output in self.outputs]
        self._truncations = len(self._history.bonds)
        self.steps = recorder.steps

    @tape.unrecorded
    def gradients(self, steps: list[Step], seeds: _Seeds) -> Any:
        """Pull a seed for each output back through the steps, which are used up."""
        del self._history.bonds[self._truncations :]  # those of checkpoints, in an earlier pass
        gradients, doubts = self._pull_back(steps, seeds)
        is_doubtful = doubts.is_lost | doubts.is_cut
        if isinstance(is_doubtful, Tensor):
            refuse_in_graph(gradients, is_doubtful)
        elif is_doubtful:
            evaluate = functools.partial(self._evaluate_at, seeds)
            found = self._value(seeds), gradients
            gradients = recovered(evaluate, self._originals, found, doubts)
        return unflatten(self._skeleton, iter(gradients))

    def _pull_back(self, steps: list[Step], seeds: _Seeds) -> tuple[list[Tensor], Doubts]:
        """The gradients are new tensors that share nothing."""
        cotangents = Cotangents()
        for place, seed in zip(self._places, seeds, strict=True):
            if place is not None and seed is not None:
                cotangents.add(place, seed, seed)
        run_backward(steps, cotangents)
        taken = {regions.storage_of(seed) for seed in seeds if seed is not None}
        results = []
        for place, original in zip(self._inputs, self._originals, strict=True):
            gradient = None if place is None else cotangents.take(place)
            if gradient is None:
                gradient = zeros(original.shape, original.dtype, device=original.device)
            elif regions.storage_of(gradient) in taken or not regions.is_writable(gradient):
                gradient = gradient.copy("K")
            taken.add(regions.storage_of(gradient))
            results.append(gradient)
        return results, cotangents.doubts

    def _value(self, seeds: _Seeds) -> float:
        pairs = zip(seeds, self.outputs, strict=True)
        return sum(float(vdot(seed, output).real) for seed, output in pairs if seed is not None)

    def _evaluate_at(self, seeds: _Seeds, arguments: list[Tensor]) -> Evaluation:
        tree = unflatten(self._skeleton, iter(arguments))
        again = _Recording(self._operation, self._function, tree, self._history)
        if [output.shape for output in again.outputs] != [output.shape for output in self.outputs]:
            raise unrecoverable("its result has another shape there")
        return again._value(seeds), again._pull_back(again.steps, seeds)[0]


def _positions(operation: str, argnums: int | Sequence[int], count: int) -> list[int]:
    numbers = [operator.index(n) for n in (argnums if isinstance(argnums, Sequence) else [argnums])]
    if not all(-count <= number < count for number in numbers):
        raise TypeError(f"{operation}: argnums is {argnums}, but {count} arguments are positional")
    positions = [number % count for number in numbers]
    if len(set(positions)) < len(positions):
        raise ValueError(f"{operation}: argnums {argnums} names an argument twice")
    return positions


def _loss_in(operation: str, value: Any, has_aux: bool) -> Tensor:
    if has_aux and not (isinstance(value, tuple | list) and len(value) == 2):
        raise TypeError(f"{operation}: with has_aux, the function must return a pair (loss, aux)")
    loss = value[0] if has_aux else value
    if not isinstance(loss, Tensor):
        raise TypeError(f"{operation}: the loss must be a tensor, not {type(loss).__name__}")
    if loss.ndim or loss.dtype.kind in "biuc":
        raise TypeError(
            f"{operation}: the loss must be a real floating-point scalar, but is {loss.dtype} of "
            f"shape {loss.shape}; take its sum or real part, or use vjp"
        )
    return loss


def _differentiated(
    operation: str, f: Callable[..., Any], argnums: int | Sequence[int], has_aux: bool
) -> Callable[..., tuple[Any, Any]]:
    @functools.wraps(f)
    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        positions = _positions(operation, argnums, len(args))

        def call(traced: tuple[Any, ...]) -> tuple[Any, list[Tensor]]:
            replaced = dict(zip(positions, traced, strict=True))
            value = f(*[replaced.get(k, argument) for k, argument in enumerate(args)], **kwargs)
            return value, [_loss_in(operation, value, has_aux)]

        recording = _Recording(operation, call, tuple([args[position] for position in positions]))
        gradients = recording.gradients(recording.steps, [ones_like(recording.outputs[0])])
        return recording.result, gradients if isinstance(argnums, Sequence) else gradients[0]

    return differentiated


def value_and_grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Return a function that gives ``(f(...), gradient)``.

    The parameters are those of `grad`. With `has_aux`, it gives ``((loss, aux), gradient)``.
    """
    return _differentiated("value_and_grad", f, argnums, has_aux)


def grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """Return a function that takes the arguments of `f`, and gives its gradient.

    `f` receives copies of the differentiated arguments. The gradient has their structure, shapes
    and dtypes, in new tensors. For complex ``x = a + ib`` it is ``∂f/∂a + i ∂f/∂b``, so that
    ``x - rate * gradient`` descends.

    If equal or vanishing values in a factorisation hide a part of the gradient, `f` is called two
    or three more times, at nearby arguments. Under `capture`, the next read raises instead.

    Parameters
    ----------
    f : callable
        Returns a real 0-d tensor.
    argnums : int or sequence of int
        The positional arguments to differentiate: tensors, or nested tuples, lists and dicts of
        them. Numbers and NumPy arrays become tensors. A sequence gives a tuple of gradients.
    has_aux : bool
        `f` returns ``(loss, aux)``, and the new function ``(gradient, aux)``.

    Raises
    ------
    GradientError
        A RuntimeError, if a traced tensor meets an operation with no rule, is overwritten while
        the gradient needs it, or leaves for the host, another thread or another gradient. Also
        if `f` must be called again, but cannot be, or is not smooth.
    """
    differentiated = _differentiated("grad", f, argnums, has_aux)

    @functools.wraps(f)
    def gradient_only(*args: Any, **kwargs: Any) -> Any:
        value, gradient = differentiated(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return gradient_only


def _aligned(skeleton: Any, cotangent: Any) -> list[Any]:
    """The part of `cotangent` that goes with each tensor of a tree. None covers a whole branch."""
    if type(skeleton) is not Branch:
        return [cotangent] if skeleton is HOLE else []
    if cotangent is None:
        parts = [None] * len(skeleton.children)
    elif skeleton.keys is None:
        parts = list(cotangent) if isinstance(cotangent, tuple | list) else []
    else:
        matches = isinstance(cotangent, dict) and cotangent.keys() == set(skeleton.keys)
        parts = [cotangent[key] for key in skeleton.keys] if matches else []
    if len(parts) != len(skeleton.children):
        raise ValueError(
            f"vjp: the cotangent does not match a {skeleton.kind.__name__} of "
            f"{skeleton.keys or len(skeleton.children)} in the result"
        )
    return [leaf for pair in zip(skeleton.children, parts, strict=True) for leaf in _aligned(*pair)]


def _seed(output: Tensor, cotangent: Any) -> Tensor:
    _, seed = operands("vjp", (output, cotangent))
    if seed.shape != output.shape:
        raise ValueError(f"vjp: a cotangent has shape {seed.shape}, but its result {output.shape}")
    if tape.is_being_traced(seed):
        raise nested_gradient()
    return seed


def vjp(f: Callable[..., Any], *args: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """Call ``f(*args)``, and return its result and a pullback.

    ``pullback(cotangent)`` returns a tuple with the gradient of ``vdot(cotangent, result).real``
    for each argument, as in `grad`. The cotangent has the result's structure and shapes, where
    None stands for zeros. The pullback can be called many times, and holds the intermediate
    tensors until it is dropped. It may call `f` again, as `grad` may.
    """

    def call(traced: tuple[Any, ...]) -> tuple[Any, list[Tensor]]:
        result = f(*traced)
        skeleton, outputs = _take_apart("vjp", result)
        return (result, skeleton), outputs

    recording = _Recording("vjp", call, args)
    result, skeleton = recording.result

    def pullback(cotangent: Any) -> tuple[Any, ...]:
        pairs = zip(recording.outputs, _aligned(skeleton, cotangent), strict=True)
        seeds = [None if g is None else _seed(output, g) for output, g in pairs]
        return tuple(recording.gradients(recording.steps.copy(), seeds))

    return result, pullback


@tape.unrecorded
def stop_gradient(x: Any) -> Any:
    """Return a copy that gradients treat as a constant, of a tensor or of nested tensors.

    The copy can be read on the host, or given to an operation that has no rule.
    """
    skeleton, tensors = _take_apart("stop_gradient", x)
    return unflatten(skeleton, (tensor.astype(tensor.dtype) for tensor in tensors))
