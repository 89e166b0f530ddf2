"""Find ln Z per site of the 2D Ising model by the higher-order tensor renormalisation group.

One tensor, with axes (left, right, up, down), stands for a block of spins. Each step doubles the
block and turns the lattice. The tensor keeps its mirror symmetries, so opposite sides share one
isometry.
"""

import math
from typing import Any

from tqdm import tqdm

import gputensor as gt
from command import show_curve
from gputensor import Tensor
from ising import CRITICAL_BETA, exact_log_z, read_options, spin_tensor


class Hotrg:
    """A block's tensor, and the logarithm per site of the factors that were taken out of it."""

    def __init__(self, beta: float, max_bond: int, xp: Any = gt) -> None:
        self.xp = xp
        self.max_bond = max_bond
        self.tensor = xp.asarray(spin_tensor(beta, legs=4))
        self.share = 1.0  # of one site in the block
        self.log_scale = 0.0

    def isometry(self, tensor: Tensor) -> Any:
        """The best map from the left legs of two stacked tensors to one leg."""
        xp = self.xp
        upper = xp.tensordot(tensor, tensor, ([1, 2], [1, 2]))
        lower = xp.tensordot(tensor, tensor, ([1, 3], [1, 3]))
        density = xp.transpose(xp.tensordot(upper, lower, ([1, 3], [1, 3])), (0, 2, 1, 3))
        bond = tensor.shape[0]
        _, vectors = xp.linalg.eigh(density.reshape(bond**2, bond**2))
        return vectors[:, -self.max_bond :].reshape(bond, bond, -1)

    def update(self, tensor: Tensor) -> tuple[Tensor, Tensor]:
        """Merge two stacked tensors, and return the result, turned and normalised, and its norm."""
        xp = self.xp
        isometry = self.isometry(tensor)
        x = xp.tensordot(isometry, tensor, ([0], [0]))  # lower left, new left, right, up, middle
        x = xp.tensordot(x, tensor, ([0, 4], [0, 2]))  # new left, right, up, lower right, down
        x = xp.tensordot(x, isometry, ([1, 3], [0, 1]))  # new left, up, down, new right
        norm = xp.linalg.norm(x)
        return xp.transpose(x, (1, 2, 0, 3)) / norm, norm

    def step(self) -> None:
        """Double the block."""
        self.tensor, norm = self.update(self.tensor)
        self.share /= 2
        self.log_scale += self.share * self.xp.log(norm)

    def log_z(self) -> float:
        """ln Z per site of the block, closed into a torus."""
        trace = float(self.xp.einsum("xxyy->", self.tensor))
        return float(self.log_scale) + self.share * math.log(trace)


def main() -> None:
    betas = [0.2, 0.3, 0.4, CRITICAL_BETA, 0.5, 0.6, 0.7]
    options = read_options("HOTRG for the 2D Ising model.", betas, bond=12, steps=40)
    values = []
    with tqdm(total=len(options.betas) * options.steps, unit="step") as progress:
        for beta in options.betas:
            hotrg = Hotrg(beta, options.bond)
            for _ in range(options.steps):
                hotrg.step()
                progress.update()
            values.append(hotrg.log_z())
    show_curve(("β", "ln Z / N"), options.betas, values, exact_log_z, options.plot)


if __name__ == "__main__":
    main()
