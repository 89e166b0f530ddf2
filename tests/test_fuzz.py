"""A short run of the fuzzer, checks that it can see faults, and the faults that it has found."""

import dataclasses
import functools
import gc

import numpy as np
import pytest

import gputensor as gt
from tests.fuzz import targets
from tests.fuzz.cases import attempts, schedule
from tests.fuzz.verdicts import judge
from tests.grid import assert_same


def faults(pattern, seeds):
    turns = [(name, seed, repeat) for seed in seeds for name, repeat in schedule(pattern)]
    cases = (case for turn in turns for case in attempts(*turn))
    return [f"{case}: {fault}" for case in cases if (fault := judge(case))]


@pytest.mark.emulator
def test_a_short_run_finds_nothing(gpu):
    assert faults("", range(2)) == []


def _writes_then_refuses(a, *args, **kwargs):
    gt.asarray(a)[...] = 1
    raise ValueError


@pytest.mark.emulator
@pytest.mark.parametrize(
    ("faulty", "verdict"),
    [
        (lambda *args, **kwargs: gt.flip(*args, **kwargs).copy(), "gives a copy"),
        (lambda m, axis=None: gt.flip(m, ()), "gives values"),
        (lambda m, axis=None: m.missing, "raises AttributeError"),
        (_writes_then_refuses, "changes an argument"),
    ],
)
def test_the_fuzzer_sees_a_planted_fault(gpu, monkeypatch, faulty, verdict):
    known = targets.all_targets()
    monkeypatch.setitem(known, "flip", dataclasses.replace(known["flip"], ours=faulty))
    assert verdict in str(faults("^flip$", range(8)))


def test_every_function_cache_is_bounded():
    keyed_by_few_values = {"gpu_count", "_float_info", "_kernel", "Generator"}
    caches = [each for each in gc.get_objects() if type(each) is type(functools.cache(len))]
    ours = [cache for cache in caches if cache.__module__.startswith("gputensor")]
    unbounded = {cache.__name__ for cache in ours if cache.cache_parameters()["maxsize"] is None}
    assert "gpu_count" in unbounded
    assert unbounded <= keyed_by_few_values


def test_a_numpy_integer_as_initial_does_not_wrap(device):
    small = gt.asarray([1, 2], "int8")
    assert small.max(initial=np.int64(100)) == 100
    with pytest.raises(OverflowError, match="300"):
        small.max(initial=np.int64(300))


@pytest.mark.parametrize("axis", [0, -1, np.int64(0)])
def test_a_0d_tensor_takes_axis_0_where_numpy_does(device, axis):
    assert_same(gt.squeeze(gt.asarray(3), axis), 3)
    assert_same(gt.asarray(3).max(axis), 3)
    assert_same(gt.diff(gt.asarray(3), 0, axis), 3)


@pytest.mark.parametrize("unordered", [{3, 2}, {3: 0, 2: 0}, b"\x03\x02", ""])
def test_a_shape_must_be_a_sequence_of_integers(device, unordered):
    with pytest.raises(TypeError, match="zeros: a shape must be"):
        gt.zeros(unordered)


@pytest.mark.parametrize("count", [2**50, 2**64])
def test_a_split_into_too_many_parts_fails_at_once(device, count):
    with pytest.raises((MemoryError, OverflowError)):
        gt.array_split(gt.ones(3), count)


def test_order_a_accepts_any_strides(device):
    strided = gt.ones(6)[::2]
    assert gt.asarray(strided, order="A", copy=False) is strided


def test_joining_checks_the_name_of_the_casting_rule(device):
    with pytest.raises(ValueError, match="casting"):
        gt.stack([gt.ones(2)], casting="save")


@pytest.mark.parametrize("method", ["random", "standard_normal"])
@pytest.mark.parametrize("dtype", ["float16", "complex128", None])
def test_a_draw_needs_an_out_of_its_own_dtype(device, method, dtype):
    out = [0.0] if dtype is None else gt.zeros(3, dtype)
    with pytest.raises(TypeError, match="out must be a tensor of dtype float64"):
        getattr(gt.random.default_rng(0), method)(out=out)


def test_parameters_of_draws_may_have_any_rank(device):
    centres = gt.full((1,) * 39 + (2,), 5.0)
    assert_same(gt.random.default_rng(0).normal(centres, 0), centres.numpy())


def test_load_refuses_what_is_not_a_file():
    with pytest.raises(TypeError, match="load: expected a path"):
        gt.load(1.5)


def test_indexing_at_high_ranks(device):
    assert gt.ones((1,) * 40).index_put_((), 1, accumulate=True).item() == 2
    row = gt.asarray([2j, 1j]).reshape((1,) * 63 + (2,))
    assert gt.sort(row).reshape(-1).tolist() == [1j, 2j]
    assert gt.sort(row.imag).reshape(-1).tolist() == [1, 2]


def test_padding_that_cannot_fit_fails_at_once(device):
    with pytest.raises(MemoryError, match="pad: no room"):
        gt.pad(gt.ones((1,) * 55), (0, 1), "edge")


def test_nan_to_num_writes_to_a_0d_tensor_but_not_to_a_scalar(device):
    t = gt.asarray(np.nan)
    assert gt.nan_to_num(t.sum(), copy=False, nan=2) == 2
    assert gt.nan_to_num(t, copy=False, nan=3) is t
    assert t == 3
