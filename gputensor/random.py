"""Random numbers, made on the device by the counter-based generator Philox.

One seed and one sequence of calls give the same uniforms and integers on every device, and the
same normals up to rounding. Each call returns a new tensor without synchronising. A draw inside
`gputensor.capture` raises `CaptureError`, since a replay would repeat it.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np

from gputensor._devices import get_backend
from gputensor._ops.copies import write_out
from gputensor._ops.random import Stream
from gputensor._ops.transfer import to_device
from gputensor._tensor import Tensor
from gputensor._typing import DTypeLike, Shape, TensorLike

__all__ = [
    "Generator",
    "default_rng",
    "normal",
    "rand",
    "randint",
    "randn",
    "random",
    "seed",
    "standard_normal",
    "uniform",
]


def _on_host(parameter: TensorLike) -> Any:
    """Python numbers and tensors as they are, and other data as a NumPy array."""
    return parameter if isinstance(parameter, Tensor | int | float) else np.asarray(parameter)


def _holds(condition: Any) -> bool:
    """Whether a test of parameters passes. Tensors are not read, since that would wait."""
    if isinstance(condition, bool):
        return condition
    return isinstance(condition, Tensor) or bool(condition.all())


def _fit(operation: str, size: Shape | None, offset: Any, scale: Any) -> Shape | None:
    """The shape of a draw whose parameters may be arrays."""
    shapes = getattr(offset, "shape", ()), getattr(scale, "shape", ())
    if not any(shapes):
        return size
    if size is None:
        return np.broadcast_shapes(*shapes)
    shape = tuple(np.atleast_1d(np.asarray(size)).tolist())
    if np.broadcast_shapes(shape, *shapes) != shape:
        raise ValueError(f"{operation}: parameters of shapes {shapes} do not fit size {shape}")
    return shape


def _stretch(operation: str, draws: Tensor, offset: Any, scale: Any) -> Tensor:
    """``offset + scale * draws``, in the dtype of `draws`."""

    def cast(parameter: Any) -> Any:
        if type(parameter) in (int, float):
            return parameter
        return to_device(operation, parameter, draws.device).astype(draws.dtype, copy=False)

    if type(scale) not in (int, float) or scale != 1:
        draws *= cast(scale)
    if type(offset) not in (int, float) or offset != 0:
        draws += cast(offset)
    return draws


class Generator:
    """A seeded stream of draws, with the spellings of NumPy's. Make one with `default_rng`.

    Each method also takes `device`. The default is that of a tensor among its arguments, else the
    generator's, else the default device. A pickle or a copy of a generator continues where that
    stood, and threads may share one.
    """

    def __init__(self, seed: Any = None, *, device: str | None = None) -> None:
        if not isinstance(seed, np.random.SeedSequence):
            seed = np.random.SeedSequence(seed)
        self._seed = seed
        self._stream = Stream(*seed.generate_state(2, np.uint64).tolist())
        self._device = device and get_backend("default_rng", device).name

    def _place(self, device: str | None, *arguments: Any) -> str | None:
        if device is None:
            for argument in arguments:
                if isinstance(argument, Tensor):
                    return argument.device
        return device or self._device

    def spawn(self, n_children: int) -> list[Generator]:
        """Return new generators that are independent of this one and of each other."""
        return [Generator(child, device=self._device) for child in self._seed.spawn(n_children)]

    def random(
        self,
        size: Shape | None = None,
        dtype: DTypeLike = np.float64,
        out: Tensor | None = None,
        *,
        device: str | None = None,
    ) -> Tensor:
        """Draw uniformly from [0, 1); if `dtype` is complex, both parts."""
        if out is None:
            return self._stream.uniform("random", size, dtype, device or self._device)
        size = out.shape if size is None else size
        draws = self._stream.uniform("random", size, dtype, self._place(device, out))
        return write_out("random", draws, out)

    def standard_normal(
        self,
        size: Shape | None = None,
        dtype: DTypeLike = np.float64,
        out: Tensor | None = None,
        *,
        device: str | None = None,
    ) -> Tensor:
        """Draw normal numbers of mean 0 and variance 1; if `dtype` is complex, ½ in each part."""
        if out is None:
            return self._stream.normal("standard_normal", size, dtype, device or self._device)
        size = out.shape if size is None else size
        draws = self._stream.normal("standard_normal", size, dtype, self._place(device, out))
        return write_out("standard_normal", draws, out)

    def uniform(
        self,
        low: TensorLike = 0.0,
        high: TensorLike = 1.0,
        size: Shape | None = None,
        *,
        dtype: DTypeLike = np.float64,
        device: str | None = None,
    ) -> Tensor:
        """Draw uniformly from [low, high), both parts if `dtype` is complex.

        The bounds broadcast. As in NumPy, rounding may give `high` itself.
        """
        start = _on_host(low)
        width = _on_host(high) - start * 1.0
        if not _holds(abs(width) < math.inf):
            raise OverflowError(f"uniform: the range from {low!s} to {high!s} is not finite")
        if not _holds(width >= 0):
            raise ValueError(f"uniform: high {high!s} is below low {low!s}")
        size = _fit("uniform", size, start, width)
        draws = self._stream.uniform("uniform", size, dtype, self._place(device, low, high))
        if draws.dtype.kind == "c":
            start = start * (1 + 1j)
        return _stretch("uniform", draws, start, width)

    def normal(
        self,
        loc: TensorLike = 0.0,
        scale: TensorLike = 1.0,
        size: Shape | None = None,
        *,
        dtype: DTypeLike = np.float64,
        device: str | None = None,
    ) -> Tensor:
        """Draw ``loc + scale * standard_normal(size, dtype)``. The parameters broadcast."""
        mean, deviation = _on_host(loc), _on_host(scale)
        if not _holds(deviation >= 0):
            raise ValueError(f"normal: scale must not be negative or NaN, but is {scale!s}")
        size = _fit("normal", size, mean, deviation)
        draws = self._stream.normal("normal", size, dtype, self._place(device, loc, scale))
        return _stretch("normal", draws, mean, deviation)

    def integers(
        self,
        low: SupportsIndex,
        high: SupportsIndex | None = None,
        size: Shape | None = None,
        dtype: DTypeLike = np.int64,
        endpoint: bool = False,
        *,
        device: str | None = None,
    ) -> Tensor:
        """Draw integers from [low, high), or from [0, low), each equally likely.

        `endpoint` includes the upper bound. Unlike NumPy's, the bounds are single numbers.
        """
        if high is None:
            low, high = 0, low
        device = device or self._device
        return self._stream.integers("integers", low, high, endpoint, size, dtype, device)


def default_rng(seed: Any = None, *, device: str | None = None) -> Generator:
    """Return a `Generator`.

    Parameters
    ----------
    seed : int, sequence of int, numpy.random.SeedSequence or Generator, optional
        By default, fresh entropy from the system. A generator is returned as it is.
    device : str, optional
        Where its draws go, unless a call says otherwise.
    """
    return seed if isinstance(seed, Generator) else Generator(seed, device=device)


# Made on first use, since numpy.random is slow to import.
_shared = functools.cache(Generator)


def seed(seed: int | Sequence[int] | None = None) -> None:
    """Restart the generator that this module's functions share, as ``default_rng(seed)``."""
    _shared()._stream = Generator(seed)._stream


def random(*args: Any, **kwargs: Any) -> Tensor:
    """`Generator.random`, from the shared generator."""
    return _shared().random(*args, **kwargs)


def standard_normal(*args: Any, **kwargs: Any) -> Tensor:
    """`Generator.standard_normal`, from the shared generator."""
    return _shared().standard_normal(*args, **kwargs)


def uniform(*args: Any, **kwargs: Any) -> Tensor:
    """`Generator.uniform`, from the shared generator."""
    return _shared().uniform(*args, **kwargs)


def normal(*args: Any, **kwargs: Any) -> Tensor:
    """`Generator.normal`, from the shared generator."""
    return _shared().normal(*args, **kwargs)


def randint(*args: Any, **kwargs: Any) -> Tensor:
    """`Generator.integers`, from the shared generator."""
    return _shared().integers(*args, **kwargs)


def rand(*shape: SupportsIndex) -> Tensor:
    """`random`, with an argument for each extent."""
    return _shared().random(shape or None)


def randn(*shape: SupportsIndex) -> Tensor:
    """`standard_normal`, with an argument for each extent."""
    return _shared().standard_normal(shape or None)
