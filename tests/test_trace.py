"""Traces over any two axes."""

import itertools

import numpy as np
import pytest
from numpy.exceptions import AxisError

import gputensor as gt
from tests import emulator
from tests.grid import DTYPES, assert_same, is_inexact, widen
from tests.reduction_oracle import assert_near, values


def assert_traces(tensor, array, *arguments):
    result = gt.trace(tensor, *arguments)
    if not is_inexact(array.dtype):
        assert_same(result, np.trace(array, *arguments))
    else:
        diagonal = widen(np.diagonal(array, *arguments))
        assert_near(result, diagonal.sum(-1), array.dtype, np.abs(diagonal).sum(-1))


@pytest.mark.parametrize("length", [0, 1, 31, 32, 33, 64, 255, 256, 257, 1024])
def test_diagonal_lengths(device, length):
    array = values("sum", (length, length), "float64")
    assert_traces(gt.asarray(array, device=device), array)


@pytest.mark.parametrize("shape", [(2, 1000, 2), (32, 500, 32), (33, 100, 33)])
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_outer_axes(device, shape, dtype):
    array = values("sum", shape, dtype)
    assert_traces(gt.asarray(array, device=device), array, 0, 0, 2)


@pytest.mark.parametrize("dtype", DTYPES)
def test_dtypes(device, dtype):
    array = values("sum", (9, 4, 11), dtype)
    assert_traces(gt.asarray(array, device=device), array, 1, 0, -1)


def test_axes_and_offsets_of_a_permuted_slice(device):
    array = values("sum", (5, 8, 3, 6), "int32")
    tensor = gt.asarray(array, device=device)[::-1, 1::2].permute((2, 0, 3, 1))
    array = array[::-1, 1::2].transpose(2, 0, 3, 1)
    for axes in itertools.permutations(range(4), 2):
        for offset in (-6, -2, 0, 1, 5):
            assert_traces(tensor, array, offset, *axes)
        assert gt.trace(tensor, 0, *axes).strides == np.trace(array, 0, *axes).strides


@pytest.mark.parametrize("offset", [-(10**30), 10**30])
def test_an_offset_beyond_the_matrix(device, offset):
    assert gt.trace(gt.ones((3, 3), device=device), offset).item() == 0


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "bool", "float32"])
def test_integers_wrap_in_the_chosen_dtype(device, dtype):
    array = np.full((300, 300), 123, np.int8)
    result = gt.trace(gt.asarray(array, device=device), dtype=dtype)
    assert_same(result, np.trace(array, dtype=dtype))


def test_sixty_more_axes(device):
    tensor = gt.asarray([[1.0, 2.0], [3.0, 4.0]], device=device).reshape((2, 2) + (1,) * 60)
    result = tensor.trace()
    assert result.shape == (1,) * 60
    assert result.item() == 5


def test_an_empty_tensor_of_high_rank(device):
    assert gt.trace(gt.empty((2,) * 51 + (0,), device=device)).shape == (2,) * 49 + (0,)


def test_out(device):
    out = gt.zeros(3, device=device)
    assert gt.trace(gt.ones((2, 2, 3), device=device), out=out) is out
    assert out.tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("shape", "arguments", "error", "message"),
    [
        ((3,), (), ValueError, r"trace: needs two axes.*\(3,\)"),
        ((3, 3), (0, 1, -1), ValueError, "trace: axis1=1 and axis2=-1 are the same"),
        ((3, 3), (0, 0, 2), AxisError, "trace: axis 2"),
        ((3, 3), (0.5,), TypeError, "trace: offset must be an integer, not 0.5"),
    ],
)
def test_bad_arguments(device, shape, arguments, error, message):
    with pytest.raises(error, match=message):
        gt.trace(gt.ones(shape, device=device), *arguments)


@pytest.mark.emulator
@pytest.mark.parametrize("shape", [(8, 5, 8), (3000, 1, 3000)])
def test_one_launch_and_no_scratch(gpu, shape):
    tensor = gt.empty(shape, "int8", device=gpu).permute((2, 0, 1))
    gt.trace(tensor)
    before = emulator.calls()
    result = gt.trace(tensor)
    calls = emulator.calls() - before
    assert calls["cuLaunchKernelEx"] == 1
    assert calls["cuMemAllocFromPoolAsync"] <= 1, f"only {result.shape} may be allocated"
    assert not [name for name in calls if "Memcpy" in name or "Synchronize" in name]
