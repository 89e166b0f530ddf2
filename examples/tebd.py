"""Quench the Ising chain, H = -Σ ZZ - Σ X, from all spins along +X, by TEBD.

The state stays right-canonical, with each bond's Schmidt values kept beside it. Hastings' form of
the update never divides by them. A site's axes are (left bond, spin, right bond).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import expm
from scipy.special import j1
from tqdm import trange

import gputensor as gt
from command import count, new_parser, picture, positive, show_curve
from gputensor import Tensor
from mps import State, along_x

X = np.array([[0, 1], [1, 0]], complex)
Z = np.diag([1.0, -1.0])


def exact_polarisation(time: float) -> float:
    """⟨X⟩ on the infinite chain. The middle of N sites follows it until a little before t = N/4."""
    return float(0.5 + j1(8 * time) / (8 * time))


def trotter_gates(length: int, dt: float) -> list[NDArray[Any]]:
    """A second-order step, as one gate for each bond from left to right.

    Each spin turns in the field for half the step before its first gate, and after its last.
    """
    turn, stay = expm(0.5j * dt * X), np.eye(2)
    coupling = expm(1j * dt * np.kron(Z, Z))
    gates = []
    for i in range(length - 1):
        before = np.kron(turn if i == 0 else stay, turn)
        after = np.kron(turn, turn if i == length - 2 else stay)
        gates.append((after @ coupling @ before).reshape(2, 2, 2, 2))
    return gates


class Tebd:
    """A state that evolves. After a step, weights[i] has the Schmidt values left of site i."""

    def __init__(self, state: State, max_bond: int, dt: float, xp: Any = gt) -> None:
        self.xp = xp
        self.max_bond = max_bond
        self.state = [xp.asarray(site.astype(complex)) for site in state]
        self.weights = {0: xp.asarray(np.ones(1))}
        self.gates = [xp.asarray(gate) for gate in trotter_gates(len(state), dt)]
        self.x = xp.asarray(X)

    def update(
        self, weights: Tensor, left: Tensor, right: Tensor, gate: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Apply a gate to two sites, and return them with the Schmidt values between them."""
        xp = self.xp
        pair = xp.tensordot(gate, xp.tensordot(left, right, 1), ([2, 3], [1, 2]))
        pair = xp.transpose(pair, (2, 0, 1, 3))
        theta = weights[:, None, None, None] * pair
        _, s, right, _ = xp.linalg.svd_truncated(theta, self.max_bond, left_axes=(0, 1))
        norm = xp.linalg.norm(s)
        return xp.tensordot(pair, right.conj(), ([2, 3], [1, 2])) / norm, s / norm, right

    def step(self) -> None:
        """Advance the time by dt."""
        state, weights = self.state, self.weights
        for i, gate in enumerate(self.gates):
            updated = self.update(weights[i], state[i], state[i + 1], gate)
            state[i], weights[i + 1], state[i + 1] = updated

    def polarisation(self) -> float:
        """⟨X⟩ in the middle of the chain."""
        middle = len(self.state) // 2
        site = self.weights[middle][:, None, None] * self.state[middle]
        density = self.xp.tensordot(site.conj(), site, ([0, 2], [0, 2]))
        return float((density * self.x).sum().real)


def main() -> None:
    parser = new_parser("TEBD for a quench of the transverse-field Ising chain.")
    parser.add_argument("--length", type=count, default=32, help="sites")
    parser.add_argument("--bond", type=count, default=64, help="largest bond dimension")
    parser.add_argument("--dt", type=positive, default=0.05, help="time step")
    parser.add_argument("--steps", type=count, default=40, help="time steps")
    parser.add_argument("--plot", type=picture, help="file to draw the curve in")
    options = parser.parse_args()
    if options.length < 2:
        parser.error(f"--length must be at least 2, not {options.length}")

    tebd = Tebd(along_x(options.length), options.bond, options.dt)
    times, polarisations = [], []
    for step in trange(1, options.steps + 1, unit="step"):
        tebd.step()
        times.append(step * options.dt)
        polarisations.append(tebd.polarisation())
    show_curve(("t", "⟨X⟩"), times, polarisations, exact_polarisation, options.plot)


if __name__ == "__main__":
    main()
