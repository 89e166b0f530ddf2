"""The tiny calls that tensor-network code makes, whose cost is all on the host."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benches import Case, Input

SHAPE = (12, 4, 12)
ONE = [Input(SHAPE)]
TWO = [Input(SHAPE), Input(SHAPE)]
UNSEEN_SHAPES = 1000


def _add_in_place(xp: Any, a: Any, b: Any) -> Any:
    a += b
    return a


def _views() -> Iterator[Case]:
    def view(name: str, call: Callable[..., Any], **peers: Callable[..., Any]) -> Case:
        # JAX has no views.
        return Case(name, ONE, call, group="views", launches=0, peers={"jax": None, **peers})

    yield view(
        "a.transpose((2, 0, 1))",
        lambda xp, a: a.transpose((2, 0, 1)),
        torch=lambda xp, a: a.permute((2, 0, 1)),
    )
    yield view("transpose(a, (2, 0, 1))", lambda xp, a: xp.transpose(a, (2, 0, 1)))
    yield view("a.reshape(48, 12)", lambda xp, a: a.reshape(48, 12))
    yield view("reshape(a, (-1,))", lambda xp, a: xp.reshape(a, (-1,)))
    yield view("a[3]", lambda xp, a: a[3])
    yield view("a[:, :, :8]", lambda xp, a: a[:, :, :8])


def _launches() -> Iterator[Case]:
    def small(name: str, inputs: list[Input], call: Callable[..., Any], **options: Any) -> Case:
        return Case(name, inputs, call, group="576 elements", **options)

    permuted = Input(SHAPE, permute=(2, 1, 0))
    matrices = [Input((24, 24)), Input((24, 24))]
    yield small("a + b", TWO, lambda xp, a, b: a + b)
    yield small("add(a, b)", TWO, lambda xp, a, b: xp.add(a, b))
    yield small("a += b", TWO, _add_in_place)
    yield small("a + b, complex128", [Input(SHAPE, "complex128")] * 2, lambda xp, a, b: a + b)
    yield small("a + permuted b", [Input(SHAPE), permuted], lambda xp, a, b: a + b)
    yield small("a * 0.5", ONE, lambda xp, a: a * 0.5)
    yield small("a * vector", [Input(SHAPE), Input((12,))], lambda xp, a, s: a * s)
    yield small("a / 0-d tensor", [Input(SHAPE), Input(())], lambda xp, a, norm: a / norm)
    yield small("conj(a), complex128", [Input(SHAPE, "complex128")], lambda xp, a: xp.conj(a))
    yield small("sqrt(a)", [Input(SHAPE, positive=True)], lambda xp, a: xp.sqrt(a))
    yield small("permuted a, made contiguous", [permuted], lambda xp, a: xp.contiguous(a))
    yield small("permuted a.reshape(48, 12)", [permuted], lambda xp, a: a.reshape(48, 12))
    yield small("a.sum()", ONE, lambda xp, a: a.sum())
    yield small("linalg.norm(a)", ONE, lambda xp, a: xp.linalg.norm(a))
    yield small("vdot(a, b)", TWO, lambda xp, a, b: xp.vdot(a, b))
    yield small("trace(a, 0, 0, 2)", ONE, lambda xp, a: xp.trace(a, 0, 0, 2))
    yield small("a @ b", matrices, lambda xp, a, b: a @ b)
    yield small("tensordot(a, b, 1)", TWO, lambda xp, a, b: xp.tensordot(a, b, 1))
    yield small(
        "float(a.sum())", ONE, lambda xp, a: float(a.sum()), launches=0, peers={"jax": None}
    )


def _unseen_shapes(rng: np.random.Generator) -> Iterator[Case]:
    """Truncation gives every step new bond dimensions, so no cache of plans can help."""
    every_shape = list(itertools.product(range(2, 26), range(2, 6), range(2, 26)))
    shapes = [every_shape[i] for i in rng.permutation(len(every_shape))[: UNSEEN_SHAPES + 1]]

    def unseen(name: str, inputs: Callable[[Any], list[Input]], call: Callable[..., Any]) -> Case:
        first, *rest = map(inputs, shapes)
        # JAX would compile each one.
        return Case(name, first, call, group="unseen shapes", unseen=rest, peers={"jax": None})

    yield unseen("a + b", lambda shape: [Input(shape), Input(shape)], lambda xp, a, b: a + b)
    yield unseen(
        "permuted a, made contiguous",
        lambda shape: [Input(shape, permute=(2, 0, 1))],
        lambda xp, a: xp.contiguous(a),
    )
    yield unseen("a.sum(1)", lambda shape: [Input(shape)], lambda xp, a: a.sum(1))
    yield unseen(
        "tensordot(a, b, 1)",
        lambda shape: [Input(shape), Input(shape[::-1])],
        lambda xp, a, b: xp.tensordot(a, b, 1),
    )


def cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _views()
    yield from _launches()
    yield from _unseen_shapes(rng)
