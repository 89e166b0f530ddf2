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
from gputensor.linalg._probes import Probes

DEFAULT_RESTARTS = 1000

# Restarts cannot tell apart values that are wanted equally, as a cyclic shift's are. Short vectors
# then get a basis of their whole space, which needs none.
STALLED_RESTARTS = 30
SHORT_SIZE = 256

# Rounding in the restarts moves a locked value by less than this, times the operator's norm.
DRIFT_EPSILONS = 256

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
        self._ends = 2 if which == "BE" else 1
        self.merits = self.values if which == "BE" else self.keys[which](self.values)

    def margins(self, count: int) -> np.ndarray:
        """How much more each of the first `count` values is wanted than the last from its end."""
        merits = self.merits[:count]
        return np.asarray(np.abs(merits[:, None] - merits[-self._ends :]).min(axis=1))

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
        self.merits = self._merits(self.values)

    def margins(self, count: int) -> np.ndarray:
        """How much more each of the first `count` values is wanted than the last."""
        return np.asarray(self.merits[count - 1] - self.merits[:count])

    def _ranking(self, values: np.ndarray) -> np.ndarray:
        return self._merits(values).argsort(kind="stable")

    def _merits(self, values: np.ndarray) -> np.ndarray:
        if self._projection.dtype.kind != "c":
            # A real operator's conjugate pairs rank together, as in ARPACK.
            values = values.real + 1j * np.abs(values.imag)
        return self.keys[self._which](values)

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


class Search:
    """Restarts a space until it holds the wanted pairs.

    A Krylov space has only one vector for each eigenvalue, and none for those that its start is
    orthogonal to. So where that can matter, the converged pairs are locked, and a new round starts
    from a random vector. Each round adds the best pair that is still missing, so `k` are enough.
    """

    def __init__(self, space: KrylovSpace, k: int, tol: float) -> None:
        self.space = space
        self.k = k
        # Locking drops the residuals, and copies of a value may then add theirs up.
        self.tol = tol if k == 1 else tol / (2 * k)
        self.rounds = 0
        self.fills = 0
        self.residual = math.inf
        self.watched = k
        self._locked: Ritz | None = None
        self._probes: Probes | None = None
        self._was_invariant = False

    def advance(self, ritz: Ritz) -> int:
        """Prepare the space, and return how many steps it should grow by: 0 once it is done."""
        space = self.space
        if space.invariant:
            if space.length == space.size or self.rounds == self.k:
                return 0
            return self._lock(ritz, ritz.subspace(self.k))
        if self._probes:
            self._probes.follow()
        if space.length >= self.watched and self._converged(ritz):
            if self.k == 1 and not self.rounds:
                return 0
            if self._has_improved(ritz):
                if self.rounds == self.k:
                    return 0
                basis = ritz.subspace(self.k)
                # Schur vectors can lag behind eigenvectors that are nearly parallel.
                if np.abs(space.leakage @ basis).max() <= self._noise(ritz).max():
                    return self._lock(ritz, basis)
            elif self._is_exhausted(ritz):
                return 0
        if space.length == space.capacity:
            self.fills += 1
            self.residual = self._residuals(ritz).max()
            kept = ritz.subspace(min((self.watched + space.capacity) // 2, space.capacity - 2))
            space.shrink(kept)
            if self._probes:
                self._probes.shrink(kept)
        return STEPS_PER_CHECK

    def _residuals(self, ritz: Ritz) -> np.ndarray:
        return np.asarray(np.abs(self.space.leakage @ ritz.vectors[:, : self.watched]))

    def _allowed(self, ritz: Ritz, count: int, floor: float) -> np.ndarray:
        return np.asarray(np.maximum(self.tol * abs(ritz.values[:count]), floor * self.space.scale))

    def _noise(self, ritz: Ritz) -> np.ndarray:
        return self._allowed(ritz, self.k, DRIFT_EPSILONS * self.space.epsilon)

    def _converged(self, ritz: Ritz) -> bool:
        # Each restart adds rounding errors, among which a cluster's residuals cannot fall further.
        allowed = self._allowed(ritz, self.k, self.space.epsilon * math.sqrt(1 + self.fills))
        return bool((self._residuals(ritz)[: self.k] <= allowed).all())

    def _has_improved(self, ritz: Ritz) -> bool:
        if self._locked is None:
            return True
        changes = np.abs(ritz.merits[: self.k] - self._locked.merits[: self.k])
        return bool((changes > self._noise(ritz)).any())

    def _is_exhausted(self, ritz: Ritz) -> bool:
        """Whether the round has gone far enough to have found any better pair."""
        assert self._probes is not None
        assert self._locked is not None
        if self._probes.refuted.all() and not self._was_invariant:
            return True
        rough = self._allowed(ritz, self.watched, math.sqrt(self.space.epsilon))
        # More copies of the last value would change nothing.
        ties = self._locked.margins(self.k) <= rough[: self.k]
        settled = (self._residuals(ritz) <= rough).all()
        return bool(settled and (self._probes.refuted | ties).all())

    def _lock(self, ritz: Ritz, basis: np.ndarray) -> int:
        space = self.space
        self._was_invariant = space.invariant
        space.shrink(basis)
        space.escape(self.rounds)
        self.rounds += 1
        self.fills = 0
        self.watched = max(self.k, space.length + 1)
        self._locked = ritz if len(ritz.values) >= self.k else None
        self._probes = Probes(space, ritz.values[: self.k])
        return FIRST_STEPS


def _first_steps(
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
) -> KrylovSpace:
    """Checks the arguments, and returns a space that has yet to be read."""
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
    space.apply(steps or FIRST_STEPS)
    return space


def _solve(
    space: KrylovSpace,
    analyse: type[Ritz],
    k: int,
    which: str,
    tol: float,
    ncv: int | None,
    maxiter: int | None,
    steps: int | None,
) -> tuple[KrylovSpace, np.ndarray, np.ndarray]:
    """Returns the last space, and the wanted values with their vectors' weights in it."""
    operation = space.operation
    space.read()
    if space.start_norm == 0:
        raise ValueError(f"{operation}: v0 is zero")
    search = Search(space, k, tol)
    while True:
        ritz = analyse(space, which)
        if (steps and space.length >= k) or not (more := search.advance(ritz)):
            return space, ritz.values[:k], ritz.vectors[:, :k]
        if search.fills == (maxiter or DEFAULT_RESTARTS):
            raise np.linalg.LinAlgError(
                f"{operation}: no convergence in {search.fills} iterations of {space.capacity} "
                f"vectors; the residual is {search.residual:.1e}. Raise maxiter, ncv or tol."
            )
        if search.fills == STALLED_RESTARTS and ncv is None and space.size <= SHORT_SIZE:
            space = KrylovSpace(operation, space.op, space.start, space.size)
            search, more = Search(space, k, tol), space.size
        space.grow(steps or more)


def _separate_copies(
    space: KrylovSpace, values: np.ndarray, weights: np.ndarray, tol: float
) -> None:
    """Make the vectors of a repeated value orthonormal, unless it is defective.

    Rounding alone decides their angles in the projection's eigensystem, and they can be parallel.
    """
    noise = np.maximum(tol / 2 * np.abs(values), DRIFT_EPSILONS * space.epsilon * space.scale)
    firsts = (np.abs(values[:, None] - values) <= noise).argmax(axis=0)
    for first in np.flatnonzero(np.bincount(firsts) > 1):
        copies = np.flatnonzero(firsts == first)
        shifted = space.projection - values[first] * np.eye(space.length)
        _, residuals, vh = np.linalg.svd(np.vstack([shifted, space.leakage]))
        if residuals[-len(copies)] <= noise[first]:
            weights[:, copies] = vh[-len(copies) :].conj().T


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

    Synchronises after 20 applications of `op` and then after every fifth. With `steps` it does so
    once, or not at all for the one lowest or highest pair, whose errors then come at the next read.
    If `k` is above 1, it searches on from seeded random vectors after it has converged, so that it
    finds every copy of a repeated eigenvalue.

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
        Apply `op` this many times and return the best pairs so far, converged or not, with one
        copy of each value. `tol`, `ncv` and `maxiter` are then not used.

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
    options = k, which, tol, ncv, maxiter, steps
    space = _first_steps("eigsh", HermitianRitz, op, v0, *options)
    if steps and k == 1 and which in ("SA", "LA") and (pair := space.extreme_pair(which == "LA")):
        return pair
    space, values, weights = _solve(space, HermitianRitz, *options)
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

    The other parameters and the errors are those of `eigsh`. Synchronises as that does, but at
    least once. While `v0` and the results of `op` are real, `op` is given only real tensors.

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
        Complex, of unit norm, and shaped like `v0`. Those of a repeated value are orthogonal,
        unless it is defective.
    """
    options = k, which, tol, ncv, maxiter, steps
    space = _first_steps("eigs", GeneralRitz, op, v0, *options)
    space, values, weights = _solve(space, GeneralRitz, *options)
    if k > 1:
        _separate_copies(space, values, weights, tol)
    return _on_device(space, values, weights)
