"""Powers and exponentials of matrices."""

import math
import operator

import numpy as np

from gputensor._ops import factor, reductions, tape
from gputensor._ops.transfer import operand
from gputensor._tensor import Tensor
from gputensor._typing import TensorLike
from gputensor.conversion import asarray
from gputensor.elementwise import where
from gputensor.joining import stack
from gputensor.linalg._matrices import identities, largest_entries, powers_of_two
from gputensor.linalg._systems import invert

# Row i holds the Taylor coefficients of x ** (5 * i) to x ** (5 * i + 4). For an argument up to
# one, the terms left out come to less than 1e-18.
TAYLOR_BLOCKS = np.array([1 / math.factorial(order) for order in range(20)]).reshape(4, 5)

# Up to here, the factor that halves a fifth power so often is a normal float32.
MOST_RESCALED_SQUARINGS = 25


def matrix_power(a: TensorLike, n: int) -> Tensor:
    """Raise square matrices to an integer power, by repeated squaring.

    A negative power inverts first, which synchronises. Other powers keep the dtype.
    """
    base = operand("matrix_power", a)
    if base.ndim < 2 or base.shape[-2] != base.shape[-1]:
        raise np.linalg.LinAlgError(f"matrix_power: needs square matrices, got shape {base.shape}")
    try:
        exponent = operator.index(n)
    except TypeError:
        raise TypeError(f"matrix_power: the exponent must be an integer, got {n!r}") from None
    if exponent == 0:
        return identities(base, base.shape[-1]).copy()
    if exponent == 1:
        return base.copy()
    if exponent < 0:
        base = invert("matrix_power", base)
    result = base
    for digit in f"{abs(exponent):b}"[1:]:
        result = result @ result
        if digit == "1":
            result = result @ base
    return result


def _first_powers(a: Tensor) -> Tensor:
    """The powers 0 to 5, along a new first axis."""
    powers = [identities(a, a.shape[-1]), a]
    for _ in range(4):
        powers.append(powers[-1] @ a)
    return stack(powers)


@tape.unrecorded
def _squarings(a: Tensor, powers: Tensor) -> tuple[np.ndarray, bool]:
    """How often to halve each matrix for its Taylor series, and whether all powers are finite.

    The roots of the fourth and fifth powers' norms bound the series' tail (Al-Mohy and Higham,
    2009). They can be far below the matrix's own norm, and needless squaring loses accuracy.
    """
    norms = reductions.max(reductions.sum(abs(powers), axis=-2), axis=-1).numpy().astype(float)
    in_range = bool(np.isfinite(norms).all())
    if not (in_range or np.isfinite(norms[1]).all()):
        norms[1] = np.minimum(largest_entries("expm", a), np.finfo(float).max / a.shape[-1])
        norms[1] *= a.shape[-1]
    bound = np.fmin(norms[1], np.maximum(norms[4] ** (1 / 4), norms[5] ** (1 / 5)))
    halvings = np.asarray(np.ceil(np.log2(np.maximum(bound, 1))), dtype=int)
    return halvings[..., None, None], in_range


def expm(a: TensorLike) -> Tensor:
    """The exponential of each square matrix, by scaling and squaring. Synchronises.

    The matrices need not be diagonalisable.

    Raises
    ------
    LinAlgError
        If `a` holds NaN or infinity.
    """
    matrices = factor.as_matrices("expm", a, True)
    if matrices.size == 0:
        return matrices.copy()
    powers = _first_powers(matrices)
    squarings, in_range = _squarings(matrices, powers)
    fewest, most = int(squarings.min()), int(squarings.max())
    if most > MOST_RESCALED_SQUARINGS or not in_range:
        powers = _first_powers(matrices * powers_of_two(-squarings, matrices))
    elif most:
        powers = powers * powers_of_two(np.multiply.outer(-np.arange(6), squarings), matrices)

    # Paterson and Stockmeyer's scheme: Horner's rule in the fifth power.
    coefficients = asarray(TAYLOR_BLOCKS, dtype=matrices.dtype, device=matrices.device)
    blocks = (coefficients @ powers[:5].reshape((5, -1))).reshape((-1, *matrices.shape))
    result = blocks[-1]
    for index in reversed(range(len(blocks) - 1)):
        result = result @ powers[5] + blocks[index]

    for done in range(most):
        squared = result @ result
        result = squared if done < fewest else where(squarings > done, squared, result)
    return result
