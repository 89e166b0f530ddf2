"""The SVD from a polar decomposition, for large matrices of any rank.

The iteration is QDWH (Nakatsukasa, Bai and Gygi, 2010). Singular values below rounding do not
converge in it. cuSOLVER perturbs the matrix to avoid that; here their vectors are completed by QR.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from gputensor._ops import factor, reductions
from gputensor._ops.factor import FAST_DRIVER
from gputensor._tensor import Tensor
from gputensor.joining import concatenate
from gputensor.linalg._matrices import MATRIX_AXES, identities
from gputensor.linalg._systems import solve_triangular
from gputensor.ufuncs import maximum

Orthonormalise = Callable[[Tensor], Tensor]

EPSILON = float(np.finfo(np.float64).eps)

# A step's matrix has a condition number of at most sqrt(1 + c). Up to these c, one pass of
# Cholesky QR makes it orthonormal to rounding, and two do.
ONE_PASS_WEIGHT = 100
TWO_PASS_WEIGHT = 1e10


def _weights() -> Iterator[tuple[float, float, float]]:
    """The six maps x (a + b x²) / (1 + c x²) that take all of [EPSILON, 1] to 1."""
    low = EPSILON
    while low < 1 - 8 * EPSILON:
        d = (4 * (1 - low**2) / low**4) ** (1 / 3)
        root = math.sqrt(1 + d)
        a = root + math.sqrt(2 - d + 2 * (2 - low**2) / (low**2 * root))
        b = (a - 1) ** 2 / 4
        c = a + b - 1
        yield a, b, c
        low *= (a + b * low**2) / (1 + c * low**2)


def _cholesky_pass(tall: Tensor) -> Tensor:
    adjoint = tall.H
    return solve_triangular(factor.cholesky(adjoint @ tall), adjoint, lower=True).H


def _polar_factor(matrices: Tensor, householder: Orthonormalise) -> Tensor:
    n = matrices.shape[-1]
    x = matrices / maximum(reductions.norm(matrices, MATRIX_AXES, keepdims=True), EPSILON)
    identity = identities(x, n)
    for a, b, c in _weights():
        q = concatenate([math.sqrt(c) * x, identity], axis=-2)
        if c > TWO_PASS_WEIGHT:
            q = householder(q)
        else:
            q = _cholesky_pass(q if c <= ONE_PASS_WEIGHT else _cholesky_pass(q))
        x = b / c * x + (a - b / c) / math.sqrt(c) * (q[..., :n, :] @ q[..., n:, :].H)
    return x


def polar_svd(
    operation: str, a: Tensor, householder: Orthonormalise
) -> tuple[Tensor, Tensor, Tensor] | None:
    """The unchecked SVD of scaled square matrices, or None if the eigensolver fails.

    `householder` gives the Q of a QR factorisation whose R has a non-negative diagonal.
    """
    wide = a.astype(np.promote_types(a.dtype, np.float64), copy=False)
    x = _polar_factor(wide, householder)
    positive = x.H @ wide
    eigensystem = factor.eigh(operation, (positive + positive.H) / 2, FAST_DRIVER, True)
    if eigensystem is None:
        return None
    values, v = (part[..., ::-1].copy() for part in eigensystem)
    u = x @ v
    n = a.shape[-1]
    if reductions.min(reductions.norm(u, MATRIX_AXES)) ** 2 < n * (1 - 4 * EPSILON):
        u = householder(u)
    s = maximum(values, 0).astype(np.finfo(a.dtype).dtype, copy=False)
    return u.astype(a.dtype, copy=False), s, v.H.astype(a.dtype, order="C", copy=False)
