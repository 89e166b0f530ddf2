"""What reductions mean, on both devices."""

import functools
import itertools

import numpy as np
import pytest
from numpy.exceptions import AxisError

import gputensor as gt
from gputensor._ops.reductions import norm
from tests.grid import COMPLEX, DTYPES, FLOATS, LAYOUTS, SHAPES, assert_same, make, pairwise, widen
from tests.reduction_oracle import (
    OPERATIONS,
    assert_near,
    assert_reduces,
    assert_vdot,
    values,
)

SUBSETS = [axes for count in range(5) for axes in itertools.combinations(range(4), count)]

GRID = pairwise(DTYPES, LAYOUTS, [shape for shape in SHAPES if shape and 0 not in shape], range(4))


@pytest.mark.parametrize("operation", OPERATIONS)
def test_grid(device, operation):
    for dtype, layout, shape, k in GRID:
        tensor, array = make(shape, dtype, layout, device, 0, functools.partial(values, operation))
        axis = [None, 0, -1, len(shape) // 2][k]
        assert_reduces(operation, tensor, array, axis, keepdims=k == 2)


def test_vdot_grid(device):
    for dtype, first, second, shape in pairwise(DTYPES, LAYOUTS, LAYOUTS, SHAPES):
        x, a = make(shape, dtype, first, device)
        y, b = make(shape, dtype, second, device, seed=1)
        assert_vdot(x, y, a, b)


@pytest.mark.parametrize("operation", ["sum", "var", "max", "argmin", "count_nonzero"])
def test_every_set_of_axes_keeps_numpys_memory_order(device, operation):
    array = values(operation, (2, 3, 4, 5), "float32")
    tensor = gt.asarray(array, device=device).permute((2, 0, 3, 1))
    array = array.transpose(2, 0, 3, 1)
    for axis in range(4) if operation == "argmin" else SUBSETS:
        assert_reduces(operation, tensor, array, axis, keepdims=True)
        expected = getattr(np, operation)(array, axis)
        assert getattr(gt, operation)(tensor, axis).strides == expected.strides


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_0d_tensor(device, operation):
    array = np.array(-1.5)
    assert_reduces(operation, gt.asarray(array, device=device), array, None)


@pytest.mark.parametrize("operation", ["sum", "prod"])
@pytest.mark.parametrize("source", ["bool", "int8", "uint64", "float16", "float64", "complex64"])
def test_dtype_argument(device, operation, source):
    array = np.array([[1, 2, 1, 3], [0, 1, 7, 2], [1, 1, 1, 1]]).astype(source)
    tensor = gt.asarray(array, device=device)
    for dtype in DTYPES:
        if array.dtype.kind != "c" or np.dtype(dtype).kind in "cb":
            expected = getattr(np, operation)(array.astype(dtype), 1, dtype)
            assert_same(getattr(gt, operation)(tensor, 1, dtype), expected)


def test_floats_are_truncated_before_an_integer_sum(device):
    assert gt.sum(gt.asarray([0.9, 0.9, -2.5], device=device), dtype="int32").item() == -2


@pytest.mark.parametrize("operation", ["sum", "mean", "var"])
@pytest.mark.parametrize("source", ["float16", "float32"])
def test_a_wider_dtype_gives_a_more_precise_result(device, operation, source):
    array = values(operation, (500,), source) ** 3
    result = getattr(gt, operation)(gt.asarray(array, device=device), dtype="float64")
    expected = getattr(np, operation)(widen(array))
    assert_near(result, expected, np.float64, 10 * abs(expected))


def test_a_full_reduction_is_a_scalar(device):
    total = gt.ones(3, device=device).sum()
    kept = total
    total += 1
    assert (kept.item(), total.item()) == (3, 4)


@pytest.mark.parametrize("operation", ["sum", "prod", "mean", "var", "std", "trace"])
@pytest.mark.parametrize(
    ("dtype", "large"), [("float16", 6e4), ("float32", 3e38), ("int64", 2**62)]
)
def test_a_wider_out_widens_the_arithmetic(device, operation, dtype, large):
    array = np.array([[large, 1], [2, large]], dtype)
    out = gt.zeros((), "float64", device=device)
    getattr(gt, operation)(gt.asarray(array, device=device), out=out)
    assert out.item() == pytest.approx(getattr(np, operation)(array.astype(float)), rel=1e-14)


def test_out_may_overlap_the_input(device):
    array = np.arange(9.0).reshape(3, 3)
    tensor = gt.asarray(array, device=device)
    row = tensor[0]
    assert gt.sum(tensor, 1, out=row) is row
    assert_same(row, array.sum(1))


@pytest.mark.parametrize("operation", ["sum", "prod", "max", "min"])
def test_initial_and_where(device, operation):
    array, mask = np.array([[1, 5, -2], [4, 0, 3]], np.int8), np.array([True, False, True])
    tensor = gt.asarray(array, device=device)
    for options in ({"initial": 2}, {"initial": 2, "where": mask}, {"initial": 2, "where": False}):
        expected = getattr(np, operation)(array, 1, **options)
        assert_same(getattr(gt, operation)(tensor, 1, **options), expected)
    expected = getattr(np, operation)(array[:0], 0, initial=7)
    assert_same(getattr(gt, operation)(tensor[:0], 0, initial=7), expected)


@pytest.mark.parametrize("operation", ["sum", "any", "all", "mean", "var", "std"])
def test_where_hides_nan(device, operation):
    array = np.array([[1, np.nan, 3], [0, 4, np.inf]])
    mask = np.isfinite(array)
    result = getattr(gt, operation)(gt.asarray(array, device=device), 1, where=mask)
    assert_same(result, getattr(np, operation)(array, 1, where=mask))


@pytest.mark.parametrize("options", [{"ddof": 1}, {"correction": 1.5}, {"mean": 1, "ddof": 1}])
@pytest.mark.parametrize("operation", ["var", "std"])
def test_degrees_of_freedom_and_a_given_mean(device, operation, options):
    array = values("var", (4, 9), "complex128")
    expected = getattr(np, operation)(array, 1, **options)
    result = getattr(gt, operation)(gt.asarray(array, device=device), 1, **options)
    assert_near(result, expected, np.float64, expected)


@pytest.mark.parametrize(("first", "second"), list(zip(DTYPES, DTYPES[::-1], strict=True)))
def test_vdot_of_mixed_dtypes(device, first, second):
    a, b = (values("argmax", (2, 30), dtype) for dtype in (first, second))
    a, b = (array % 5 if array.dtype.kind in "iu" else array for array in (a[0], b[1]))
    assert_vdot(gt.asarray(a, device=device), gt.asarray(b, device=device), a, b)


def test_vdot_flattens_in_c_order(device):
    a, b = values("sum", (2, 4, 6), "complex128")
    x, y = gt.asarray(a, device=device), gt.asarray(b, device=device)
    assert_vdot(x, y.T, a, b.T)
    assert_vdot(x.T, y, a.T, b)
    assert_vdot(x.T, y.reshape(6, 4).T, a.T, b.reshape(6, 4).T)
    assert_vdot(x[:0], y[:, :0], a[:0], b[:, :0])


@pytest.mark.parametrize("operation", OPERATIONS)
def test_rank_64(device, operation):
    shape = (2, 1, 1, 1, 1, 1, 1, 1) * 8
    order = np.random.default_rng(1).permutation(64).tolist()
    array = values(operation, (256,), "float64").reshape(shape)
    tensor = gt.asarray(array, device=device).permute(order)
    assert_reduces(operation, tensor, array.transpose(order), tuple(range(1, 64, 2)))


@pytest.mark.parametrize("operation", ["sum", "prod", "any", "all", "count_nonzero", "norm"])
def test_an_empty_axis_gives_the_identity(device, operation):
    array = np.empty((3, 0), np.float32)
    for axis in (None, 0, 1):
        assert_reduces(operation, gt.asarray(array, device=device), array, axis)


@pytest.mark.parametrize("operation", ["max", "min", "argmax", "argmin"])
def test_an_empty_axis_has_no_extremum(device, operation):
    tensor = gt.empty((3, 0), device=device)
    assert getattr(gt, operation)(tensor, 0).shape == (0,)
    for axis in (None, 1):
        with pytest.raises(ValueError, match=rf"{operation}: .*empty axis of shape \(3, 0\)"):
            getattr(gt, operation)(tensor, axis)


@pytest.mark.parametrize("operation", ["mean", "var", "std"])
def test_statistics_of_nothing(device, operation):
    with pytest.warns(RuntimeWarning, match=operation):
        result = getattr(gt, operation)(gt.empty((2, 0), device=device), 1)
    assert_same(result, np.full(2, np.nan))


def test_no_degrees_of_freedom(device):
    with pytest.warns(RuntimeWarning, match="var: ddof=2"):
        result = gt.var(gt.asarray([[1.0, 2.0], [3.0, 3.0]], device=device), 1, ddof=2)
    assert_same(result, np.array([np.inf, np.nan]))


@pytest.mark.parametrize("dtype", FLOATS + COMPLEX)
def test_nan_infinity_and_signed_zero(device, dtype):
    nan, inf = np.nan, np.inf
    rows = [[1, nan, 3, nan], [-inf] * 4, [inf] * 4, [-0.0, 0.0, -0.0, 0.0], [nan, inf, -inf, 0]]
    tensor = gt.asarray(np.array(rows).astype(dtype), device=device)
    assert tensor.argmax(1).tolist() == [1, 0, 0, 0, 0]
    assert tensor.argmin(1).tolist() == [1, 0, 0, 0, 0]
    assert gt.count_nonzero(tensor, 1).tolist() == [4, 4, 4, 0, 3]
    for extremum in (tensor.max(1), tensor.min(1)):
        assert_same(extremum, np.array([nan, -inf, inf, 0, nan]).astype(dtype))
    np.testing.assert_array_equal(widen(norm(tensor, 1).numpy()), [nan, inf, inf, 0, nan])
    np.testing.assert_array_equal([float(norm(row)) for row in tensor], [nan, inf, inf, 0, nan])
    np.testing.assert_array_equal(widen(tensor.var(1).numpy()), [nan, nan, nan, 0, nan])


@pytest.mark.parametrize("dtype", ["bool", "int8", "float32", "float64"])
def test_ties_go_to_the_lowest_logical_index(device, dtype):
    array = (np.random.default_rng(0).random((40, 3, 70)) < 0.01).astype(dtype)
    tensor = gt.asarray(array, device=device)
    for order, step in itertools.product(itertools.permutations(range(3)), (1, -1)):
        view, expected = (a.transpose(order)[::step, :, ::step] for a in (tensor, array))
        for operation, axis in itertools.product(("argmax", "argmin"), (None, 2)):
            assert_reduces(operation, view, expected, axis)


def test_the_index_dtype_must_reach_the_last_element(device):
    tensor = gt.arange(256, device=device)
    assert_same(tensor.argmax(dtype="uint8"), np.uint8(255))
    assert_same(tensor[:128].argmax(dtype="int8"), np.int8(127))
    with pytest.raises(ValueError, match="argmax: int8 cannot index 129 elements"):
        tensor[:129].argmax(dtype="int8")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_halves_accumulate_in_more_precision(device, dtype):
    ones = gt.ones((4096, 2), dtype, device=device)
    assert float(ones[:, 0].sum()) == float(gt.vdot(ones[:, 0], ones[:, 1])) == 4096
    assert [float(total) for total in ones.sum(0)] == [4096, 4096]
    assert float((ones * 1024).mean()) == 1024


def test_float32_sums_past_2_to_the_24(device):
    ones = gt.broadcast_to(gt.ones(2, "float32", device=device), (2**25, 2))
    assert ones.sum(0).tolist() == [2**25, 2**25]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-7), ("float64", 1e-13)])
def test_sums_down_columns_are_tree_shaped(device, dtype, tolerance):
    tenths = gt.full((2**19, 2), 0.1, dtype, device=device)
    expected = 2**19 * float(np.array(0.1, dtype))
    np.testing.assert_allclose(tenths.sum(0).numpy(), expected, rtol=tolerance)


@pytest.mark.parametrize(
    ("dtype", "exponents"),
    [
        ("float64", (-1074, -664, -530, -451, 0, 499, 511, 664, 1020)),
        ("float32", (-149, -100, -70, 0, 63, 124)),
        ("bfloat16", (-126, 124)),
        ("float16", (-24, 13)),
    ],
)
def test_norm_neither_overflows_nor_underflows(device, dtype, exponents):
    scales = np.ldexp(1.0, exponents)
    array = np.outer(scales, [3, -4]).astype(dtype)
    expected = (5 * scales).astype(dtype)
    tensor = gt.asarray(array, device=device)
    assert_same(norm(tensor, 1), expected)
    for row in range(len(scales)):
        assert_same(norm(tensor[row]), expected[row])
    if array.itemsize > 2:
        complex_array = array.view(np.result_type(array, 1j))
        assert_same(norm(gt.asarray(complex_array, device=device), 1), expected)


def test_variance_far_from_zero(device):
    array = 1e9 + values("var", (5000, 2), "float64")
    result = gt.var(gt.asarray(array, device=device), 0)
    np.testing.assert_allclose(result.numpy(), np.var(array - 1e9, 0), rtol=1e-10)


def test_variance_that_overflows_is_infinite(device):
    assert gt.var(gt.asarray([1e200, -1e200] * 50, device=device)).item() == np.inf


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda t: gt.sum(t, 2), AxisError, "sum: axis 2"),
        (lambda t: gt.max(t, (0, -2)), ValueError, "max: axis 0 is repeated"),
        (lambda t: gt.mean(t, 1.0), TypeError, "mean: axes must be"),
        (lambda t: gt.argmax(t, (0, 1)), TypeError, "argmax: an axis must be an integer"),
        (lambda t: gt.argmin(t, dtype=float), TypeError, "argmin: dtype must be an integer"),
        (lambda t: gt.mean(t, dtype=int), TypeError, "mean: dtype must be a float"),
        (lambda t: gt.var(t, ddof=1, correction=1), ValueError, "var: got both"),
        (lambda t: gt.max(t, where=t > 0), ValueError, "max: .*needs initial"),
        (lambda t: gt.sum(t, where=t), TypeError, "sum: where must be bool"),
        (lambda t: gt.sum(t[0], where=t > 0), ValueError, "sum: .*shape"),
        (lambda t: gt.sum(t, 0, out=t[:, 0]), ValueError, "sum: "),
        (lambda t: gt.vdot(t, t[0]), ValueError, r"vdot: shapes \(2, 3\) and \(3,\)"),
    ],
)
def test_bad_arguments(device, call, error, message):
    tensor = gt.ones((2, 3), device=device)
    with pytest.raises(error, match=message):
        call(tensor)
    assert tensor.sum().item() == 6


@pytest.mark.real_gpu
def test_more_than_2_to_the_32_elements(gpu):
    rows, columns = 70_001, 65_537
    size = rows * columns
    flat = gt.ones(size, "int8", device=gpu)
    flat[-2] = 3
    matrix = flat.reshape(rows, columns)
    assert flat.sum().item() == size + 2
    assert gt.count_nonzero(flat).item() == size
    assert flat.mean().item() == (size + 2) / size
    assert flat.argmax().item() == size - 2
    assert flat[::-1].argmax().item() == 1
    assert matrix.T.argmax().item() == (columns - 1) * rows - 1
    assert matrix.sum(0)[-3:].tolist() == [rows, rows + 2, rows]
    assert matrix.argmax(1)[-2:].tolist() == [0, columns - 2]
    assert matrix.trace(columns - rows - 1).item() == columns + 1
    assert flat[size % 2**30 - 2 :: 2**30].sum().item() == 7
    pairs = flat[1:].reshape(-1, 2).max(1)
    assert (pairs.size > 2**31, pairs.sum().item()) == (True, pairs.size + 2)
