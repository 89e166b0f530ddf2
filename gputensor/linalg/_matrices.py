"""Small operations on batches of matrices that the other modules share."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from gputensor._core.layout import normalize_axes
from gputensor._ops import factor, reductions, tape
from gputensor._tensor import Tensor
from gputensor._typing import TensorLike
from gputensor.conversion import asarray
from gputensor.creation import eye, tril, triu
from gputensor.shaping import broadcast_to

Extents: TypeAlias = tuple[int, ...]

MATRIX_AXES = (-2, -1)


def epsilon(a: Tensor) -> float:
    return float(np.finfo(a.dtype).eps)


def identities(a: Tensor, n: int, columns: int | None = None) -> Tensor:
    """An n by n identity, or its first columns, for each matrix of `a`; not to be written to."""
    identity = eye(n, columns, dtype=a.dtype, device=a.device)
    return identity if a.ndim == 2 else broadcast_to(identity, a.shape[:-2] + identity.shape)


def hermitian_from(a: Tensor, lower: bool = True) -> Tensor:
    """The Hermitian matrices that one triangle stands for."""
    strict = tril(a, -1) if lower else triu(a, 1)
    return strict + strict.H + tril(triu(a.real))


@tape.unrecorded
def largest_entries(operation: str, a: Tensor) -> np.ndarray:
    """Read the largest magnitude in each matrix, and raise if one is not finite."""
    largest = reductions.max(abs(a), axis=MATRIX_AXES).numpy()
    if not np.isfinite(largest).all():
        raise factor.nonfinite_error(operation)
    return largest


def powers_of_two(exponents: np.ndarray, like: Tensor) -> Tensor:
    """2 ** exponents, on the device and in the precision of `like`."""
    return asarray(np.ldexp(1.0, exponents), dtype=np.finfo(like.dtype).dtype, device=like.device)


def fuse_axes(
    operation: str, a: TensorLike, left_axes: Sequence[int]
) -> tuple[Tensor, Extents, Extents]:
    """The matrix with `left_axes` as rows and the rest as columns, and those axes' extents."""
    tensor = factor.as_operand(operation, a)
    shape = tensor.shape
    left = normalize_axes(operation, left_axes, len(shape))
    count = len(left)
    if tuple(left) != tuple(range(count)):
        tensor = tensor.permute((*left, *[axis for axis in range(len(shape)) if axis not in left]))
        shape = tensor.shape
    rows, columns = shape[:count], shape[count:]
    return tensor.reshape((math.prod(rows), math.prod(columns))), rows, columns


def unfuse_axes(
    left: Tensor, right: Tensor, rows: Extents, columns: Extents
) -> tuple[Tensor, Tensor]:
    """Give two factors the axes that `fuse_axes` joined."""
    bond = right.shape[0]
    return left.reshape((*rows, bond)), right.reshape((bond, *columns))
