"""Shows that an operator has no further eigenvector for given values, long before convergence."""

import math

import numpy as np

from gputensor.linalg._arnoldi import KrylovSpace

# The chance that a random vector is so nearly orthogonal to an eigenvector that a probe misses it.
RISK = 1e-6


class Probes:
    """Follows, for each value, a supposed left eigenvector orthogonal to the locked vectors.

    Its overlap with the random vector that follows those fixes its overlaps with all later ones,
    through the Arnoldi relation. If there is no such eigenvector, they soon outgrow its norm.

    Attributes
    ----------
    refuted
        Whether that has happened, for each value.
    """

    def __init__(self, space: KrylovSpace, values: np.ndarray) -> None:
        self._space = space
        self._values = values
        self._known = space.length
        self._overlaps = np.zeros((len(values), space.capacity + 1), complex)
        self._overlaps[:, space.length] = RISK / math.sqrt(space.size)
        self.refuted = np.zeros(len(values), bool)

    def follow(self) -> None:
        """Take in the vectors that the space has gained. It must not be invariant."""
        overlaps = self._overlaps
        relation = np.vstack([self._space.projection, self._space.leakage])
        with np.errstate(all="ignore"):
            for last in range(self._known, self._space.length):
                column = relation[: last + 2, last]
                image = self._values * overlaps[:, last] - overlaps[:, : last + 1] @ column[:-1]
                overlaps[:, last + 1] = image / column[-1]
            self.refuted |= ~(np.linalg.norm(overlaps, axis=1) <= 1)
        overlaps[self.refuted] = 0
        self._known = self._space.length

    def shrink(self, isometry: np.ndarray) -> None:
        """Keep up with the space's `shrink`."""
        length, self._known = isometry.shape
        kept = np.c_[self._overlaps[:, :length] @ isometry, self._overlaps[:, length]]
        self._overlaps[:] = 0
        self._overlaps[:, : self._known + 1] = kept
