"""Find the 2D Ising model's magnetisation by the corner transfer matrix renormalisation group.

The lattice has the symmetries of a square, so one corner and one edge stand for all that surrounds
a spin. The corner is kept diagonal, as a vector. The edge's axes are (along, inwards, along).
"""

from typing import Any

from tqdm import tqdm

import gputensor as gt
from command import show_curve
from gputensor import Tensor
from ising import exact_magnetisation, read_options, spin_tensor


class Ctmrg:
    """The surroundings of the middle spin of a square whose boundary spins point up."""

    def __init__(self, beta: float, max_bond: int, xp: Any = gt) -> None:
        self.xp = xp
        self.max_bond = max_bond
        self.site = xp.asarray(spin_tensor(beta, legs=4))
        self.signed_site = xp.asarray(spin_tensor(beta, legs=4, down=-1))
        self.edge = xp.asarray(spin_tensor(beta, legs=1, down=0).reshape(1, 2, 1))
        self.corner = xp.asarray([1.0], dtype=xp.float64)

    def update(self, corner: Tensor, edge: Tensor) -> tuple[Tensor, Tensor]:
        """Return the corner and the edge of a square that has one more ring of spins."""
        xp = self.xp
        x = xp.tensordot(edge * corner, edge, 1)
        x = xp.transpose(xp.tensordot(x, self.site, ([1, 2], [0, 1])), (0, 2, 1, 3))
        bond = len(corner)
        # A ferromagnet's corner has no negative eigenvalues, so the last are the largest.
        values, vectors = xp.linalg.eigh(x.reshape(2 * bond, 2 * bond))
        isometry = vectors[:, -self.max_bond :].reshape(bond, 2, -1)

        x = xp.tensordot(isometry, edge, ([0], [0]))
        x = xp.tensordot(x, self.site, ([0, 2], [0, 1]))
        x = xp.tensordot(x, isometry, ([1, 3], [0, 1]))
        x = x + xp.transpose(x, (2, 1, 0))  # or rounding would break its symmetry
        return values[-self.max_bond :] / values[-1], x / xp.linalg.norm(x)

    def step(self) -> None:
        """Grow the square."""
        self.corner, self.edge = self.update(self.corner, self.edge)

    def magnetisation(self) -> float:
        """The mean of the middle spin."""
        quarter = self.edge * self.corner
        half = self.xp.tensordot(quarter, quarter, 1)
        ring = self.xp.tensordot(half, half, ([0, 3], [3, 0]))
        return float((ring * self.signed_site).sum() / (ring * self.site).sum())


def main() -> None:
    betas = [0.3, 0.35, 0.4, 0.42, 0.45, 0.46, 0.48, 0.5, 0.55, 0.6]
    options = read_options("CTMRG for the 2D Ising model.", betas, bond=24, steps=400)
    values = []
    with tqdm(total=len(options.betas) * options.steps, unit="step") as progress:
        for beta in options.betas:
            ctmrg = Ctmrg(beta, options.bond)
            for _ in range(options.steps):
                ctmrg.step()
                progress.update()
            values.append(ctmrg.magnetisation())
    show_curve(("β", "magnetisation"), options.betas, values, exact_magnetisation, options.plot)


if __name__ == "__main__":
    main()
