"""quimb, cotengra, opt_einsum, autoray and symmray give what they give with NumPy arrays."""

import os

import autoray
import cotengra
import numpy as np
import opt_einsum
import pytest

import gputensor as gt
from tests.grid import random_array

# quimb's NumPy route is the oracle here, and Numba would take a minute to compile it.
os.environ["NUMBA_DISABLE_JIT"] = "1"
qtn = pytest.importorskip("quimb.tensor")
symmray = pytest.importorskip("symmray")

# cotengra recommends optional optimisers.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:cotengra")


def assert_matches(result, expected, tolerance=1e-10):
    assert type(result) is gt.Tensor
    assert result.device == gt.get_default_device()
    np.testing.assert_allclose(
        result.numpy(), expected, rtol=0, atol=tolerance * abs(expected).max()
    )


def compare(script):
    """Run a script whose argument converts an array, with gputensor and with NumPy."""
    assert_matches(script(gt.asarray), np.asarray(script(np.asarray)))


def converted(network, convert):
    network.apply_to_arrays(convert)
    return network


@pytest.mark.parametrize("modules", ["gputensor, quimb.tensor", "quimb.tensor, gputensor"])
def test_quimb_splits_with_our_functions_in_either_import_order(run_program, modules):
    finished = run_program(
        """
        def spy(name):
            function = getattr(gt.linalg, name)
            setattr(gt.linalg, name, lambda *args, **kw: print(name) or function(*args, **kw))

        spy("svd_truncated")
        spy("qr")
        tensor = quimb.tensor.Tensor(gt.eye(3, device="cpu"), "ab")
        for method in "svd", "qr", "lq":
            tensor.split("a", method=method)
        """,
        prelude=f"import {modules}",
    )
    assert finished.stdout.split() == ["svd_truncated", "qr", "qr"], finished.stderr


def test_the_svd_is_thin_when_autoray_imports_gputensor(run_program):
    first_use = """
import autoray
print(autoray.do("linalg.svd", [[1], [2]], like="gputensor")[0].shape)
"""
    finished = run_program("", prelude=first_use, GPUTENSOR_DEVICE="cpu")
    assert finished.stdout == "(2, 1)\n", finished.stderr


def test_scipys_names_are_found_when_autoray_imports_gputensor(run_program):
    first_use = """
import autoray
print(autoray.do("scipy.linalg.expm", [[0.0]], like="gputensor").tolist())
"""
    finished = run_program("", prelude=first_use, GPUTENSOR_DEVICE="cpu")
    assert finished.stdout == "[[1.0]]\n", finished.stderr


def assert_same_split(x, **options):
    infos = ({}, {}) if options["method"] == "svd" else (None, None)
    ours = qtn.decomp.array_split(gt.asarray(x), info=infos[0], **options)
    theirs = qtn.decomp.array_split(x, info=infos[1], **options)
    assert [part is None for part in ours] == [part is None for part in theirs]
    for part, expected in zip(ours, theirs, strict=True):
        if part is not None:
            assert_matches(abs(part), abs(expected))  # each singular vector has a free phase
    if ours[0] is not None and ours[1] is None and ours[2] is not None:
        assert_matches(ours[0] @ ours[2], theirs[0] @ theirs[2])
    if infos[0] is not None:
        np.testing.assert_allclose(infos[0]["error"], infos[1]["error"], atol=1e-12)


def test_every_option_of_quimbs_splits(device):
    x = random_array((7, 5), "complex128") * 0.4 ** np.arange(5)
    for absorb in None, "s", "lsqrt", "VH", "Us", "left", "both", "right", "U", "sVH", "rsqrt":
        assert_same_split(x, method="svd", absorb=absorb, max_bond=3)
    for mode in "abs", "rel", "sum2", "rsum2", "sum1", "rsum1":
        for renorm in None, True, 1, 2:
            assert_same_split(x, method="svd", cutoff=0.1, cutoff_mode=mode, renorm=renorm)
    assert_same_split(np.stack([x, 0.3 * x]), method="svd", cutoff=0.1, absorb=None)
    for absorb in "right", "U", "sVH", "left", "Us", "VH":
        for matrices in x, x.T, np.stack([x, 2 * x]):
            assert_same_split(matrices, method="qr", absorb=absorb)
    with pytest.raises(ValueError, match="Invalid absorb"):
        qtn.decomp.array_split(gt.asarray(x), method="qr", absorb="both")


@pytest.mark.parametrize("method", ["svd:eig", "qr:cholesky", "polar_right", "eigh", "cholesky"])
def test_quimbs_other_splits(device, method):
    x = random_array((4, 4), "complex128")
    x = x @ x.conj().T + np.eye(4)
    left, _, right = qtn.decomp.array_split(gt.asarray(x), method=method)
    assert_matches(left @ right, x)


def test_mps_compression(device):
    def script(convert):
        first, second = (converted(qtn.MPS_rand_state(6, 3, seed=k), convert) for k in (0, 1))
        state = first + second
        state.compress(max_bond=3)
        return state.to_dense() * state.entropy(3)

    compare(script)


@pytest.mark.parametrize("gates_too", [False, True])
def test_tebd(device, gates_too):
    def script(convert):
        hamiltonian = qtn.ham_1d_heis(6)
        if gates_too:
            hamiltonian.apply_to_arrays(convert)
        state = converted(qtn.MPS_rand_state(6, 2, seed=0), convert)
        evolution = qtn.TEBD(state, hamiltonian, 0.1, split_opts={"max_bond": 4}, progbar=False)
        evolution.update_to(0.2, order=2)
        return evolution.pt.to_dense()

    compare(script)


@pytest.mark.parametrize("simulator", ["Circuit", "CircuitMPS"])
def test_circuit_amplitude_and_expectation(device, simulator):
    def script(convert):
        rng = np.random.default_rng(0)
        circuit = getattr(qtn, simulator)(4, to_backend=convert)
        for pair in (0, 1), (2, 3), (1, 2), (0, 3):
            for qubit in pair:
                circuit.u3(*rng.uniform(0, 3, 3), qubit)
            circuit.cz(*pair)
        spin = convert(np.diag([1, -1 + 0j]))
        return circuit.amplitude("0110") * circuit.local_expectation(spin, 1)

    compare(script)


def test_peps_boundary_contraction(device):
    def script(convert):
        state = converted(qtn.PEPS.rand(4, 4, 2, seed=0), convert)
        return state.make_norm().contract_boundary(max_bond=6, layer_tags=("KET", "BRA"))

    compare(script)


@pytest.mark.parametrize("strip_exponent", [False, True])
def test_a_sliced_cotengra_tree(device, strip_exponent):
    inputs, output, shapes, sizes = cotengra.utils.rand_equation(
        8, 3, n_out=2, n_hyper_in=1, n_hyper_out=1, d_max=3, seed=0
    )
    tree = cotengra.array_contract_tree(inputs, output, sizes, optimize="greedy")
    tree.slice_(target_slices=6, seed=0)
    assert tree.nslices >= 6

    def script(convert):
        arrays = [convert(random_array(shape, "float64", k)) for k, shape in enumerate(shapes)]
        result = tree.contract(arrays, strip_exponent=strip_exponent)
        return result[0] * 10 ** result[1] if strip_exponent else result

    compare(script)


def test_opt_einsum(device):
    equation = "iij,bjk,bkl,lm->mb"
    shapes = (3, 3, 4), (2, 4, 5), (2, 5, 3), (3, 6)
    arrays = [random_array(shape, "complex128") for shape in shapes]
    expected = np.einsum(equation, *arrays)
    tensors = list(map(gt.asarray, arrays))
    assert_matches(opt_einsum.contract(equation, *tensors), expected)
    assert_matches(opt_einsum.contract(equation, *arrays, backend="gputensor"), expected)
    assert_matches(opt_einsum.contract_expression(equation, *shapes)(*tensors), expected)


def test_autoray_keeps_the_device_of_like(gpu):
    like = gt.ones(2, "complex64", device="cpu")
    for name in "zeros", "ones", "eye", "empty", "identity", "random.array":
        made = autoray.do(name, 2, like=like)
        assert (made.device, made.dtype) == ("cpu", "complex64")
    assert autoray.do("array", [1], like=like).device == "cpu"
    assert autoray.get_namespace(like).random.default_rng(0).random(2).device == "cpu"
    assert autoray.to(np.ones(2), "gputensor-float32-cpu").device == "cpu"
    assert autoray.do("random.normal", size=(2, 3), like="gputensor").device == "cuda:0"
    assert autoray.to_numpy(gt.arange(2)).tolist() == [0, 1]
    assert autoray.do("complex", gt.ones(1), gt.ones(1)).tolist() == [1 + 1j]
    assert autoray.do("linalg.svd", gt.ones((3, 2)))[0].shape == (3, 2)


@pytest.mark.parametrize(("symmetry", "fermionic"), [("U1", False), ("U1", True), ("Z2", True)])
def test_symmray_contraction_and_truncation(device, symmetry, fermionic):
    def script(convert):
        a = symmray.utils.get_rand(symmetry, (6, 4, 5, 6), seed=1, fermionic=fermionic)
        a.apply_to_arrays(convert)
        pair = symmray.tensordot(a.transpose((2, 0, 3, 1)), a.conj(), ((0, 2), (2, 3)))
        matrix = pair.fuse((0, 2), (1, 3))
        left, _, right = symmray.linalg.svd_truncated(matrix, max_bond=7, cutoff=1e-3, absorb=0)
        q, r = symmray.linalg.qr(left)
        return (q @ r @ right).unfuse_all().to_dense()

    compare(script)


def test_the_benchmarks_scripts_agree(run_program):
    finished = run_program(
        """
        import sys
        from benches import ecosystem

        sys.argv[1:] = "--device cpu --length 6 --bonds 4 --steps 1 --symmetric-bond 20".split()
        sys.exit(ecosystem.main())
        """
    )
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.count("numpy") == 5
