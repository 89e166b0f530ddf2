"""The exact ground-state energy of the open spin-1/2 Heisenberg chain, from the Bethe ansatz."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import root


def exact_energy(length: int) -> float:
    """Return the lowest eigenvalue of H = Σ S·S on an even number of sites."""
    if length < 2 or length % 2:
        raise ValueError(f"exact_energy: the length must be even and positive, not {length}")
    quantum_numbers = np.arange(1, length // 2 + 1)

    def residuals(phases: NDArray[np.float64]) -> NDArray[np.float64]:
        """Each magnon has rapidity tan(phase) / 2, and scatters off the others and their images."""
        x = np.tan(phases) / 2
        scattering = np.arctan(x[:, None] - x) + np.arctan(x[:, None] + x)
        np.fill_diagonal(scattering, 0)
        total = np.pi * quantum_numbers + scattering.sum(axis=1)
        return np.asarray(phases - total / (2 * length))

    solution = root(residuals, np.zeros(length // 2), method="df-sane", tol=1e-14)
    if not solution.success:
        raise RuntimeError(f"exact_energy: no solution for {length} sites: {solution.message}")
    return float((length - 1) / 4 - 2 * np.sum(np.cos(solution.x) ** 2))
