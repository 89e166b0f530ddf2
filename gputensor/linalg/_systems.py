"""Square linear systems, inverses and determinants."""

from typing import NamedTuple

import numpy as np

from gputensor._ops import factor
from gputensor._tensor import Tensor
from gputensor._typing import TensorLike
from gputensor.linalg._matrices import identities
from gputensor.shaping import broadcast_shapes, broadcast_to
from gputensor.ufuncs import exp

TRANSPOSITIONS = {0: "N", 1: "T", 2: "C", "N": "N", "T": "T", "C": "C"}


class SlogdetResult(NamedTuple):
    """The parts of ``det(a) = sign * exp(logabsdet)``."""

    sign: Tensor
    logabsdet: Tensor


def align_system(operation: str, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Make `b` a matrix if it is a vector, and broadcast the two batches together."""
    sides = b[:, None] if b.ndim == 1 else b
    if b.ndim == 0 or sides.shape[-2] != a.shape[-2]:
        raise ValueError(f"{operation}: a of shape {a.shape} does not fit b of shape {b.shape}")
    if a.shape[:-2] == sides.shape[:-2]:
        return a, sides
    try:
        batch = broadcast_shapes(a.shape[:-2], sides.shape[:-2])
    except ValueError:
        raise ValueError(
            f"{operation}: the batches of shapes {a.shape} and {b.shape} do not broadcast"
        ) from None
    return broadcast_to(a, batch + a.shape[-2:]), broadcast_to(sides, batch + sides.shape[-2:])


def solve(a: TensorLike, b: TensorLike) -> Tensor:
    """Solve ``a @ x = b``, by LU factorisation with partial pivoting. Synchronises.

    Parameters
    ----------
    a : (..., n, n) tensor
    b : (n,) or (..., n, k) tensor

    Raises
    ------
    LinAlgError
        If a matrix is exactly singular, or an operand holds NaN or infinity.
    """
    a, b = factor.as_operands("solve", a, b)
    matrices, sides = align_system("solve", factor.as_matrices("solve", a, True), b)
    x = factor.solve("solve", matrices, sides, factor.WHOLE)
    return x[..., 0] if b.ndim == 1 else x


def solve_triangular(
    a: TensorLike,
    b: TensorLike,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
) -> Tensor:
    """Solve ``a @ x = b``, reading one triangle of `a`, as SciPy does. Synchronises.

    Parameters
    ----------
    a : (..., n, n) tensor
    b : (n,) or (..., n, k) tensor
    trans : {0, 1, 2, "N", "T", "C"}
        Solve with `a`, with its transpose, or with its adjoint.
    lower : bool
        Read the lower triangle rather than the upper.
    unit_diagonal : bool
        Take the diagonal to be ones, without reading it.

    Raises
    ------
    LinAlgError
        If the diagonal holds a zero, or what is read holds NaN or infinity.
    """
    operation = "solve_triangular"
    if trans not in TRANSPOSITIONS:
        raise ValueError(f"{operation}: trans must be one of {(*TRANSPOSITIONS,)}, got {trans!r}")
    a, b = factor.as_operands(operation, a, b)
    a = factor.as_matrices(operation, a, True)
    if TRANSPOSITIONS[trans] != "N":
        a = a.mT if TRANSPOSITIONS[trans] == "T" else a.H
        lower = not lower
    matrices, sides = align_system(operation, a, b)
    part = factor.UNIT_UPPER if unit_diagonal else factor.UPPER
    if lower:
        # With its equations and unknowns in reverse order, the system is upper triangular.
        x = factor.solve(operation, matrices[..., ::-1, ::-1], sides[..., ::-1, :], part)
        x = x[..., ::-1, :].copy()
    else:
        x = factor.solve(operation, matrices, sides, part)
    return x[..., 0] if b.ndim == 1 else x


def inv(a: TensorLike) -> Tensor:
    """The inverse of each matrix. Synchronises.

    Raises
    ------
    LinAlgError
        If a matrix is exactly singular, or holds NaN or infinity.
    """
    return invert("inv", a)


def invert(operation: str, a: TensorLike) -> Tensor:
    matrices = factor.as_matrices(operation, a, True)
    return factor.solve(operation, matrices, identities(matrices, matrices.shape[-1]), factor.WHOLE)


def slogdet(a: TensorLike) -> SlogdetResult:
    """Each determinant's sign or phase, and the logarithm of its magnitude. Synchronises.

    A singular matrix gives 0 and -inf.

    Raises
    ------
    LinAlgError
        If `a` holds NaN or infinity.
    """
    sign, logarithm = factor.slogdet("slogdet", factor.as_matrices("slogdet", a, True))
    return SlogdetResult(sign, logarithm.astype(np.finfo(sign.dtype).dtype, copy=False))


def det(a: TensorLike) -> Tensor:
    """The determinant of each matrix. Synchronises.

    Raises
    ------
    LinAlgError
        If `a` holds NaN or infinity.
    """
    sign, logarithm = factor.slogdet("det", factor.as_matrices("det", a, True))
    return (sign * exp(logarithm)).astype(sign.dtype, copy=False)
