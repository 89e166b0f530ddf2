"""A few eigenpairs of an operator, by the Krylov-Schur method.

For a Hermitian operator that is thick-restart Lanczos, with full reorthogonalisation.
"""

import numpy as np

from gputensor._ops import factor
from gputensor._tensor import Tensor
from gputensor._typing import TensorLike
from gputensor.linalg._arnoldi import KrylovSpace, Operator, check_count, check_tolerance
from gputensor.linalg._ritz import GeneralRitz, HermitianRitz, Pairs, Ritz
from gputensor.linalg._search import FIRST_STEPS, Search

DEFAULT_RESTARTS = 1000

# Restarts cannot tell apart values that are wanted equally, as a cyclic shift's are. Short vectors
# then get a basis of their whole space, which needs none.
STALLED_RESTARTS = 30
SHORT_SIZE = 256

# Beside the wanted vectors, a restart needs room for a guard, a conjugate partner and new ones.
SPARE_VECTORS = 4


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
) -> Pairs:
    operation = space.operation
    space.read()
    if space.start_norm == 0:
        raise ValueError(f"{operation}: v0 is zero")
    search = Search(space, k, tol)
    while True:
        ritz = analyse(space, which)
        if steps and space.length >= k:
            return ritz.pairs(space, k, tol)
        more = search.advance(ritz)
        # A low `maxiter` must not cut short the search for pairs that the converged ones missed.
        limit = max(maxiter or DEFAULT_RESTARTS, DEFAULT_RESTARTS if search.pairs else 0)
        if search.pairs and (not more or (search.fills == limit and search.can_settle(ritz))):
            return search.pairs
        if search.fills == limit:
            raise np.linalg.LinAlgError(
                f"{operation}: no convergence in {search.fills} iterations of {space.capacity} "
                f"vectors; the residual is {search.residual:.1e}. Raise maxiter, ncv or tol."
            )
        if search.fills == STALLED_RESTARTS and ncv is None and space.size <= SHORT_SIZE:
            space = KrylovSpace(operation, space.op, space.start, space.size)
            search, more = Search(space, k, tol), space.size
        space.grow(steps or more)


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
        Give up when that many vectors have been gathered this often; by default 1000. Once `k`
        pairs have converged, each search for better ones gets at least the default.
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
    return _solve(space, HermitianRitz, *options)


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
    return _solve(space, GeneralRitz, *options)
