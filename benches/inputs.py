"""Random operands, made quickly and with the same values for every library."""

from typing import Any

import numpy as np

import gputensor as gt
from benches.case import Input

# Large operands repeat one block. Its length is prime, so no stride lines up with it.
PERIOD = 1_000_003
# How much further into the block each next operand starts.
SHIFT = 65_537


def _random_block(rng: np.random.Generator, dtype: np.dtype[Any], positive: bool) -> Any:
    if dtype.kind == "b":
        return rng.random(PERIOD) < 0.5
    if dtype.kind in "iu":
        low = 1 if positive or dtype.kind == "u" else -100
        return rng.integers(low, 128, PERIOD).astype(dtype)
    if dtype.kind == "c":
        return (rng.standard_normal(PERIOD) + 1j * rng.standard_normal(PERIOD)).astype(dtype)
    return (rng.uniform(0.5, 2, PERIOD) if positive else rng.standard_normal(PERIOD)).astype(dtype)


class InputSource:
    """Cuts operands out of one random block per dtype, which stays on the device."""

    def __init__(self, device: str, seed: int) -> None:
        self._device = device
        self._seed = seed
        self._blocks: dict[tuple[str, bool], gt.Tensor] = {}
        self._built: dict[tuple[Any, int], Any] = {}

    def make(self, spec: Input, position: int) -> gt.Tensor:
        """A new contiguous tensor, whose values depend on the seed, `spec` and `position` alone."""
        shape = tuple(int(extent) for extent in spec.shape)
        if spec.values is not None:
            return gt.asarray(self._build(spec, position).reshape(shape), device=self._device)
        start = position * SHIFT % PERIOD
        piece = self._block(spec)[start : start + min(spec.size, PERIOD)]
        repeated = gt.empty((-(-spec.size // PERIOD), piece.size), piece.dtype, device=self._device)
        repeated[...] = piece
        return repeated.reshape(-1)[: spec.size].reshape(shape)

    def forget_built(self) -> None:
        """Drop the host arrays that the last case's builders made."""
        self._built.clear()

    def _build(self, spec: Input, position: int) -> Any:
        assert spec.values is not None
        key = (spec.values, position)
        if key not in self._built:
            values = spec.values(np.random.default_rng([self._seed, position]))
            self._built[key] = np.asarray(values, spec.dtype, order="C")
        return self._built[key]

    def _block(self, spec: Input) -> gt.Tensor:
        key = (spec.dtype, spec.positive)
        if key not in self._blocks:
            rng = np.random.default_rng(self._seed)
            block = _random_block(rng, np.dtype(spec.dtype), spec.positive)
            self._blocks[key] = gt.asarray(np.tile(block, 2), device=self._device)
        return self._blocks[key]
