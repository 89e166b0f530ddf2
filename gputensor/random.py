"""Random numbers, made on the device by the counter-based generator Philox.

One seed and one sequence of calls give the same uniforms and integers on every device, and the
same normals up to rounding. Each call returns a new tensor without synchronising. A draw inside
`gputensor.capture` raises `CaptureError`, since a replay would repeat it.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np

from gputensor._core.dtypes import canonical_dtype
from gputensor._core.layout import common_shape
from gputensor._devices import get_backend
from gputensor._ops.copies import write_out
from gputensor._ops.random import Stream
from gputensor._ops.transfer import to_device
from gputensor._pickling import if_present
from gputensor._tensor import Tensor
from gputensor._typing import DTypeLike, Shape, TensorLike
from gputensor.creation import full
from gputensor.dtypes import finfo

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

# The kernel applies parameters of these types itself.
_NUMBERS = (int, float)


def _parameter(value: TensorLike) -> Any:
    """A tensor as it is, and host data in double precision."""
    if isinstance(value, Tensor):
        return value
    array = np.asarray(value)
    return array.astype(np.promote_types(array.dtype, np.float64))


def _holds(condition: Any) -> bool:
    """Whether a test of parameters passes. Tensors are not read, since that would wait."""
    return isinstance(condition, Tensor) or bool(condition.all())


def _fit(operation: str, size: Shape | None, offset: Any, scale: Any) -> Shape | None:
    """The shape of a draw whose parameters may be arrays."""
    shapes = offset.shape, scale.shape
    if not any(shapes):
        return size
    if size is None:
        return common_shape(operation, shapes)
    shape = tuple(np.atleast_1d(np.asarray(size)).tolist())
    if common_shape(operation, (shape, *shapes)) != shape:
        raise ValueError(f"{operation}: parameters of shapes {shapes} do not fit size {shape}")
    return shape


def _size_for(operation: str, out: object, size: Shape | None, dtype: DTypeLike) -> Shape:
    """Refuses another dtype, where draws could round up to 1 or fill only the real parts."""
    wanted = canonical_dtype(operation, dtype)
    if not isinstance(out, Tensor) or out.dtype != wanted:
        given = f"{out.dtype} one" if isinstance(out, Tensor) else type(out).__name__
        raise TypeError(f"{operation}: out must be a tensor of dtype {wanted}, not a {given}")
    return out.shape if size is None else size


def _stretch(operation: str, draws: Tensor, offset: Any, scale: Any) -> Tensor:
    """``offset + scale * draws``, in the dtype of `draws`."""

    def cast(parameter: Any) -> Tensor:
        if not isinstance(parameter, Tensor) and parameter.ndim == 0:  # spared an upload
            return full((), parameter[()], draws.dtype, device=draws.device)
        return to_device(operation, parameter, draws.device).astype(draws.dtype, copy=False)

    draws *= cast(scale)
    draws += cast(offset)
    return draws


class Generator:
    """A seeded stream of draws, with the spellings of NumPy's. Make one with `default_rng`.

    Each method also takes `device`. The default is that of a tensor among its arguments, else the
    generator's, else the default device. A pickle or a deep copy of a generator continues where
    that stood, and threads may share one.
    """

    def __init__(self, seed: Any = None, *, device: str | None = None) -> None:
        if not isinstance(seed, np.random.SeedSequence):
            seed = np.random.SeedSequence(seed)
        self._seed = seed
        self._stream = Stream(*seed.generate_state(2, np.uint64).tolist())
        self._device = device and get_backend("default_rng", device).name

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._device = self._device and if_present(self._device)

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
        size = _size_for("random", out, size, dtype)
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
        size = _size_for("standard_normal", out, size, dtype)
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
        if isinstance(low, _NUMBERS) and isinstance(high, _NUMBERS):
            return self._stream.uniform("uniform", size, dtype, device or self._device, low, high)
        start = _parameter(low)
        width = _parameter(high) - start * 1.0
        if not _holds(width >= 0):
            raise ValueError(f"uniform: high {high!s} is below low {low!s}, or one is NaN")
        if not _holds(width <= finfo(dtype).max):
            raise OverflowError(f"uniform: the range from {low!s} to {high!s} is not finite")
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
        if isinstance(loc, _NUMBERS) and isinstance(scale, _NUMBERS):
            return self._stream.normal("normal", size, dtype, device or self._device, loc, scale)
        mean, deviation = _parameter(loc), _parameter(scale)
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
        By default, fresh entropy from the system. A generator's stream is shared.
    device : str, optional
        Where its draws go, unless a call says otherwise.
    """
    if not isinstance(seed, Generator):
        return Generator(seed, device=device)
    if device is None:
        return seed
    moved = copy.copy(seed)
    moved._device = get_backend("default_rng", device).name
    return moved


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
