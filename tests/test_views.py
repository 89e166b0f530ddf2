"""Layouts and views against NumPy's, with no kernel but the copy."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices

import gputensor as gt
from tests.grid import LAYOUTS, assert_same, make

layouts = st.sampled_from(LAYOUTS)
shapes = array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=4)


def assert_same_layout(tensor, array):
    assert_same(tensor, array)
    if array.size:
        moving = np.array(array.shape, int) > 1
        assert (np.array(tensor.strides) == array.strides)[moving].all()
        assert tensor.is_contiguous == array.flags.c_contiguous
    assert [tensor.invmapper[position] for position in tensor.mapper] == list(range(tensor.ndim))
    steps = [abs(tensor.strides[axis]) for axis in tensor.invmapper if tensor.shape[axis] > 1]
    assert steps == sorted(steps, reverse=True)


def test_mapper_and_invmapper(device):
    tensor = gt.arange(24).reshape(2, 3, 4)
    assert (tensor.mapper, tensor.invmapper) == ((0, 1, 2), (0, 1, 2))
    once = tensor.permute((1, 2, 0))
    assert (once.mapper, once.invmapper) == ((1, 2, 0), (2, 0, 1))
    assert once.permute(1, 2, 0).invmapper == (1, 2, 0)
    assert (once * 2).invmapper == once.astype("int8").invmapper == (2, 0, 1)
    assert once.contiguous().invmapper == (0, 1, 2)
    assert gt.ones((2, 1, 4)).permute((1, 2, 0)).invmapper == (2, 0, 1)
    assert gt.shares_memory(tensor, once)


def test_a_permuted_tensor_has_its_logical_values_everywhere(device):
    array = np.arange(24).reshape(2, 3, 4).transpose(1, 2, 0)
    tensor = gt.arange(24).reshape(2, 3, 4).permute((1, 2, 0))
    assert_same(tensor.reshape(6, 4), array.reshape(6, 4))
    assert_same(tensor[1:, ::2], array[1:, ::2])
    assert_same(tensor.astype("float32"), array.astype("float32"))
    assert_same(gt.from_dlpack(tensor), array)
    assert_same(tensor.to("cpu"), array)
    assert tensor.tolist() == array.tolist()


@settings(max_examples=200)
@given(shapes, layouts, st.data())
def test_basic_indexing(device, shape, layout, data):
    tensor, array = make(shape, "int32", layout, device)
    key = data.draw(basic_indices(shape, allow_newaxis=True))
    result, expected = tensor[key], array[key]
    assert_same_layout(result, np.asarray(expected))
    assert gt.shares_memory(result, tensor) == np.shares_memory(expected, array)


@settings(max_examples=200)
@given(array_shapes(min_dims=0, max_dims=5, max_side=6), layouts, st.data())
def test_reshape_is_a_view_when_numpys_is(device, shape, layout, data):
    tensor, array = make(shape, "int16", layout, device)
    target, left = [], math.prod(shape)
    for _ in range(data.draw(st.integers(0, 4))):
        target.append(data.draw(st.sampled_from([d for d in range(1, left + 1) if left % d == 0])))
        left //= target[-1]
    order = data.draw(st.sampled_from("CF"))
    result, expected = (x.reshape(*target, -1, order=order) for x in (tensor, array))
    assert_same_layout(result, expected)
    assert gt.shares_memory(result, tensor) == np.shares_memory(expected, array)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "view",
    [
        lambda xp, a: a.T,
        lambda xp, a: a.mT,
        lambda xp, a: a.real,
        lambda xp, a: a.imag,
        lambda xp, a: a.squeeze(),
        lambda xp, a: a.swapaxes(0, -1),
        lambda xp, a: a.diagonal(1, 3, 0),
        lambda xp, a: a.diagonal(-2, 0, 2),
        lambda xp, a: a.diagonal(7),
        lambda xp, a: a.copy("K"),
        lambda xp, a: a.copy("F"),
        lambda xp, a: a.ravel(),
        lambda xp, a: a.flatten("F"),
        lambda xp, a: xp.transpose(a, (2, 0, 3, 1)),
        lambda xp, a: xp.moveaxis(a, (0, 3), (2, 0)),
        lambda xp, a: xp.expand_dims(a, (0, -1)),
        lambda xp, a: xp.flip(a, (0, 2)),
        lambda xp, a: xp.broadcast_to(a, (2, 3, 6, 4, 5)),
        lambda xp, a: xp.broadcast_arrays(a[0, 0, 0], a)[0],
    ],
)
def test_views_have_numpys_layout(device, layout, view):
    tensor, array = make((3, 1, 4, 5), "complex64", layout, device)
    assert_same_layout(view(gt, tensor), view(np, array))


def test_views_write_through_and_outlive_their_base(device):
    base = gt.zeros((2, 3), "complex128")
    base.T[1] = 1
    base.imag[0] = 2
    base[1, ::-2].real = [3, 4]
    view = base.reshape(-1)[1:]
    del base
    assert view.tolist() == [1 + 2j, 2j, 4, 1, 3]


def test_rank_64(device):
    shape = (2,) * 10 + (1,) * 54
    axes = tuple(np.random.default_rng(0).permutation(64).tolist())
    array = np.arange(1024).reshape(shape).transpose(axes)
    tensor = gt.arange(1024).reshape(shape).permute(axes)
    assert (tensor + tensor.contiguous()).reshape(-1).tolist() == (2 * array).reshape(-1).tolist()
    for too_many in (lambda: tensor[None], lambda: gt.ones((1,) * 65), lambda: gt.stack([tensor])):
        with pytest.raises(ValueError, match="rank 65 is above the maximum of 64"):
            too_many()


def test_empty_tensor_of_high_rank(device):
    tensor = gt.zeros((2,) * 51 + (0,))
    assert (tensor.T + 1).contiguous().shape == (0,) + (2,) * 51
    assert tensor.numpy().shape == tensor.shape


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda t: t.permute(0, 0), ValueError, r"permute: axis 0 is repeated in \(0, 0\)"),
        (lambda t: t.permute((1,)), ValueError, r"permute: axes \(1,\) do not name all 2"),
        (lambda t: t.permute(0, 2), np.exceptions.AxisError, "permute: axis 2 is out of bounds"),
        (lambda t: t.permute(0, 2**70), np.exceptions.AxisError, "permute: axis"),
        (lambda t: t.permute(0, 1.0), TypeError, "permute: an axis must be an integer, not 1.0"),
        (lambda t: t.reshape(4), ValueError, r"reshape: shape \(2, 3\) cannot be reshaped to 4"),
        (lambda t: t.reshape(-1, 4), ValueError, "cannot be reshaped"),
        (lambda t: t.reshape(-1, 0), ValueError, "cannot be reshaped"),
        (lambda t: t.reshape(-1, -1), ValueError, "more than one extent of -1"),
        (lambda t: t.reshape(-2, -3), ValueError, "negative extent"),
        (lambda t: t.reshape(2**62, 2**62, 0), ValueError, "too big"),
        (lambda t: t.T.reshape(6, copy=False), ValueError, "copy=False forbids"),
        (lambda t: t[2], IndexError, "2 is out of bounds for axis 0 of extent 2"),
        (lambda t: t[0, -4], IndexError, "-4 is out of bounds for axis 1 of extent 3"),
        (lambda t: t[2**70], IndexError, "out of bounds"),
        (lambda t: t[0, 0, 0], IndexError, "3 indices are too many"),
        (lambda t: t[..., ...], IndexError, "only one ellipsis"),
        (lambda t: t[::0], ValueError, "step cannot be zero"),
        (lambda t: t[0.5], IndexError, "index"),
        (lambda t: t.diagonal(0, 1, -1), ValueError, "diagonal: axis1 and axis2 are both axis 1"),
        (lambda t: t[0].diagonal(), ValueError, "fewer than two axes"),
        (lambda t: t.squeeze(0), ValueError, "squeeze: axis 0"),
        (lambda t: gt.broadcast_to(t, (3, 3)), ValueError, r"broadcast_to: shape \(2, 3\)"),
        (lambda t: gt.broadcast_to(t, (2**62, 2, 3)), ValueError, "too big"),
        (lambda t: gt.concatenate([t, t.T]), ValueError, r"shapes \(2, 3\) and \(3, 2\) differ"),
        (lambda t: gt.stack([]), ValueError, "stack"),
    ],
)
def test_bad_arguments(device, call, error, message):
    with pytest.raises(error, match=message):
        call(gt.ones((2, 3)))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_concatenate_and_stack(device, layout):
    (a, x), (b, y) = (make((3, 4, 5), d, layout, device) for d in ("int16", "float32"))
    for axis in (0, 1, -1, None):
        assert_same(gt.concatenate([a, b, y], axis), np.concatenate([x, y, y], axis))
    for axis in (0, 2, -1):
        assert_same(gt.stack([a, b], axis), np.stack([x, y], axis))
    assert_same(gt.stack([a[0, 0, 0], b[1, 1, 1]]), np.stack([x[0, 0, 0], y[1, 1, 1]]))
