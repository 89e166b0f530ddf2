"""Running totals, sorting and searching, against NumPy."""

import numpy as np
import pytest

import gputensor as gt
from gputensor._cuda.tuning import forced
from tests.grid import (
    DTYPES,
    LAYOUTS,
    assert_close,
    assert_same,
    is_inexact,
    make,
    pairwise,
    random_array,
    widen,
)

LINES = [((), None), ((0, 3), 0), ((1,), 0), ((33,), 0), ((5, 64), 1), ((3, 4, 5), None)]
LINES += [((40, 3), 1), ((700, 3), 0), ((2, 19, 37), 1)]


def near_one(shape, dtype, seed):
    values = random_array(shape, dtype, seed)
    return (
        np.asarray(1 + values / 16, dtype) if is_inexact(dtype) else values | values.dtype.type(1)
    )


@pytest.mark.parametrize(
    ("name", "dtype", "layout", "lines"),
    pairwise(["cumsum", "cumprod"], DTYPES, LAYOUTS, [*LINES, ((4100,), 0)]),
)
def test_running_totals(device, name, dtype, layout, lines):
    shape, axis = lines
    tensor, array = make(shape, dtype, layout, device, values=near_one)
    result = getattr(tensor, name)(axis)
    expected = getattr(np, name)(widen(array), axis)
    assert result.dtype == (dtype if is_inexact(dtype) else expected.dtype)
    assert_close(result, expected, ulps=200 if dtype in ("float64", "complex128") else 1)


@pytest.mark.parametrize("line_bits", range(6))
@pytest.mark.parametrize("chunks", [1, 2, 40])
def test_scan_variants(gpu, line_bits, chunks):
    tensor, array = make((5, 1001), "int64", "contiguous", gpu)
    with forced({"scan.line_bits": line_bits, "scan.chunks": chunks, "offsets.narrow_bits": 1}):
        assert_same(tensor.cumsum(1), array.cumsum(1))


def test_a_long_float32_sum_is_exact(device):
    tensor = gt.ones(5000, "float32")
    tensor[0] = 2**24
    assert_same(tensor.cumsum(), (2**24 + np.arange(5000)).astype("float32"))


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)])
def test_two_to_the_25_ones(where):
    assert gt.cumsum(gt.ones(2**25, "float32", device=where))[-1] == 2**25


def test_products_overflow_only_if_the_result_does(device):
    assert gt.cumprod([0.0] + [1e200] * 300).tolist() == [0] * 301
    factors = np.array([1e-300] + [1] * 63 + [1e200, 1e200, 1e-200, 1e-200] * 2)
    assert_close(gt.cumprod(factors), np.cumprod(factors), ulps=16)
    assert_same(gt.cumprod([complex(np.inf, 0)]), np.array([complex(np.inf, 0)]))
    assert_same(gt.cumprod([2, np.inf, -1, 0]), np.array([2, np.inf, -np.inf, np.nan]))
    assert np.signbit(gt.cumsum([-0.0, -0.0]).numpy()).all()


@pytest.mark.parametrize("name", ["cumsum", "cumprod", "cumulative_sum", "cumulative_prod"])
@pytest.mark.parametrize("array", [np.array([2**62, 2**62]), np.float32([1 + 2**-20, 1e-10])])
def test_running_totals_are_as_wide_as_out(device, name, array):
    actual = getattr(gt, name)(gt.asarray(array), out=gt.zeros(2))
    assert_same(actual, getattr(np, name)(array, out=np.zeros(2)))


def test_scan_options(device):
    tensor, array = make((4, 9), "int8", "permuted", device)
    for dtype in "int8", "bool", "float32", "uint16":
        assert_same(tensor.cumsum(1, dtype), array.cumsum(1, dtype))
    out = gt.empty((4, 9))
    assert gt.cumsum(tensor, 0, out=out) is out
    assert_same(out, array.cumsum(0).astype(float))
    for name in "cumulative_sum", "cumulative_prod":
        options = {"axis": 1, "include_initial": True}
        assert_same(getattr(gt, name)(tensor, **options), getattr(np, name)(array, **options))
    with pytest.raises(ValueError, match="needs an axis"):
        gt.cumulative_sum(tensor)


def with_ties(shape, dtype, seed):
    """Random values, half of them from a few special ones."""
    values = random_array(shape, dtype, seed)
    rng = np.random.default_rng(seed)
    special = [0.0, -0.0, 1, np.inf, -np.inf, np.nan, -np.nan] if is_inexact(dtype) else [0, 1]
    for part in (values.real, values.imag) if values.dtype.kind == "c" else (values,):
        np.copyto(part, rng.choice(special, shape), "unsafe", rng.random(shape) < 0.5)
    return values


def comparable(array):
    """NumPy does not put bfloat16's NaN last."""
    return array.astype("float32") if array.dtype.name == "bfloat16" else array


def assert_sorts(tensor, array, axis):
    order = np.argsort(comparable(array), axis, stable=True)
    assert_same(gt.argsort(tensor, axis), order)
    expected = np.take_along_axis(array.reshape(array.shape or 1), order, axis)
    result = gt.sort(tensor, axis)
    assert_same(result, expected)
    if array.dtype.kind == "f":
        zeros = expected == 0
        assert (np.signbit(result.numpy()) == np.signbit(expected))[zeros].all()


@pytest.mark.parametrize(("dtype", "layout", "lines"), pairwise(DTYPES, LAYOUTS, LINES))
def test_sort(device, dtype, layout, lines):
    shape, axis = lines
    assert_sorts(*make(shape, dtype, layout, device, values=with_ties), axis)


@pytest.mark.parametrize(
    ("shape", "dtype", "counters"),
    [
        ((2048,), "float64", 1),
        ((2049,), "float64", 1),
        ((4096,), "int64", 1),
        ((9000,), "uint32", 2),
        ((2, 4200), "float32", 1),
    ],
)
def test_long_sorts(device, shape, dtype, counters):
    with forced({"sort.counters": counters}):
        assert_sorts(*make(shape, dtype, "contiguous", device, values=with_ties), -1)


@pytest.mark.real_gpu
def test_large_inputs(gpu):
    tensor, array = make((3_000_001,), "float32", "contiguous", gpu, values=with_ties)
    assert_sorts(tensor, array, 0)
    counts = np.random.default_rng(0).integers(0, 8, 20_000_003)
    assert_same(gt.cumsum(counts), counts.cumsum())
    assert_same(gt.repeat(counts, gt.asarray(counts)), counts.repeat(counts))
    index = counts.cumsum() % 1_000_003 * (counts > 3)
    total = gt.zeros(1_000_003).index_put_(index, gt.asarray(counts), accumulate=True)
    assert_same(total, np.bincount(index, counts, 1_000_003))
    total[gt.asarray(index)] = gt.arange(index.size)
    expected = np.zeros(1_000_003)
    expected[index] = np.arange(index.size)
    assert_same(total, expected)


def test_sort_options(device):
    tensor = gt.asarray([1, np.nan, 3, 1, 3])
    assert gt.argsort(tensor, descending=True).tolist() == [2, 4, 0, 3, 1]
    assert gt.sort([-128, 0, 127, -1], descending=True).tolist() == [127, 0, -1, -128]
    assert gt.sort([False, True], descending=True).tolist() == [True, False]
    tensor[::-1].sort()
    assert_same(tensor, np.array([np.nan, 3, 3, 1, 1]))
    assert gt.sort(gt.zeros((3, 4)), 0).is_contiguous
    with pytest.raises(ValueError, match="kind must be"):
        gt.sort(tensor, kind="fast")
    with pytest.raises(np.exceptions.AxisError):
        gt.sort(gt.asarray(1))


@pytest.mark.parametrize(("dtype", "side", "layout"), pairwise(DTYPES, ["left", "right"], LAYOUTS))
def test_searchsorted(device, dtype, side, layout):
    array = with_ties((200,), dtype, 1)
    order = np.argsort(comparable(array))
    needles, host_needles = make((3, 100), dtype, layout, device, values=with_ties)
    expected = np.searchsorted(comparable(array[order]), comparable(host_needles), side)
    assert_same(gt.asarray(array[order]).searchsorted(needles, side), expected)
    assert_same(gt.searchsorted(array, needles, side, order), expected)


def test_searchsorted_promotes_and_checks(device):
    tensor = gt.asarray([1, 2, 3], "int8")
    assert gt.searchsorted(tensor, [2.5, 300, -300]).tolist() == [2, 3, 0]
    assert_same(gt.searchsorted(tensor[:0], 1), np.int64(0))
    with pytest.raises(ValueError, match="side must be"):
        gt.searchsorted(tensor, 1, "middle")
    with pytest.raises(ValueError, match="expected a vector"):
        gt.searchsorted(tensor[None], 1)
