"""Linear systems, determinants, least squares, norms and matrix functions."""

import itertools

import numpy as np
import pytest
import scipy.linalg

import gputensor as gt
from gputensor import linalg
from gputensor._cuda.tuning import forced
from tests.matrices import DTYPES, assert_close, gaussian, tolerance, widened, with_spectrum

ELIMINATION_CHOICES = ["linalg.block_per_matrix", "linalg.warp_per_side"]


@pytest.fixture(params=["cpu", "kernels", "cusolver"])
def route(request):
    """A device, set to take one of its routes."""
    device = "cpu" if request.param == "cpu" else request.getfixturevalue("gpu")
    with forced(dict.fromkeys(ELIMINATION_CHOICES, request.param == "kernels")):
        yield device


def on(device, *arrays):
    return [gt.asarray(array, device=device) for array in arrays]


def check_elimination(device, a):
    b = gaussian((*a.shape[:-1], 2), a.dtype, seed=1)
    limit = tolerance(a) * np.linalg.cond(a).max()
    matrices, sides = on(device, a, b)
    x = linalg.solve(matrices, sides)
    assert x.dtype == a.dtype
    assert_close(x, np.linalg.solve(widened(a), b), limit)
    for found, expected in zip(linalg.slogdet(matrices), np.linalg.slogdet(a), strict=True):
        assert found.dtype == expected.dtype
        np.testing.assert_allclose(found.numpy(), expected, rtol=limit, atol=limit)
    assert np.array_equal(matrices.numpy(), a)
    assert np.array_equal(sides.numpy(), b)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(1, 1), (2, 2, 4, 4), (35, 35)])
def test_elimination(route, dtype, shape):
    check_elimination(route, gaussian(shape, dtype))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("order", [32, 33, 64, 101])
def test_triangular_systems_of_several_warps_of_rows(gpu, dtype, order):
    a, x = np.triu(gaussian((2, order, order), dtype)), gaussian((2, order, 3), dtype)
    a += order * np.eye(order, dtype=dtype)
    assert_close(linalg.solve_triangular(*on(gpu, a, a @ x)), x, tolerance(a))
    assert_close(linalg.solve_triangular(*on(gpu, a[0], a[0] @ x[0])), x[0], tolerance(a))


@pytest.mark.real_gpu
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("shape", [(70_000, 2, 2), (20, 300, 300), (70, 520, 520), (600, 600)])
def test_large_elimination(gpu, dtype, shape):
    a = gaussian(shape, dtype) + 4 * shape[-1] ** 0.5 * np.eye(shape[-1], dtype=dtype)[::-1]
    matrices = gt.asarray(a, device=gpu)
    assert_close(linalg.inv(matrices) @ matrices, 0 * a + np.eye(shape[-1]), tolerance(a))
    positive = matrices @ matrices.mT.conj()
    root = linalg.cholesky(positive)
    assert_close(root @ root.mT.conj(), positive, tolerance(a))
    assert_close(root @ linalg.solve_triangular(root, matrices, lower=True), a, tolerance(a))


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_elimination_at_extreme_scales(route, scale):
    check_elimination(route, gaussian((4, 4), "complex128") * scale)


@pytest.mark.parametrize("dtype", DTYPES)
def test_inverse_and_determinant(route, dtype):
    a = gaussian((3, 4, 4), dtype)
    a[0] = np.eye(4)[[1, 2, 3, 0]]
    (tensor,) = on(route, a)
    assert_close(linalg.inv(tensor.mT), np.linalg.inv(a.mT), 30 * tolerance(a))
    assert_close(linalg.det(tensor), np.linalg.det(a), tolerance(a))
    assert linalg.det(tensor[0]).dtype == dtype
    assert linalg.det(tensor[0]).item() == -1


def test_singular_matrices(route):
    (a,) = on(route, [np.eye(2), [[1, 2], [2, 4]]])
    with pytest.raises(linalg.LinAlgError, match="inv: the matrix is singular"):
        linalg.inv(a)
    with pytest.raises(linalg.LinAlgError, match="solve: the matrix is singular"):
        linalg.solve(a, [1, 1])
    with pytest.raises(linalg.LinAlgError, match="solve_triangular: the matrix is singular"):
        linalg.solve_triangular(a - 1, [1, 1])
    assert linalg.det(a).tolist() == [1, 0]
    assert [part.tolist() for part in linalg.slogdet(a)] == [[1, 0], [0, -np.inf]]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((3, 3), (3,)),
        ((2, 3, 3), (3,)),
        ((2, 1, 3, 3), (2, 3, 1)),
        ((0, 0), (0,)),
        ((3, 3), (3, 0)),
    ],
)
def test_solve_broadcasts_and_promotes(device, first, second):
    a, b = gaussian(first, "float32"), gaussian(second, "complex128", seed=1)
    x = linalg.solve(gt.asarray(a, device=device), b)
    assert x.dtype == "complex128"
    assert_close(x, np.linalg.solve(a, b), 1e-12)


def test_determinant_of_no_rows_is_one(device):
    assert linalg.det(gt.zeros((2, 0, 0), device=device)).tolist() == [1, 1]


def test_bad_systems(device):
    a = gt.eye(3, device=device)
    with pytest.raises(ValueError, match=r"solve: .* \(3, 3\) .* \(2,\)"):
        linalg.solve(a, [1, 2])
    with pytest.raises(ValueError, match="do not broadcast"):
        linalg.solve(gt.stack([a, a]), np.ones((3, 3, 1)))
    with pytest.raises(ValueError, match=r"trans .* 3"):
        linalg.solve_triangular(a, a, 3)
    with pytest.raises(linalg.LinAlgError, match=r"lstsq: .* \(2,\)"):
        linalg.lstsq(a, [1, 2])
    for function in linalg.solve, linalg.solve_triangular, linalg.lstsq:
        with pytest.raises(linalg.LinAlgError, match="NaN"):
            function(a, [1, np.nan, 1])


@pytest.mark.parametrize(("trans", "lower", "unit"), list(itertools.product("NTC", [0, 1], [0, 1])))
def test_solve_triangular(route, trans, lower, unit):
    a, b = gaussian((2, 5, 5), "complex128"), gaussian((5, 3), seed=1)
    read = np.tri(5, k=-unit, dtype=bool)
    expected = [scipy.linalg.solve_triangular(matrix, b, trans, lower, unit) for matrix in a]
    operands = on(route, np.where(read if lower else read.T, a, np.nan), b)
    assert_close(linalg.solve_triangular(*operands, trans, lower, unit), expected, 1e-12)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize(("shape", "rank"), [((6, 3), 3), ((6, 3), 2), ((3, 5), 3), ((4, 0), 0)])
def test_least_squares(device, dtype, shape, rank):
    a = with_spectrum(np.arange(rank, 0, -1.0), shape, dtype)
    (tensor,) = on(device, a)
    assert linalg.matrix_rank(tensor).item() == rank
    assert_close(linalg.pinv(tensor, rtol=None), np.linalg.pinv(a, rtol=None), 5 * tolerance(a))
    for b in gaussian(shape[0], dtype), gaussian((shape[0], 2), dtype):
        results = zip(linalg.lstsq(tensor, b, 1e-5), np.linalg.lstsq(a, b, 1e-5), strict=True)
        for found, expected in results:
            assert found.dtype == expected.dtype
            assert_close(found, expected, 5 * tolerance(a))


def test_tolerances_and_batches(device):
    a = np.array([np.diag([4, 0.1, 1e-3]), np.diag([-2, 1, 0])])
    (tensor,) = on(device, a)
    for options in {}, {"tol": 0.5}, {"rtol": [0.01, 0.6]}, {"hermitian": True}:
        expected = np.linalg.matrix_rank(a, **options)
        assert linalg.matrix_rank(tensor, **options).tolist() == expected.tolist()
    assert [linalg.matrix_rank(row).item() for row in tensor[1]] == [1, 1, 0]
    assert_close(linalg.pinv(tensor, [0.01, 0.6]), np.linalg.pinv(a, [0.01, 0.6]), 1e-12)
    assert_close(linalg.lstsq(tensor, [1, 1, 1])[0], [[0.25, 10, 1e3], [-0.5, 1, 0]], 1e-11)
    with pytest.raises(ValueError, match="not both"):
        linalg.matrix_rank(tensor, 1, rtol=1)
    with pytest.raises(ValueError, match="not both"):
        linalg.pinv(tensor, 1, rtol=1)


VECTOR_ORDERS = [None, 0, 1, 2, 3, 0.5, -1, -2.5, np.inf, -np.inf]
MATRIX_ORDERS = [None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]


@pytest.mark.parametrize("dtype", ["int32", "float32", "complex128"])
@pytest.mark.parametrize(
    ("order", "axis"),
    [(order, 1) for order in VECTOR_ORDERS] + [(order, (2, 0)) for order in MATRIX_ORDERS],
)
def test_norms(device, dtype, order, axis):
    a = gaussian((3, 2, 4), dtype) * 2 + 1
    (tensor,) = on(device, a)
    if axis == 1:
        name, options = "vector_norm", {"axis": (0, 2), "ord": 2 if order is None else order}
    else:
        name, options = "matrix_norm", {"ord": order}
    for keepdims in True, False:
        for function, arguments in ("norm", {"ord": order, "axis": axis}), (name, options):
            found = getattr(linalg, function)(tensor, keepdims=keepdims, **arguments)
            expected = getattr(np.linalg, function)(a, keepdims=keepdims, **arguments)
            assert found.dtype == expected.dtype
            assert_close(found, expected, 100 * np.finfo(found.dtype).eps)


@pytest.mark.parametrize("scale", [1e200, 1e-200])
@pytest.mark.parametrize("order", [None, 3, -2])
def test_norms_stay_in_range(device, order, scale):
    found = linalg.norm(gt.asarray([3 * scale, 4 * scale], device=device), order)
    assert_close(found, np.linalg.norm([3, 4], order) * scale, 1e-14)


def test_norms_of_special_values(device):
    rows = gt.asarray([[0, 0], [0, 1], [np.inf, 1], [np.nan, 1]], device=device)
    np.testing.assert_array_equal(linalg.norm(rows, 3, 1).numpy(), [0, 1, np.inf, np.nan])
    np.testing.assert_array_equal(linalg.norm(rows, -1, 1).numpy(), [0, 0, 1, np.nan])
    for order in 1, 2, np.inf:
        assert linalg.norm(gt.zeros(0, device=device), order).item() == 0
        assert linalg.norm(gt.zeros((2, 0), device=device), order).item() == 0


def test_bad_norms(device):
    a = gt.ones((2, 2, 2), device=device)
    with pytest.raises(ValueError, match="norm: needs one axis or two"):
        linalg.norm(a, 1)
    with pytest.raises(ValueError, match="'fro' is not an order for vectors"):
        linalg.norm(a, "fro", 0)
    with pytest.raises(ValueError, match="3 is not an order for matrices"):
        linalg.matrix_norm(a, ord=3)
    with pytest.raises(ValueError, match="repeat"):
        linalg.norm(a, axis=(0, -3))


@pytest.mark.parametrize("exponent", [0, 1, 2, 5, 12, -1, -3])
def test_matrix_power(device, exponent):
    a = np.array([[[1, 1], [1, 0]], [[2, 0], [1, 1]]])
    (tensor,) = on(device, a)
    found, expected = linalg.matrix_power(tensor, exponent), np.linalg.matrix_power(a, exponent)
    assert found.dtype == expected.dtype
    assert not gt.shares_memory(found, tensor)
    assert_close(found, expected, 1e-14)


@pytest.mark.parametrize("dtype", DTYPES)
def test_expm_scales_each_matrix_of_a_batch(device, dtype):
    a = (gaussian((4, 5, 5), dtype).T * [0, 0.01, 1, 8]).T.astype(dtype)
    found = linalg.expm(gt.asarray(a, device=device))
    assert found.dtype == dtype
    for index, matrix in enumerate(a):
        assert_close(found[index], scipy.linalg.expm(widened(matrix)), tolerance(a))


@pytest.mark.parametrize(
    ("a", "expected"),
    [
        ([[0, 3], [0, 0]], [[1, 3], [0, 1]]),
        ([[2, 1], [0, 2]], np.exp(2) * np.array([[1, 1], [0, 1]])),
        ([[1, 1e8], [0, -1]], [[np.e, 1e8 * np.sinh(1)], [0, 1 / np.e]]),
        ([[-30.0]], [[np.exp(-30)]]),
        ([[-1e100]], [[0]]),
        ([[0, 50j], [50j, 0]], np.cos(50) * np.eye(2) + 1j * np.sin(50) * np.eye(2)[::-1]),
    ],
)
def test_expm_of_hard_matrices(device, a, expected):
    np.testing.assert_allclose(linalg.expm(gt.asarray(a, device=device)).numpy(), expected, 2e-13)


def test_batches_of_high_rank_broadcast(device):
    a = 2 * gt.eye(2, device=device).reshape((1,) * 60 + (2, 2))
    x = linalg.solve(a, gt.ones((3, 2, 1), device=device))
    assert x.shape == (1,) * 59 + (3, 2, 1)
    assert x.reshape(-1).tolist() == [0.5] * 6


def test_a_negative_power_of_a_singular_matrix(device):
    with pytest.raises(linalg.LinAlgError, match="matrix_power: the matrix is singular"):
        linalg.matrix_power(gt.zeros((2, 2), device=device), -2)


@pytest.mark.parametrize("order", [None, 1, 2, np.inf])
@pytest.mark.parametrize("axis", [None, 0])
def test_norms_of_integers_do_not_wrap(device, order, axis):
    array = np.array([[-128, 127], [-128, 3]], np.int8)
    result = linalg.norm(gt.asarray(array, device=device), order, axis)
    assert result.dtype == np.float64
    np.testing.assert_allclose(result.numpy(), np.linalg.norm(array, order, axis))
