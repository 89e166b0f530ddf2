"""Our own SVD, eigh and QR kernels, with no library to fall back on."""

import numpy as np
import pytest
from numpy.linalg import LinAlgError

import gputensor as gt
from gputensor._cuda.tuning import forced
from gputensor._ops import factor
from tests import emulator, grid, matrices
from tests.matrices import DTYPES, FAMILIES, adjoint, gaussian

pytestmark = pytest.mark.usefixtures("gpu")

METHODS = ["svd", "eigh", "qr"]
DOUBLES = ["float64", "complex128"]
CHECKS = {"svd": matrices.assert_svd, "eigh": matrices.assert_eigh, "qr": matrices.assert_qr}


def factorise(method, a, *, lower=True, nonnegative=False):
    """None if the kernels decline the matrix or time out."""
    a = gt.asarray(a)
    if method == "svd":
        return factor.svd(method, a, factor.DIRECT_DRIVER)
    if method == "eigh":
        return factor.eigh(method, a, factor.DIRECT_DRIVER, lower)
    return factor.qr(method, a, factor.DIRECT_DRIVER, "reduced", nonnegative)


def without_vectors(method, a):
    a = gt.asarray(a)
    if method == "svd":
        return factor.svdvals(method, a)
    if method == "eigh":
        return factor.eigh(method, a, factor.DIRECT_DRIVER, True, False)[0]
    return factor.qr(method, a, factor.DIRECT_DRIVER, "r")[1]


def check(method, a):
    factors = factorise(method, a)
    assert factors is not None
    CHECKS[method](factors, a)
    return factors


def example(method, shape, dtype, family="gaussian"):
    """For eigh, a square matrix with as many rows, and with eigenvalues of both signs."""
    if method != "eigh":
        return matrices.with_spectrum(matrices.spectrum(family, min(shape), dtype), shape, dtype)
    signs = (-1) ** (np.arange(shape[0]) // 2)
    return matrices.hermitian_with(signs * matrices.spectrum(family, shape[0], dtype), dtype)


def random_batch(method, shape, dtype):
    a = gaussian(shape, dtype)
    return a + adjoint(a) if method == "eigh" else a


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("method", METHODS)
def test_hard_matrices(method, dtype):
    for family in FAMILIES:
        for shape in (1, 1), (2, 3), (9, 7), (17, 32), (32, 25), (41, 35):
            check(method, example(method, shape, dtype, family))


@pytest.mark.parametrize("method", METHODS)
def test_every_small_order(method):
    for order in range(1, 36):
        check(method, random_batch(method, (order, order), DOUBLES[order % 2]))


@pytest.mark.parametrize("order", [6, 37])
@pytest.mark.parametrize("method", METHODS)
def test_exact_ties_and_zeros(method, order):
    path = np.eye(order, k=1) + np.eye(order, k=-1)
    wilkinson = path + np.diag(abs(np.arange(order) - order // 2))
    blocks = np.kron(np.eye(order), [[2.0, 1], [1, 2]])[:order, :order]
    for a in np.eye(order), np.eye(order)[::-1], np.ones((order, order)), path, wilkinson, blocks:
        check(method, a)


def test_equal_values_stay_equal():
    for method in "svd", "eigh":
        np.testing.assert_allclose(without_vectors(method, np.eye(70)).numpy(), 1, rtol=1e-15)
        assert not without_vectors(method, np.zeros((40, 40))).numpy().any()


@pytest.mark.parametrize("scale", [1e-308, 1e306])
@pytest.mark.parametrize("method", METHODS)
def test_the_ends_of_the_range(method, scale):
    check(method, random_batch(method, (8, 8), "complex128") * scale)


@pytest.mark.parametrize("rows", [64, 128, 256, 512, 1024])
@pytest.mark.parametrize("dtype", DOUBLES)
@pytest.mark.parametrize("method", METHODS)
def test_every_tile_shape(method, dtype, rows):
    with forced({"factor.least_rows": rows}):
        check(method, random_batch(method, (2, 27, 27), dtype))


@pytest.mark.parametrize("shape", [(300, 20), (5, 600), (1024, 11), (70, 130)], ids=str)
@pytest.mark.parametrize("dtype", DOUBLES)
@pytest.mark.parametrize("method", ["svd", "qr"])
def test_tall_and_wide(method, dtype, shape):
    check(method, gaussian(shape, dtype))


@pytest.mark.parametrize(
    ("method", "shape", "dtype"),
    [
        ("svd", (2, 140, 131), "float64"),
        ("svd", (260, 170), "complex64"),
        ("eigh", (2, 131, 131), "complex128"),
        ("eigh", (258, 258), "float32"),
        ("svd", (100, 90), "complex128"),
        ("eigh", (65, 65), "float64"),
    ],
)
def test_handing_over_to_smaller_tiles(method, shape, dtype):
    check(method, random_batch(method, shape, dtype))


@pytest.mark.parametrize(
    ("method", "shape", "dtype", "residents"),
    [
        ("svd", (2, 65, 65), "float32", 9),
        ("svd", (99, 99), "complex128", 3),
        ("eigh", (74, 74), "complex64", 0),
        ("eigh", (131, 131), "float64", 5),
    ],
)
def test_streaming(method, shape, dtype, residents):
    a = random_batch(method, shape, dtype)
    with forced({"factor.most_rows": 64, "factor.residents": residents}):
        check(method, a)


def test_streaming_leaves_vectors_out_and_reports_failure():
    a = example("eigh", (67, 67), "complex128", "half rank") * 1e200
    values = np.linalg.eigvalsh(a)
    with forced({"factor.most_rows": 64}):
        matrices.assert_close(without_vectors("eigh", a), values, 1e-13)
        u, s, vh, _ = gt.linalg.svd_truncated(gt.asarray(a), 35)
        matrices.assert_close((u * s) @ vh, a, 1e-13)
        with forced({"factor.patience": 0}):
            assert factorise("svd", a) is None
        a[-1, 3] = np.inf
        with pytest.raises(LinAlgError):
            without_vectors("eigh", a)


@pytest.mark.parametrize(
    ("method", "dtype", "layout", "order"), grid.pairwise(METHODS, DTYPES, grid.LAYOUTS, [5, 34])
)
def test_layouts(method, dtype, layout, order):
    tensor, array = grid.make((2, order, order), dtype, layout, "cuda")
    expected = array
    if method == "eigh":
        below = np.tril(array, -1)
        expected = below + adjoint(below) + np.eye(order, dtype=dtype) * array.real
    CHECKS[method](factorise(method, tensor), expected)
    grid.assert_same(tensor, array)


@pytest.mark.parametrize("order", [7, 34, 70])
@pytest.mark.parametrize("method", METHODS)
def test_a_matrix_gives_the_same_bits_in_any_batch(method, order):
    batch = random_batch(method, (3, order, order), "float64") * [[[1e-100]], [[1]], [[1e100]]]
    whole = factorise(method, batch)
    with forced({"factor.scratch_bytes": 1}):
        in_parts = factorise(method, batch)
    alone = check(method, batch[0])
    for together, parted, single in zip(whole, in_parts, alone, strict=True):
        grid.assert_same(parted, together.numpy())
        grid.assert_same(single, together.numpy()[0])


@pytest.mark.parametrize("order", [1, 2, 20, 43, 72])
@pytest.mark.parametrize("method", METHODS)
def test_leaving_the_vectors_out_changes_nothing_else(method, order):
    a = random_batch(method, (order, order), "complex128")
    expected = check(method, a)[0 if method == "eigh" else 1]
    grid.assert_same(without_vectors(method, a), expected.numpy())


@pytest.mark.parametrize("shape", [(20, 30), (50, 40)], ids=str)
def test_only_the_leading_vectors(shape):
    a = gaussian(shape, "complex128")
    u, s, vh = (each.numpy() for each in check("svd", a))
    kept = gt.linalg.svd_truncated(gt.asarray(a), 11)
    for found, expected in zip(kept, (u[:, :11], s[:11], vh[:11]), strict=False):
        grid.assert_same(found, expected)


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("order", [6, 35])
def test_eigh_reads_one_triangle(order, lower):
    a = random_batch("eigh", (order, order), "complex128")
    read = np.tri(order, dtype=bool) if lower else np.tri(order, dtype=bool).T
    spoilt = np.where(read, a + 1j * np.eye(order), np.nan)
    matrices.assert_eigh(factorise("eigh", spoilt, lower=lower), a)


@pytest.mark.parametrize("shape", [(6, 6), (9, 4), (4, 9), (70, 70)], ids=str)
def test_real_qr_has_the_signs_of_numpy(shape):
    for a in gaussian(shape), np.triu(gaussian(shape)):
        for found, expected in zip(check("qr", a), np.linalg.qr(a), strict=True):
            matrices.assert_close(found, expected, 1e-12)


@pytest.mark.parametrize("dtype", DOUBLES)
@pytest.mark.parametrize("nonnegative", [True, False])
def test_the_diagonal_of_r(nonnegative, dtype):
    a = gaussian((40, 12), dtype)
    a[:, [0, 5]] = 0
    factors = factorise("qr", a, nonnegative=nonnegative)
    matrices.assert_qr(factors, a)
    diagonal = np.diagonal(factors[1].numpy())
    assert not diagonal.imag.any()
    assert np.all(diagonal.real >= 0) == nonnegative


def test_qr_is_accurate_in_each_column():
    scales = np.logspace(-250, 250, 10)
    a = gaussian((12, 10))
    q, r = (each.numpy() for each in check("qr", a * scales))
    matrices.assert_close(q @ (r / scales), a, 1e-14)


@pytest.mark.parametrize(
    ("shape", "dtype", "slice_rows"),
    [
        ((1100, 20), "float64", 2048),
        ((1100, 9), "complex64", 1024),
        ((65, 32), "float32", 64),
        ((333, 1), "float64", 64),
        ((700, 31), "complex128", 64),
    ],
)
def test_qr_of_very_tall_matrices(shape, dtype, slice_rows):
    a = example("qr", shape, dtype, "half rank")
    with forced({"factor.slice_rows": slice_rows}):
        grid.assert_same(without_vectors("qr", a), check("qr", a)[1].numpy())


def in_blocks():
    return forced({"factor.slice_rows": 0, "factor.blocked_order": 1})


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((270, 261), "float32"),
        ((2, 7, 30), "complex128"),
        ((2100, 5), "complex64"),
        ((3100, 6), "float64"),
    ],
)
def test_qr_in_blocks_of_reflectors(shape, dtype):
    with in_blocks():
        check("qr", gaussian(shape, dtype))


def test_qr_in_blocks_keeps_the_conventions():
    scales = np.logspace(-250, 250, 9)
    a = gaussian((12, 9))
    with in_blocks():
        for matrix in a, np.triu(a), 0 * a:
            q, r = (each.numpy() for each in factorise("qr", matrix * scales))
            for found, expected in zip((q, r / scales), np.linalg.qr(matrix), strict=True):
                matrices.assert_close(found, expected, 1e-13)
        for part in factorise("qr", np.eye(9), nonnegative=True):
            assert not (part.numpy() - np.diag(np.diag(part.numpy()))).any()
        assert (factorise("qr", a, nonnegative=True)[1].diagonal() > 0).all()
        matrices.assert_close(without_vectors("qr", a), np.linalg.qr(a, "r"), 1e-13)
        with forced({"factor.patience": 0}):
            assert factorise("qr", a) is None
        with pytest.raises(LinAlgError):
            factorise("qr", np.where(a > 1, np.inf, a))


@pytest.mark.parametrize("bad", [np.nan, np.inf, complex(0, np.nan)])
@pytest.mark.parametrize("order", [5, 67])
@pytest.mark.parametrize("method", METHODS)
def test_non_finite_input_is_reported(method, order, bad):
    a = np.ones((2, order, order), np.result_type(bad))
    a[1, -1, -2] = bad
    with pytest.raises(LinAlgError):
        factorise(method, a)


@pytest.mark.parametrize("order", [70, 130])
@pytest.mark.parametrize("method", METHODS)
def test_a_wait_that_times_out_is_reported(method, order):
    a = random_batch(method, (order, order), "float64")
    with forced({"factor.patience": 0}):
        assert factorise(method, a) is None


def test_a_time_out_in_a_slice_is_not_taken_for_bad_input():
    with forced({"factor.patience": 0, "factor.slice_rows": 128}):
        assert factorise("qr", gaussian((300, 40))) is None


@pytest.mark.parametrize(
    ("method", "shape"),
    [
        ("svd", (1025, 2)),
        ("svd", (2, 1025)),
        ("svd", (1025, 1026)),
        ("qr", (2, 2049, 2)),
        ("qr", (2, 1 << 17)),
        ("qr", (8200, 520)),
    ],
)
def test_sizes_out_of_reach_are_declined(method, shape):
    assert factorise(method, np.ones(shape)) is None


@pytest.mark.emulator
def test_small_matrices_take_one_launch_for_the_batch():
    batch = gt.asarray(gaussian((9, 8, 8)))
    before = emulator.launched()
    factorise("svd", batch)
    assert emulator.launched() - before == {"factor/small-float64-svd:small": 1}


@pytest.mark.emulator
def test_a_small_card_takes_what_fits_it(run_program):
    source = """
        from tests.test_factor_kernels import check, emulator, factorise, gaussian

        check("svd", gaussian((5, 40, 40)))
        large = gt.asarray(gaussian((200, 200)))
        before = emulator.launched()
        assert factorise("svd", large) is None
        assert emulator.launched() == before
    """
    result = run_program(source, GPUTENSOR_EMULATOR_SMS="1")
    assert result.returncode == 0, result.stderr


@pytest.mark.real_gpu
@pytest.mark.parametrize("shape", [(128, 128), (200, 256), (512, 512), (700, 530)], ids=str)
@pytest.mark.parametrize("dtype", DOUBLES)
@pytest.mark.parametrize("method", METHODS)
def test_large_hard_matrices(method, dtype, shape):
    for family in "rank 1", "half rank", "degenerate", "graded":
        check(method, example(method, shape, dtype, family))


@pytest.mark.real_gpu
@pytest.mark.parametrize("dtype", DOUBLES)
@pytest.mark.parametrize("method", METHODS)
def test_the_largest_matrices_give_the_same_bits_each_time(method, dtype):
    a = random_batch(method, (1024, 1024), dtype)
    for first, second in zip(check(method, a), factorise(method, a), strict=True):
        np.testing.assert_array_equal(first.numpy(), second.numpy())


def hard_on_device(method, order, dtype, family):
    """As `example`, but made on the GPU, where that takes milliseconds."""
    rng = gt.random.default_rng(0)
    parts = rng.standard_normal((2, 2, order, order))
    left, right = gt.linalg.qr(parts[0] + 1j * parts[1] if dtype == "complex128" else parts[0]).Q
    values = gt.asarray(matrices.spectrum(family, order, dtype))
    if method != "eigh":
        return (left * values) @ right
    a = (left * (values * (-1) ** (gt.arange(order) // 2))) @ left.H
    return (a + a.H) / 2


@pytest.mark.real_gpu
@pytest.mark.parametrize(
    ("order", "dtype"),
    [(1025, "float64"), (3100, "float64"), (1100, "complex128"), (2100, "complex128")],
)
@pytest.mark.parametrize("method", METHODS)
def test_streamed_hard_matrices(method, dtype, order):
    for family in FAMILIES:
        a = hard_on_device(method, order, dtype, family)
        factors = factorise(method, a)
        limit, norm = matrices.tolerance(a), gt.linalg.norm
        if method == "qr":
            q, r = factors
            assert norm(q @ gt.triu(r) - a) <= limit * norm(a)
            assert norm(q.H @ q - gt.eye(order)) <= limit
            continue
        u, s, vh = factors if method == "svd" else (factors[1], factors[0], factors[1].H)
        assert (gt.diff(s) * (1 if method == "eigh" else -1) >= 0).all()
        assert norm((u * s) @ vh - a) <= limit * norm(a)
        assert norm(u.H @ u - gt.eye(order)) <= limit
        assert norm(vh @ vh.H - gt.eye(order)) <= limit


@pytest.mark.real_gpu
@pytest.mark.parametrize("shape", [(1000, 32, 32), (300, 50, 50), (40, 130, 130)], ids=str)
@pytest.mark.parametrize("method", METHODS)
def test_batches_larger_than_the_card(method, shape):
    check(method, random_batch(method, shape, "float64"))


@pytest.mark.real_gpu
@pytest.mark.parametrize(
    "shape", [(2048, 1024), (300, 3000), (2500, 300), (5000, 300), (100_000, 16)], ids=str
)
def test_large_tall_qr(shape):
    check("qr", gaussian(shape))
