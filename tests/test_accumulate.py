"""Sums through indices, repeats and their transpose, and that none of them waits for the GPU."""

import numpy as np
import pytest

import gputensor as gt
from gputensor._cuda.tuning import forced
from gputensor._ops.sequences import segment_sum
from tests import emulator
from tests.grid import (
    DTYPES,
    LAYOUTS,
    assert_close,
    assert_same,
    make,
    pairwise,
    random_array,
    widen,
)

WRITABLE = [layout for layout in LAYOUTS if layout != "broadcast"]
ROUTES = [
    {},
    {"sums.blocks": 1, "offsets.narrow_bits": 3},
    {"sums.bins": 0},
    {"sums.bins": 0, "sums.longest_walk": 0},
    {"sums.bins": 0, "sums.grouped": 0, "sums.sparse": 1, "sums.longest_walk": 0},
    {"sums.bins": 0, "sums.grouped": 0, "sort.short": 0},
]


def added_at(array, key, values):
    expected = widen(array).copy()
    np.add.at(expected, key, widen(values))
    return expected


@pytest.mark.parametrize(
    ("dtype", "layout", "row", "route"), pairwise(DTYPES, WRITABLE, [(), (3,), (8,)], ROUTES)
)
def test_accumulate(device, dtype, layout, row, route):
    tensor, array = make((9, *row), dtype, layout, device)
    index = np.random.default_rng(0).choice([0, 1, 5, -1, 8], 300, p=[0.01, 0.7, 0.1, 0.1, 0.09])
    values, host_values = make((300, *row), dtype, layout, device, 1)
    with forced(route):
        assert tensor.index_put_((gt.asarray(index),), values, accumulate=True) is tensor
    assert_close(
        tensor,
        added_at(array, index, host_values),
        ulps=2,
        scale=300 * (dtype in ("float64", "complex128")),
    )


@pytest.mark.parametrize(("extent", "count"), [(700, 1000), (5000, 4500), (100_000, 3000)])
def test_accumulate_into_many_rows(device, extent, count):
    index = np.random.default_rng(0).integers(-extent, extent, count)
    tensor = gt.ones((extent, 6), int).index_put_(index, gt.arange(count)[:, None], True)
    assert_same(tensor, added_at(np.ones((extent, 6), int), index, np.arange(count)[:, None]))


@pytest.mark.parametrize("route", ROUTES)
def test_accumulate_long_runs_gives_the_same_bits(device, route):
    rng = np.random.default_rng(0)
    index = rng.choice([0, 70, 299], 13_000, p=[0.05, 0.9, 0.05])
    values = rng.standard_normal(13_000)
    with forced(route):
        first, second = (gt.zeros(300).index_put_(index, values, True) for _ in range(2))
    assert_close(first, added_at(np.zeros(300), index, values), scale=300)
    assert first.numpy().tobytes() == second.numpy().tobytes()


@pytest.mark.parametrize(
    ("dtype", "start", "value", "total"),
    [
        ("bool", False, True, True),
        ("int8", 1, 1, 1),
        ("float16", 0, 1, 4096),
        ("bfloat16", 0, 1, 4096),
        ("float32", 2**24, 1, 2**24 + 4096),
        ("complex64", 1, 1j, 1 + 4096j),
    ],
)
@pytest.mark.parametrize("bins", [0, 1])
def test_duplicates_give_the_full_sum(device, dtype, start, value, total, bins):
    tensor = gt.full(2, start, dtype)
    with forced({"sums.bins": bins}):
        tensor.index_put_([gt.ones(4096, int)], value, accumulate=True)
    assert tensor.tolist() == [start, total]


@pytest.mark.parametrize("route", ROUTES)
def test_accumulate_leaves_other_elements_alone(device, route):
    array = np.full((4, 3, 5), -0.0)
    tensor = gt.asarray(array)
    key = ([0, 3, 3], slice(None), [4, 0, 0])
    with forced(route):
        tensor.index_put_(key, [1.0, -0.0, 2.0], accumulate=True)
    np.add.at(array, key, [1.0, -0.0, 2.0])
    assert tensor.numpy().tobytes() == array.tobytes()


def some_counts(pattern, length):
    rng = np.random.default_rng(0)
    counts = rng.integers(0, 4, length)
    if pattern == "sparse":
        counts *= rng.random(length) < 0.01
    elif pattern == "skewed":
        counts[rng.integers(length, size=3)] = [17, 200, 9000]
    return counts


@pytest.mark.parametrize(
    ("shape", "axis", "dtype", "layout", "pattern", "counted_as"),
    [
        (*place, *rest)
        for place, *rest in pairwise(
            [((1,), 0), ((5000,), 0), ((33, 16), 0), ((2049, 3), 0), ((2, 7, 2), 1), ((3, 5), -1)],
            ["int8", "bfloat16", "float32", "complex64", "complex128"],
            LAYOUTS,
            ["small", "sparse", "skewed"],
            ["list", "int32", "int64", "sized"],
        )
    ],
)
def test_repeat_and_its_transpose(device, shape, axis, dtype, layout, pattern, counted_as):
    tensor, array = make(shape, dtype, layout, device)
    counts = some_counts(pattern, shape[axis])
    size = {"output_size": counts.sum()} if counted_as == "sized" else {}
    given = gt.asarray(counts, "int32" if counted_as == "int32" else "int64")
    expected = np.repeat(array, counts, axis)
    result = gt.repeat(tensor, counts.tolist() if counted_as == "list" else given, axis, **size)
    assert_same(result, expected)
    assert result.is_contiguous

    gradient, host_gradient = make(expected.shape, dtype, layout, device, 1)
    key = (slice(None),) * (axis % len(shape)) + (np.repeat(np.arange(counts.size), counts),)
    assert_close(
        segment_sum("repeat", gradient, given, axis % len(shape)),
        added_at(np.zeros(shape, dtype), key, host_gradient),
        scale=1000 * (dtype == "complex128"),
    )


@pytest.mark.parametrize(
    "variant", [{"repeat.piece": 8192}, {"repeat.piece": 4}, {"repeat.fused": 0}]
)
def test_repeat_variants(gpu, variant):
    length = 40 if variant.get("repeat.piece") == 4 else 4200
    tensor, array = make((length, 3), "float32", "contiguous", gpu)
    counts = some_counts("small", length)
    with forced(variant):
        assert_same(tensor.repeat(gt.asarray(counts), 0), array.repeat(counts, 0))
        assert_same(tensor[:, 0].repeat(gt.asarray(counts)), array[:, 0].repeat(counts))


def test_repeat_over_thousands_of_tiles(gpu):
    counts = np.zeros(4400 * 2048, "int32")
    counts[[5, 2047, 2048, 700_000, 4352 * 2048, -1]] = [3000, 1, 2, 2000, 1500, 7]
    source = np.arange(counts.size, dtype="int32")
    assert_same(gt.repeat(source, gt.asarray(counts)), source.repeat(counts))


@pytest.mark.parametrize("repeats", [0, 3, [2], np.uint8(2), True])
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_one_count_for_all(device, repeats, axis):
    tensor, array = make((3, 4), "int16", "permuted", device)
    expected = np.repeat(array, repeats, axis)
    assert_same(gt.repeat(tensor, repeats, axis), expected)
    assert_same(tensor.repeat_interleave(gt.asarray(repeats), axis), expected)
    assert not gt.may_share_memory(gt.repeat(tensor, 1, axis), tensor)


def test_repeat_odd_shapes(device):
    counts = gt.asarray([3, 0, 0, 9, 1])[::-2]
    assert gt.repeat([7, 8, 9], counts).tolist() == [7, 9, 9, 9]
    assert gt.repeat(gt.asarray(5), 2).tolist() == [5, 5]
    assert gt.repeat(gt.zeros((3, 0)), counts, 0).shape == (4, 0)
    assert gt.repeat(gt.zeros((0, 2)), [], 0, output_size=0).shape == (0, 2)
    assert gt.repeat(gt.zeros((1,) * 64), 3, 5).shape == (1,) * 5 + (3,) + (1,) * 58


@pytest.mark.parametrize("length", [3, 5000])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    ("changed", "excess", "message"),
    [
        ([-1, 3], 0, "a count of -1 is negative"),
        ([2**63 - 1, 2**63 - 1], -4, "too large"),
        ([1, 1], 1, "the counts sum to"),
        ([1, 1], -1, "the counts sum to"),
    ],
)
def test_bad_counts_are_reported(device, length, axis, changed, excess, message):
    counts = np.ones(length, int)
    counts[-2:] = changed
    total = max(length + excess, 0)
    tensor = gt.ones((length, 2)).swapaxes(0, axis)
    with pytest.raises(ValueError, match=f"repeat: .*{message}"):
        gt.repeat(tensor, counts, axis, output_size=total)
    with pytest.raises(ValueError, match=f"repeat: .*{message}"):
        gt.repeat(tensor, gt.asarray(counts), axis, output_size=total).numpy()
    with pytest.raises(ValueError, match=f"repeat: .*{message}"):
        segment_sum("repeat", gt.ones(total), gt.asarray(counts), 0).numpy()
    if "sum" not in message:
        with pytest.raises(ValueError, match=f"repeat: .*{message}"):
            gt.repeat(tensor, gt.asarray(counts), axis)
    assert tensor.sum() == 2 * length


@pytest.mark.parametrize("axis", [0, 1])
def test_bad_counts_give_zeros(gpu, axis):
    result = gt.repeat(gt.ones((2, 2)), gt.asarray([1, 1]), axis, output_size=3)
    with pytest.raises(ValueError, match="repeat: the counts sum to 2, not to 3"):
        gt.synchronize()
    assert not result.any()


def test_bad_arguments_raise_at_once(device):
    for no_counts in [], gt.zeros(0, int), 2:
        with pytest.raises(ValueError, match="sum to 0, not to 3"):
            gt.repeat(gt.zeros(0), no_counts, output_size=3)
    with pytest.raises(ValueError, match=r"shape \(2,\) do not fit an axis of 3"):
        gt.repeat(gt.zeros(3), gt.asarray([1, 2]))
    with pytest.raises(TypeError, match="must be integers"):
        gt.repeat(gt.zeros(2), gt.asarray([1.0, 2.0]))
    with pytest.raises(ValueError, match="-2 is negative"):
        gt.repeat(gt.zeros(2), -2)
    with pytest.raises(ValueError, match="-1 is negative"):
        gt.repeat(gt.zeros(2), gt.asarray([1, 1]), output_size=-1)


def without_the_host(tensor, index, counts):
    """Every operation that promises not to synchronise."""
    rows = tensor[index]
    tensor[index] = rows * 2
    tensor[tensor < -1] = 0
    tensor.index_put_(index, rows, accumulate=True)
    bins = gt.zeros_like(tensor[:7, 0]).index_put_(index % 7, rows[:, 0], accumulate=True)
    repeated = gt.repeat(tensor, counts, 0, output_size=2 * len(tensor))
    order = gt.argsort(tensor, 0)
    return (
        bins,
        segment_sum("repeat", repeated, counts, 0),
        gt.take_along_axis(tensor, order, 0).cumsum(0),
        gt.searchsorted(gt.sort(tensor[:, 0]), rows),
    )


def arguments(length, seed, device):
    rng = np.random.default_rng(seed)
    counts = np.bincount(rng.integers(length, size=2 * length), minlength=length)
    arrays = random_array((length, 2), "float64", seed), rng.integers(length, size=length), counts
    return [gt.asarray(array, device=device) for array in arrays]


@pytest.mark.emulator
@pytest.mark.parametrize("length", [10, 2500])
def test_nothing_synchronises(gpu, length):
    given = arguments(length, 0, gpu)
    before = emulator.calls()
    without_the_host(*given)
    made = emulator.calls() - before
    assert made["cuLaunchKernelEx"] > 10
    assert not [name for name in made if "Synchronize" in name or "Memcpy" in name]


@pytest.mark.emulator
def test_small_calls_are_one_launch(gpu):
    tensor, index, counts = arguments(10, 0, gpu)
    column = index % 2
    for call in (
        lambda: tensor[index],
        lambda: tensor[index, column],
        lambda: tensor[::-1, column],
        lambda: tensor.repeat(counts, 0, output_size=20),
    ):
        before = emulator.launched()
        call()
        assert (emulator.launched() - before).total() == 1


@pytest.mark.parametrize("length", [10, 2500])
def test_a_graph_replays_with_new_indices_and_counts(gpu, length):
    step = gt.capture(without_the_host)
    for seed in range(3):
        expected = without_the_host(*arguments(length, seed, "cpu"))
        for actual, oracle in zip(step(*arguments(length, seed, gpu)), expected, strict=True):
            assert_close(actual, oracle.numpy(), scale=10 * length)
        tensor, index, counts = arguments(length, seed, gpu)
        step(tensor, index, counts + 1)
        with pytest.raises(ValueError, match=f"sum to {3 * length}, not to {2 * length}"):
            gt.synchronize()
        step(tensor, index + length, counts)
        with pytest.raises(IndexError, match="out of bounds"):
            gt.synchronize()


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda t: t[t > 0], "mask"),
        (lambda t: t.repeat(t), "repeat"),
        (lambda t: gt.nonzero(t), "nonzero"),
    ],
)
def test_a_graph_refuses_what_needs_the_host(gpu, call, name):
    with pytest.raises(RuntimeError, match=name):
        gt.capture(call)(gt.arange(4))
    assert call(gt.arange(2))[0].item() == 1
