"""Assignment, the write gate, and results that stand for NumPy's scalars."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices

import gputensor as gt
from gputensor._ops import tape
from tests.grid import LAYOUTS, assert_same, make


@settings(max_examples=150)
@given(array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5), st.data())
def test_slice_assignment(device, shape, data):
    layout = data.draw(st.sampled_from([name for name in LAYOUTS if name != "broadcast"]))
    tensor, array = make(shape, "float32", layout, device)
    key = data.draw(basic_indices(shape, allow_newaxis=True))
    target_shape = array[key].shape
    trailing = target_shape[data.draw(st.integers(0, len(target_shape))) :]
    source, values = make(trailing, "int8", data.draw(st.sampled_from(LAYOUTS)), device, 1)
    tensor[key] = data.draw(
        st.sampled_from([source, values, values.tolist() if values.size else values])
    )
    array[key] = values
    assert_same(tensor, array)


@pytest.mark.parametrize(
    "statement",
    [
        lambda a: a.__setitem__(np.s_[1:], a[:-1]),
        lambda a: a.__setitem__(np.s_[:, :-1], a[:, 1:]),
        lambda a: a.__setitem__(..., a[::-1, ::-1]),
        lambda a: a.__setitem__(..., a.T),
        lambda a: a.__iadd__(a.T),
        lambda a: a.__imul__(a[3]),
        lambda a: a.__isub__(a[0, 0, ...]),
        lambda a: a.__imul__(a),
    ],
)
def test_overlap_acts_as_if_the_source_were_copied(device, statement):
    tensor, array = make((40, 40), "int64", "contiguous", device)
    statement(tensor)
    statement(array)
    assert_same(tensor, array)


def test_read_only_views_refuse_writes(device):
    base = gt.ones((3, 3))
    for view in (gt.broadcast_to(base[0], (2, 3)), base.diagonal(), base.imag, base.diagonal()[1:]):
        with pytest.raises(ValueError, match=r"setitem: .* read-only"):
            view[...] = 0
        with pytest.raises(ValueError, match=r"add: .* read-only"):
            view += 1
    assert_same(base, np.ones((3, 3)))


def test_a_bad_assignment_changes_nothing(device):
    tensor = gt.zeros((2, 3), "uint8")
    with pytest.raises(ValueError, match=r"setitem: shape \(2,\) cannot be broadcast to .*\(3,\)"):
        tensor[0] = [1, 2]
    for too_large in (256, [1, 2, 256], -1):
        with pytest.raises(OverflowError):
            tensor[0] = too_large
    for not_a_number in (None, "1", 1j, [1, "2", 3]):
        with pytest.raises(TypeError):
            tensor[0] = not_a_number
    assert_same(tensor, np.zeros((2, 3), "uint8"))


def test_dropping_an_imaginary_part_warns(device):
    with pytest.warns(np.exceptions.ComplexWarning):
        gt.zeros(2)[...] = gt.ones(2, complex)


def test_elements_are_copies(device):
    tensor = gt.arange(4)
    tensor[1], tensor[2] = tensor[2], tensor[1]
    tensor[0] += 5
    assert tensor.tolist() == [5, 2, 1, 3]
    assert [int(element) for element in tensor] == [5, 2, 1, 3]


def test_scalars_rebind_and_never_change(device):
    total = kept = gt.ones(3).sum()
    total += 1
    total **= 2
    assert (kept.item(), total.item()) == (3, 16)
    for view in (kept.reshape(1), kept[None], kept[...], kept.ravel()):
        view[...] = 0
    with pytest.raises(TypeError, match="a scalar cannot be written to"):
        kept[...] = 0
    assert kept.item() == 3


def test_a_0d_array_is_written_in_place(device):
    tensor = kept = gt.zeros(())
    tensor += 1
    assert kept.item() == 1


def test_a_recorder_sees_primitives_and_writes(device):
    tensor = gt.ones((2, 3))
    seen = []
    with tape.recording(lambda primitive, result, arguments: seen.append(primitive)):
        result = (tensor.T + 1).reshape(-1)[1:]
        result += 2
    assert seen == ["permute", "map", "copy", "reshape", "slice", "before_write", "write"]


@pytest.mark.parametrize("dtype", ["int8", "int64", "float64"])
@pytest.mark.parametrize(
    ("error", "write"),
    [
        (ValueError, lambda out, data: gt.power(gt.asarray([1, 2, 3]), data, out=out)),
        (IndexError, lambda out, data: gt.take(gt.asarray([1, 2, 9]), data, out=out)),
    ],
)
def test_an_error_in_the_data_leaves_out_unchanged(device, error, write, dtype):
    out = gt.asarray([4, 5, 6], dtype)
    with pytest.raises(error):
        write(out, gt.asarray([1, -4, 2])).numpy()
    assert out.tolist() == [4, 5, 6]
    assert write(out, gt.asarray([0, 1, 2])) is out
    assert out.tolist() == [1, 2, 9]
