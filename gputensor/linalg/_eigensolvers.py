"""A few eigenpairs of an operator, by the Krylov-Schur method.

For a Hermitian operator that is thick-restart Lanczos, with full reorthogonalisation.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gputensor._ops import factor
from gputensor._tensor import Tensor
from gputensor._typing import TensorLike
from gputensor.conversion import asarray
from gputensor.linalg._arnoldi import (
    STEPS_PER_CHECK,
    KrylovSpace,
    Operator,
    check_count,
    check_tolerance,
)

DEFAULT_RESTARTS = 1000

# A start vector near an unwanted eigenvector converges at once. Better ones need steps to show.
FIRST_STEPS = 20

# Beside the wanted vectors, a restart needs room for a guard, a conjugate partner and new ones.
SPARE_VECTORS = 4


def _from_both_ends(ascending: np.ndarray) -> np.ndarray:
    places = np.arange(len(ascending))
    return np.asarray(np.minimum(places + 0.5, places[::-1]))


# The values with the lowest keys are the wanted ones.
Keys = dict[str, Callable[[np.ndarray], np.ndarray]]
MAGNITUDE_KEYS: Keys = {"LM": lambda values: -np.abs(values), "SM": np.abs}
HERMITIAN_KEYS: Keys = {
    **MAGNITUDE_KEYS,
    "LA": np.negative,
    "SA": np.positive,
    "BE": _from_both_ends,
}
GENERAL_KEYS: Keys = {
    **MAGNITUDE_KEYS,
    "LR": lambda values: -values.real,
    "SR": np.real,
    "LI": lambda values: -values.imag,
    "SI": np.imag,
}


class HermitianRitz:
    """The eigenpairs of a space's projection, the most wanted first."""

    keys = HERMITIAN_KEYS

    def __init__(self, space: KrylovSpace, which: str) -> None:
        values, vectors = np.linalg.eigh(space.projection, "U")
        order = self.keys[which](values).argsort(kind="stable")
        self.values, self.vectors = values[order], vectors[:, order]

    def subspace(self, count: int) -> np.ndarray:
        """An orthonormal basis for the first `count` vectors."""
        return self.vectors[:, :count]


class GeneralRitz:
    """The eigenpairs of a space's projection, the most wanted first."""

    keys = GENERAL_KEYS

    def __init__(self, space: KrylovSpace, which: str) -> None:
        import scipy.linalg  # Slow to import, and seldom needed.

        self._projection = space.projection
        self._which = which
        # The standard driver balances the matrix, which spoils the vectors if some rows are tiny.
        values, vectors = scipy.linalg.eig(self._projection, np.eye(space.length))
        if self._projection.dtype.kind != "c":
            firsts = np.flatnonzero(values.imag > 0)
            values[firsts + 1] = values[firsts].conj()
        order = self._ranking(values)
        self.values, self.vectors = values[order].astype(complex), vectors[:, order].astype(complex)

    def _ranking(self, values: np.ndarray) -> np.ndarray:
        if self._projection.dtype.kind != "c":
            # A real operator's conjugate pairs rank together, as in ARPACK.
            values = values.real + 1j * np.abs(values.imag)
        return self.keys[self._which](values).argsort(kind="stable")

    def subspace(self, count: int) -> np.ndarray:
        """Schur vectors for the first `count` values, and for one more if that completes a pair."""
        import scipy.linalg

        routines: Any = scipy.linalg.get_lapack_funcs(("gees", "trsen"), (self._projection,))
        gees, trsen = routines
        form, _, *parts, vectors, _, failed = gees(lambda *_: False, self._projection)
        values = parts[0] if len(parts) == 1 else parts[0] + 1j * parts[1]
        wanted = np.zeros(len(values), np.intc)
        wanted[self._ranking(values)[:count]] = 1
        _, vectors, *_, kept, _, _, inseparable = trsen(wanted, form, vectors, job="N")
        if failed or inseparable:
            raise np.linalg.LinAlgError("eigs: the wanted eigenvalues could not be set apart")
        return np.asarray(vectors[:, :kept])


Ritz = HermitianRitz | GeneralRitz


def _converged(space: KrylovSpace, ritz: Ritz, k: int, watched: int, tol: float) -> bool:
    """Whether the first `k` pairs meet the tolerance, and the other watched ones have settled."""
    if space.length < watched:
        return False
    residuals = np.abs(space.leakage @ ritz.vectors[:, :watched])
    allowed = np.maximum(tol * np.abs(ritz.values[:watched]), space.epsilon * space.scale)
    allowed[k:] = np.maximum(allowed[k:], math.sqrt(space.epsilon) * space.scale)
    return bool((residuals <= allowed).all())


def _solve(
    operation: str,
    analyse: type[Ritz],
    op: Operator,
    v0: TensorLike,
    k: int,
    which: str,
    tol: float,
    ncv: int | None,
    maxiter: int | None,
    steps: int | None,
) -> tuple[KrylovSpace, np.ndarray, np.ndarray]:
    """Returns the space, and the wanted values with their vectors' weights in it."""
    start = factor.as_operand(operation, v0)
    check_count(operation, "k", k, 1)
    for name, count, least in (("ncv", ncv, k + 1), ("maxiter", maxiter, 1), ("steps", steps, k)):
        if count is not None:
            check_count(operation, name, count, least)
    check_tolerance(operation, tol)
    if k > start.size:
        raise ValueError(f"{operation}: k is {k}, but v0 of shape {start.shape} has fewer elements")
    if which not in analyse.keys:
        raise ValueError(f"{operation}: which must be one of {(*analyse.keys,)}, got {which!r}")

    capacity = steps or max(ncv or max(2 * k + 1, 20), k + SPARE_VECTORS)
    space = KrylovSpace(operation, op, start, capacity)
    fills = escapes = 0
    watched = k
    space.grow(steps or FIRST_STEPS)
    if space.start_norm == 0:
        raise ValueError(f"{operation}: v0 is zero")
    while True:
        ritz = analyse(space, which)
        if steps and space.length >= k:
            break
        if space.invariant:
            # These pairs are exact, but better ones may lie outside. Each random direction finds
            # one more vector for every eigenvalue, so k of them settle the matter.
            if space.length == space.size or escapes == k:
                break
            space.shrink(ritz.subspace(k))
            space.escape(escapes)
            escapes += 1
            watched = max(k, space.length + 1)
        elif _converged(space, ritz, k, watched, tol):
            break
        elif space.length == space.capacity:
            fills += 1
            if fills == (maxiter or DEFAULT_RESTARTS):
                residual = np.abs(space.leakage @ ritz.vectors[:, :k]).max()
                raise np.linalg.LinAlgError(
                    f"{operation}: no convergence in {fills} iterations of {space.capacity} "
                    f"vectors; the residual is {residual:.1e}. Raise maxiter, ncv or tol."
                )
            space.shrink(ritz.subspace(min((watched + space.capacity) // 2, space.capacity - 2)))
        space.grow(steps or STEPS_PER_CHECK)
    return space, ritz.values[:k], ritz.vectors[:, :k]


def _on_device(
    space: KrylovSpace, values: np.ndarray, weights: np.ndarray
) -> tuple[Tensor, list[Tensor]]:
    vectors = space.combine(weights)
    dtype = vectors.dtype if values.dtype.kind == "c" else np.finfo(vectors.dtype).dtype
    shaped = [vectors[index].reshape(space.shape) for index in range(len(values))]
    return asarray(values, dtype=dtype, device=space.device), shaped


def eigsh(
    op: Operator,
    v0: TensorLike,
    k: int = 1,
    which: str = "SA",
    *,
    tol: float = 0.0,
    ncv: int | None = None,
    maxiter: int | None = None,
    steps: int | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """A few eigenpairs of a Hermitian operator, by restarted Lanczos iteration.

    Synchronises after 20 applications of `op` and then after every fifth, or only once if `steps`
    is given. Like any method that starts from one vector, it can miss copies of a repeated
    eigenvalue.

    Parameters
    ----------
    op : callable
        Takes a read-only tensor shaped like `v0`, and returns one of the same shape.
    v0 : tensor
        The start vector, of any shape.
    k : int
        The number of pairs, up to ``v0.size``.
    which : {"SA", "LA", "SM", "LM", "BE"}
        The smallest or largest values, the smallest or largest magnitudes, or half from each end.
    tol : float
        Stop once every ``‖op(v) − λ v‖`` is within ``tol * |λ|``; 0 means machine precision.
    ncv : int, optional
        The number of vectors held between restarts; by default ``max(2 * k + 1, 20)``.
    maxiter : int, optional
        Give up when that many vectors have been gathered this often; by default 1000.
    steps : int, optional
        Apply `op` this many times and return the best pairs so far, converged or not. `tol`,
        `ncv` and `maxiter` are then not used.

    Returns
    -------
    values : (k,) tensor
        In ascending order.
    vectors : list of tensors
        Orthonormal, and shaped like `v0`.

    Raises
    ------
    LinAlgError
        If the iteration does not converge, or meets NaN or infinity.
    """
    space, values, weights = _solve(
        "eigsh", HermitianRitz, op, v0, k, which, tol, ncv, maxiter, steps
    )
    ascending = values.argsort()
    return _on_device(space, values[ascending], weights[:, ascending])


def eigs(
    op: Operator,
    v0: TensorLike,
    k: int = 1,
    which: str = "LM",
    *,
    tol: float = 0.0,
    ncv: int | None = None,
    maxiter: int | None = None,
    steps: int | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """A few eigenpairs of any linear operator, by restarted Arnoldi iteration.

    The other parameters, the errors and the synchronisation are those of `eigsh`. While `v0` and
    the results of `op` are real, `op` is given only real tensors.

    Parameters
    ----------
    which : {"LM", "SM", "LR", "SR", "LI", "SI"}
        The largest or smallest magnitudes, real parts or imaginary parts. For a real operator,
        the imaginary part's magnitude counts.

    Returns
    -------
    values : (k,) tensor
        Complex, the most wanted first.
    vectors : list of tensors
        Complex, of unit norm, and shaped like `v0`.
    """
    return _on_device(*_solve("eigs", GeneralRitz, op, v0, k, which, tol, ncv, maxiter, steps))
