"""A step of many small operations, run directly and replayed as a graph."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

import gputensor as gt
from benches import Case, Input

OPERATIONS = 50


def _step(xp: Any, a: Any, b: Any) -> Any:
    for _ in range(OPERATIONS // 5):
        a = xp.tanh((a @ b) * 0.1 + b.T) - a
    return a


def cases(rng: np.random.Generator) -> Iterator[Case]:
    inputs = [Input((24, 24)), Input((24, 24))]
    captured = gt.capture(functools.partial(_step, gt))
    yield Case(f"{OPERATIONS} operations", inputs, _step, launches=OPERATIONS)
    yield Case(
        f"{OPERATIONS} operations, captured",
        inputs,
        lambda xp, a, b: captured(a, b) if isinstance(a, gt.Tensor) else _step(xp, a, b),
    )
