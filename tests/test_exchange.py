"""Sharing GPU memory with the real PyTorch, CuPy and JAX, by both protocols."""

import contextlib
import gc
import os

import numpy as np
import pytest

import gputensor as gt
from tests.grid import assert_same, make
from tests.test_array_interface import Bare

pytestmark = [pytest.mark.real_gpu, pytest.mark.filterwarnings("ignore")]

# A step takes far longer to run than to queue, so a missing wait shows as a low count.
LARGE = 1 << 26
STEPS = 40


class Torch:
    def __init__(self):
        self.xp = pytest.importorskip("torch")

    def from_interface(self, tensor):
        return self.xp.as_tensor(tensor, device="cuda")

    def own_stream(self):
        return self.xp.cuda.stream(self.xp.cuda.Stream())

    def zeros(self, count):
        return self.xp.zeros(count, dtype=self.xp.float32, device="cuda")

    def to_numpy(self, array):
        return array.cpu().numpy()


class CuPy:
    def __init__(self):
        self.xp = pytest.importorskip("cupy")
        self.from_interface = self.xp.asarray
        self.stream = self.xp.cuda.Stream(non_blocking=True)

    def own_stream(self):
        return self.stream

    def zeros(self, count):
        return self.xp.zeros(count, "float32")

    def to_numpy(self, array):
        return array.get()


class Jax:
    own_stream = contextlib.nullcontext  # it never uses the default one

    def __init__(self):
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        self.xp = pytest.importorskip("jax.numpy")
        self.lent = []

    def from_interface(self, tensor):
        self.lent.append(tensor)  # which JAX does not keep alive
        return self.xp.asarray(tensor)

    def zeros(self, count):
        return self.xp.zeros(count, "float32")

    def to_numpy(self, array):
        return np.asarray(array)


@pytest.fixture(params=[Torch, CuPy, Jax], ids=["torch", "cupy", "jax"])
def peer(request, gpu):
    return request.param()


@pytest.fixture(params=["dlpack", "interface"])
def give(request, peer):
    return peer.xp.from_dlpack if request.param == "dlpack" else peer.from_interface


def take_by_interface(array):
    return gt.asarray(Bare(array), copy=False)


def count_up(array):
    for _ in range(STEPS):
        array += 1
    return array


def all_equal(array, value):
    return bool((array == value).all())


@pytest.mark.parametrize("take", [gt.from_dlpack, take_by_interface])
def test_memory_is_shared_both_ways(peer, give, take):
    for dtype, layout in [("float32", "permuted"), ("complex64", "contiguous")]:
        if isinstance(peer, Jax):
            layout = "contiguous"  # the only one that it describes by the interface
        tensor, array = make((64, 5, 3), dtype, layout, "cuda")
        theirs = give(tensor)
        np.testing.assert_array_equal(peer.to_numpy(theirs), array)
        back = take(theirs)
        assert_same(back, array)
        assert gt.shares_memory(back, take(theirs))
        may_copy = isinstance(peer, Jax) and give == peer.from_interface
        assert may_copy or gt.shares_memory(back, tensor)


def test_negative_strides_arrive_as_a_copy(peer):
    tensor = gt.arange(64, dtype="float32")
    theirs = peer.xp.from_dlpack(tensor[::-1])
    assert peer.to_numpy(theirs).tolist() == list(range(63, -1, -1))
    assert not gt.shares_memory(gt.from_dlpack(theirs), tensor)


def test_their_stream_waits_for_ours(peer, give):
    # Compiling their kernels would give ours time to finish, so the second round is the test.
    for _ in range(2):
        with peer.own_stream():
            assert all_equal(give(count_up(gt.zeros(LARGE, "float32"))), STEPS)


def test_our_stream_waits_for_theirs(peer):
    for _ in range(2):
        with peer.own_stream():
            assert all_equal(gt.from_dlpack(count_up(peer.zeros(LARGE))), STEPS)


def test_we_wait_for_the_stream_that_an_interface_names(gpu):
    peer = CuPy()  # the only one of the three that names its stream
    for _ in range(2):
        with peer.own_stream():
            assert all_equal(take_by_interface(count_up(peer.zeros(LARGE))), STEPS)


def test_our_tensor_may_be_freed_first(peer, give):
    for _ in range(2):
        with peer.own_stream():
            theirs = give(gt.ones(LARGE, "float32"))
            gc.collect()
            gt.full(LARGE, -1, "float32")
            total = theirs + 0
            for _ in range(STEPS):
                total += theirs
            del theirs  # while their work on it is still queued
            gt.full(LARGE, -1, "float32")
            assert all_equal(total, STEPS + 1)


def test_their_array_may_be_freed_first(peer):
    for _ in range(2):
        with peer.own_stream():
            ours = gt.from_dlpack(peer.zeros(LARGE) + 1)
            gc.collect()
            peer.zeros(LARGE)
            total = gt.zeros(LARGE, "float32")
            for _ in range(STEPS):
                total += ours
            del ours  # while our work on it is still queued
            reused = [peer.zeros(LARGE) for _ in range(3)]
            assert all_equal(total, STEPS)
            assert all_equal(reused[-1], 0)


def test_cupys_negative_strides_are_imported(gpu):
    theirs = CuPy().xp.arange(6).reshape(2, 3)[::-1, ::-1]
    for take in gt.from_dlpack, take_by_interface:
        assert take(theirs).tolist() == [[5, 4, 3], [2, 1, 0]]
