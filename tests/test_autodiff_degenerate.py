"""Gradients of factorisations whose values are equal or zero, for losses with no gauge."""

import functools

import numpy as np
import pytest

import gputensor as gt
from gputensor import linalg
from gputensor._cuda.tuning import forced
from tests.gradient_check import assert_gradient, weighted_sum
from tests.grid import random_array

SPECTRA = [(2, 2, 1), (1, 1, 1, 0, 0), (1, 0, 0, 0), (1, 1, 1), (0, 0, 0), (1, 1 - 1e-11, 0.5)]


def isometry(rows, columns, dtype, seed):
    return np.linalg.qr(random_array((rows, columns), dtype, seed)).Q


def matrices(spectrum, extra_rows=0, extra_columns=0):
    """With these singular values: in real and complex bases, and exactly, on the diagonal."""
    n = len(spectrum)
    rows, columns = n + extra_rows, n + extra_columns
    for dtype in ("float64", "complex128"):
        left, right = isometry(rows, n, dtype, 0), isometry(columns, n, dtype, 1)
        yield gt.asarray((left * spectrum) @ right.T)
    yield gt.asarray((np.eye(rows, n) * spectrum) @ np.eye(n, columns))


def all_shapes(spectrum):
    return [a for extra in [(0, 0), (2, 0), (0, 2)] for a in matrices(spectrum, *extra)]


def hermitian_matrices(spectrum):
    n = len(spectrum)
    bases = [isometry(n, n, "float64", 0), isometry(n, n, "complex128", 0), np.eye(n)]
    return [gt.asarray((basis * spectrum) @ basis.conj().T) for basis in bases]


def odd_functions(u, s, vh, *others):
    return (u * s) @ vh, (u * gt.sin(s)) @ vh, (u * s**2) @ u.H, (s**2).sum(), others


def product(left, _, right, discarded):
    return left @ right, discarded


@pytest.mark.parametrize("spectrum", SPECTRA)
def test_svd(device, spectrum):
    for a in all_shapes(spectrum):
        assert_gradient(lambda a: odd_functions(*linalg.svd(a, full_matrices=False)), a)
        assert_gradient(lambda a: product(*linalg.svd_truncated(a, absorb="both")), a)


@pytest.mark.parametrize("spectrum", SPECTRA)
def test_a_function_of_the_density_matrix_that_is_not_zero_on_its_null_space(device, spectrum):
    def exponential(a):
        u, s, _ = linalg.svd(a)
        padded = gt.concatenate([s, gt.zeros(len(u) - len(s))])
        return (u * gt.exp(padded**2)) @ u.H

    for a in all_shapes(spectrum):
        assert_gradient(exponential, a, tolerance=1e-5)


@pytest.mark.parametrize(
    ("spectrum", "kept"),
    [((2, 2, 1), 2), ((1, 1, 1, 0, 0), 3), ((1, 0, 0, 0), 1), ((3, 2, 2, 1, 1), 3)],
)
def test_truncation(device, spectrum, kept):
    def losses(a):
        return odd_functions(*linalg.svd_truncated(a, kept)), [
            product(*linalg.svd_truncated(a, kept, absorb=side, renorm=side == "both"))
            for side in ("left", "right", "both")
        ]

    for a in all_shapes(spectrum):
        assert_gradient(losses, a)


@pytest.mark.parametrize("spectrum", [(1, 1, 1, 0, 0), (1, 0, 0, 0)])
def test_a_cutoff_drops_the_zeros(device, spectrum):
    for a in all_shapes(spectrum):
        assert_gradient(lambda a: odd_functions(*linalg.svd_truncated(a, cutoff=1e-8)), a)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_a_bond_that_is_wider_than_the_rank(device, dtype):
    def truncated(left, right):
        return product(*linalg.svd_truncated(gt.outer(left, right), 3, absorb="both"))

    assert_gradient(truncated, *[gt.asarray(random_array((n,), dtype, n)) for n in (5, 6)])


def test_a_cut_through_equal_values_holds_the_kept_direction_still(device):
    a = gt.diag(gt.asarray([2.0, 1.0, 1.0]))
    (kept, _), pullback = gt.vjp(lambda a: product(*linalg.svd_truncated(a, 2, absorb="left")), a)
    dropped, chosen, _ = np.linalg.eigh(kept.numpy()).eigenvectors.T
    within = np.outer(chosen, chosen)
    mixing = np.outer(chosen, dropped) + np.outer(dropped, chosen)
    np.testing.assert_allclose(pullback((within + mixing, None))[0].numpy(), within, atol=1e-12)


@pytest.mark.parametrize("spectrum", [*SPECTRA, (-1, 0, 0, 1), (-2, -2, 1e-3, 1e-3)])
def test_eigh(device, spectrum):
    def functions(a):
        values, vectors = linalg.eigh(a)
        weights = values, gt.exp(values), values**2
        return [(vectors * each) @ vectors.H for each in weights], gt.exp(linalg.eigvalsh(a)).sum()

    for a in hermitian_matrices(spectrum):
        assert_gradient(functions, a, tolerance=1e-5)


def test_a_projector_onto_degenerate_eigenvectors(device):
    def projector(a):
        vectors = linalg.eigh(a).eigenvectors[:, 2:]
        return vectors @ vectors.H

    for a in hermitian_matrices((1, 1, 1, 0, 0)):
        assert_gradient(projector, a)


FADING = [(1, 0.5, 1e-9, 1e-9, 1e-9), (1, 0.5, 1e-13, 1e-13, 0), tuple(np.logspace(0, -20, 24))]


@pytest.mark.parametrize("spectrum", FADING, ids=["cluster", "near rounding", "graded"])
def test_unweighted_vectors_of_tiny_values_add_no_noise(device, spectrum):
    def four_times(a):
        u, s, _ = linalg.svd(a)
        bases = u, linalg.svd(a).U, linalg.eigh(a).eigenvectors, linalg.qr(a).Q
        return sum(basis @ basis.H @ a for basis in bases) + 0 * s

    for a in hermitian_matrices(spectrum):
        cotangent = random_array(a.shape, a.dtype, 3)
        (found,) = gt.vjp(four_times, a)[1](cotangent)
        np.testing.assert_allclose(found.numpy(), 4 * cotangent, atol=1e-9)


def test_a_cotangent_that_is_rounding_does_not_turn_equal_vectors(device):
    def traces(a):
        bases = linalg.svd_truncated(a).U, linalg.eigh(a).eigenvectors
        return sum((basis.H @ a @ basis).trace().real for basis in bases)

    for a in hermitian_matrices((1, 1e-9, 1e-9, 0, 0)):
        np.testing.assert_allclose(gt.grad(traces)(a).numpy(), 2 * np.eye(5), atol=1e-5)


def qr_functions(a):
    q, r = linalg.qr(a)
    spanned = q @ q.H if q.shape[0] == q.shape[1] else q @ r @ r.H @ q.H
    return q @ r, r.H @ r, spanned


@pytest.mark.parametrize("spectrum", SPECTRA)
def test_qr(device, spectrum):
    for a in all_shapes(spectrum):
        assert_gradient(qr_functions, a)


@pytest.mark.parametrize("shape", [(4, 4), (6, 4), (4, 6)])
@pytest.mark.parametrize("offset", [1, 2, 3])
def test_qr_whose_first_columns_vanish(device, shape, offset):
    assert_gradient(qr_functions, gt.eye(*shape, offset))


def absorbing(side):
    return lambda a: linalg.svd_truncated(a, absorb=side)[:3:2]


def by_hand(power):
    def split(a):
        u, s, vh = linalg.svd(a, full_matrices=False)
        return u * s**power, s[:, None] ** (1 - power) * vh

    return split


SPLITS = {
    "qr": linalg.qr,
    **{side: absorbing(side) for side in ("left", "right", "both")},
    **{f"U * S**{power}": by_hand(power) for power in (0, 0.5, 1)},
}


def swept(split, a):
    """`a` again, after each of its factors has been split, as the next site's would be."""
    return functools.reduce(gt.matmul, [part for factor in split(a) for part in by_hand(0)(factor)])


@pytest.mark.parametrize("spectrum", [*SPECTRA, (1, 1e-6, 1e-6, 1e-12, 0)])
@pytest.mark.parametrize("name", SPLITS)
def test_factors_that_are_factorised_again(device, name, spectrum):
    for a in matrices(spectrum):
        cotangent = random_array(a.shape, a.dtype, 3)
        (found,) = gt.vjp(lambda a: swept(SPLITS[name], a), a)[1](cotangent)
        np.testing.assert_allclose(found.numpy(), cotangent, atol=1e-5)


@pytest.mark.parametrize("name", SPLITS)
def test_a_sweep_over_bonds_that_are_wider_than_the_rank(device, name):
    operands = [gt.asarray(random_array(shape, "complex128")) for shape in [(7, 2), (2, 4)]]
    assert_gradient(lambda left, right: swept(SPLITS[name], left @ right), *operands)


@pytest.mark.parametrize("side", ["left", "right", "both"])
def test_absorbed_values_are_not_moved_and_need_no_evidence(device, side):
    a, cotangent = gt.diag([2.0, 2.0, 0.0, 0.0]), np.eye(4, k=1)
    rebuilt, _ = gt.vjp(lambda a: gt.matmul(*absorbing(side)(a)), a)
    np.testing.assert_allclose(rebuilt.numpy(), a.numpy(), atol=1e-14)
    (found,) = gt.vjp(lambda a: swept(absorbing(side), a), a)[1](cotangent)
    np.testing.assert_allclose(found.numpy(), cotangent, atol=1e-5)


@pytest.mark.parametrize("wrap", [lambda f: f, gt.capture], ids=["eager", "captured"])
def test_qr_of_columns_of_very_different_sizes(device, wrap):
    def loss(a):
        return weighted_sum(linalg.qr(a * sizes, nonnegative=True).Q)

    a, sizes = gt.asarray(random_array((5, 3), "float64")), gt.asarray([1e-12, 1e-10, 1])
    expected = gt.value_and_grad(lambda a: weighted_sum(linalg.qr(a, nonnegative=True).Q))(a)
    for found, wanted in zip(wrap(gt.value_and_grad(loss))(a), expected, strict=True):
        np.testing.assert_allclose(found.numpy(), wanted.numpy(), atol=1e-10)


def test_a_pseudo_inverse_keeps_its_rank(device):
    left, right = (gt.asarray(random_array(shape, "complex128")) for shape in [(5, 2), (2, 4)])
    assert_gradient(lambda left, right: linalg.pinv(left @ right, 1e-13), left, right)


def test_the_exponential_of_a_defective_matrix(device):
    assert_gradient(linalg.expm, gt.asarray([[0, 3.0], [0, 0]]))


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_the_scale_does_not_matter(device, scale):
    def rebuilt(a):
        values, vectors = linalg.eigh((a + a.H) * (scale / 2))
        q, r = linalg.qr(a * scale)
        left, _, right, _ = linalg.svd_truncated(a * scale, 3, absorb="both")
        return (left @ right + q @ r + (vectors * values) @ vectors.H) / scale

    assert_gradient(rebuilt, hermitian_matrices((1, 1, 1, 0, 0))[1])


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_single_precision(device, dtype):
    def loss(a):
        return weighted_sum(odd_functions(*linalg.svd_truncated(a, 2)))

    a = next(matrices((2, 2, 1), 2))
    wide = a.astype(np.promote_types(dtype, float))
    expected = gt.grad(loss)(wide).numpy()
    found = gt.grad(loss)(a.astype(dtype)).numpy()
    np.testing.assert_allclose(found, expected, atol=5e-3 * abs(expected).max())


def test_distinct_values_are_not_moved(device):
    a = gt.asarray(random_array((6, 6), "float64") * np.logspace(0, -10, 6))

    def spectra(a):
        return linalg.svd(a).S, linalg.eigh(a).eigenvalues

    for traced, plain in zip(gt.vjp(spectra, a)[0], spectra(a), strict=True):
        assert traced.tolist() == plain.tolist()


def test_the_library_drivers_have_the_same_rules(gpu):
    with forced({"linalg.own_kernels": 0}):
        for a in matrices((1, 1, 1, 0, 0), 2):
            assert_gradient(lambda a: odd_functions(*linalg.svd_truncated(a, 3)), a)
            assert_gradient(qr_functions, a)
            assert_gradient(lambda a: gt.exp(linalg.eigvalsh(a.H @ a)).sum(), a)


def ising_site(beta):
    root = gt.sqrt(gt.stack([gt.cosh(beta), gt.sinh(beta)])) * np.array([[1, 1], [1, -1]])
    return gt.einsum("sa,sb,sc,sd->abcd", root, root, root, root)


def ctmrg(site, method, bond, steps):
    """The corner and the edge, grown from a product state."""
    corner, edge = site[0, 0], site[0]
    for _ in range(steps):
        matrix = gt.einsum("ab,aic,bjd,ijkl->cldk", corner, edge, edge, site)
        matrix = matrix.reshape(2 * len(corner), -1)
        if method == "svd":
            isometry = linalg.svd_truncated(matrix, bond).U
        else:
            isometry = linalg.eigh(matrix + matrix.T).eigenvectors[:, -bond:]
        corner = isometry.T @ matrix @ isometry
        isometry = isometry.reshape(-1, 2, isometry.shape[1])
        edge = gt.einsum("aib,ijkl,ajc,bld->ckd", edge, site, isometry, isometry)
        corner, edge = corner / linalg.norm(corner), edge / linalg.norm(edge)
    return corner, edge


@pytest.mark.parametrize("method", ["svd", "eigh"])
@pytest.mark.parametrize("beta", [0.3, 0.43])
def test_ctmrg_of_the_ising_model_from_a_product_state(method, beta):
    def free_energy(beta):
        corner, edge = ctmrg(ising_site(beta), method, 16, 8)
        return gt.einsum("ab,bic,cd,dia", corner, edge, corner, edge), (corner @ corner).trace()

    assert_gradient(free_energy, gt.asarray(beta, device="cpu"), tolerance=1e-5, step=1e-4)
