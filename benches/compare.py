"""Decides whether our result is a peer's. The peer or NumPy does the arithmetic, never we."""

import math
from typing import Any

import numpy as np

import gputensor as gt
from benches.libraries import Library

# Larger results are compared where they are.
HOST_ELEMENTS = 1 << 20
# The largest error over the largest value. Other dtypes must match exactly.
TOLERANCES = {
    "float16": 1e-2,
    "bfloat16": 5e-2,
    "float32": 2e-4,
    "complex64": 2e-4,
    "float64": 1e-11,
    "complex128": 1e-11,
}


def parts(result: Any) -> list[Any]:
    """The arrays in a result, which is one array or nested sequences of them."""
    if isinstance(result, tuple | list):
        return [array for item in result for array in parts(item)]
    return [] if result is None else [result]


def _close(xp: Any, ours: Any, theirs: Any, tolerance: float) -> bool:
    equal = ours == theirs
    if tolerance == 0:
        return bool(xp.all(equal))
    # An infinity must match exactly, and sets no scale. A NaN on either side makes this false.
    error = xp.max(xp.abs(xp.where(equal, 0, ours) - xp.where(equal, 0, theirs)))
    scale = xp.max(xp.where(xp.isfinite(theirs), xp.abs(theirs), 0))
    return float(error) <= tolerance * float(scale)


def _same_array(ours: gt.Tensor, theirs: Any, peer: Library, tolerance: float | None) -> bool:
    if ours.shape != tuple(getattr(theirs, "shape", ())):
        return False
    if tolerance is None:
        tolerance = TOLERANCES.get(ours.dtype.name, 0)
    if math.prod(ours.shape) <= HOST_ELEMENTS:
        return ours.size == 0 or _close(np, ours.numpy(), peer.to_numpy(theirs), tolerance)
    flat = ours.contiguous().reshape(-1)
    return _close(peer.xp, peer.adopt(flat), theirs.reshape(-1), tolerance)


def same_result(ours: Any, theirs: Any, peer: Library, tolerance: float | None) -> bool:
    our_parts, their_parts = parts(ours), parts(theirs)
    return len(our_parts) == len(their_parts) and all(
        _same_array(gt.asarray(mine), other, peer, tolerance)
        for mine, other in zip(our_parts, their_parts, strict=True)
    )
