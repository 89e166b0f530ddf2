"""Gradients of which a degenerate factorisation hides a block, so that they need further calls."""

import numpy as np
import pytest

import gputensor as gt
from gputensor import linalg
from gputensor.autodiff import _nearby
from tests.gradient_check import assert_gradient, weighted_sum
from tests.grid import random_array
from tests.test_autodiff_degenerate import (
    SPLITS,
    ctmrg,
    hermitian_matrices,
    ising_site,
    isometry,
    matrices,
    swept,
)


def canonical_state(split, *sites):
    """The vector of an MPS after a sweep. The columns of each site are its right bond."""
    state = carry = gt.ones((1, 1))
    for site in sites:
        bond = site.shape[1]
        left, carry = split((carry @ site.reshape(carry.shape[1], -1)).reshape(-1, bond))
        state = (state @ left.reshape(state.shape[1], -1)).reshape(-1, left.shape[1])
    return state @ carry


def deficient():
    return next(matrices((1, 0.5, 0), 2))


def twice_factorised(a):
    return weighted_sum(swept(linalg.qr, a))


@pytest.mark.parametrize("name", ["qr", "right", "both", "U * S**0"])
def test_a_sweep_past_one_site_of_deficient_rank(device, name):
    first, third, last = (
        gt.asarray(random_array(shape, "float64")) for shape in [(2, 2), (6, 6), (12, 1)]
    )
    for second in [*matrices((1, 0.5, 0), 1), *matrices((1, 0, 0), 1)]:
        assert_gradient(
            lambda site: canonical_state(SPLITS[name], first, site, third, last), second
        )


@pytest.mark.parametrize("name", ["qr", "right", "U * S**0"])
def test_null_vectors_of_a_tall_matrix_whose_factor_is_factorised_again(device, name):
    for a in matrices((1, 0, 0), 2):
        assert_gradient(lambda a: swept(SPLITS[name], a), a)


@pytest.mark.parametrize("spectrum", [(1, 0.5, 0, 0), (0, 0, 0)])
@pytest.mark.parametrize("weight", [0, 1])
def test_null_vectors_both_weighted_and_bare(device, spectrum, weight):
    def both(a):
        u, s, vh = linalg.svd(a, full_matrices=False)
        return u @ (u.H @ a) + ((u * s) @ vh if weight else 0)

    for a in matrices(spectrum, 2):
        assert_gradient(both, a)


def test_qr_whose_pivots_hide_its_deficient_rank(device):
    a = gt.asarray(isometry(6, 4, "float64", 0) @ (np.eye(4) * 1e-9 + np.eye(4, k=1)))
    cotangent = random_array(a.shape, a.dtype, 3)
    (found,) = gt.vjp(lambda a: gt.matmul(*linalg.qr(a)), a)[1](cotangent)
    np.testing.assert_allclose(found.numpy(), cotangent, atol=1e-6)


def exponential(a):
    values, vectors = linalg.eigh(a)
    return (vectors * gt.exp(values)) @ vectors.H


def test_a_multiplet_that_a_later_factorisation_splits_too(device):
    def factorised_midway(a):
        values, vectors = linalg.eigh(a)
        root = vectors * gt.exp(values / 2)
        return gt.matmul(*SPLITS["U * S**0"](root)) @ root.H

    for a in hermitian_matrices((1, 1, 1, 0.5)):
        assert_gradient(factorised_midway, a)


def test_bare_vectors_are_not_divided_by_values_that_moved(device):
    def projected(a):
        left, right = SPLITS["right"](a)
        u = linalg.svd(left, full_matrices=False).U
        return u @ (u.H @ left) @ right

    for a in matrices((1, 0.7, 0.5, 1e-8), 2):
        assert_gradient(projected, a)


@pytest.mark.parametrize("tiny", [1e-12, 1e-14])
def test_a_function_that_does_not_vanish_on_tiny_eigenvalues(device, tiny):
    for a in hermitian_matrices((1, 0.5, 2 * tiny, tiny, tiny)):
        assert_gradient(exponential, a)


def test_a_truncation_that_keeps_zeros_which_the_arguments_can_raise(device):
    def truncated(left, right):
        return gt.matmul(*linalg.svd_truncated(left @ right, 3, absorb="both")[:3:2])

    assert_gradient(truncated, deficient(), gt.asarray(random_array((3, 6), "float64")))


BARE_BASES = {
    "svd": lambda a, k: linalg.svd(a, full_matrices=False).U[:, :k],
    "full svd": lambda a, k: linalg.svd(a).U[:, :k],
    "svd_truncated": lambda a, k: linalg.svd_truncated(a, k).U,
    "eigh": lambda a, k: linalg.eigh(a @ a.H).eigenvectors[:, -k:],
}


def projected(name, a, count):
    basis = BARE_BASES[name](a, count)
    return basis @ (basis.H @ a)


@pytest.mark.parametrize("name", BARE_BASES)
@pytest.mark.parametrize("spectrum", [(1, 0.5, 0), (1, 0.5, 2e-5), (0, 0, 0)])
def test_bare_vectors_up_to_a_rank_that_the_arguments_cannot_exceed(device, name, spectrum):
    left, right = next(matrices(spectrum, 2)), gt.asarray(random_array((3, 6), "float64"))
    assert_gradient(lambda left: projected(name, left @ right, 3), left)


@pytest.mark.parametrize("least", [0, 2e-14])
def test_triplets_that_are_sliced_by_hand_among_zeros(device, least):
    def truncated(left):
        u, s, vh = linalg.svd(left @ random_array((3, 6), "float64"), full_matrices=False)
        return (u[:, :3] * s[:3]) @ vh[:3]

    assert_gradient(truncated, next(matrices((1, 0.5, least), 2)))


def test_a_bare_q_whose_pivots_were_raised(device):
    def rebuilt(a):
        q = linalg.qr(a).Q
        return q @ (q.H @ a)

    assert_gradient(rebuilt, gt.asarray(random_array((6, 3), "float64") * [1, 0, 1]))


def test_a_cut_through_zeros_with_no_derivative_mixes_nothing(device):
    def ground_state(a):
        vector = linalg.eigh(a).eigenvectors[:, 0]
        return vector.sum() ** 2

    found = gt.grad(ground_state)(gt.diag([0.0, 0.0, 2.0])).numpy()
    np.testing.assert_allclose(found[:2], 0, atol=1e-12)
    np.testing.assert_allclose(sorted(found[2]), [-1, 0, 0], atol=1e-12)


@pytest.mark.parametrize("name", ["svd", "eigh"])
@pytest.mark.parametrize("spectrum", [(1, 1 - 1e-9, 0.5), (1, 3e-6, 3e-6)])
def test_close_bare_vectors_that_are_factorised_again(device, name, spectrum):
    def rebuilt(a):
        basis = BARE_BASES[name](a, 3)
        return gt.matmul(*SPLITS["U * S**1"](basis)) @ gt.matmul(*linalg.qr(basis.H @ a))

    assert_gradient(rebuilt, next(matrices(spectrum, 0, 1)))


@pytest.mark.parametrize("method", ["svd", "eigh"])
def test_ctmrg_beyond_the_numerical_rank_is_called_once(method):
    calls = []

    def loss(beta):
        calls.append(None)
        site = ising_site(beta)
        quarter = gt.tensordot(*ctmrg(site, method, 30, 14), 1)
        weights = gt.einsum("aib,bjc,ckd,dla->ijkl", *[quarter] * 4) * site
        return weights[0, 0, 0, 0] / weights.sum()

    beta = gt.asarray(0.1, device="cpu")
    found = gt.grad(loss)(beta)
    assert len(calls) == 1
    np.testing.assert_allclose(found, (loss(beta + 1e-5) - loss(beta - 1e-5)) / 2e-5, 1e-6)


@pytest.mark.parametrize(("dtype", "scale"), [("float64", 1e-15), ("complex64", 1e-7)])
def test_a_matrix_that_is_tiny_on_the_scale_of_the_function(device, dtype, scale):
    cotangent = random_array((3, 3), dtype, 1)
    a = gt.asarray(random_array((3, 3), dtype)) * scale
    for offset in (0, 1):  # The argument itself is tiny, or it cancels.
        pullback = gt.vjp(lambda x, c=offset: exponential(x + x.H - 2 * c), a + offset)[1]
        expected = cotangent + cotangent.conj().T
        np.testing.assert_allclose(pullback(cotangent)[0].numpy(), expected, atol=scale**0.3)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-5), ("float32", 1e-2)])
@pytest.mark.parametrize("is_decoy", [False, True])
def test_a_tiny_argument_on_whose_own_scale_the_function_varies(device, dtype, tolerance, is_decoy):
    def truncated(a):
        left, _, right, _ = linalg.svd_truncated(swept(linalg.qr, a), 1, absorb="left")
        return left @ right

    def pulled_back(a):
        return gt.vjp(truncated, a)[1](weights)[0].numpy()

    a, weights = deficient().astype(dtype), random_array((5, 3), dtype)
    if is_decoy:
        # With these weights, the gradients at `a` and at a move of norm 1 are both normal to `a`.
        move = _nearby._direction(np.random.default_rng(_nearby._SEED), a)
        images = [gt.vjp(truncated, point)[1](a)[0].numpy().ravel() for point in (a, move)]
        basis = np.linalg.qr(np.transpose(images)).Q
        weights = weights - (basis @ (weights.ravel() @ basis)).reshape(a.shape)
    np.testing.assert_allclose(pulled_back(a * 1e-12), pulled_back(a), atol=tolerance)


def test_a_tiny_argument_that_must_stay_positive(device):
    a, weights = deficient(), random_array((5, 3), "float64")
    _, pullback = gt.vjp(lambda a, step: swept(linalg.qr, a * gt.sqrt(step)), a, 1e-8)
    of_a, of_step = pullback(weights)
    np.testing.assert_allclose(of_a.numpy(), 1e-4 * weights, atol=1e-9)
    np.testing.assert_allclose(of_step.numpy(), np.vdot(weights, a.numpy()) / 2e-4, 1e-5)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-6), ("complex64", 1e-3)])
def test_each_pullback_recovers_a_batch_through_a_checkpoint(device, dtype, tolerance):
    a = gt.stack([deficient(), gt.asarray(random_array((5, 3), "float64"))]).astype(dtype)

    @gt.checkpoint
    def rebuilt(a):
        q, r = linalg.qr(a)
        return q @ gt.matmul(*SPLITS["left"](r))

    _, pullback = gt.vjp(lambda a, _: rebuilt(a), a, gt.zeros(0))
    for seed in range(2):
        cotangent = random_array(a.shape, dtype, seed)
        found, _ = pullback(cotangent)
        assert found.dtype == dtype
        np.testing.assert_allclose(found.numpy(), cotangent, atol=tolerance)


def test_a_cutoff_keeps_as_many_values_nearby(device):
    def truncated(a):
        return gt.matmul(*linalg.svd_truncated(a, cutoff=1e-12, absorb="left")[:3:2])

    a = deficient()
    found = gt.grad(lambda a: weighted_sum(truncated(swept(linalg.qr, a))))(a)
    expected = gt.grad(lambda a: weighted_sum(truncated(a)))(a)
    np.testing.assert_allclose(found.numpy(), expected.numpy(), atol=1e-6)


def test_only_a_lost_block_costs_calls_and_the_results_are_the_first(device):
    calls = []

    def loss(f, a):
        calls.append(None)
        return weighted_sum(f(a)), len(calls)

    def count(f, a):
        calls.clear()
        assert gt.grad(loss, 1, has_aux=True)(f, a)[1] == 1
        return len(calls)

    def absorbed_twice(a):
        left, right = SPLITS["right"](a)
        return left @ gt.matmul(*SPLITS["left"](right))

    assert count(lambda a: swept(linalg.qr, a), deficient()) in (3, 4)
    assert count(lambda a: gt.matmul(*linalg.qr(a)), deficient()) == 1
    assert count(absorbed_twice, next(matrices((1, 1, 1e-4, 1e-7), 2))) == 1


def test_a_stationary_point_is_not_taken_for_a_corner(device):
    a = deficient()
    found = gt.grad(lambda x: ((swept(linalg.qr, x) - a) ** 2).sum())(a)
    np.testing.assert_allclose(found.numpy(), 0, atol=1e-7)


def test_writes_to_its_own_tensors_can_be_repeated(device):
    def loss(a):
        padded = gt.zeros((6, 3))
        padded[5] = 1
        padded[:5] = swept(linalg.qr, a)
        return padded

    assert_gradient(loss, deficient())


@pytest.mark.parametrize(
    "write",
    [
        lambda total, a: gt.add(total, 1, out=total),
        lambda total, a: total[:].__iadd__(1),
        lambda total, a: total.__setitem__([0], total + 1),
        lambda total, a: total.__iadd__(1 + 0 * a[0, 0]),
    ],
    ids=["out", "view", "scatter", "traced"],
)
def test_a_write_to_an_outside_tensor_is_not_repeated(device, write):
    total = gt.zeros(1)

    def loss(a):
        write(total, a)
        return twice_factorised(a)

    with pytest.raises(gt.GradientError, match=r"writes in place.*cutoff"):
        gt.grad(loss)(deficient())
    assert total.tolist() == [1]


def test_a_random_draw_is_not_repeated(device):
    rng, twin = gt.random.default_rng(0), gt.random.default_rng(0)
    with pytest.raises(gt.GradientError, match="random numbers"):
        gt.grad(lambda a: twice_factorised(a) * rng.random())(deficient())
    twin.random()
    assert rng.random(2).tolist() == twin.random(2).tolist()


def test_a_function_that_changes_is_refused(device):
    rng = np.random.default_rng(0)
    with pytest.raises(gt.GradientError, match="changing state"):
        gt.grad(lambda a: twice_factorised(a) * rng.random())(deficient())


def test_a_corner_is_refused(device):
    a = deficient()
    with pytest.raises(gt.GradientError, match="not smooth"):
        gt.grad(lambda x: twice_factorised(x) + gt.where(x > a, x, a).sum())(a)


def test_a_graph_raises_after_just_the_replays_that_lose_a_block(gpu):
    weights = gt.asarray(random_array((5, 3), "float64", 1))
    gradient = gt.capture(gt.grad(lambda a: (swept(linalg.qr, a) * weights).sum()))
    for _ in range(2):
        spoilt = gradient(deficient())
        with pytest.raises(gt.GradientError, match=r"vanishing values.*captured function"):
            spoilt.numpy()
        assert gt.isnan(spoilt).all()
    found = gradient(next(matrices((1, 0.5, 0.2), 2)))
    np.testing.assert_allclose(found.numpy(), weights.numpy(), atol=1e-6)


@pytest.mark.parametrize("rows", [60, 65])
def test_qr_whose_pivots_hide_that_it_is_singular(device, rows):
    a = isometry(rows, 60, "float64", 0) @ (2 * np.eye(60) - np.tri(60).T)
    cotangent = random_array(a.shape, "float64", 3)
    (found,) = gt.vjp(lambda a: gt.matmul(*linalg.qr(a)), gt.asarray(a))[1](cotangent)
    np.testing.assert_allclose(found.numpy(), cotangent, atol=1e-8)
