"""Ordinary quimb and symmray scripts. Only `convert`, which moves an array, knows the library."""

from collections.abc import Callable
from typing import Any

import numpy as np
import quimb.tensor as qtn

Convert = Callable[[Any], Any]
# Takes a number of steps further, and returns a copy of the state.
Job = Callable[[int], Any]


def _random_state(length: int, bond: int, convert: Convert) -> Any:
    """A state whose bonds are already as wide as they may be, as late in an evolution."""
    rng = np.random.default_rng(0)
    bonds = [min(2**site, 2 ** (length - site), bond) for site in range(length + 1)]
    arrays = []
    for site in range(length):
        shape = bonds[site], 2, bonds[site + 1]
        tall = rng.standard_normal((2 * shape[2], 2 * shape[0])).view(complex)
        arrays.append(np.linalg.qr(tall)[0].T.reshape(shape))
    arrays[0], arrays[-1] = arrays[0][0], arrays[-1][..., 0]
    return qtn.MatrixProductState([convert(np.array(a, order="C")) for a in arrays], shape="lpr")


def tebd(convert: Convert, length: int, bond: int) -> Job:
    """Second-order real-time steps of a Heisenberg chain."""
    hamiltonian = qtn.ham_1d_heis(length)
    options = {"max_bond": bond, "cutoff": 1e-12}
    state = _random_state(length, bond, convert)
    evolution = qtn.TEBD(state, hamiltonian, dt=0.05, split_opts=options, progbar=False)
    hamiltonian.apply_to_arrays(lambda term: convert(np.array(term, complex)))

    def job(steps: int) -> Any:
        for _ in range(steps):
            evolution.step(order=2)
        return evolution.pt

    return job


def circuit(convert: Convert, length: int, bond: int) -> Job:
    """Brickwork layers of random rotations and fSim gates, two to a step."""
    rng = np.random.default_rng(1)
    state = _random_state(length, bond, np.asarray)
    simulator = qtn.CircuitMPS(psi0=state, max_bond=bond, cutoff=1e-12, to_backend=convert)

    def job(steps: int) -> Any:
        for layer in range(2 * steps):
            for qubit in range(length):
                simulator.u3(*rng.uniform(0, 2 * np.pi, 3), qubit)
            for qubit in range(layer % 2, length - 1, 2):
                simulator.fsim(*rng.uniform(0, np.pi, 2), qubit, qubit + 1)
        return simulator.psi

    return job


def symmetric_pair(convert: Convert, bond: int) -> tuple[Any, Any]:
    """Two U(1) sites of 30 blocks each, whose bond has 15 sectors of bell-shaped sizes."""
    import symmray

    def sectors(charges: range) -> dict[int, int]:
        weights = np.exp(-((np.array(charges) / 6.0) ** 2) / 2)
        sizes = np.ceil(bond * weights / weights.sum()).astype(int)
        return dict(zip(charges, sizes.tolist(), strict=True))

    outer, inner, spin = sectors(range(-15, 16, 2)), sectors(range(-14, 15, 2)), {-1: 1, 1: 1}
    pair = []
    for seed, (left, right) in enumerate([(outer, inner), (inner, outer)]):
        indices = map(symmray.BlockIndex, (left, spin, right), (False, False, True))
        site = symmray.U1Array.random(tuple(indices), charge=0, seed=seed)
        site.apply_to_arrays(convert)
        pair.append(site)
    return pair[0], pair[1]
