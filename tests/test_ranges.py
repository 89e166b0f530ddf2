"""Ranges, grids and triangles against NumPy."""

import numpy as np
import pytest

import gputensor as gt
from gputensor._cuda.tuning import forced
from tests import emulator
from tests.grid import FLOATS, INTEGERS, assert_close, assert_same


@pytest.mark.parametrize(
    "arguments",
    [
        (0,),
        (1,),
        (1000,),
        (5, 2),
        (9, -9, -4),
        (2**63 - 5, 2**63 - 1),
        (0.5, 70, 0.1),
        (1, 1.3, 0.1),
        (-0.0, 3),
        (0, 1, np.inf),
        (np.float32(0.1), np.int8(4)),
        (2**63, 2**63 + 3, np.uint64(1), "uint64"),
        (0, 4 + 4j, 1 + 1j),
        (0, 2, 1, bool),
    ],
    ids=str,
)
def test_arange_has_numpys_bits(device, arguments):
    with forced({"assemble.blocks": 2}):
        assert_same(gt.arange(*arguments), np.arange(*arguments))


@pytest.mark.parametrize("dtype", INTEGERS + [f for f in FLOATS if f != "bfloat16"])
def test_arange_in_each_dtype(device, dtype):
    for arguments in (120, 0, -7), (0.5, 90, 1.7), (100, 400, 3):
        assert_same(gt.arange(*arguments, dtype), np.arange(*arguments, dtype))


@pytest.mark.emulator
def test_ranges_are_made_on_the_device(gpu):
    before = emulator.launched().total()
    gt.arange(5000), gt.linspace(0, 1, 5000, endpoint=False)
    assert emulator.launched().total() == before + 2


def test_linspace(device):
    for arguments in (0, 1), (-3.3, 7, 1001), (2, 2, 3), (1, 5, 1), (1, 5, 0), (0, 1, 7, False):
        assert_same(gt.linspace(*arguments), np.linspace(*arguments))
    assert_same(gt.linspace(-5, 5, 8, dtype=int), np.linspace(-5, 5, 8, dtype=int))
    assert_same(gt.linspace(0, 5e-324, 9), np.linspace(0, 5e-324, 9))
    assert gt.linspace(0, 1, 5, retstep=True)[1] == 0.25
    assert_close(gt.logspace(-2, 3, 9, base=2), np.logspace(-2, 3, 9, base=2))


def test_linspace_between_tensors(device):
    start, stop = np.float32([[1], [2]]), np.complex64([3, 4j, 5])
    values = gt.linspace(gt.asarray(start), stop, 6, axis=-1)
    assert_same(gt.linspace([0, 0], [10, 49], 50, dtype=int)[:, 1], np.arange(50))
    assert values.dtype == "complex64"
    assert_close(values, np.linspace(start, stop, 6, axis=-1), scale=1)


@pytest.mark.parametrize("sparse", [False, True])
def test_grids(device, sparse):
    vectors = np.arange(2.0), np.arange(3), np.ones((2, 2), bool)
    for count in range(4):
        for indexing in "xy", "ij":
            options = {"sparse": sparse, "indexing": indexing}
            ours, theirs = (xp.meshgrid(*vectors[:count], **options) for xp in (gt, np))
            for grid, expected in zip(ours, theirs, strict=True):
                assert_same(grid, expected)
        ours, theirs = (xp.indices((2, 5, 3)[:count], "int8", sparse) for xp in (gt, np))
        for grid, expected in zip(ours, theirs, strict=True):
            assert_same(grid, expected)


def test_tri(device):
    for rows, columns in (3, 5), (5, 3), (0, 2):
        for k in range(-7, 8):
            assert_same(gt.tri(rows, columns, k), np.tri(rows, columns, k))
    with pytest.raises(ValueError, match=r"tri: shape \(3, -1\) has a negative extent"):
        gt.tri(3, -1)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gt.arange(0, 5, 0), ZeroDivisionError, "arange: the step is 0"),
        (lambda: gt.arange(np.inf), ValueError, "arange: .* no finite length"),
        (lambda: gt.arange(1e30), ValueError, "arange: .* too big"),
        (lambda: gt.arange(300, 305, dtype="int8"), OverflowError, "300"),
        (lambda: gt.linspace(0, 1, -1), ValueError, "linspace: .* -1"),
        (lambda: gt.meshgrid([1], indexing="z"), ValueError, "meshgrid: .* 'z'"),
        (lambda: gt.indices((2, -1)), ValueError, "indices: shape"),
        (lambda: gt.tri(-1), ValueError, "tri: shape"),
    ],
)
def test_errors(device, call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (1, 1), (1, 5), (5, 1), (4, 7), (33, 9)])
def test_triangles(device, shape):
    array = np.arange(1.0, 1 + 2 * shape[0] * shape[1]).reshape(2, *shape[::-1]).mT
    for k in -(10**30), -33, -5, -4, -1, 0, 1, 4, 7, 10**30:
        near = max(-99, min(k, 99))
        assert_same(gt.tri(*shape, k, "int8"), np.tri(*shape, near, "int8"))
        for name in "tril", "triu":
            result = getattr(gt, name)(gt.asarray(array), k)
            assert_same(result, getattr(np, name)(array, near))
            assert result.is_contiguous
            assert_same(getattr(gt, name)(array.copy(), k), result.numpy())
    gt.tri(*shape, dtype=bool)[...] = True


@pytest.mark.parametrize("dtype", ["bool", "bfloat16", "float32", "int64", "complex128"])
def test_triangles_of_every_size_of_element(device, dtype):
    array = np.arange(1, 2101).reshape(2, 1, 30, 35).astype(dtype)
    assert_same(gt.tril(array, 2), np.tril(array, 2).astype(dtype))
    assert_same(gt.triu(array, -3), np.triu(array, -3).astype(dtype))
