"""Decides when an eigensolver restarts, locks its pairs, and stops."""

import math

import numpy as np

from gputensor.linalg._arnoldi import STEPS_PER_CHECK, KrylovSpace
from gputensor.linalg._probes import Probes
from gputensor.linalg._ritz import DRIFT_EPSILONS, Pairs, Ritz

# A start vector near an unwanted eigenvector converges at once. Better ones need steps to show.
FIRST_STEPS = 20

# A cluster of values can hold residuals between the tolerance and the stricter one for locking.
STRICT_RESTARTS = 500


class Search:
    """Restarts a space until it holds the wanted pairs.

    A Krylov space has only one vector for each eigenvalue, and none for those that its start is
    orthogonal to. So where that can matter, the converged pairs are locked, and a new round starts
    from a random vector. Each round adds the best pair that is still missing, so `k` are enough.

    Attributes
    ----------
    pairs
        The best so far that meet the tolerance. Restarts can lose them to a cluster of values.
    fills
        How often the space has filled up in this round.
    """

    def __init__(self, space: KrylovSpace, k: int, tol: float) -> None:
        self.space = space
        self.k = k
        self.tol = tol
        self.pairs: Pairs | None = None
        self.fills = 0
        self.residual = math.inf
        # Locking drops the residuals, and copies of a value may then add theirs up.
        self._locking_tol = tol if k == 1 else tol / (2 * k)
        self._rounds = 0
        self._watched = k
        self._recorded: Ritz | None = None
        self._locked: Ritz | None = None
        self._probes: Probes | None = None
        self._was_invariant = self._has_missed = False

    def advance(self, ritz: Ritz) -> int:
        """Prepare the space, and return how many steps it should grow by: 0 once it is done."""
        space = self.space
        if space.invariant:
            if space.length >= self.k:
                self._record(ritz)
            if space.length == space.size or self._rounds == self.k:
                return 0
            return self._lock(ritz, ritz.subspace(self.k))
        if self._probes:
            self._probes.follow()
        if space.length < self._watched:
            pass
        elif not self._improves(ritz, self._locked, self._locking_tol):
            if self._is_exhausted(ritz):
                return 0
        elif self._converged(ritz, self._locking_tol):
            self._record(ritz)
            if self.k == 1 or self._rounds == self.k:
                return 0
            basis = ritz.subspace(self.k)
            # Schur vectors can lag behind eigenvectors that are nearly parallel.
            if np.abs(space.leakage @ basis).max() <= self._noise(ritz, self._locking_tol).max():
                return self._lock(ritz, basis)
        elif self._converged(ritz, self.tol) and self._improves(ritz, self._recorded, self.tol):
            self._record(ritz)
        if space.length == space.capacity:
            self._restart(ritz)
        return STEPS_PER_CHECK

    def can_settle(self, ritz: Ritz) -> bool:
        """Whether `pairs` can be trusted, though a long round has not come to an end."""
        if self._has_missed or self._improves(ritz, self._recorded, self.tol):
            return False
        return ritz.is_monotonic or self._rules_out_copies(ritz, self.tol)

    def _record(self, ritz: Ritz) -> None:
        if self.pairs and not self._was_invariant:
            self._has_missed |= self._improves(ritz, self._recorded, self.tol)
        self.pairs = None  # Frees its vectors first.
        self.pairs = ritz.pairs(self.space, self.k, self.tol)
        self._recorded = ritz

    def _residuals(self, ritz: Ritz) -> np.ndarray:
        return np.asarray(np.abs(self.space.leakage @ ritz.vectors[:, : self._watched]))

    def _allowed(self, values: np.ndarray, tol: float, floor: float) -> np.ndarray:
        return np.asarray(np.maximum(tol * abs(values), floor * self.space.scale))

    def _noise(self, ritz: Ritz, tol: float) -> np.ndarray:
        return self._allowed(ritz.values[: self.k], tol, DRIFT_EPSILONS * self.space.epsilon)

    def _converged(self, ritz: Ritz, tol: float) -> bool:
        # Each restart adds rounding errors, among which a cluster's residuals cannot fall further.
        floor = self.space.epsilon * math.sqrt(1 + self.fills)
        allowed = self._allowed(ritz.values[: self.k], tol, floor)
        return bool((self._residuals(ritz)[: self.k] <= allowed).all())

    def _improves(self, ritz: Ritz, earlier: Ritz | None, tol: float) -> bool:
        if earlier is None:
            return True
        changes = np.abs(ritz.merits[: self.k] - earlier.merits[: self.k])
        return bool((changes > self._noise(ritz, tol)).any())

    def _is_exhausted(self, ritz: Ritz) -> bool:
        """Whether the round has gone far enough to have found any better pair."""
        assert self._probes is not None
        if self._probes.refuted.all() and not self._was_invariant:
            return True
        settled = (self._residuals(ritz) <= self._rough(ritz, self._locking_tol)).all()
        return bool(settled) and self._rules_out_copies(ritz, self._locking_tol)

    def _rough(self, ritz: Ritz, tol: float) -> np.ndarray:
        return self._allowed(ritz.values[: self._watched], tol, math.sqrt(self.space.epsilon))

    def _rules_out_copies(self, ritz: Ritz, tol: float) -> bool:
        if self._probes is None or self._locked is None:
            return False
        # More copies of the last value would change nothing.
        ties = self._locked.margins(self.k) <= self._rough(ritz, tol)[: self.k]
        return bool((self._probes.refuted | ties).all())

    def _restart(self, ritz: Ritz) -> None:
        space = self.space
        self.fills += 1
        if self.fills == STRICT_RESTARTS:
            self._locking_tol = self.tol
        self.residual = self._residuals(ritz).max()
        kept = ritz.subspace(min((self._watched + space.capacity) // 2, space.capacity - 2))
        space.shrink(kept)
        if self._probes:
            self._probes.shrink(kept)

    def _lock(self, ritz: Ritz, basis: np.ndarray) -> int:
        space = self.space
        self._was_invariant = space.invariant
        space.shrink(basis)
        space.escape(self._rounds)
        self._rounds += 1
        self.fills = 0
        self._watched = max(self.k, space.length + 1)
        self._locked = ritz if len(ritz.values) >= self.k else None
        self._probes = Probes(space, ritz.values[: self.k])
        return FIRST_STEPS
