"""Ranks, pseudo-inverses and least squares, all from the SVD."""

import math
from types import EllipsisType

import numpy as np

from gputensor._ops import factor, reductions, tape
from gputensor._tensor import Tensor
from gputensor._typing import TensorLike
from gputensor.conversion import asarray
from gputensor.creation import empty
from gputensor.elementwise import where
from gputensor.linalg import _drivers
from gputensor.linalg._matrices import (
    epsilon,
    hermitian_from,
    largest_entries,
)
from gputensor.linalg._systems import align_system


def _matrices(operation: str, a: TensorLike, hermitian: bool) -> Tensor:
    matrices = factor.as_matrices(operation, a, hermitian)
    return hermitian_from(matrices) if hermitian else matrices


def _rounding_level(matrices: Tensor) -> float:
    return max(matrices.shape[-2:]) * epsilon(matrices)


def _per_matrix(tolerance: TensorLike, s: Tensor) -> Tensor | float:
    """A tolerance that broadcasts against the singular values."""
    if isinstance(tolerance, int | float):
        return tolerance
    return asarray(tolerance, device=s.device)[..., None]


def _significant(s: Tensor, relative: TensorLike) -> Tensor:
    return s > s[..., :1] * _per_matrix(relative, s)


def _inverted(s: Tensor, significant: Tensor) -> Tensor:
    return 1 / where(significant, s, math.inf)


@tape.unrecorded
def _check_finite(operation: str, a: Tensor) -> None:
    # One pass settles it, unless only the norm overflows.
    if not math.isfinite(reductions.norm(a).item()):
        largest_entries(operation, a)


def matrix_rank(
    A: TensorLike,
    tol: TensorLike | None = None,
    hermitian: bool = False,
    *,
    rtol: TensorLike | None = None,
) -> Tensor:
    """The number of singular values above a tolerance. Synchronises.

    Parameters
    ----------
    A : (n,) or (..., m, n) tensor
    tol : float or (...) tensor, optional
        An absolute tolerance.
    hermitian : bool
        Take `A` as Hermitian, and read only its lower triangle.
    rtol : float or (...) tensor, optional
        A tolerance relative to the largest value; by default ``max(m, n) * eps``.
    """
    if tol is not None and rtol is not None:
        raise ValueError(f"matrix_rank: give tol or rtol, not both, got {tol} and {rtol}")
    tensor = factor.as_operand("matrix_rank", A)
    if tensor.ndim < 2:
        return reductions.sum(reductions.any(tensor != 0))
    s = _drivers.svdvals("matrix_rank", _matrices("matrix_rank", tensor, hermitian))
    if tol is not None:
        return reductions.sum(s > _per_matrix(tol, s), axis=-1)
    relative = _rounding_level(tensor) if rtol is None else rtol
    return reductions.sum(_significant(s, relative), axis=-1)


def pinv(
    a: TensorLike,
    rcond: TensorLike | None = None,
    hermitian: bool = False,
    *,
    rtol: TensorLike | EllipsisType | None = ...,
) -> Tensor:
    """The Moore-Penrose pseudo-inverse of each matrix. Synchronises.

    Parameters
    ----------
    a : (..., m, n) tensor
    rcond : float or (...) tensor, optional
        Singular values up to this times the largest count as zero; by default 1e-15.
    hermitian : bool
        Take `a` as Hermitian, and read only its lower triangle.
    rtol : float or (...) tensor or None, optional
        Another name for `rcond`, for which None means ``max(m, n) * eps``.
    """
    matrices = _matrices("pinv", a, hermitian)
    if not isinstance(rtol, EllipsisType):
        if rcond is not None:
            raise ValueError(f"pinv: give rcond or rtol, not both, got {rcond} and {rtol}")
        rcond = _rounding_level(matrices) if rtol is None else rtol
    # As in NumPy. In single precision, rounding would lift a zero above the default cutoff.
    double = matrices.astype(np.promote_types(matrices.dtype, np.float64), copy=False)
    u, s, vh = _drivers.svd("pinv", double)
    inverses = _inverted(s, _significant(s, 1e-15 if rcond is None else rcond))
    return (vh.H @ (inverses[..., None] * u.H)).astype(matrices.dtype, copy=False)


def lstsq(
    a: TensorLike, b: TensorLike, rcond: float | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The shortest x that minimises ``‖b − a @ x‖``. Synchronises.

    Parameters
    ----------
    a : (..., m, n) tensor
    b : (m,) or (..., m, k) tensor
    rcond : float, optional
        Singular values up to this times the largest count as zero; by default
        ``max(m, n) * eps``. A negative value means ``eps``.

    Returns
    -------
    x : (..., n) or (..., n, k) tensor
    residuals : (..., k) tensor
        The squared residual of each column; empty unless ``m > n`` and every rank is `n`.
    rank : (...) tensor
    s : (..., min(m, n)) tensor
        The singular values of `a`.

    Raises
    ------
    LinAlgError
        If an operand holds NaN or infinity, or their rows differ in number.
    """
    a, b = factor.as_operands("lstsq", a, b)
    a = factor.as_matrices("lstsq", a)
    try:
        _, sides = align_system("lstsq", a, b)
    except ValueError as error:
        raise np.linalg.LinAlgError(*error.args) from None
    _check_finite("lstsq", sides)
    if rcond is None:
        rcond = _rounding_level(a)
    u, s, vh = _drivers.svd("lstsq", a)
    significant = _significant(s, epsilon(a) if rcond < 0 else rcond)
    x = vh.H @ (_inverted(s, significant)[..., None] * (u.H @ sides))
    if a.shape[-2] > a.shape[-1] and reductions.all(significant):
        residuals = reductions.norm(sides - a @ x, -2) ** 2
    else:
        residuals = empty(0, dtype=s.dtype, device=s.device)
    rank = reductions.sum(significant, axis=-1, dtype=np.int32)
    return x[..., 0] if b.ndim == 1 else x, residuals, rank, s
