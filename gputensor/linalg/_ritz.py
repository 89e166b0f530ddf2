"""The approximate eigenpairs that a Krylov space holds, ranked by how much each is wanted."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from gputensor._tensor import Tensor
from gputensor.conversion import asarray
from gputensor.linalg._arnoldi import KrylovSpace

Pairs: TypeAlias = tuple[Tensor, list[Tensor]]

# Rounding in the restarts moves a locked value by less than this, times the operator's norm.
DRIFT_EPSILONS = 256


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
        # Restarts never lose ground on the ends of a real spectrum. They can within it.
        self.is_monotonic = which != "SM"
        self._ends = 2 if which == "BE" else 1
        self.merits = self.values if which == "BE" else self.keys[which](self.values)

    def margins(self, count: int) -> np.ndarray:
        """How much more each of the first `count` values is wanted than the last from its end."""
        merits = self.merits[:count]
        return np.asarray(np.abs(merits[:, None] - merits[-self._ends :]).min(axis=1))

    def subspace(self, count: int) -> np.ndarray:
        """An orthonormal basis for the first `count` vectors."""
        return self.vectors[:, :count]

    def pairs(self, space: KrylovSpace, count: int, tol: float) -> Pairs:
        """The first `count`, in ascending order."""
        ascending = self.values[:count].argsort()
        return _on_device(space, self.values[ascending], self.vectors[:, ascending])


class GeneralRitz:
    """The eigenpairs of a space's projection, the most wanted first."""

    keys = GENERAL_KEYS
    is_monotonic = False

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

    def pairs(self, space: KrylovSpace, count: int, tol: float) -> Pairs:
        """The first `count`. The vectors of values that agree within `tol` are set apart."""
        values, weights = self.values[:count], self.vectors[:, :count].copy()
        if count > 1:
            _separate_copies(space, values, weights, tol)
        return _on_device(space, values, weights)


Ritz = HermitianRitz | GeneralRitz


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


def _on_device(space: KrylovSpace, values: np.ndarray, weights: np.ndarray) -> Pairs:
    vectors = space.combine(weights)
    dtype = vectors.dtype if values.dtype.kind == "c" else np.finfo(vectors.dtype).dtype
    shaped = [vectors[index].reshape(space.shape) for index in range(len(values))]
    return asarray(values, dtype=dtype, device=space.device), shaped
