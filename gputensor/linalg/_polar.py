"""The SVD from a polar decomposition, for large matrices of any rank.

One step of QDWH (Nakatsukasa, Bai and Gygi, 2010) lifts the smallest singular values by many
decades. Scaled Newton-Schulz steps, which are only matrix products, then take all of them to one.
Values below rounding do not get there. cuSOLVER perturbs the matrix to avoid that; here their
vectors are completed by QR.
"""

import math
from collections.abc import Callable

from gputensor._ops import factor, reductions
from gputensor._ops.factor import FAST_DRIVER
from gputensor._tensor import Tensor
from gputensor.joining import concatenate
from gputensor.linalg._matrices import MATRIX_AXES, epsilon, identities
from gputensor.ufuncs import maximum

Orthonormalise = Callable[[Tensor], Tensor]

# A step shrinks a singular value of one to about 0.1. Any further would magnify its rounding error.
LARGEST_STRETCH = 1.697

# Rounding alone shrinks a vector by less than this.
ROUNDING_EPSILONS = 32


def _halley_step(x: Tensor, low: float, orthonormalise: Orthonormalise) -> tuple[Tensor, float]:
    """Map each singular value in [low, 1] to x (a + b x²) / (1 + c x²). Returns the new `low`."""
    d = (4 * (1 - low**2) / low**4) ** (1 / 3)
    root = math.sqrt(1 + d)
    a = root + math.sqrt(2 - d + 2 * (2 - low**2) / (low**2 * root))
    b = (a - 1) ** 2 / 4
    c = a + b - 1
    n = x.shape[-1]
    q = orthonormalise(concatenate([math.sqrt(c) * x, identities(x, n)], axis=-2))
    x = b / c * x + (a - b / c) / math.sqrt(c) * (q[..., :n, :] @ q[..., n:, :].H)
    return x, low * (a + b * low**2) / (1 + c * low**2)


def _schulz_step(x: Tensor, low: float) -> tuple[Tensor, float]:
    """The same for y (3 - y²) / 2, where y is x stretched so that both ends land together."""
    stretch = min(math.sqrt(3 / (1 + low + low**2)), LARGEST_STRETCH)
    linear, cubic = 1.5 * stretch, -0.5 * stretch**3
    polynomial = x.H @ x
    polynomial *= cubic
    polynomial += linear * identities(x, x.shape[-1])
    return x @ polynomial, low * (linear + cubic * low**2)


def _polar_factor(a: Tensor, orthonormalise: Orthonormalise) -> Tensor:
    rounding = epsilon(a)
    x = a / maximum(reductions.norm(a, MATRIX_AXES, keepdims=True), rounding)
    x, low = _halley_step(x, rounding, orthonormalise)
    while low < 1 - 4 * rounding:
        x, low = _schulz_step(x, low)
    return x


def polar_svd(
    operation: str, a: Tensor, orthonormalise: Orthonormalise
) -> tuple[Tensor, Tensor, Tensor] | None:
    """The unchecked SVD of scaled square matrices, or None if the eigensolver fails.

    `orthonormalise` gives the Q of a Householder QR whose R has a non-negative diagonal.
    """
    x = _polar_factor(a, orthonormalise)
    positive = x.H @ a
    eigensystem = factor.eigh(operation, (positive + positive.H) / 2, FAST_DRIVER, True)
    if eigensystem is None:
        return None
    values, v = (part[..., ::-1].copy() for part in eigensystem)
    u = x @ v
    shrinkage = 1 - reductions.norm(u, -2) / reductions.norm(v, -2)
    if reductions.max(shrinkage) > ROUNDING_EPSILONS * epsilon(a):
        u = orthonormalise(u)
    return u, maximum(values, 0), v.H.contiguous()
