"""The time and the memory of gradients, beside PyTorch's."""

import argparse
import functools
import itertools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import gputensor as gt
from benches.libraries import Library, Ours, Torch
from benches.timing import time_repeated

Loss = Callable[..., Any]

AGREEMENT = 1e-6
MIB = 2**20


def mps_energy(xp: Any, state: list[Any], hamiltonian: Any, left: Any) -> Any:
    """The ratio of the last channel of a matrix product operator to its first."""
    for site in state:
        left = xp.tensordot(left, site, ([0], [0]))
        left = xp.tensordot(left, hamiltonian, ([0, 2], [0, 1]))
        left = xp.tensordot(left, site.conj(), ([0, 2], [0, 1]))
    return (left[0, -1, 0] / left[0, 0, 0]).real


def mps_inputs(rng: np.random.Generator, length: int, bond: int, dtype: str) -> tuple[Any, ...]:
    """A random state, and the Ising chain in a transverse field."""
    bonds = [1] + [bond] * (length - 1) + [1]
    state = []
    for left, right in itertools.pairwise(bonds):
        parts = rng.standard_normal((2, left, 2, right)) / np.sqrt(2 * left)
        state.append(parts[0] if dtype == "float64" else parts[0] + 1j * parts[1])
    hamiltonian = np.zeros((3, 2, 2, 3), dtype)
    hamiltonian[0, :, :, 0] = hamiltonian[2, :, :, 2] = np.eye(2)
    hamiltonian[0, :, :, 1] = np.diag([1, -1])
    hamiltonian[1, :, :, 2] = np.diag([-1, 1])
    hamiltonian[0, :, :, 2] = [[0, -1], [-1, 0]]
    return state, hamiltonian, np.eye(1, 3, dtype=dtype).reshape(1, 3, 1)


def _leading_vectors(xp: Any, matrix: Any, count: int, method: str) -> Any:
    if method == "eigh":
        values, vectors = xp.linalg.eigh(matrix)
        return vectors[:, xp.argsort(-abs(values))[:count]]
    if isinstance(matrix, gt.Tensor):
        return gt.linalg.svd_truncated(matrix, count).U
    return xp.linalg.svd(matrix, full_matrices=False).U[:, :count]


def _enlarged_corner(xp: Any, double: Any, corner: Any, edge: Any) -> Any:
    matrix = xp.tensordot(xp.tensordot(corner, edge, 1), edge, ([0], [0]))
    matrix = xp.tensordot(matrix, double, ([0, 2], [0, 1]))
    side = edge.shape[0] * edge.shape[1]
    matrix = xp.transpose(matrix, (0, 3, 1, 2)).reshape(side, side)
    return matrix + matrix.T


def _ctmrg_step(xp: Any, method: str, double: Any, corner: Any, edge: Any) -> tuple[Any, Any]:
    """Grow the corner and the edge of a lattice with the square's symmetry, and truncate them."""
    matrix = _enlarged_corner(xp, double, corner, edge)
    isometry = _leading_vectors(xp, matrix, len(corner), method)
    corner = isometry.T @ matrix @ isometry
    isometry = isometry.reshape(edge.shape)
    edge = xp.tensordot(xp.tensordot(edge, isometry, ([0], [0])), double, ([0, 2], [0, 1]))
    edge = xp.tensordot(edge, isometry, ([0, 3], [0, 1]))
    return corner / xp.linalg.norm(corner), edge / xp.linalg.norm(edge)


def ctmrg_loss(
    xp: Any, site: Any, corner: Any, edge: Any, steps: int, method: str, checkpointed: bool = False
) -> Any:
    """The logarithm of an iPEPS's four-corner norm, after some steps of CTMRG."""
    site = site + xp.transpose(site, (0, 1, 4, 3, 2))
    site = site + xp.transpose(site, (0, 3, 2, 1, 4))
    site = site + xp.transpose(site, (0, 2, 1, 4, 3))
    double = xp.einsum("sabcd,sefgh->aebfcgdh", site, site).reshape([site.shape[1] ** 2] * 4)
    step: Loss = functools.partial(_ctmrg_step, xp, method)
    step = gt.checkpoint(step) if checkpointed else step
    for _ in range(steps):
        corner, edge = step(double, corner, edge)
    matrix = _enlarged_corner(xp, double, corner, edge)
    return xp.log(xp.linalg.norm(matrix @ matrix))


def ctmrg_inputs(rng: np.random.Generator, chi: int, bond: int) -> tuple[Any, ...]:
    """A random site, and an environment that starts at its full size."""
    corner = rng.standard_normal((chi, chi))
    edge = rng.standard_normal((chi, bond**2, chi))
    return rng.standard_normal((2, *[bond] * 4)), corner + corner.T, edge + edge.T


def _on_device(library: Library, data: Any) -> Any:
    if isinstance(data, list):
        return [_on_device(library, item) for item in data]
    return library.xp.asarray(data)


def _evaluator(library: Library, loss: Loss, inputs: tuple[Any, ...], captured: bool) -> Loss:
    """A call that gives the loss and its gradients for the first input, as a list."""
    xp = library.xp
    variables, *constants = [_on_device(library, data) for data in inputs]
    leaves = variables if isinstance(variables, list) else [variables]

    def of_leaves(leaves: list[Any]) -> Any:
        return loss(xp, leaves if isinstance(variables, list) else leaves[0], *constants)

    if isinstance(library, Ours):
        evaluate = gt.value_and_grad(of_leaves)
        return functools.partial(gt.capture(evaluate) if captured else evaluate, leaves)

    def with_torch() -> tuple[Any, Any]:
        value = of_leaves(leaves)
        return value.detach(), xp.autograd.grad(value, leaves)

    for leaf in leaves:
        leaf.requires_grad_()
    return with_torch


def _peak_bytes(library: Library, evaluate: Loss) -> float:
    """How far one call raises the memory that tensors hold."""
    if library.device == "cpu":
        return float("nan")
    if isinstance(library, Ours):
        gt.cuda.empty_cache()
        before = gt.cuda.memory_stats()["in_use"]
        evaluate()
        return gt.cuda.memory_stats()["peak"] - before
    library.xp.cuda.reset_peak_memory_stats()
    before = library.xp.cuda.memory_allocated()
    evaluate()
    return float(library.xp.cuda.max_memory_allocated() - before)


def compare(
    name: str, loss: Loss, inputs: tuple[Any, ...], libraries: list[Library], capturable: bool
) -> bool:
    """Print a row for each contestant, and say whether their gradients agree with the first's."""
    contestants = [(library, False) for library in libraries] + [(libraries[-1], True)] * capturable
    rows: list[tuple[float, Any]] = []
    agreed = True
    for library, captured in contestants:
        evaluate = _evaluator(library, loss, inputs, captured)
        gradient = np.concatenate([library.to_numpy(part) for part in evaluate()[1]], axis=None)
        seconds = time_repeated(evaluate, (), library.wait)
        rows.append((seconds, gradient))
        first_seconds, first = rows[0]
        difference = abs(gradient - first).max() / abs(first).max()
        agreed &= bool(np.isfinite(gradient).all()) and not difference > AGREEMENT
        peak = "" if captured else f"{_peak_bytes(library, evaluate) / MIB:.2f}"
        print(
            f"{name:<40}{library.name + ' captured' * captured:<20}{seconds * 1e3:>9.3f}"
            f"{first_seconds / seconds:>9.2f}x{peak:>10}{difference:>12.1e}",
            flush=True,
        )
    return agreed


def checkpoint_growth(ours: Library, inputs: tuple[Any, ...]) -> None:
    """Print how the peak grows from 10 checkpointed steps to 100."""
    peaks = []
    for steps in (10, 100):
        loss = functools.partial(ctmrg_loss, steps=steps, method="svd", checkpointed=True)
        peaks.append(_peak_bytes(ours, _evaluator(ours, loss, inputs, False)))
    print(
        f"100 checkpointed steps: peak {peaks[1] / MIB:.2f} MiB, growing by "
        f"{(peaks[1] - peaks[0]) / 90:,.0f} bytes a step; a step's inputs take "
        f"{inputs[1].nbytes + inputs[2].nbytes:,}"
    )


def main() -> int:
    parser = argparse.ArgumentParser("python -m benches.gradients", description=__doc__)
    add = parser.add_argument
    add("--device", choices=["cpu", "cuda"], help="default: cuda where there is a GPU")
    add("--alone", action="store_true", help="leave PyTorch out")
    add("--chi", type=int, default=64, help="CTMRG's bond dimension (default: %(default)s)")
    add("--steps", type=int, default=10, help="of CTMRG (default: %(default)s)")
    add("--seed", type=int, default=0)
    options = parser.parse_args()
    device = options.device or ("cuda" if gt.cuda.is_available() else "cpu")
    libraries: list[Library] = [] if options.alone else [Torch(device)]
    libraries.append(Ours(device))
    rng = np.random.default_rng(options.seed)

    print(f"{'value and gradient':<60}{'ms':>9}{'vs first':>10}{'peak MiB':>10}{'difference':>12}")
    agreed = True
    for length, bond, dtype in [(10, 8, "float64"), (20, 16, "float64"), (20, 16, "complex128")]:
        name = f"MPS, {length} sites, χ={bond}, {dtype}"
        agreed &= compare(name, mps_energy, mps_inputs(rng, length, bond, dtype), libraries, True)
    for bond, method in [(2, "svd"), (2, "eigh"), (3, "svd"), (3, "eigh")]:
        name = f"CTMRG, χ={options.chi}, D={bond}, {options.steps} steps, {method}"
        loss = functools.partial(ctmrg_loss, steps=options.steps, method=method)
        agreed &= compare(name, loss, ctmrg_inputs(rng, options.chi, bond), libraries, False)
    if device == "cuda":
        checkpoint_growth(libraries[-1], ctmrg_inputs(rng, options.chi, 2))
    return int(not agreed)


if __name__ == "__main__":
    sys.exit(main())
