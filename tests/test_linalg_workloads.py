"""The factorisations, on the matrices that DMRG and TEBD really meet."""

from unittest import mock

import numpy as np
import pytest
import scipy.linalg

import gputensor as gt
from dmrg import Dmrg
from gputensor import linalg
from gputensor._cuda.tuning import forced
from tests.matrices import assert_eigh, assert_qr, assert_svd


def dmrg_matrices(length, bond):
    """The two-site states of one sweep."""
    with mock.patch.object(linalg, "svd_truncated", wraps=linalg.svd_truncated) as split:
        list(Dmrg(length, bond).sweep())
    states = [call.args[0].numpy() for call in split.call_args_list]
    return [theta.reshape(2 * len(theta), -1) for theta in states]


def tebd_matrices(length, bond):
    """The middle bond's states as the Néel state melts in the Heisenberg chain."""
    swap = np.eye(4)[[0, 2, 1, 3]]
    gate = scipy.linalg.expm(-0.1j * swap).reshape(2, 2, 2, 2)
    state = [np.eye(2)[site % 2].reshape(1, 2, 1) for site in range(length)]
    matrices = []
    for site in list(range(length - 1)) * 8:
        theta = np.einsum("asb,btc,stpq->apqc", state[site], state[site + 1], gate, optimize=True)
        u, _, vh, _ = linalg.svd_truncated(theta, bond, absorb="right", left_axes=(0, 1))
        state[site : site + 2] = u.numpy(), vh.numpy()
        if site == length // 2 - 1:
            matrices.append(theta.reshape(2 * len(theta), -1))
    return matrices


@pytest.mark.parametrize("simulate", [dmrg_matrices, tebd_matrices])
@pytest.mark.parametrize(
    ("length", "bond"), [(6, 4), pytest.param(16, 48, marks=pytest.mark.real_gpu)]
)
def test_matrices_from_a_simulation(gpu, simulate, length, bond):
    gt.set_default_device("cpu")
    found = simulate(length, bond)
    assert len(found) >= 8
    for a in found:
        density = a @ a.conj().T
        for own_kernels in 1, 0:
            with forced({"linalg.own_kernels": own_kernels}):
                assert_svd(linalg.svd(gt.asarray(a, device=gpu), full_matrices=False), a)
                assert_qr(linalg.qr(gt.asarray(a, device=gpu)), a)
                assert_eigh(linalg.eigh(gt.asarray(density, device=gpu)), density)
