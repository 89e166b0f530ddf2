"""Materialising a lazily permuted tensor, whose limit is the speed of a plain copy."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from benches import Case, Input

DTYPES = ["int8", "float16", "float32", "float64", "complex128"]
LEAST_BYTES = 256 << 20
RANDOM_CASES = 120

# Above these ranks, JAX takes minutes to compile and PyTorch refuses.
PEER_RANKS = {"jax": 13, "torch": 25}


def shape_name(shape: Sequence[int]) -> str:
    if len(shape) > 3 and len(set(shape)) == 1:
        return f"{shape[0]}^{len(shape)}"
    return "×".join(map(str, shape)) if len(shape) <= 5 else f"rank {len(shape)}"


def _case(group: str, shape: Sequence[int], dtype: str, axes: Any, label: str = "") -> Case:
    axes = [int(axis) for axis in axes]
    if not label:
        label = "".join(map(str, axes)) if len(axes) <= 5 else "shuffled"
    return Case(
        f"{shape_name(shape)} {dtype}, {label}",
        [Input(shape, dtype, axes)],
        lambda xp, a: xp.contiguous(a),
        group=group,
        peers={peer: None for peer, rank in PEER_RANKS.items() if len(shape) > rank},
    )


def _random_shape(rng: np.random.Generator, itemsize: int) -> list[int]:
    """Extents from 2 up, of very unequal sizes, for at least LEAST_BYTES."""
    elements = LEAST_BYTES // itemsize
    rank = int(rng.integers(2, min(28, elements.bit_length() + 1), endpoint=True))
    spare_bits = max(math.log2(elements) - rank, 0)
    shape = [int(2 ** (1 + share * spare_bits)) for share in rng.dirichlet(np.ones(rank))]
    while math.prod(shape) < elements:
        axis = rng.integers(rank)
        shape[axis] += max(shape[axis] // 16, 1)
    return shape


def _random(rng: np.random.Generator) -> Iterator[Case]:
    for number in range(RANDOM_CASES):
        dtype = DTYPES[number % len(DTYPES)]
        shape = _random_shape(rng, np.dtype(dtype).itemsize)
        axes = np.arange(len(shape))
        while (np.diff(axes) == 1).all():
            rng.shuffle(axes)
        yield _case("random", shape, dtype, axes, f"random {number}")


def _named(rng: np.random.Generator) -> Iterator[Case]:
    yield _case("transposes", (8192, 8192), "float64", (1, 0))
    yield _case("transposes", (11003, 9001), "float32", (1, 0))
    yield _case("transposes", (13001, 11003), "float16", (1, 0))
    yield _case("transposes", (16384, 16384), "int8", (1, 0))
    yield _case("transposes", (23001, 19003), "int8", (1, 0))
    for dtype in "int8", "float32", "complex128":
        elements = LEAST_BYTES // np.dtype(dtype).itemsize
        yield _case("narrow", (3, elements // 3 + 2), dtype, (1, 0))
        yield _case("narrow", (elements // 2 + 1, 2), dtype, (1, 0))
    yield _case("small axes", (2,) * 27, "complex64", range(26, -1, -1), "reversed")
    yield _case("small axes", (2,) * 28, "int8", rng.permutation(28))
    yield _case("small axes", (3,) * 16, "float64", rng.permutation(16))
    yield _case("small axes", (9,) * 8, "float64", rng.permutation(8))
    for dtype, row in ("int8", 3), ("int8", 101), ("float16", 7), ("float32", 5), ("float64", 33):
        side = math.isqrt(LEAST_BYTES // np.dtype(dtype).itemsize // row) + 1
        yield _case("rows that stay", (side, side + 2, row), dtype, (1, 0, 2))
    yield _case("rows that stay", (500, 600, 1001), "int8", (1, 0, 2))
    yield _case("rows that stay", (700, 800, 64), "float64", (1, 0, 2))


def _mid_sized() -> Iterator[Case]:
    """Two-site tensors and environments, which fit in the L2 cache."""
    for bond in 60, 128, 250, 512:
        yield _case("mid-sized", (bond, 2, 2, bond), "float64", (3, 1, 2, 0))
        yield _case("mid-sized", (bond, 5, bond), "float64", (1, 0, 2))
        yield _case("mid-sized", (bond, bond, 5), "float64", (2, 0, 1))


def _beyond_32_bits() -> Iterator[Case]:
    yield _case("over 2^31 elements", (50_001, 45_007), "int8", (1, 0))
    yield _case("over 2^31 elements", (2, 2**31 + 11), "int8", (1, 0))


def cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _named(rng)
    yield from _mid_sized()
    yield from _random(rng)
    yield from _beyond_32_bits()
