"""Joins, tiles, rolls and borders against NumPy."""

import numpy as np
import pytest

import gputensor as gt
from gputensor._cuda.tuning import forced
from tests import emulator
from tests.grid import DTYPES, LAYOUTS, assert_same, make, pairwise


def pieces(shapes, dtype, layouts, device):
    made = [make(s, dtype, layouts[k % len(layouts)], device, k) for k, s in enumerate(shapes)]
    return zip(*made, strict=True)


def test_grid(device):
    for dtype, layout, other, shape, count, axis in pairwise(
        DTYPES, LAYOUTS, LAYOUTS, [(5,), (3, 2, 50), (2, 3, 2, 3, 2)], [1, 3, 9], [0, -1]
    ):
        tensors, arrays = pieces([shape] * count, dtype, [layout, other], device)
        with forced({"assemble.blocks": 2} if count == 3 else {}):
            assert_same(gt.concatenate(tensors, axis), np.concatenate(arrays, axis))
            assert_same(gt.stack(tensors, axis), np.stack(arrays, axis))


@pytest.mark.parametrize("count", [63, 64, 65, 200])
def test_many_uneven_pieces(device, count):
    tensors, arrays = pieces([(2, k % 5) for k in range(count)], "int16", LAYOUTS[:4], device)
    assert_same(gt.concatenate(tensors, 1), np.concatenate(arrays, 1))
    assert_same(gt.stack(list(gt.arange(count))), np.arange(count))


def test_a_large_piece_and_another_dtype_among_small_ones(device):
    arrays = [np.arange(3.0), np.arange(140_000.0), np.arange(4, dtype="int8"), np.ones(2)]
    assert_same(gt.concatenate([gt.asarray(a) for a in arrays]), np.concatenate(arrays))


@pytest.mark.emulator
def test_small_pieces_share_a_launch(gpu):
    tensors = [gt.ones((3, 4)) for _ in range(64)]
    before = emulator.launched().total()
    gt.stack(tensors, 1)
    assert emulator.launched().total() == before + 1


def test_joins_keep_an_agreed_memory_order(device):
    tensor, array = make((3, 4, 5), "float32", "permuted", device)
    assert gt.concatenate([tensor] * 2, 1).strides == np.concatenate([array] * 2, 1).strides
    assert gt.stack([tensor] * 2).strides == np.stack([array] * 2).strides


def test_dtype_and_out(device):
    a = gt.arange(4)
    assert gt.concatenate([a.astype("int8"), a.astype("uint8"), a.astype("float16")]).dtype == "f2"
    assert_same(gt.stack([a, a], dtype="complex64"), np.array([range(4)] * 2, "complex64"))
    assert_same(gt.hstack([a / 2], dtype=int, casting="unsafe"), [0, 0, 1, 1])
    assert gt.concatenate([a[2:], a[:2]], out=a) is a
    assert_same(a, [2, 3, 0, 1])


def test_lists_of_tensors_are_stacked_on_their_device(device):
    a = gt.arange(2.0)
    gt.set_default_device("cpu")
    nested = gt.asarray([[a[1], 5], a], dtype="float32")
    assert nested.device == a.device
    assert gt.asarray([a[1], 2**63 + 1], dtype="uint64").tolist() == [1, 2**63 + 1]
    assert_same(nested, np.float32([[1, 5], [0, 1]]))
    assert_same(a + [a[1], a[0]], [1.0, 1.0])  # noqa: RUF005


CALLS = {
    "hstack": lambda xp, a: (xp.hstack([a, a[:, :1]]), xp.hstack([a[0, 0], 7])),
    "vstack": lambda xp, a: (xp.vstack([a, a[:1]]), xp.vstack([a[0, 0], a[1]])),
    "column_stack": lambda xp, a: [xp.column_stack([a[0], a[1, :, 0]])],
    "append": lambda xp, a: (xp.append(a, [1, 2]), xp.append(a, a, 2)),
    "tile": lambda xp, a: [xp.tile(a, r) for r in (1, 2, (), (2, 1), (2, 1, 3, 1), (0, 2))],
    "tile a number": lambda xp, a: [xp.tile(a[0, 0, 0], r) for r in ((), 1, (2, 3))],
    "roll": lambda xp, a: [
        xp.roll(a, *how) for how in [(7,), (0, 1), (-9, 1), ((1, 2), 2), (1, (0, -1, 0)), (1, ())]
    ],
    "roll nothing": lambda xp, a: (xp.roll(a[:0], 2, 0), xp.roll(a[0, 0, 0], 3)),
    "pad": lambda xp, a: [xp.pad(a, w) for w in (0, 2, (1, 0), [(0, 1), (2, 0), (1, 1)])],
    "pad values": lambda xp, a: [
        xp.pad(a, (1, 2), constant_values=v) for v in (7, (1, 2), [(1, 2), (3, 4), (5, 6)])
    ],
    "pad much": lambda xp, a: [xp.pad(a, 20, constant_values=3)],
    "pad modes": lambda xp, a: [
        xp.pad(a[:, :n], [(5, 0), (2, 9), (0, 0)], mode)
        for mode in ("edge", "wrap", "reflect", "symmetric")
        for n in (1, 3)
    ],
}


@pytest.mark.parametrize("name", CALLS)
def test_against_numpy(device, name):
    tensor, array = make((2, 3, 4), "float64", "permuted", device)
    for ours, theirs in zip(CALLS[name](gt, tensor), CALLS[name](np, array), strict=True):
        assert_same(ours, theirs)
        assert not gt.shares_memory(ours, tensor)


def test_pad_takes_a_dict_of_widths(device):
    assert_same(gt.pad([[1]], {-1: (1, 2)}), [[0, 1, 0, 0]])


def test_tile_at_high_rank(device):
    assert gt.tile(gt.ones((1,) * 63 + (2,)), 2).shape == (1,) * 63 + (4,)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: gt.stack([]), ValueError, "stack: there are no tensors"),
        (lambda a: gt.stack([a, a.T]), ValueError, r"stack: shapes \(2, 3\) and \(3, 2\)"),
        (lambda a: gt.stack([a[0, 0], a]), ValueError, r"stack: shapes \(\) and"),
        (lambda a: gt.stack([gt.ones((1,) * 64)]), ValueError, "stack: rank 65"),
        (lambda a: gt.hstack([a, a[0]]), ValueError, "hstack: .* differ off axis 1"),
        (lambda a: gt.vstack([a], dtype=int), TypeError, "float64 cannot be cast to int64"),
        (lambda a: gt.concat([gt.broadcast_to(True, 2**62)] * 4), ValueError, "too big"),
        (lambda a: gt.tile(a, -1), ValueError, "tile: reps -1"),
        (lambda a: gt.tile(a, 1.5), TypeError, "tile: reps must be integers"),
        (lambda a: gt.roll(a, (1, 2, 3), (0, 1)), ValueError, "differ in length"),
        (lambda a: gt.roll(a, 1, 2), np.exceptions.AxisError, "roll"),
        (lambda a: gt.pad(a, -1), ValueError, "pad: pad_width -1"),
        (lambda a: gt.pad(a, (1, 2, 3)), ValueError, "not a pair for each of 2 axes"),
        (lambda a: gt.pad(a, 1, "mean"), ValueError, "pad: mode 'mean'"),
        (lambda a: gt.pad(a[:0], 1, "edge"), ValueError, "empty axis 0"),
    ],
)
def test_errors(call, error, message):
    gt.set_default_device("cpu")
    with pytest.raises(error, match=message):
        call(gt.ones((2, 3)))
