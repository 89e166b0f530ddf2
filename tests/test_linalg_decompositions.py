"""The SVD, QR, eigenvalue and Cholesky decompositions, on every route."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gputensor as gt
from gputensor import linalg
from gputensor._cuda.tuning import forced
from gputensor.linalg import _drivers
from tests.matrices import (
    DTYPES,
    FAMILIES,
    adjoint,
    assert_close,
    assert_eigh,
    assert_orthonormal,
    assert_qr,
    assert_svd,
    gaussian,
    hermitian_with,
    spectrum,
    tolerance,
    widened,
    with_spectrum,
)

SHAPES = [(7, 7), (9, 4), (4, 9)]
HARD_CASES = [
    (family, dtype, SHAPES[index % 3])
    for index, (family, dtype) in enumerate(itertools.product(FAMILIES, DTYPES))
]


@pytest.fixture(params=["cpu", "kernels", "cusolver"])
def route(request):
    """A device, set to take one of its routes."""
    device = "cpu" if request.param == "cpu" else request.getfixturevalue("gpu")
    library = {"linalg.own_kernels": 0, "linalg.block_per_matrix": 0}
    with forced(library if request.param == "cusolver" else {}):
        yield device


def check_all(family, dtype, shape, device):
    values = spectrum(family, min(shape), dtype)
    a = with_spectrum(values, shape, dtype)
    tensor = gt.asarray(a, device=device)
    assert_svd(linalg.svd(tensor, full_matrices=False), a)
    assert_close(linalg.svdvals(tensor), np.sort(values)[::-1], tolerance(a))
    assert_qr(linalg.qr(tensor), a)
    assert np.array_equal(tensor.numpy(), a)

    signed = values * (-1) ** np.arange(len(values))
    hermitian = hermitian_with(signed, dtype)
    tensor = gt.asarray(hermitian, device=device)
    assert_eigh(linalg.eigh(tensor), hermitian)
    assert_close(linalg.eigvalsh(tensor), np.sort(signed), tolerance(a))
    assert np.array_equal(tensor.numpy(), hermitian)


@pytest.mark.parametrize(("family", "dtype", "shape"), HARD_CASES)
def test_hard_matrices(route, family, dtype, shape):
    check_all(family, dtype, shape, route)


@pytest.mark.real_gpu
@pytest.mark.parametrize("own_kernels", [1, 0])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("family", FAMILIES)
def test_larger_hard_matrices(gpu, family, dtype, own_kernels):
    with forced({"linalg.own_kernels": own_kernels}):
        for shape in (33, 33), (150, 150), (1458, 81), (40, 2500):
            check_all(family, dtype, shape, gpu)


@pytest.mark.real_gpu
@pytest.mark.parametrize("family", ["graded", "half rank"])
def test_beyond_our_kernels(gpu, family):
    check_all(family, "float64", (1030, 1030), gpu)


def test_small_singular_values_are_not_squared(route):
    values = np.array([1, 1e-7, 1e-14])
    found = linalg.svdvals(gt.asarray(with_spectrum(values), device=route))
    np.testing.assert_allclose(found.numpy(), values, rtol=0, atol=2e-15)


def test_each_matrix_of_a_batch_has_its_own_scale(route):
    a = gaussian((3, 4, 4)) * np.array([1e200, 1, 1e-200])[:, None, None]
    hermitian = a + a.mT
    tensor = gt.asarray(hermitian, device=route)
    checks = (linalg.svd, assert_svd), (linalg.qr, assert_qr), (linalg.eigh, assert_eigh)
    for function, check in checks:
        factors = function(tensor)
        for index in range(3):
            check([factor[index] for factor in factors], hermitian[index])


@pytest.mark.parametrize(
    "view",
    [
        lambda xp, a: a,
        lambda xp, a: xp.transpose(a, (1, 0, 3, 2)),
        lambda xp, a: a[::-1, 1:, ::-2, 1:],
        lambda xp, a: xp.broadcast_to(a[0, 0], (2, 5, 4)),
        lambda xp, a: a.imag[0],
    ],
    ids=["contiguous", "permuted", "reversed", "broadcast", "imaginary parts"],
)
def test_batches_in_any_layout(route, view):
    a = gaussian((2, 2, 5, 4), "complex128")
    tensor, a = view(gt, gt.asarray(a, device=route)), view(np, a)
    assert_svd(linalg.svd(tensor, full_matrices=False), a)
    assert_qr(linalg.qr(tensor), a)


@pytest.mark.parametrize("shape", [(5, 3), (2, 3, 5), (1, 1), (3, 0), (0, 3), (0, 0), (0, 3, 2)])
def test_full_factors_and_shapes(route, shape):
    a = gaussian(shape, "complex128")
    tensor = gt.asarray(a, device=route)
    for full in True, False:
        found = linalg.svd(tensor, full)
        assert [t.shape for t in found] == [t.shape for t in np.linalg.svd(a, full)]
        assert_svd(found, a)
    assert_close(linalg.svd(tensor, compute_uv=False), np.linalg.svdvals(a), 1e-13)
    for mode in "reduced", "complete":
        found = linalg.qr(tensor, mode)
        assert [t.shape for t in found] == [t.shape for t in np.linalg.qr(a, mode)]
        assert_qr(found, a)
    assert_close(abs(linalg.qr(tensor, "r")), abs(np.linalg.qr(a, "r")), 1e-13)


def test_complete_factors_of_a_very_tall_matrix(route):
    a = gaussian((130, 2), "complex64")
    assert_qr(linalg.qr(gt.asarray(a, device=route), "complete", nonnegative=True), a)
    assert_svd(linalg.svd(gt.asarray(a.T, device=route)), a.T)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (2, 0, 0)])
def test_empty_square_matrices(device, shape):
    a = gt.zeros(shape, device=device)
    for function in linalg.eigh, linalg.eig:
        assert [t.shape for t in function(a)] == [shape[:-1], shape]
    assert linalg.cholesky(a).shape == shape


@pytest.mark.parametrize("mode", ["reduced", "complete"])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_nonnegative_diagonal_with_a_zero_column(route, dtype, mode):
    a = gaussian((2, 6, 4), dtype)
    a[0, :, 1] = 0
    q, r = linalg.qr(gt.asarray(a, device=route), mode, nonnegative=True)
    assert_qr((q, r), a)
    diagonal = r.numpy().diagonal(0, 1, 2)
    assert np.all(diagonal.real >= 0)
    assert not diagonal.imag.any()
    alone = linalg.qr(gt.asarray(a, device=route), "r", nonnegative=True)
    assert_close(alone[1], r[1, :4], tolerance(a))


def test_qr_splits_a_tensor(device):
    a = gaussian((2, 3, 4, 2))
    q, r = linalg.qr(gt.asarray(a, device=device), left_axes=(2, 0))
    assert (q.shape, r.shape) == ((4, 2, 6), (6, 3, 2))
    assert_close(np.einsum("cak,kbd->abcd", q.numpy(), r.numpy()), a, 1e-13)
    assert linalg.qr(gt.asarray(a, device=device), "r", left_axes=(2, 0)).shape == r.shape


@pytest.mark.parametrize("triangle", ["L", "U"])
def test_only_one_triangle_is_read(route, triangle):
    a = hermitian_with(np.arange(1.0, 6), "complex128")
    unread = np.triu(np.ones((5, 5), bool), 1)
    half = gt.asarray(np.where(unread if triangle == "L" else unread.T, np.nan, a), device=route)
    assert_eigh(linalg.eigh(half, triangle), a)
    upper = triangle == "U"
    assert_close(linalg.cholesky(half, upper=upper), np.linalg.cholesky(a, upper=upper), 1e-13)
    if not upper:
        assert_svd(linalg.svd(half, hermitian=True), a)


@pytest.mark.parametrize("host_order", [0, 6])
@pytest.mark.parametrize("scale", [1, 1e20, 0])
@pytest.mark.parametrize("dtype", DTYPES)
def test_eig(device, dtype, scale, host_order, monkeypatch):
    monkeypatch.setattr(_drivers, "LARGEST_HOST_EIG_ORDER", host_order)
    a = gaussian((2, 6, 6), dtype) * scale
    tensor = gt.asarray(a, device=device)
    values, vectors = linalg.eig(tensor)
    assert values.dtype == vectors.dtype == np.promote_types(dtype, "complex64")
    assert values.device == vectors.device == tensor.device
    values, vectors = widened(values), widened(vectors)
    assert_close(a @ vectors, vectors * values[:, None], tolerance(a))
    assert_orthonormal(vectors.mT[..., None], tolerance(a))
    for found in values, widened(linalg.eigvals(tensor)):
        distances = abs(found[:, None] - np.linalg.eigvals(widened(a))[..., None])
        assert distances.min(-1).max() <= 10 * tolerance(a) * scale


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(1, 1), (3, 5, 5), (35, 35)])
def test_cholesky(route, dtype, shape):
    root = gaussian(shape, dtype)
    a = root @ adjoint(root) + shape[-1] * np.eye(shape[-1], dtype=dtype)
    found = linalg.cholesky(gt.asarray(a, device=route))
    assert found.dtype == dtype
    assert_close(found, np.linalg.cholesky(a), tolerance(a))


@pytest.mark.parametrize("last", [0.0, -1.0])
def test_cholesky_needs_a_positive_definite_matrix(route, last):
    a = gt.asarray([np.eye(3), np.diag([1, 1, last]), np.eye(3)], device=route)
    with pytest.raises(linalg.LinAlgError, match="cholesky: the matrix is not positive definite"):
        linalg.cholesky(a)


FUNCTIONS = [
    "svd",
    "svdvals",
    "svd_truncated",
    "qr",
    "eigh",
    "eigvalsh",
    "eig",
    "cholesky",
    "inv",
    "pinv",
    "det",
    "expm",
]


@pytest.mark.parametrize("bad", [np.nan, -np.inf, complex(0, np.inf)])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_nonfinite_input_raises(route, name, bad):
    a = np.array([np.eye(3), np.eye(3)], type(bad))
    a[1, 2, 1] = bad
    with pytest.raises(np.linalg.LinAlgError, match=f"{name}: the input holds NaN or infinity"):
        getattr(linalg, name)(gt.asarray(a, device=route))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_operands_are_checked_and_promoted(device, name):
    function = getattr(linalg, name)
    with pytest.raises(linalg.LinAlgError, match=rf"{name}: .* two axes, got shape \(3,\)"):
        function(gt.ones(3, device=device))
    with pytest.raises(TypeError, match=f"{name}: float16"):
        function(gt.ones((2, 2), dtype="float16", device=device))
    whole = gt.asarray([[2, 1], [1, 3]], dtype="int8", device=device)
    found, expected = function(whole), function(whole.astype("float64"))
    if not isinstance(found, tuple):
        found, expected = [found], [expected]
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours.numpy(), theirs.numpy(), strict=True)


def test_bad_options(device):
    a = gt.ones((2, 3), device=device)
    with pytest.raises(linalg.LinAlgError, match=r"eigh: needs square .* \(2, 3\)"):
        linalg.eigh(a)
    with pytest.raises(ValueError, match=r"eigh: UPLO .* 'X'"):
        linalg.eigh(a @ a.T, "X")
    with pytest.raises(ValueError, match=r"qr: mode .* 'raw'"):
        linalg.qr(a, "raw")
    with pytest.raises(np.exceptions.AxisError, match="qr"):
        linalg.qr(a, left_axes=(2,))
    with pytest.raises(ValueError, match="repeat"):
        linalg.qr(a, left_axes=(0, -2))


def test_threads_share_a_device(route):
    def factorise(seed):
        a = gaussian((5, 5), seed=seed)
        assert_svd(linalg.svd(gt.asarray(a, device=route)), a)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(factorise, range(8)))


@pytest.mark.parametrize("shape", [(10**6, 0), (0, 10**6, 2)])
def test_qr_of_nothing_needs_no_square_of_its_height(device, shape):
    q, r = linalg.qr(gt.zeros(shape, device=device))
    assert (q.shape, r.shape) == (shape, (*shape[:-2], shape[-1], shape[-1]))
