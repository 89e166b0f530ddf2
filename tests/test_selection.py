"""Masks, nonzero, take and the functions along an axis, against NumPy."""

import numpy as np
import pytest

import gputensor as gt
from gputensor._ops.sequences import segment_sum
from tests.grid import DTYPES, LAYOUTS, assert_same, make, pairwise, random_array

WRITABLE = [layout for layout in LAYOUTS if layout != "broadcast"]


@pytest.mark.parametrize(
    ("size", "density", "layout"), pairwise([1, 8191, 8193, 20_000], [0, 0.002, 0.5, 1], WRITABLE)
)
def test_masks(device, size, density, layout):
    def draw(shape, dtype, seed):
        return np.random.default_rng(seed).random(shape) < density

    mask, host_mask = make((size,), "bool", layout, device, values=draw)
    tensor, array = make((size,), "float32", layout, device)
    assert_same(tensor[mask], array[host_mask])
    assert_same(gt.nonzero(mask)[0], np.nonzero(host_mask)[0])
    assert_same(segment_sum("index", tensor[mask], mask, 0), np.where(host_mask, array, 0))
    tensor[mask] = tensor[mask] * 2
    tensor[~mask] = -1
    assert_same(tensor, np.where(host_mask, array * 2, -1))


def test_every_nonzero_byte_of_a_mask_is_true(device):
    raw = np.arange(300).astype("uint8")
    assert_same(gt.flatnonzero(gt.asarray(raw.view(bool))), np.flatnonzero(raw))


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_mask_assigns_a_number_as_a_slice_does(device, dtype):
    tensor, array = make((4, 3), dtype, "permuted", device)
    mask = np.array([True, False, False, True])
    tensor[gt.asarray(mask)] = array[mask] = 2.5
    assert_same(tensor, array)
    tensor[:, gt.asarray(mask[1:])] = gt.asarray(7)
    array[:, mask[1:]] = 7
    assert_same(tensor, array)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_nonzero(device, layout):
    tensor, array = make((3, 4, 5), "int8", layout, device)
    tensor, array = tensor % 3, array % 3
    for actual, expected in zip(tensor.nonzero(), array.nonzero(), strict=True):
        assert_same(actual, expected)
    assert_same(gt.argwhere(tensor), np.argwhere(array))
    assert_same(gt.flatnonzero(tensor), np.flatnonzero(array))
    assert_same(gt.argwhere(tensor[:0]), np.argwhere(array[:0]))
    assert gt.argwhere(gt.asarray(3)).shape == (1, 0)
    with pytest.raises(ValueError, match="0-d"):
        gt.nonzero(gt.asarray(3))


@pytest.mark.parametrize(
    ("axis", "mode", "layout"), pairwise([None, 0, 1, -1], ["raise", "wrap", "clip"], LAYOUTS)
)
def test_take(device, axis, mode, layout):
    tensor, array = make((3, 4, 5), "float32", layout, device)
    index = np.array([[0, 2], [1, -1]]) * (1 if mode == "raise" else 50)
    for indices in index, 1, [True, False]:
        expected = np.take(array, indices, axis, mode=mode)
        assert_same(gt.take(tensor, indices, axis, mode=mode), expected)
        out = gt.empty(expected.shape, "float32")
        assert tensor.take(gt.asarray(indices), axis, out, mode) is out
        assert_same(out, expected)


@pytest.mark.parametrize(
    ("axis", "shape"),
    [(0, (7, 4, 5)), (1, (3, 9, 5)), (1, (1, 2, 1)), (-1, (3, 1, 400)), (None, (6,))],
)
@pytest.mark.parametrize("layout", WRITABLE)
def test_along_axis(device, axis, shape, layout):
    tensor, array = make((3, 4, 5), "float64", layout, device)
    index = np.random.default_rng(0).integers(-3, 3, shape)
    expected = np.take_along_axis(array, index, axis)
    assert_same(gt.take_along_axis(tensor, gt.asarray(index), axis), expected)
    values = random_array(expected.shape, "float64", 1)
    gt.put_along_axis(tensor, gt.asarray(index), values, axis)
    flat = array.flatten()
    flat[np.take_along_axis(np.arange(60).reshape(3, 4, 5), index, axis).ravel()] = values.ravel()
    assert_same(tensor, flat.reshape(3, 4, 5))


def test_along_axis_broadcasts_and_checks(device):
    row, index = np.arange(4.0)[None], np.array([[0], [3], [1]])
    assert_same(gt.take_along_axis(row, gt.asarray(index), 1), np.take_along_axis(row, index, 1))
    with pytest.raises(IndexError, match="do not match"):
        gt.take_along_axis(gt.zeros((2, 4)), index, 1)
    with pytest.raises(ValueError, match="as many axes"):
        gt.take_along_axis(gt.zeros((2, 4)), [0], 1)
