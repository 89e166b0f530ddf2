"""Find the amplitude ⟨0…0|U|0…0⟩ of a random circuit in two ways.

The state vector has one axis for each qubit, so its size doubles with every qubit. The circuit as a
tensor network gives one amplitude, and slicing trades that contraction's memory for time.
"""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import cotengra
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

import gputensor as gt
from command import count, new_parser
from gputensor import Tensor

# Two qubits, and a unitary with axes (first out, second out, first in, second in).
Gate = tuple[list[int], NDArray[np.complex128]]

ZERO = np.array([1, 0], complex)


def random_circuit(qubits: int, depth: int) -> list[Gate]:
    """Each layer pairs the qubits at random, and gives each pair a random unitary."""
    rng = np.random.default_rng(0)
    gates = []
    for _ in range(depth):
        for pair in rng.permutation(qubits)[: qubits // 2 * 2].reshape(-1, 2):
            unitary = np.linalg.qr(rng.standard_normal((4, 8)).view(complex)).Q
            gates.append((pair.tolist(), unitary.reshape(2, 2, 2, 2)))
    return gates


class StateVector:
    """Applies the gates in turn to the whole state."""

    def __init__(self, qubits: int, gates: list[Gate], xp: Any = gt) -> None:
        self.xp = xp
        self.gates = [(pair, xp.asarray(unitary)) for pair, unitary in gates]
        self.start = xp.zeros((2,) * qubits, dtype=xp.complex128)
        self.start[(0,) * qubits] = 1

    def apply(self, state: Tensor, pair: list[int], unitary: Tensor) -> Any:
        """The state after one gate."""
        return self.xp.moveaxis(self.xp.tensordot(unitary, state, ([2, 3], pair)), [0, 1], pair)

    def amplitude(self, watch: Callable[[Any], Iterable[Any]] = iter) -> Any:
        """Run the circuit. `watch` can put a progress bar round the gates."""
        state = self.start
        for pair, unitary in watch(self.gates):
            state = self.apply(state, pair, unitary)
        return self.xp.copy(state[(0,) * state.ndim])


class SlicedNetwork:
    """Contracts the gates with each other, in an order and in slices that cotengra chooses."""

    def __init__(self, qubits: int, gates: list[Gate], slices: int, xp: Any = gt) -> None:
        self.xp = xp
        fresh = itertools.count(1)
        wires = [next(fresh) for _ in range(qubits)]
        self.labels = [[wire] for wire in wires]
        for (first, second), _ in gates:
            entering = [wires[first], wires[second]]
            wires[first], wires[second] = next(fresh), next(fresh)
            self.labels.append([wires[first], wires[second], *entering])
        self.labels += [[wire] for wire in wires]

        ends = [xp.asarray(ZERO)] * qubits
        self.tensors = [*ends, *(xp.asarray(unitary) for _, unitary in gates), *ends]
        shapes = [tuple(tensor.shape) for tensor in self.tensors]
        search = cotengra.RandomGreedyOptimizer(max_repeats=8, seed=0, parallel=False)
        tree = cotengra.array_contract_tree(self.labels, (), shapes=shapes, optimize=search)
        self.tree = tree.slice(target_slices=slices, seed=0)

    def amplitude(self) -> Any:
        """Add up the slices."""
        return self.xp.ncon(self.tensors, self.labels, optimize=self.tree)


def main() -> None:
    parser = new_parser("One amplitude of a random circuit, from its state and from its network.")
    parser.add_argument("--qubits", type=count, default=20, help="qubits")
    parser.add_argument("--depth", type=count, default=8, help="layers of gates")
    parser.add_argument("--slices", type=count, default=16, help="at least this many")
    options = parser.parse_args()
    if options.qubits < 2:
        parser.error(f"--qubits must be at least 2, not {options.qubits}")

    gates = random_circuit(options.qubits, options.depth)
    wires = options.qubits + 2 * len(gates)
    if options.slices > 2**wires:
        parser.error(f"--slices must be at most {2**wires} for this circuit, not {options.slices}")
    from_state = complex(StateVector(options.qubits, gates).amplitude(watch=tqdm))
    print(f"state       {from_state:.12e}")
    network = SlicedNetwork(options.qubits, gates, options.slices)
    print(f"slices      {network.tree.nslices}")
    from_network = complex(network.amplitude())
    print(f"network     {from_network:.12e}")
    print(f"difference  {abs(from_network - from_state):.1e}")


if __name__ == "__main__":
    main()
