"""Gathers, scatters, masks, repeats, running sums and sorts."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benches import Case, Input
from gputensor._ops.sequences import segment_sum


def _indices(count: int, extent: int) -> Input:
    return Input((count,), "int64", values=lambda rng: rng.integers(extent, size=count))


def _counts(length: int, total: int) -> Input:
    def values(rng: np.random.Generator) -> Any:
        return np.bincount(rng.integers(length, size=total), minlength=length)

    return Input((length,), "int64", values=values)


def _mask(length: int, density: float) -> Input:
    return Input((length,), "bool", values=lambda rng: rng.random(length, np.float32) < density)


def _label(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def _repeat(shape: tuple[int, ...], total: int, axis: int = 0) -> Case:
    return Case(
        f"repeat {_label(shape)} float32 to {total} along {axis}",
        [Input(shape, "float32"), _counts(shape[axis], total)],
        lambda xp, a, counts: xp.repeat(a, counts, axis, output_size=total),
        group="repeat",
        peers={
            "cupy": lambda xp, a, counts: xp.repeat(a, counts, axis),
            "numpy": lambda xp, a, counts: xp.repeat(a, counts, axis),
            "jax": lambda xp, a, counts: xp.repeat(a, counts, axis, total_repeat_length=total),
        },
    )


def _torch_backward(torch: Any, gradient: Any, counts: Any) -> Any:
    index = torch.repeat_interleave(counts, output_size=len(gradient))
    return gradient.new_zeros((len(counts), *gradient.shape[1:])).index_add_(0, index, gradient)


def _jax_backward(xp: Any, gradient: Any, counts: Any) -> Any:
    index = xp.repeat(xp.arange(len(counts)), counts, total_repeat_length=len(gradient))
    return xp.zeros((len(counts), *gradient.shape[1:]), gradient.dtype).at[index].add(gradient)


def _repeat_backward(shape: tuple[int, ...], total: int) -> Case:
    return Case(
        f"backward of repeat {_label(shape)} float32 to {total}",
        [Input((total, *shape[1:]), "float32"), _counts(shape[0], total)],
        lambda xp, gradient, counts: segment_sum("repeat", gradient, counts, 0),
        group="repeat backward",
        peers={"torch": _torch_backward, "jax": _jax_backward, "cupy": None, "numpy": None},
    )


def _add_at(shape: tuple[int, ...], xp: Any, index: Any, values: Any) -> Any:
    target = xp.zeros(shape, values.dtype)
    xp.add.at(target, index, values)
    return target


def _accumulate(shape: tuple[int, ...], count: int, dtype: str) -> Case:
    return Case(
        f"accumulate {count} into {_label(shape)} {dtype}",
        [_indices(count, shape[0]), Input((count, *shape[1:]), dtype)],
        lambda xp, index, values: xp.zeros(shape, dtype).index_put_(index, values, True),
        group="accumulate",
        peers={
            "torch": lambda torch, index, v: v.new_zeros(shape).index_add_(0, index, v),
            "cupy": partial(_add_at, shape),
            "numpy": partial(_add_at, shape),
            "jax": lambda xp, index, v: xp.zeros(shape, v.dtype).at[index].add(v),
        },
    )


def _assign(xp: Any, target: Any, index: Any, values: Any) -> Any:
    target[index] = values
    return target


def _scatter(shape: tuple[int, ...], count: int) -> Case:
    """The indices are distinct, since the peers do not say which of several writes wins."""
    index = Input((count,), "int64", values=lambda rng: rng.permutation(shape[0])[:count])
    return Case(
        f"assign {count} into {_label(shape)} float32",
        [Input(shape, "float32"), index, Input((count, *shape[1:]), "float32")],
        _assign,
        group="assign",
        peers={"jax": lambda xp, target, index, values: target.at[index].set(values)},
        bytes=8 * count * (1 + int(np.prod(shape[1:]))),
    )


def _gather(shape: tuple[int, ...], count: int, dtype: str, axis: int = 0) -> Case:
    key = (slice(None),) * axis
    row_bytes = int(np.prod(shape)) // shape[axis] * np.dtype(dtype).itemsize
    return Case(
        f"gather {count} from {_label(shape)} {dtype} along {axis}",
        [Input(shape, dtype), _indices(count, shape[axis])],
        (lambda xp, a, index: a[*key, index]) if axis else lambda xp, a, index: a[index],
        group="gather",
        bytes=count * (8 + 2 * row_bytes),
    )


def _masked(shape: tuple[int, ...], density: float) -> Case:
    return Case(
        f"mask {density:.0%} of {_label(shape)} float32",
        [Input(shape, "float32"), _mask(shape[0], density)],
        lambda xp, a, mask: a[mask],
        group="masks",
        peers={"jax": None},  # which cannot compile a shape that depends on the data
        bytes=shape[0] + int(np.prod(shape)) * 4 * density * (2 if len(shape) > 1 else 3),
    )


def _along(name: str, shape: tuple[int, ...], dtype: str, axis: int) -> Case:
    def call(xp: Any, a: Any) -> Any:
        return xp.cumsum(a, axis) if name == "cumsum" else xp.argsort(a, axis=axis, stable=True)

    return Case(
        f"{name} {_label(shape)} {dtype} along {axis}",
        [Input(shape, dtype)],
        call,
        group=name,
        peers={"cupy": lambda xp, a: getattr(xp, name)(a, axis)},
    )


def cases(rng: np.random.Generator) -> Iterator[Case]:
    rows, columns = int(rng.integers(20_000, 90_000)), int(rng.integers(200, 700))

    yield _repeat((128, 4096), 256)
    yield _repeat((512, 4096), 1024)
    yield _repeat_backward((128, 4096), 256)
    yield _repeat_backward((512, 4096), 1024)
    yield _repeat((2**24,), 2**25)
    yield _accumulate((100,), 2**24, "float64")
    yield _gather((1000,), 100, "float64")
    yield _gather((2**18, 512), 2**18, "float32")
    yield _accumulate((2**16, 512), 2**18, "float32")
    yield _masked((2**26,), 0.5)
    yield _masked((2**18, 512), 0.5)

    yield _repeat((rows, columns), 3 * rows)
    yield _repeat((4096, 512), 1500, axis=1)
    yield _repeat_backward((2**22,), 2**24)
    yield _gather((rows, columns), 2 * rows, "float64")
    yield _gather((4096, 4096), 4096, "float64", axis=1)
    yield _gather((2**24,), 2**24, "float32")
    yield _accumulate((rows // 4, columns), rows, "float64")
    yield _accumulate((4096, 256), 2**14, "float32")
    yield _accumulate((50,), 500, "float64")
    yield _accumulate((2**20,), 2**22, "float32")
    yield _scatter((1000,), 100)
    yield _scatter((2**18, 512), 2**17)
    yield _scatter((2**24,), 2**22)
    yield _masked((1000,), 0.5)
    yield _masked((2**26,), 0.01)
    yield _along("cumsum", (1000,), "float64", 0)
    yield _along("cumsum", (2**26,), "float32", 0)
    yield _along("cumsum", (8192, 8192), "float64", 0)
    yield _along("cumsum", (8192, 8192), "float64", 1)
    yield _along("argsort", (1000,), "float64", 0)
    yield _along("argsort", (2**24,), "float32", 0)
    yield _along("argsort", (4096, 1000), "float32", 1)
