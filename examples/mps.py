"""Matrix product states to start from. A site's axes are (left bond, spin, right bond)."""

import itertools

import numpy as np
from numpy.typing import NDArray

State = list[NDArray[np.float64]]


def random_state(length: int, max_bond: int) -> State:
    """A right-canonical state whose bonds are as large as they can be."""
    rng = np.random.default_rng(0)
    bonds = [min(max_bond, 2**i, 2 ** (length - i)) for i in range(length + 1)]
    return [
        np.linalg.qr(rng.standard_normal((2 * right, left))).Q.T.reshape(left, 2, right).copy()
        for left, right in itertools.pairwise(bonds)
    ]


def along_x(length: int) -> State:
    """Every spin points along +X."""
    return [np.full((1, 2, 1), np.sqrt(0.5))] * length
