"""Functions replayed as graphs return and do what they would have."""

import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import gputensor as gt
from gputensor import capturing
from tests import emulator
from tests.grid import LAYOUTS, assert_close, assert_same, make


class Pair(NamedTuple):
    first: object
    second: object


@dataclass(frozen=True)
class Holder:
    held: object


def counted(function):
    """The captured function, and a list that grows each time Python runs it."""
    runs = []

    def traced(*args, **kwargs):
        runs.append(None)
        return function(*args, **kwargs)

    return gt.capture(traced), runs


@pytest.mark.parametrize("layout", LAYOUTS)
def test_replays_on_new_inputs_and_keeps_old_results(device, layout):
    def step(a, b):
        return (a.T * 2 + np.arange(3.0)).T @ b - (a * a).sum()

    captured, runs = counted(step)
    inputs = [[make(s, "float64", layout, device, k) for s in [(3, 4), (4, 5)]] for k in range(3)]
    results = [captured(a, b) for (a, _), (b, _) in inputs]
    for result, ((_, x), (_, y)) in zip(results, inputs, strict=True):
        assert_close(result, step(x, y), scale=100)
    assert len(runs) == (3 if device == "cpu" else 1)


def test_one_graph_for_each_signature(gpu):
    captured, runs = counted(lambda a, factor: a * factor)
    square = gt.ones((2, 2), "int8")
    calls = [(square, 1), (square.T, 1), (square[0], 1), (square, 1.0), (square, True)]
    calls += [(square, 0.0), (square, -0.0), (square, np.ones(2)), (square, np.zeros(2))]
    for a, factor in calls * 2:
        assert repr(captured(a, factor=factor)) == repr(a * factor)
    assert len(runs) == len(calls)


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (lambda factor: {factor: None}, min),
        (lambda factor: {(factor,): None}, lambda wrapped: min(wrapped)[0]),
        (lambda factor: frozenset([factor]), min),
        (lambda factor: Holder((factor,)), lambda wrapped: wrapped.held[0]),
    ],
)
def test_equal_values_are_told_apart_at_any_depth(gpu, wrap, unwrap):
    captured, runs = counted(lambda a, wrapped: a * unwrap(wrapped))
    for factor in [1, 1.0, True, 0.0, -0.0] * 2:
        a = gt.ones(2, "bool")
        assert repr(captured(a, wrap(factor))) == repr(a * factor)
    assert len(runs) == 5


def test_arguments_that_a_replay_could_not_serve(gpu):
    with pytest.raises(TypeError, match="capture: an argument of type Holder is not hashable"):
        gt.capture(lambda holder: holder.held + 1)(Holder(gt.ones(2)))
    with pytest.raises(gt.CaptureError, match="changed a list, dict or NumPy array"):
        gt.capture(lambda array: array.fill(1))(np.zeros(2))


def test_writes_happen_once_per_call(device):
    total = gt.zeros(3)

    def step(a):
        a += 1
        total[...] += a

    captured = gt.capture(step)
    a = gt.zeros(6)
    for _ in range(3):
        captured(a[::2])
    assert (a.tolist(), total.tolist()) == ([3, 0] * 3, [6] * 3)


def test_overlapping_arguments(device):
    def step(a, b):
        a += 1
        return b * 10

    captured = gt.capture(step)
    for first, second in [(np.s_[:3], np.s_[3:]), (np.s_[:3], np.s_[1:4]), (np.s_[:3],) * 2] * 2:
        tensor, array = gt.arange(6), np.arange(6)
        assert_same(captured(tensor[first], tensor[second]), step(array[first], array[second]))
        assert_same(tensor, array)


def test_an_argument_that_is_also_closed_over(device):
    state = gt.zeros(2)

    def step(a):
        a += 1
        return state * 1

    captured = gt.capture(step)
    assert [captured(a)[0].item() for a in (state, gt.zeros(2), state)] == [1, 1, 2]


def test_results_keep_their_structure_and_aliasing(device):
    constant = gt.ones(2)

    def step(tree):
        new = tree["a"][0] + 1
        return Pair([new, new.T[0]], {"same": tree["a"][0], "view": tree["a"][0][1], "c": constant})

    captured = gt.capture(step)
    for value in range(2):
        a = gt.full((2, 2), value)
        (new, column), rest = result = captured({"a": [a, "label"]})
        assert type(result) is Pair
        assert column.tolist() == [value + 1] * 2
        assert gt.shares_memory(new, column)
        assert rest["same"] is a
        assert gt.shares_memory(rest["view"], a[1])
        assert rest["c"] is constant


def test_closed_over_tensors_are_held_by_storage(gpu):
    box = [gt.ones(100)]
    captured = gt.capture(lambda a: a + box[0])
    captured(gt.zeros(100))
    box[0] *= 2
    box.clear()
    gt.full(100, 9.0)
    assert_same(captured(gt.zeros(100)), np.full(100, 2.0))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda a, box: a.sum().item(), "capture: item needs the host"),
        (lambda a, box: bool(a[0] > 0), "capture: bool needs the host"),
        (lambda a, box: a.numpy(), "capture: numpy needs the host"),
        (lambda a, box: gt.synchronize(), "capture: synchronize needs the host"),
        (lambda a, box: a.__dlpack__(), "capture: dlpack needs the host"),
        (lambda a, box: box.append(a + 1), "changed a list, dict or NumPy array"),
        (lambda a, box: Holder(a[::-1]), "returned an object of type Holder"),
        (lambda a, box: [a, np.zeros(2)], "returned an object of type ndarray"),
        (lambda a, box: gt.ones(2, device="cpu"), "returned a tensor on cpu"),
        (lambda a, box: iter([a + 1]), "kept a new tensor outside its result"),
    ],
)
def test_what_cannot_be_recorded_raises_and_does_nothing(gpu, step, message):
    def write_first(a, box):
        a += 1
        return step(a, box)

    a = gt.zeros(3)
    with pytest.raises(gt.CaptureError, match=message):
        gt.capture(write_first)(a, [])
    assert gt.capture(lambda a: a + 1)(a).tolist() == [1, 1, 1]


def test_a_replay_reports_bad_data(gpu):
    captured = gt.capture(lambda a, b: a**b)
    assert captured(gt.arange(2), gt.asarray([1, 2])).tolist() == [0, 1]
    captured(gt.arange(2), gt.asarray([1, -2]))
    with pytest.raises(ValueError, match="negative power -2"):
        gt.synchronize()


def test_other_threads_go_on_during_a_recording(gpu):
    seen = []

    def elsewhere():
        exported = gt.ones(4) * 3
        exported.__dlpack__()
        seen.append(exported.sum().item())

    def step(a):
        thread = threading.Thread(target=elsewhere)
        thread.start()
        thread.join()
        return gt.capture(lambda b: b + 1)(a)

    assert gt.capture(step)(gt.zeros(1)).item() == 1
    assert seen == [12]


def test_memory_is_reused_bounded_and_freed(gpu):
    def chain(a, length):
        for _ in range(length):
            a = a + 1
        return a

    def in_use():
        gc.collect()
        return gt.cuda.memory_stats()["in_use"]

    a = gt.zeros(1000)
    before = in_use()
    captured = gt.capture(chain)
    for length in range(2 * capturing.GRAPHS_KEPT):
        assert captured(a, length)[0].item() == length
    assert in_use() - before <= capturing.GRAPHS_KEPT * 3 * a.nbytes
    del captured
    assert in_use() == before


@pytest.mark.emulator
def test_a_recording_begins_while_another_thread_frees_an_exported_block(gpu):
    t = gt.ones(3)
    capsules = [(t + 1).__dlpack__()]
    freeing = threading.Thread(target=capsules.clear)

    def outlast_the_freeing(x):
        freeing.join()
        return x + 1

    before = emulator.calls()["cuCtxSynchronize"]
    emulator.delay_next("cuCtxSynchronize", 0.1)
    freeing.start()
    while emulator.calls()["cuCtxSynchronize"] == before:
        time.sleep(0.001)
    assert gt.capture(outlast_the_freeing)(t).tolist() == [2, 2, 2]


def test_a_gradient_in_another_thread_does_not_stop_replays(gpu):
    calls, held = [], gt.zeros(2)
    captured = gt.capture(lambda x: calls.append(x.shape) or x + held)

    def loss(x):
        for _ in range(2):
            assert pool.submit(captured, gt.ones(2)).result().tolist() == [1, 1]
        with pytest.raises(gt.GradientError, match="another thread"):
            pool.submit(captured, x).result()
        return x.sum()

    with ThreadPoolExecutor(1) as pool:
        gt.grad(loss)(gt.ones(2))
    assert len(calls) == 2  # to record, and to raise
