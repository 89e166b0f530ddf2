"""Elementwise operations and casts through tiles, and on narrow operands in wide vectors."""

import numpy as np
import pytest

import gputensor as gt
from gputensor._cuda.tuning import forced
from tests import emulator
from tests.grid import DTYPES, assert_same, random_array
from tests.random_layouts import (
    long_steps,
    random_operand,
    random_shape,
    random_tile_choices,
)

TILED = {"map.small": 0, "map.tiles": True}

# Each result is exact or rounded once, so NumPy gives the same bits.
OPERATIONS = [
    ("negative", ["int8"]),
    ("negative", ["complex128"]),
    ("absolute", ["float32"]),
    ("subtract", ["uint8", "uint8"]),
    ("subtract", ["int8", "int16"]),
    ("subtract", ["float16", "float16"]),
    ("subtract", ["int8", "int32"]),
    ("subtract", ["float32", "float32"]),
    ("subtract", ["float64", "uint8"]),
    ("subtract", ["float32", "complex128"]),
    ("less", ["int16", "float16"]),
    ("less", ["float32", "float32"]),
    ("less", ["float64", "float64"]),
    ("divide", ["float32", "float16"]),
    ("where", ["bool", "int8", "int8"]),
    ("where", ["bool", "float64", "float32"]),
]


def _draw(seed):
    rng = np.random.default_rng(seed)
    return rng, random_shape(rng, rng.choice([300, 4000, 12_000]))


@pytest.mark.parametrize(("name", "dtypes"), OPERATIONS, ids=str)
def test_cuda_tiles_on_random_layouts(gpu, name, dtypes):
    for seed in range(40):
        rng, shape = _draw([seed, OPERATIONS.index((name, dtypes))])
        inputs = [random_operand(rng, shape, dtype) for dtype in dtypes]
        tensors = [each.tensor for each in inputs]
        expected = getattr(np, name)(*(each.array for each in inputs))
        with forced(TILED | random_tile_choices(rng)):
            if name == "where":
                assert_same(gt.where(*tensors), expected)
                continue
            target = random_operand(rng, shape, expected.dtype, is_target=True)
            getattr(gt, name)(*tensors, out=target.tensor)
        target.array[...] = expected
        assert target.storage_matches(), f"seed {seed}"


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
def test_cuda_tiles_update_each_element_once_in_place(gpu, dtype):
    for seed in range(40):
        rng, shape = _draw(seed)
        target = random_operand(rng, shape, dtype, is_target=True)
        other = random_operand(rng, shape, dtype)
        with forced(TILED | random_tile_choices(rng)):
            target.tensor += other.tensor
            target.tensor *= 3
        target.array += other.array
        target.array *= 3
        assert target.storage_matches(), f"seed {seed}"


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "complex128"])
@pytest.mark.parametrize("overlap", [False, True])
def test_cuda_tiles_mix_like_and_transposed_inputs(gpu, dtype, overlap):
    like, other = random_array((67, 201), dtype), random_array((201, 67), dtype, 1).T
    a, b = gt.asarray(like), gt.asarray(other.T).T
    with forced(TILED | {"tiles.overlap": overlap, "tiles.bytes": 4096}):
        assert_same(a - b, like - other)
        assert_same(gt.where(a == b, a, a - b), np.where(like == other, like, like - other))
        gt.subtract(b, a, out=a)
    assert_same(a, other - like)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize("source_dtype", DTYPES)
@pytest.mark.parametrize("variant", [TILED, {"map.small": 0}], ids=["tiles", "vectors"])
def test_cuda_casts_between_all_dtypes(gpu, variant, source_dtype):
    values = np.random.default_rng(0).uniform(0, 100, (37, 45)).astype(source_dtype)
    source = gt.asarray(values)
    if variant is TILED:
        source, values = source.T, values.T
    for dtype in DTYPES:
        with forced(variant | {"tiles.bytes": 2048}):
            assert_same(source.astype(dtype, order="C"), values.astype(dtype))


@pytest.mark.parametrize("dtype", ["int8", "float32", "complex128"])
def test_cuda_tiles_fill_only_the_target(gpu, dtype):
    for seed in range(20):
        rng, shape = _draw(seed)
        target = random_operand(rng, shape, dtype, is_target=True)
        with forced(TILED | random_tile_choices(rng)):
            target.tensor[...] = 7
        target.array[...] = 7
        assert target.storage_matches(), f"seed {seed}"


def test_cuda_tiles_compute_on_nothing_outside_the_view(gpu):
    """The negative exponents share words with the view's, and would raise."""
    exponents = np.full((40, 41), -1, np.int32)
    exponents[:, 1:-1] = np.arange(39) % 5
    with forced(TILED | {"tiles.bytes": 1024}):
        result = gt.full((39, 40), 3, "int32") ** gt.asarray(exponents)[:, 1:-1].T
    assert_same(result, 3 ** exponents[:, 1:-1].T)


@pytest.mark.emulator
@pytest.mark.parametrize(
    ("dtype", "view", "kernel"),
    [
        ("float64", lambda a: a.T, "map/arithmetic-float64:map_tiles"),
        ("int8", lambda a: a.T, "map/arithmetic-int8:map_tiles"),
        ("float16", lambda a: a, "map/arithmetic-float16:map_vectors"),
        ("float32", lambda a: a[0], "map/direct_short-arithmetic-float32:direct_add"),
    ],
)
def test_cuda_large_sums_take_one_launch_and_no_temporary(gpu, dtype, view, kernel):
    values = random_array((1312, 1312), dtype)
    a = gt.asarray(values)
    before = emulator.launched()
    result = a + view(a)
    assert emulator.launched() - before == {kernel: 1}
    np.testing.assert_array_equal(result.numpy(), values + view(values))


@pytest.mark.real_gpu
@pytest.mark.parametrize("shape", [(70_001, 65_003), (2, 2**31 + 11)])
def test_cuda_tiles_beyond_32_bits(gpu, shape):
    down, across = long_steps(shape[0], 251), long_steps(shape[1], 241)
    ones = gt.ones(shape, "uint8")
    transposed = (across[:, None] + down * 3).T
    result = ones + transposed
    assert result.is_contiguous
    assert not (result != (down * 3 + 1)[:, None] + across).any()
    last = (shape[0] - 1) % 251 * 3 + (shape[1] - 1) % 241 + 1
    assert result[-1, -1].item() == last % 256
