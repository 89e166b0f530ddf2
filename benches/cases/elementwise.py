"""Large elementwise operations and casts, in every layout, against the speed of memory."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benches import Case, Input

OPERAND_BYTES = 256 << 20
DTYPES = ["int8", "float16", "float32", "float64", "complex128"]
CASTS = [
    ("float64", "float32"),
    ("float32", "float64"),
    ("float32", "float16"),
    ("float64", "complex128"),
    ("int8", "float32"),
    ("uint8", "float16"),
]


def _add(xp: Any, a: Any, b: Any) -> Any:
    return a + b


def _add_in_place(xp: Any, a: Any, b: Any) -> Any:
    a += b
    return a


def _cast(dtype: str, xp: Any, a: Any) -> Any:
    return xp.astype(a, dtype)


def _cast_to_c_order(dtype: str) -> tuple[Callable[..., Any], dict[str, Callable[..., Any]]]:
    peers = {
        "torch": lambda xp, a: a.to(getattr(xp, dtype), memory_format=xp.contiguous_format),
        "jax": lambda xp, a: a.astype(dtype),
    }
    return lambda xp, a: a.astype(dtype, order="C"), peers


def _sides(*dtypes: str) -> tuple[int, int]:
    """A round and an odd side for a square matrix of the widest dtype."""
    side = int((OPERAND_BYTES / max(np.dtype(dtype).itemsize for dtype in dtypes)) ** 0.5)
    return -(-side // 128) * 128, side // 2 * 2 + 3


def _same_dtype(dtype: str) -> Iterator[Case]:
    even, odd = _sides(dtype)
    square, uneven = Input((even, even), dtype), Input((odd, odd), dtype)
    shifted = Input((odd * odd + 1,), dtype, view=lambda xp, a: a[1:])
    triples = odd * odd // 3

    def add(group: str, name: str, *inputs: Input) -> Case:
        return Case(f"{name}, {dtype}", inputs, _add, group=group)

    yield add("contiguous", "a + b", square, square)
    yield Case(f"a * 3, {dtype}", [square], lambda xp, a: a * 3, group="contiguous")
    yield add("misaligned", "a + b[1:]", Input((odd * odd,), dtype), shifted)
    yield add("broadcast", "a + row", square, Input((even,), dtype))
    yield add("broadcast", "a + row, odd sides", uneven, Input((odd,), dtype))
    yield add("broadcast", "a + column, odd sides", uneven, Input((odd, 1), dtype))
    yield add("broadcast", "n×3 + row", Input((triples, 3), dtype), Input((3,), dtype))
    yield add("permuted", "a + b.T", square, Input((even, even), dtype, (1, 0)))
    yield add("permuted", "a + b.T, odd sides", uneven, Input((odd, odd), dtype, (1, 0)))


def _functions() -> Iterator[Case]:
    for dtype in "float16", "float32", "float64", "complex128":
        one = [Input((_sides(dtype)[0] ** 2,), dtype, positive=True)]
        yield Case(f"a / b, {dtype}", one * 2, lambda xp, a, b: a / b, group="functions")
        yield Case(f"exp(a), {dtype}", one, lambda xp, a: xp.exp(a), group="functions")
    two = [Input((1 << 26,), "float32")] * 2
    mask = Input((1 << 26,), "bool")
    yield Case("a < b, float32", two, lambda xp, a, b: a < b, group="functions")
    yield Case("where, float32", [mask, *two], lambda xp, *abc: xp.where(*abc), group="functions")


def _mixed() -> Iterator[Case]:
    for first, second in ("float64", "float32"), ("complex128", "float64"), ("float32", "int8"):
        even, odd = _sides(first)
        inputs = [Input((even, even), first), Input((even, even), second)]
        yield Case(f"{first} + {second}", inputs, _add, group="mixed dtypes")
        inputs = [Input((odd, odd), first), Input((odd, odd), second, (1, 0))]
        yield Case(f"{first} + {second}.T", inputs, _add, group="mixed dtypes")
    for source, target in CASTS:
        even, odd = _sides(source, target)
        name = f"{source} to {target}"
        yield Case(name, [Input((even, even), source)], partial(_cast, target), group="casts")
        call, peers = _cast_to_c_order(target)
        inputs = [Input((odd, odd), source, (1, 0))]
        yield Case(f"{name}, transposed", inputs, call, group="casts", peers=peers)


def _high_rank(rng: np.random.Generator) -> Iterator[Case]:
    for extent, rank in (90, 4), (9, 8), (3, 16):
        shape = (extent,) * rank
        axes = (3, 1, 0, 2) if rank == 4 else rng.permutation(rank).tolist()
        inputs = [Input(shape), Input(shape, permute=axes)]
        peers = {"jax": None} if rank > 13 else {}
        for name, call in ("+", _add), ("+=", _add_in_place):
            label = f"a {name} permuted b, {extent}^{rank}"
            yield Case(label, inputs, call, group="permuted", peers=peers)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in DTYPES:
        yield from _same_dtype(dtype)
    yield from _functions()
    yield from _mixed()
    yield from _high_rank(rng)
