"""A short way to say how a public function is called, at any size and in every library."""

import functools
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from benches.case import Input

Call = Callable[..., Any]

SMALL = 8
LARGE = 2048


def _definite(n: int, rng: np.random.Generator) -> Any:
    """Symmetric, with eigenvalues between about 0.3 and 1.7."""
    noise = rng.standard_normal((n, n))
    return np.eye(n) + (noise + noise.T) / (4 * np.sqrt(n))


# The operands of a function are spelled with these letters. Each has about n² elements, or n.
OPERANDS: Mapping[str, Callable[[int], Input]] = {
    "m": lambda n: Input((n, n)),
    "t": lambda n: Input((n, n), permute=(1, 0)),
    "p": lambda n: Input((n, n), positive=True),
    "u": lambda n: Input((n, n), values=lambda rng: rng.uniform(-1, 1, (n, n))),
    "g": lambda n: Input((n, n), values=lambda rng: rng.uniform(1, 9, (n, n))),
    "z": lambda n: Input((n, n), "complex128"),
    "i": lambda n: Input((n, n), "int64"),
    "b": lambda n: Input((n, n), "bool"),
    "h": lambda n: Input((n, n), values=functools.partial(_definite, n)),
    "k": lambda n: Input((n, n), "int64", values=lambda rng: rng.random((n, n)).argsort()),
    "c": lambda n: Input((n, n), "int64", values=lambda rng: rng.integers(0, 9, (n, n))),
    "3": lambda n: Input((n * n // 4, 3)),
    "v": lambda n: Input((n,)),
    "o": lambda n: Input((n,), values=lambda rng: np.sort(rng.standard_normal(n))),
    "j": lambda n: Input((n,), "int64", values=lambda rng: rng.permutation(n)),
}


@dataclass(frozen=True)
class Function:
    """How to call the public function `name`: `call(xp, n, *operands)`."""

    name: str
    operands: str
    call: Call
    peers: Mapping[str, Call | None]
    large: int
    label: str = ""


def by_name(name: str, *args: Any, **kwargs: Any) -> Call:
    find = operator.attrgetter(name)
    return lambda xp, n, *operands: find(xp)(*operands, *args, **kwargs)


def custom(
    name: str, operands: str, call: Call, large: int = LARGE, label: str = "", **peers: Call | None
) -> Function:
    return Function(name, operands, call, peers, large, label)


def plain(
    names: str, operands: str, *args: Any, large: int = LARGE, **kwargs: Any
) -> Iterator[Function]:
    """Functions that take their operands and then these arguments. "ours=theirs" is for PyTorch."""
    for entry in names.split():
        name, _, in_torch = entry.partition("=")
        peers = {"torch": by_name(in_torch, *args, **kwargs)} if in_torch else {}
        yield Function(name, operands, by_name(name, *args, **kwargs), peers, large)


def ours_only(name: str, operands: str, call: Call, large: int = LARGE) -> Function:
    return custom(name, operands, call, large, numpy=None, torch=None, cupy=None)
