"""Find the ground state of the open Heisenberg chain, H = Σ S·S, by two-site DMRG.

The axes of the tensors are:

    site of the state        (left bond, spin, right bond)
    site of the Hamiltonian  (left bond, spin in, spin out, right bond)
    environment              (state's bond, Hamiltonian's bond, conjugate state's bond)
"""

import time
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

import gputensor as gt
from bethe import exact_energy
from command import count, new_parser
from gputensor import Tensor
from mps import random_state

Direction = Literal["left", "right"]

# Sweeps revisit every bond, so each visit need only improve it a little.
LANCZOS_STEPS = 6
SWEEPS = 3


def heisenberg_site() -> NDArray[np.float64]:
    """One site of the Hamiltonian. A term starts in bond state 0 and is complete in state 4."""
    raising = np.array([[0.0, 1.0], [0.0, 0.0]])
    z = np.diag([0.5, -0.5])
    site = np.zeros((5, 2, 2, 5))
    site[0, :, :, 0] = site[4, :, :, 4] = np.eye(2)
    terms = [(raising, raising.T / 2), (raising.T, raising / 2), (z, z)]
    for channel, (first, second) in enumerate(terms, start=1):
        site[0, :, :, channel] = first
        site[channel, :, :, 4] = second
    return site


class Dmrg:
    """A state, and the Hamiltonian contracted with it from the left and the right of each site."""

    def __init__(self, length: int, max_bond: int, xp: Any = gt) -> None:
        self.xp = xp
        self.max_bond = max_bond
        self.state = [xp.asarray(site) for site in random_state(length, max_bond)]
        self.site = xp.asarray(heisenberg_site())
        self.pair = xp.einsum("wspx,xtqv->wstpqv", self.site, self.site)
        ends = np.eye(5).reshape(5, 1, 5, 1)
        self.left = {0: xp.asarray(ends[0])}
        self.right = {length - 1: xp.asarray(ends[4])}
        for i in range(length - 1, 1, -1):
            self.extend_right(i)

    def extend_left(self, i: int) -> None:
        """Absorb site i into the environment on its left."""
        x = self.xp.tensordot(self.left[i], self.state[i], ([0], [0]))
        x = self.xp.tensordot(x, self.site, ([0, 2], [0, 1]))
        self.left[i + 1] = self.xp.tensordot(x, self.state[i], ([0, 2], [0, 1]))

    def extend_right(self, i: int) -> None:
        """Absorb site i into the environment on its right."""
        x = self.xp.tensordot(self.state[i], self.right[i], ([2], [0]))
        x = self.xp.tensordot(x, self.site, ([1, 2], [1, 3]))
        self.right[i - 1] = self.xp.tensordot(x, self.state[i], ([3, 1], [1, 2]))

    def optimise(self, i: int, towards: Direction) -> None:
        """Lower the energy by changing sites i and i + 1."""

        def hamiltonian(theta: Tensor) -> Any:
            x = self.xp.tensordot(self.left[i], theta, ([0], [0]))
            x = self.xp.tensordot(x, self.pair, ([0, 2, 3], [0, 1, 2]))
            return self.xp.tensordot(x, self.right[i + 1], ([1, 4], [0, 1]))

        theta = self.xp.tensordot(self.state[i], self.state[i + 1], 1)
        (self.energy,), (theta,) = self.xp.linalg.eigsh(hamiltonian, theta, steps=LANCZOS_STEPS)
        self.state[i], _, self.state[i + 1], _ = self.xp.linalg.svd_truncated(
            theta, self.max_bond, absorb=towards, left_axes=(0, 1)
        )

    def sweep(self) -> Iterator[None]:
        """Go to the right end and back, yielding after each of the 2 (length - 2) steps."""
        last = len(self.state) - 2
        for i in range(last):
            self.optimise(i, "right")
            self.extend_left(i)
            yield
        for i in range(last, 0, -1):
            self.optimise(i, "left")
            self.extend_right(i + 1)
            yield


def main() -> None:
    parser = new_parser("Two-site DMRG for the open Heisenberg chain.")
    parser.add_argument("--length", type=count, default=32, help="sites")
    parser.add_argument("--bond", type=count, default=64, help="largest bond dimension")
    parser.add_argument("--sweeps", type=count, default=SWEEPS, help="each there and back")
    options = parser.parse_args()
    if options.length < 4 or options.length % 2:
        parser.error(f"--length must be even and at least 4, not {options.length}")

    dmrg = Dmrg(options.length, options.bond)
    print(f"device  {dmrg.site.device}")
    start = time.perf_counter()
    with tqdm(total=options.sweeps * 2 * (options.length - 2), unit="step") as progress:
        for _ in range(options.sweeps):
            for _ in dmrg.sweep():
                progress.update()
            energy = float(dmrg.energy)
            progress.set_postfix_str(f"energy {energy:.10f}")
    print(f"time    {time.perf_counter() - start:.2f} s")
    print(f"energy  {energy:.10f}")
    print(f"error   {energy - exact_energy(options.length):.1e}")


if __name__ == "__main__":
    main()
