"""Creation, transfers, Python's protocols, printing and pickling."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest

import gputensor as gt
from tests.grid import DTYPES, LAYOUTS, SHAPES, assert_same, make, pairwise, random_array


def test_round_trips(device):
    for dtype, layout, shape in pairwise(DTYPES, LAYOUTS, SHAPES):
        tensor, array = make(shape, dtype, layout, device)
        assert_same(tensor, array)
        assert_same(gt.asarray(array), array)
        assert_same(tensor.to("cpu").to(device), array)
        restored = pickle.loads(pickle.dumps(tensor))
        assert_same(restored, array)
        assert (restored.device, restored.invmapper) == (tensor.device, tensor.invmapper)


def test_unusual_numpy_arrays(device):
    records = np.zeros(5, [("flag", "u1"), ("value", "f8")])
    records["value"] = np.arange(5)
    for array in (records["value"], np.arange(5, dtype=">f8"), np.arange(5.0).view(np.memmap)):
        assert_same(gt.asarray(array), np.arange(5.0))


def test_numpy_data_is_copied_both_ways(device):
    array = np.zeros(3)
    tensor = gt.asarray(array)
    array[0] = tensor.numpy()[1] = np.asarray(tensor)[2] = 1
    assert tensor.tolist() == [0, 0, 0]


def test_the_copy_argument(device):
    tensor = gt.ones(3)
    assert gt.asarray(tensor) is gt.asarray(tensor, float, copy=False) is tensor.to(device)
    for copied in (gt.array(tensor), gt.Tensor(tensor), copy.deepcopy(tensor), gt.copy(tensor)):
        assert_same(copied, np.ones(3))
        assert not gt.shares_memory(copied, tensor)
    with pytest.raises(ValueError, match="copy=False forbids"):
        gt.asarray(tensor, "float32", copy=False)
    array = np.zeros(3)
    gt.asarray(array, copy=False)[1] = 7
    assert array.tolist() == [0, 7, 0]


@pytest.mark.parametrize(
    "create",
    [
        lambda xp: xp.zeros((2, 3)),
        lambda xp: xp.ones(5, "complex64"),
        lambda xp: xp.ones((), bool),
        lambda xp: xp.full((2, 2), 7),
        lambda xp: xp.full((2, 2), [1.5, 2], "float16"),
        lambda xp: xp.full(2, xp.asarray(2.5)),
        lambda xp: xp.full_like(xp.arange(3), 2.5),
        lambda xp: xp.zeros_like(xp.ones((2, 3), "int8").T),
        lambda xp: xp.ones_like([[1, 2]], float, shape=(3,)),
        lambda xp: xp.ones((2, 3), order="F"),
        lambda xp: xp.eye(3, 5, 1, "int8"),
        lambda xp: xp.eye(3, k=-7),
        lambda xp: xp.identity(0),
        lambda xp: xp.arange(5),
        lambda xp: xp.arange(1, 0, -0.3, dtype="float32"),
        lambda xp: xp.linspace(0, 1j, 4),
        lambda xp: xp.diag(xp.arange(3), -1),
        lambda xp: xp.diag(xp.eye(3), 1),
        lambda xp: xp.tril(xp.ones((2, 3, 4), "uint8"), 1),
        lambda xp: xp.triu(xp.ones((4, 3), bool), -1),
        lambda xp: xp.array([[1, 2.5], [True, 1j]]),
        lambda xp: xp.array([xp.ones(2), xp.zeros(2)]),
        lambda xp: xp.array([xp.ones(2)[0], 3]),
        lambda xp: xp.ascontiguousarray(xp.eye(2, 3).T),
    ],
)
def test_creation(device, create):
    tensor, array = create(gt), create(np)
    assert_same(tensor, array)
    assert tensor.device == gt.get_default_device()
    assert tensor.is_contiguous == array.flags.c_contiguous


@pytest.mark.parametrize(
    ("create", "error", "message"),
    [
        (lambda: gt.zeros((2, -1)), ValueError, r"zeros: shape \(2, -1\) has a negative extent"),
        (lambda: gt.zeros(2.0), TypeError, "zeros: a shape must be an integer or a sequence"),
        (lambda: gt.zeros((2**40, 2**40)), ValueError, "zeros: .* too big"),
        (lambda: gt.zeros(2**70, bool), ValueError, "too big"),
        (lambda: gt.ones(2**55), MemoryError, r"ones: .* float64 .* \(36028797018963968,\)"),
        (lambda: gt.ones(2, "float128"), TypeError, "ones: dtype float128 is not supported"),
        (lambda: gt.ones(2, "f8,,"), TypeError, "ones: 'f8,,' is not a dtype"),
        (lambda: gt.ones(2, "real"), TypeError, "ones: 'real' is not a dtype"),
        (lambda: gt.ones(2, order="K"), ValueError, "ones: order must be 'C' or 'F'"),
        (lambda: gt.ones(2, device="gpu"), ValueError, "ones: unknown device 'gpu'"),
        (lambda: gt.ones(2, device="cuda:99"), ValueError, "no device 'cuda:99'"),
        (lambda: gt.ones(2, device=0), TypeError, "a device is a string"),
        (lambda: gt.asarray(["a"]), TypeError, "asarray: dtype <U1 is not supported"),
        (lambda: gt.asarray([None]), TypeError, "asarray: dtype object is not supported"),
        (lambda: gt.asarray([[1], [2, 3]]), ValueError, "inhomogeneous"),
        (lambda: gt.Tensor.__new__(gt.Tensor), TypeError, "argument"),
        (lambda: gt.ones(2).astype(int, casting="safe"), TypeError, "astype: 'safe' forbids"),
    ],
)
def test_bad_arguments(device, create, error, message):
    with pytest.raises(error, match=message):
        create()
    assert gt.ones(2).tolist() == [1, 1]


@pytest.mark.parametrize("dtype", DTYPES)
def test_item(device, dtype):
    array = random_array((1, 1), dtype)
    assert gt.asarray(array).item() == array.item()
    assert type(gt.asarray(array).item()) is type(array.item())


def test_python_protocols(device):
    two = gt.asarray([2.5, 2])[0]
    assert (int(two), float(two), complex(two), round(two), bool(two)) == (2, 2.5, 2.5, 2, True)
    assert f"{two:.2f} {two}" == "2.50 2.5"
    assert "abc"[gt.asarray(1)] == "b"
    assert len(gt.ones((4, 2))) == 4
    assert 2 in gt.arange(3)
    assert 3 not in gt.arange(3)
    for convert, error in [(bool, ValueError), (float, TypeError), (hash, TypeError)]:
        with pytest.raises(error):
            convert(gt.ones(2))
    for convert in (len, iter, range):
        with pytest.raises(TypeError):
            convert(two)


def test_repr(device):
    suffix = ")" if device == "cpu" else ", device='cuda:0')"
    assert repr(gt.eye(2)) == "Tensor([[1., 0.],\n        [0., 1.]]" + suffix
    assert repr(gt.ones((), "int8")) == "Tensor(1, dtype=int8" + suffix
    assert repr(gt.ones(2, "bfloat16")) == "Tensor([1, 1], dtype=bfloat16" + suffix
    assert repr(gt.ones((0, 2))) == "Tensor([], shape=(0, 2), dtype=float64" + suffix
    tensor, array = make((30, 7, 20), "float64", "permuted", device)
    assert str(tensor) == str(array)
    assert "shape=(1099511627776,)" in repr(gt.broadcast_to(gt.ones(1), 2**40))


def test_a_pickled_scalar_stays_one(device):
    total = kept = pickle.loads(pickle.dumps(gt.ones(2)[0]))
    total += 1
    assert kept.item() == 1


def test_a_stored_pickle_opens_where_its_gpu_is_missing(device):
    """The file is of format 1: an int16 tensor, permuted by (1, 2, 0), on "cuda:7"."""
    tensor = pickle.loads((Path(__file__).parent / "data" / "tensor_v1.pickle").read_bytes())
    assert_same(tensor, np.arange(24, dtype="int16").reshape(2, 3, 4).transpose(1, 2, 0))
    assert tensor.invmapper == (2, 0, 1)
    assert tensor.device == ("cuda:7" if gt.cuda.device_count() > 7 else gt.get_default_device())
