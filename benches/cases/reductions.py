"""Reductions and traces, whose limit is the time to read their input once."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from benches import Case, Input

SECTOR_BYTES = 32
TALL = (2**24, 7)
WIDE = (16, 2**23)
CUBE = (512, 512, 512)
TRACE_SHAPES = [(256, 64, 256), (1024, 16, 1024), (2048, 16, 2048), (4096, 8, 4096), (8192, 8192)]


def _label(shape: Sequence[int]) -> str:
    if len(shape) > 4 and len(set(shape)) == 1:
        return f"{shape[0]}^{len(shape)}"
    return "×".join(map(str, shape))


def _case(
    group: str,
    operation: str,
    shape: Sequence[int],
    axis: Any = None,
    dtype: str = "float64",
    permute: Sequence[int] | None = None,
) -> Case:
    def call(xp: Any, a: Any) -> Any:
        function = xp.linalg.norm if operation == "norm" else getattr(xp, operation)
        return function(a) if axis is None else function(a, axis=axis)

    name = f"{operation} {_label(shape)} {dtype}"
    name += " permuted" if permute is not None else ""
    if axis is not None:
        name += f", {len(axis)} axes" if np.size(axis) > 3 else f", axis {axis}"
    peers = {"jax": None} if len(shape) > 13 else {}
    return Case(name, [Input(shape, dtype, permute)], call, group=group, peers=peers)


def _layouts() -> Iterator[Case]:
    for operation, dtype in [("sum", "float64"), ("sum", "float32"), ("argmax", "float32")]:
        yield _case("layouts", operation, (2**27,), None, dtype)
        for shape in (TALL, WIDE, (11003, 9001)):
            yield _case("layouts", operation, shape, 0, dtype)
            yield _case("layouts", operation, shape, 1, dtype)
        yield _case("layouts", operation, CUBE, 1, dtype)
        yield _case("layouts", operation, CUBE, 0, dtype, permute=(2, 0, 1))
        yield _case("layouts", operation, (100,) * 4, None, dtype, permute=(3, 1, 0, 2))


def _operations() -> Iterator[Case]:
    for operation in ("prod", "mean", "var", "std", "max", "min", "any", "all", "argmin", "norm"):
        yield _case("operations", operation, (2**27,))
        yield _case("operations", operation, (16384, 8192), 0, "float32")
    for operation in ("sum", "var", "norm"):
        yield _case("operations", operation, (8192, 8192), 1, "complex128")
    for dtype in ("float32", "float64", "complex128"):
        operands = [Input((2**26,), dtype)] * 2
        yield Case(f"vdot 2^26 {dtype}", operands, _vdot, group="operations")
    crossed = [Input((8192, 8192)), Input((8192, 8192), permute=(1, 0))]
    yield Case("vdot 8192×8192 float64, one transposed", crossed, _vdot, group="operations")


def _narrow_dtypes() -> Iterator[Case]:
    for dtype, shape in [("int8", (23001, 19003)), ("float16", (16384, 16384))]:
        for operation in ("sum", "max", "argmax"):
            for axis in (None, 0, 1):
                yield _case("narrow dtypes", operation, shape, axis, dtype)
        for shape in ((2**26, 7), (16, 2**25)):
            yield _case("narrow dtypes", "max", shape, 0, dtype)
        yield _case("narrow dtypes", "argmax", (2**26, 7), 1, dtype)
    yield _case("narrow dtypes", "any", (2**29,), None, "bool")
    yield _case("narrow dtypes", "var", (2**28,), None, "int16")


def _random_shapes(rng: np.random.Generator) -> Iterator[Case]:
    """Shapes that no constant was tuned on."""
    for rank in (2, 2, 3, 3, 4, 4, 5, 6, 8, 10):
        weights = rng.dirichlet(np.ones(rank))
        shape = [max(2, round(2 ** (26.5 * weight))) for weight in weights]
        longest = int(np.argmax(shape))
        shape[longest] = max(2, shape[longest] * 10**8 // math.prod(shape))
        axes = tuple(sorted(rng.permutation(rank)[: rng.integers(1, rank)].tolist()))
        dtype = str(rng.choice(["float32", "float64", "complex128"]))
        yield _case("random shapes", "sum", shape, axes, dtype, rng.permutation(rank).tolist())
    for extent, rank, dtype in [(2, 26, "complex128"), (3, 17, "float64"), (9, 8, "complex64")]:
        for count in (2, rank // 2):
            axes = tuple(sorted(rng.permutation(rank)[:count].tolist()))
            yield _case("random shapes", "sum", (extent,) * rank, axes, dtype)


def _vdot(xp: Any, a: Any, b: Any) -> Any:
    return xp.vdot(a, b)


def _small_calls() -> Iterator[Case]:
    for operation in ("sum", "max", "argmax", "var"):
        yield _case("small", operation, (12, 4, 12), 1)
    # The vectors of a Lanczos iteration at bond dimensions 32 to 256.
    for bond in (32, 64, 128, 256):
        shape = (bond, 4, bond)
        yield Case(f"vdot {_label(shape)} float64", [Input(shape)] * 2, _vdot, group="small")
        yield _case("small", "norm", shape)


def _trace(group: str, shape: Sequence[int], dtype: str, axis1: int, axis2: int) -> Case:
    size = np.dtype(dtype).itemsize
    outputs = math.prod(shape) // (shape[axis1] * shape[axis2])
    scattered = axis2 == len(shape) - 1
    reads = outputs * min(shape[axis1], shape[axis2]) * (SECTOR_BYTES if scattered else size)
    return Case(
        f"trace {_label(shape)} {dtype}",
        [Input(shape, dtype)],
        lambda xp, a: xp.trace(a, 0, axis1, axis2),
        group=group,
        bytes=reads + outputs * size,
    )


def _traces() -> Iterator[Case]:
    for dtype in ("float64", "complex128"):
        for shape in TRACE_SHAPES:
            yield _trace("traces", shape, dtype, 0, len(shape) - 1)
    yield _trace("large traces", (8, 8, 2**22), "float64", 0, 1)
    yield _trace("large traces", (2, 2**25, 2), "complex128", 0, 2)
    yield _trace("large traces", (16, 2**20, 16), "float64", 0, 2)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _small_calls()
    yield from _traces()
    yield from _layouts()
    yield from _operations()
    yield from _narrow_dtypes()
    yield from _random_shapes(rng)
