"""The CUDA array interface, with ourselves as the other library."""

import gc
import weakref

import numpy as np
import pytest

import gputensor as gt
from tests import emulator
from tests.grid import DTYPES, LAYOUTS, assert_same, make, pairwise


class Bare:
    """An array with no DLPack, and with some entries of its interface changed."""

    def __init__(self, inner, **changes):
        self.inner = inner
        self.__cuda_array_interface__ = inner.__cuda_array_interface__ | changes


def test_round_trip(gpu):
    dtypes = [dtype for dtype in DTYPES if np.dtype(dtype).name != "bfloat16"]
    layouts = [layout for layout in LAYOUTS if layout != "reversed"]
    for dtype, layout, shape in pairwise(dtypes, layouts, [(0, 2), (1,), (3, 4, 5)]):
        tensor, array = make(shape, dtype, layout, gpu)
        shared, copied = gt.asarray(Bare(tensor), copy=False), gt.asarray(Bare(tensor))
        assert_same(shared, array)
        assert_same(copied, array)
        assert gt.shares_memory(shared, tensor) == (tensor.size > 0)
        assert not gt.shares_memory(copied, tensor)


def test_only_what_can_be_shared_has_the_attribute(gpu):
    vector = gt.arange(3.0)
    for tensor in vector.to("cpu"), vector.astype(gt.bfloat16), vector[::-1], vector.sum():
        assert not hasattr(tensor, "__cuda_array_interface__")
    assert_same(gt.asarray(Bare(gt.ones(())), copy=False), np.ones(()))


def test_negative_strides_and_read_only_memory_are_imported(gpu):
    vector = gt.arange(4)
    last, _ = vector[3:].__cuda_array_interface__["data"]
    backwards = gt.asarray(Bare(vector, data=(last, True), strides=(-8,)), copy=False)
    assert backwards.tolist() == [3, 2, 1, 0]
    with pytest.raises(ValueError, match="read-only"):
        backwards[0] = 1


def test_the_producer_lives_as_long_as_any_view(gpu):
    producer = Bare(gt.arange(4))
    alive = weakref.ref(producer)
    view = gt.asarray(producer, copy=False)[1:]
    del producer
    gc.collect()
    assert view.tolist() == [1, 2, 3]
    del view
    assert alive() is None


@pytest.mark.emulator
def test_the_device_and_the_stream_are_the_producers(gpu):
    for stream, waits in [(None, 0), (1, 0), (2, 1)]:
        producer = Bare(gt.ones(3, device="cuda:1"), stream=stream)
        before = emulator.calls()
        shared = gt.asarray(producer, copy=False)
        assert (emulator.calls() - before)["cuStreamSynchronize"] == waits
        assert shared.device == "cuda:1"
        del shared


def test_bad_interfaces(gpu):
    vector = gt.zeros(4)
    address, _ = vector.__cuda_array_interface__["data"]
    for changes, error, message in [
        ({"stream": 0}, ValueError, "stream 0 is not valid"),
        ({"mask": vector}, BufferError, "has a mask"),
        ({"typestr": ">f8"}, BufferError, "big-endian"),
        ({"typestr": "<M8[s]"}, TypeError, "is not supported"),
        ({"strides": (4,)}, BufferError, r"strides \(4,\) do not step"),
        ({"data": (address + 4, False)}, BufferError, "not aligned"),
        ({"data": (np.zeros(4).ctypes.data, False)}, BufferError, "not in a GPU's memory"),
    ]:
        with pytest.raises(error, match=message):
            gt.asarray(Bare(vector, **changes), copy=False)
