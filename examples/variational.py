"""Find the ground state of the open Heisenberg chain, H = Σ S·S, by descending its gradient.

The state is a matrix product state, whose tensors have the axes (left bond, spin, right bond).
SciPy's L-BFGS sees all their entries as one vector.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from tqdm import tqdm

import gputensor as gt
from bethe import exact_energy
from command import count, new_parser
from gputensor import Tensor


def hamiltonian_site() -> Tensor:
    """One site of H, with the axes (left bond, spin in, spin out, right bond)."""
    raising, z = np.array([[0, 1], [0, 0]]), np.diag([0.5, -0.5])
    site = np.zeros((5, 2, 2, 5))
    site[0, :, :, 0] = site[4, :, :, 4] = np.eye(2)
    site[0, :, :, 1:4] = np.stack([raising, raising.T, z], axis=-1)
    site[1:4, :, :, 4] = np.stack([raising.T / 2, raising / 2, z])
    return gt.asarray(site)


def energy(state: list[Tensor], site: Tensor) -> Tensor:
    """⟨ψ|H|ψ⟩ / ⟨ψ|ψ⟩. The first bond of H carries the norm along, and the last the energy."""
    left = gt.eye(1, 5).reshape(1, 5, 1)
    for tensor in state:
        left = gt.einsum("awb,asc,wstx,btd->cxd", left, tensor, site, tensor.conj())
    return (left[0, 4, 0] / left[0, 0, 0]).real


def ground_state_energy(length: int, bond: int, iterations: int) -> float:
    """Minimise the energy, from a random state."""
    bonds = [min(bond, 2**cut, 2 ** (length - cut)) for cut in range(length + 1)]
    shapes = [(bonds[k], 2, bonds[k + 1]) for k in range(length)]
    starts = np.cumsum([0] + [math.prod(shape) for shape in shapes])
    site = hamiltonian_site()

    def loss(entries: Tensor) -> Tensor:
        pieces = [entries[starts[k] : starts[k + 1]].reshape(shapes[k]) for k in range(length)]
        return energy(pieces, site)

    # On a GPU, the forward and backward passes replay as one graph.
    evaluate = gt.capture(gt.value_and_grad(loss))

    def objective(entries: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        value, gradient = evaluate(gt.asarray(entries))
        progress.set_postfix_str(f"energy {value:.10f}", refresh=False)
        return float(value), gradient.numpy()

    # Isometries keep the norm at one, however long the chain is.
    rng = np.random.default_rng(0)
    start = [np.linalg.qr(rng.standard_normal((2 * left, right))).Q for left, _, right in shapes]
    with tqdm(total=iterations, unit="iteration") as progress:

        def advance(xk: NDArray[np.float64]) -> None:
            progress.update()

        found = minimize(
            objective,
            np.concatenate(start, axis=None),
            method="L-BFGS-B",
            jac=True,
            callback=advance,
            options={"maxiter": iterations, "ftol": 1e-14, "gtol": 1e-9},
        )
    return float(found.fun)


def main() -> None:
    parser = new_parser("L-BFGS on a matrix product state, for the open Heisenberg chain.")
    parser.add_argument("--length", type=count, default=16, help="the number of sites")
    parser.add_argument("--bond", type=count, default=16, help="the bond dimension")
    parser.add_argument("--iterations", type=count, default=2000, help="the most to take")
    options = parser.parse_args()
    if options.length % 2:
        parser.error(f"--length must be even, not {options.length}")

    found = ground_state_energy(options.length, options.bond, options.iterations)
    print(f"energy  {found:.10f}")
    print(f"error   {found - exact_energy(options.length):.1e}")


if __name__ == "__main__":
    main()
