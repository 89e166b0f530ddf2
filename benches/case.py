"""What a suite says about each of its cases."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Input:
    """One operand, of which every library gets its own equal copy.

    Attributes
    ----------
    shape
        The shape as stored, before `permute` and `view`.
    dtype
        A dtype's name.
    permute
        The operand is this lazy transpose of the stored array.
    view
        `view(xp, array)` gives the operand, such as a slice. JAX, which has no views, applies
        this and `permute` inside its compiled function.
    positive
        Keep the random values above zero, for `log`, `sqrt` and division.
    values
        `values(rng)` builds the stored array on the host, in place of random numbers.
    """

    shape: Sequence[int]
    dtype: str = "float64"
    permute: Sequence[int] | None = None
    _: KW_ONLY
    view: Callable[[Any, Any], Any] | None = None
    positive: bool = False
    values: Callable[[np.random.Generator], Any] | None = None

    @property
    def size(self) -> int:
        return math.prod(int(extent) for extent in self.shape)

    def operand(self, xp: Any, stored: Any) -> Any:
        """The view of `stored` that the case's call receives."""
        if self.permute is not None:
            stored = xp.transpose(stored, tuple(int(axis) for axis in self.permute))
        return stored if self.view is None else self.view(xp, stored)


@dataclass(frozen=True)
class Case:
    """One row of the table. A module in benches/cases/ yields these from `cases(rng)`.

    Attributes
    ----------
    name
        The row's label.
    inputs
        The operands.
    call
        `call(xp, *operands)` returns an array or a sequence of arrays. `xp` is the library in
        NumPy's spelling, plus `xp.contiguous(a)`, which materialises a view in C order.
    group
        Rows of one group share a line of the summary.
    peers
        Exceptions to `call`: `{"torch": other_call}` respells it, `{"jax": None}` leaves a peer
        out, and `{"cupy:gesvdp": other_call}` adds a contestant that works on CuPy's arrays.
    bytes
        The least memory traffic. By default, each operand and each result counts once.
    flops
        Real floating-point operations: 2 for a multiply-add, 8 for a complex one.
    launches
        The fewest kernel launches. A view has 0, and so no hardware limit.
    tolerance
        The largest error over the largest value. By default it follows the result's dtype.
    check
        `check(result, *operands)`, all NumPy arrays, says whether our result is right. It
        replaces the comparison with a peer where the answer is not unique.
    unseen
        Further sets of operands. If given, each timed call takes the next, so no shape repeats.
    """

    name: str
    inputs: Sequence[Input]
    call: Callable[..., Any]
    _: KW_ONLY
    group: str = ""
    peers: Mapping[str, Callable[..., Any] | None] = field(default_factory=dict)
    bytes: float | None = None
    flops: float = 0
    launches: int = 1
    tolerance: float | None = None
    check: Callable[..., Any] | None = None
    unseen: Sequence[Sequence[Input]] = ()
