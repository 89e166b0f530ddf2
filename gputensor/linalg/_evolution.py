"""The action of an operator's exponential on one vector."""

import cmath
import math

import numpy as np

from gputensor._ops import factor
from gputensor._tensor import Tensor
from gputensor._typing import TensorLike
from gputensor.linalg._arnoldi import (
    STEPS_PER_CHECK,
    KrylovSpace,
    Operator,
    check_count,
    check_tolerance,
)

# A substep that is too long shrinks by this factor, and the next one tries growing by it.
SHORTENING = 0.75

# The leak into the next vector is measured at this many moments of a substep.
MOMENTS = 8


def _evolve(space: KrylovSpace, t: complex) -> tuple[np.ndarray, float]:
    """The weights of exp(t * op) @ start within the space, and their relative error.

    The error is the amplitude that leaks into the next vector (Saad, 1992). That integral cancels
    if the leak oscillates, though the error need not, so the leak's mean magnitude counts too.
    Taking out the fastest growth and the mean phase keeps both relative to the result and in range.
    """
    import scipy.linalg  # Slow to import, and seldom needed.

    length = space.length
    exponents = t * np.linalg.eigvals(space.projection)
    generator = t * space.projection
    shift = exponents.real.max()
    if generator.dtype.kind == "c":
        shift = shift + 1j * exponents.imag.mean()
    augmented = np.zeros((length + 1, length + 1), generator.dtype)
    augmented[:length, :length] = generator - shift * np.eye(length)
    augmented[length, :length] = t * space.leakage
    with np.errstate(all="ignore"):
        propagator = scipy.linalg.expm(augmented / MOMENTS)
        history = [propagator[:, 0]]
        while len(history) < MOMENTS:
            history.append(propagator @ history[-1])
        weights, leaked = history[-1][:length], abs(history[-1][length])
        mean_leak = np.abs(np.array(history)[:, :length] @ space.leakage).mean()
        uncancelled = abs(t) * (mean_leak - space.epsilon * space.scale)
        error = np.maximum(leaked, uncancelled) / np.linalg.norm(weights)
        # The growth alone can be out of range where the result is not.
        root = np.exp(shift / 2)
        return weights * (root * space.start_norm * root), float(error)


def _substep(space: KrylovSpace, t: complex, share: float, tol: float) -> tuple[np.ndarray, float]:
    """Evolve by `share` of t, or by as much as the full space allows. Returns the share taken."""
    space.grow(STEPS_PER_CHECK)
    while True:
        weights, error = _evolve(space, t * share)
        if space.invariant or error <= max(tol * share, space.epsilon):
            return weights, share
        if space.length < space.capacity:
            space.grow(STEPS_PER_CHECK)
        else:
            share *= SHORTENING


def _assemble(space: KrylovSpace, weights: np.ndarray, t: complex) -> Tensor:
    with np.errstate(over="ignore"):
        norm = float(np.hypot.reduce(np.abs(weights)))
    if not norm <= float(np.finfo(space.dtype).max):
        raise np.linalg.LinAlgError(
            f"{space.operation}: the result overflows {space.dtype} by t = {t}"
        )
    return space.combine(weights[:, None]).reshape(space.shape)


def expm_multiply(
    op: Operator,
    v: TensorLike,
    t: complex = 1.0,
    *,
    tol: float = 0.0,
    ncv: int = 30,
    maxiter: int = 1000,
    steps: int | None = None,
) -> Tensor:
    """``exp(t * op) @ v`` for any linear operator, by Arnoldi iteration.

    Synchronises after every fifth application of `op`, or only once if `steps` is given.

    Parameters
    ----------
    op : callable
        Takes a read-only tensor shaped like `v`, and returns one of the same shape.
    v : tensor
        A vector of any shape.
    t : float or complex
        For a Hamiltonian, ``-1j * time``.
    tol : float
        The estimated relative error to reach; 0 means machine precision.
    ncv : int
        The most vectors to hold. If they do not reach `tol`, `t` is covered in substeps.
    maxiter : int
        The most substeps.
    steps : int, optional
        Apply `op` this many times and return the estimate, converged or not. `tol`, `ncv` and
        `maxiter` are then not used.

    Returns
    -------
    Tensor
        Shaped like `v`; complex if `v`, `t` or the operator is.

    Raises
    ------
    LinAlgError
        If the substeps run out, they meet NaN or infinity, or the result overflows.
    """
    operation = "expm_multiply"
    state = factor.as_operand(operation, v)
    t = t.item() if isinstance(t, Tensor | np.generic | np.ndarray) else t
    check_count(operation, "ncv", ncv, 2)
    check_count(operation, "maxiter", maxiter, 1)
    if steps is not None:
        check_count(operation, "steps", steps, 1)
    check_tolerance(operation, tol)
    if not isinstance(t, int | float | complex):
        raise TypeError(f"{operation}: t must be a number, got {t!r}")
    if not cmath.isfinite(t):
        raise ValueError(f"{operation}: t must be finite, got {t}")
    if state.size == 0:
        return state * t
    if steps:
        space = KrylovSpace(operation, op, state, steps)
        space.grow(steps)
        return _assemble(space, _evolve(space, t)[0], t)

    remaining, share = 1.0, math.inf
    for _ in range(maxiter):
        space = KrylovSpace(operation, op, state, ncv)
        weights, share = _substep(space, t, min(remaining, share / SHORTENING), tol)
        state = _assemble(space, weights, t)
        remaining -= share
        if remaining == 0:
            return state
    raise np.linalg.LinAlgError(
        f"{operation}: {maxiter} substeps of {ncv} vectors covered only {1 - remaining:.1%} of "
        f"t = {t}. Raise maxiter, ncv or tol."
    )
