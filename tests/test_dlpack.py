"""Zero-copy exchange by DLPack, with NumPy and with ourselves."""

import gc
import weakref

import numpy as np
import pytest

import gputensor as gt
from tests import emulator
from tests.grid import DTYPES, LAYOUTS, assert_same, make, pairwise


class Foreign:
    """Hides a tensor or an array, so that it goes through a capsule."""

    def __init__(self, inner):
        self.inner = inner

    def __dlpack__(self, **arguments):
        return self.inner.__dlpack__(**arguments)

    def __dlpack_device__(self):
        return self.inner.__dlpack_device__()


class Unversioned(Foreign):
    def __dlpack__(self, stream=None):
        return self.inner.__dlpack__(stream=stream)


def test_round_trip(device):
    for dtype, layout, shape, wrap in pairwise(
        DTYPES, LAYOUTS, [(), (0, 2), (3, 4, 5)], [Foreign, Unversioned]
    ):
        tensor, array = make(shape, dtype, layout, device)
        imported = gt.from_dlpack(wrap(tensor))
        assert_same(imported, array)
        assert imported.device == tensor.device
        if tensor.size > 1:
            copied = layout == "reversed" or (layout == "broadcast" and wrap is Unversioned)
            assert gt.shares_memory(imported, tensor) != copied


def test_numpy_shares_both_ways():
    array = np.arange(6.0).reshape(2, 3)[:, ::-1]
    tensor = gt.from_dlpack(array)
    tensor[0] = -1
    assert array[0].tolist() == [-1] * 3
    np.from_dlpack(tensor[:, ::-1].T)[0] = 9
    assert tensor.tolist() == [[-1, -1, 9], [5, 4, 9]]


def test_read_only_memory_stays_read_only():
    array = np.zeros(3)
    array.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        gt.from_dlpack(array)[0] = 1
    assert not np.from_dlpack(gt.eye(2, device="cpu").diagonal()).flags.writeable


def test_the_producer_lives_as_long_as_any_view():
    array = np.arange(4)
    alive = weakref.ref(array)
    view = gt.from_dlpack(array)[1:]
    del array
    assert view.tolist() == [1, 2, 3]
    del view
    assert alive() is None


def test_exported_memory_is_freed_after_both_sides_let_go(gpu):
    gc.collect()
    before = gt.cuda.memory_stats()["in_use"]
    gt.ones(1000).__dlpack__(max_version=(1, 0))
    gt.ones(1000).__dlpack__()
    imported = gt.from_dlpack(Foreign(gt.ones(1000)))
    assert gt.cuda.memory_stats()["in_use"] == before + 8000
    assert_same(imported, np.ones(1000))
    del imported
    assert gt.cuda.memory_stats()["in_use"] == before


def test_export_options(gpu):
    tensor = gt.arange(3)
    assert np.from_dlpack(tensor, device="cpu").tolist() == [0, 1, 2]
    assert not gt.shares_memory(gt.from_dlpack(tensor, copy=True), tensor)
    with pytest.raises(BufferError, match="is on cuda:0, not cpu"):
        tensor.__dlpack__(dl_device=(1, 0), copy=False)
    with pytest.raises(BufferError, match="negative stride"):
        tensor[::-1].__dlpack__(copy=False)
    with pytest.raises(BufferError, match="device type 8"):
        tensor.__dlpack__(dl_device=(8, 0))
    with pytest.raises(ValueError, match="stream 0 is not valid"):
        tensor.__dlpack__(stream=0)
    with pytest.raises(TypeError, match="list has no __dlpack__"):
        gt.from_dlpack([1])


@pytest.mark.emulator
def test_only_another_stream_is_made_to_wait(gpu):
    tensor = gt.ones(3)
    for stream, waits in [(None, 0), (1, 0), (-1, 0), (2, 1)]:
        before = emulator.calls()
        tensor.__dlpack__(stream=stream)
        assert (emulator.calls() - before)["cuStreamWaitEvent"] == waits
