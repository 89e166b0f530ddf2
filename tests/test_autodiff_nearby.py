"""Gradients of which a degenerate factorisation hides a block, so that they need further calls."""

import numpy as np
import pytest

import gputensor as gt
from gputensor import linalg
from tests.gradient_check import assert_gradient, weighted_sum
from tests.grid import random_array
from tests.test_autodiff_degenerate import SPLITS, hermitian_matrices, isometry, matrices, swept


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

    def vectors_only(a):
        for _ in range(2):
            u = linalg.svd_truncated(a, 6).U
            a = u @ (u.H @ a)
        return a

    assert count(lambda a: swept(linalg.qr, a), deficient()) in (3, 4)
    assert count(lambda a: gt.matmul(*linalg.qr(a)), deficient()) == 1
    assert count(absorbed_twice, next(matrices((1, 1, 1e-4, 1e-7), 2))) == 1
    assert count(vectors_only, next(matrices(np.logspace(0, -28, 8)))) == 1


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


def test_a_graph_gives_nan_for_just_the_replays_that_lose_a_block(gpu):
    weights = gt.asarray(random_array((5, 3), "float64", 1))
    gradient = gt.capture(gt.grad(lambda a: (swept(linalg.qr, a) * weights).sum()))
    assert gt.isnan(gradient(deficient())).all()
    found = gradient(next(matrices((1, 0.5, 0.2), 2)))
    np.testing.assert_allclose(found.numpy(), weights.numpy(), atol=1e-6)


@pytest.mark.parametrize("rows", [60, 65])
def test_qr_whose_pivots_hide_that_it_is_singular(device, rows):
    a = isometry(rows, 60, "float64", 0) @ (2 * np.eye(60) - np.tri(60).T)
    cotangent = random_array(a.shape, "float64", 3)
    (found,) = gt.vjp(lambda a: gt.matmul(*linalg.qr(a)), gt.asarray(a))[1](cotangent)
    np.testing.assert_allclose(found.numpy(), cotangent, atol=1e-8)
