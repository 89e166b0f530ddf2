"""Copies between layouts of one dtype: word by word, and through tiles."""

import math
import shutil

import numpy as np
import pytest

import gputensor as gt
from buildtools.kernel_modules import SOURCE_ROOT
from gputensor._cuda.tuning import forced
from tests import emulator
from tests.grid import assert_same, random_array
from tests.random_layouts import long_steps, random_operand, random_shape, random_tile_choices

# One dtype of each size.
DTYPES = ["uint8", "int16", "float32", "int64", "complex128"]

PERMUTES = {
    "square": ((256, 256), (1, 0)),
    "odd": ((301, 203), (1, 0)),
    "3 by n": ((3, 9001), (1, 0)),
    "n by 2": ((9001, 2), (1, 0)),
    "bits reversed": ((2,) * 16, tuple(range(15, -1, -1))),
    "threes": ((3,) * 10, (4, 9, 0, 7, 2, 5, 8, 1, 6, 3)),
    "nines": ((9,) * 5, (3, 0, 4, 2, 1)),
    "short rows stay": ((101, 103, 3), (1, 0, 2)),
    "long rows stay": ((7, 9, 1001), (1, 0, 2)),
    "rows that widen": ((50, 60, 16), (1, 0, 2)),
    "rank 64": ((2, 1, 1, 1, 1, 3, 1, 1) * 6 + (1,) * 16, tuple(range(63, -1, -1))),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize("name", PERMUTES)
def test_cuda_permutes(gpu, name, tiled, dtype):
    shape, axes = PERMUTES[name]
    values = random_array(math.prod(shape), dtype).reshape(shape)
    with forced({"copy.tiled": tiled}):
        result = gt.asarray(values).permute(axes).contiguous()
    assert result.is_contiguous
    assert_same(result.reshape(-1), values.transpose(axes).reshape(-1))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("tiled", "cases"), [(False, 30), (True, 200)])
def test_cuda_assignment_between_random_layouts_touches_only_the_target(gpu, tiled, cases, dtype):
    for seed in range(cases):
        rng = np.random.default_rng([seed, DTYPES.index(dtype)])
        shape = random_shape(rng, rng.choice([300, 4000, 20_000]))
        target = random_operand(rng, shape, dtype, is_target=True)
        source = random_operand(rng, shape, dtype)
        with forced({"copy.tiled": tiled, "copy.blocks": 3, **random_tile_choices(rng)}):
            target.tensor[...] = source.tensor
        target.array[...] = source.array
        assert target.storage_matches(), f"seed {seed}"


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        *(((rows, 67), (1, 0)) for rows in range(129, 194, 8)),
        ((5, 7, 9, 61), (3, 0, 1, 2)),
        ((3, 3, 45, 61), (3, 1, 0, 2)),
        ((3, 113, 5, 21), (3, 2, 0, 1)),
        ((3, 113, 9, 7), (3, 2, 1, 0)),
        ((41, 43, 3), (1, 0, 2)),
    ],
)
def test_cuda_overlapping_tiles_meet_at_their_seams(gpu, shape, axes, dtype):
    values = random_array(shape, dtype)
    tensor = gt.asarray(values)
    for step in 1, -1:
        with forced({"copy.tiled": True, "tiles.overlap": True, "tiles.bytes": 4096}):
            result = tensor[::step].permute(axes).contiguous()
        assert_same(result, values[::step].transpose(axes))


def test_a_copy_keeps_every_bit(device):
    """Signalling NaNs would not survive a pass through a floating-point conversion."""
    bits = np.arange(1 << 16, dtype=np.uint16).reshape(256, 256)
    result = gt.asarray(bits.view(np.float16)).T.contiguous()
    np.testing.assert_array_equal(result.numpy().view(np.uint16), bits.T)


@pytest.mark.emulator
@pytest.mark.parametrize(
    ("shape", "axes", "kernel"),
    [
        ((12, 4, 12), (2, 1, 0), "copy/strided:copy_compact_8"),
        ((2,) * 10, tuple(range(9, -1, -1)), "copy/strided:copy_full_8"),
        ((100, 100, 128), (1, 0, 2), "copy/strided:copy_compact_16"),
        ((1301, 1303), (1, 0), "copy/tiled:copy_tiles_8"),
        ((1301, 1303, 2), (1, 0, 2), "copy/tiled:copy_tiles_16"),
    ],
)
def test_cuda_permute_is_one_launch_of_the_kernel_that_suits_it(gpu, shape, axes, kernel):
    values = random_array(shape, "float64")
    tensor = gt.asarray(values).permute(axes)
    before = emulator.launched()
    result = tensor.contiguous()
    assert emulator.launched() - before == {kernel: 1}
    np.testing.assert_array_equal(result.numpy(), values.transpose(axes))


TRANSPOSE_PROGRAM = """
    import numpy as np
    from gputensor._cuda.tuning import forced

    values = np.arange(90_000.0).reshape(300, 300)
    with forced({"copy.tiled": True}):
        result = gt.asarray(values, device="cuda").T.contiguous()
    print(np.array_equal(result.numpy(), values.T))
"""


@pytest.mark.emulator
def test_cuda_permute_goes_wrong_without_its_barrier(run_program, tmp_path):
    for folder in "common", "copy", "tiles":
        shutil.copytree(SOURCE_ROOT / folder, tmp_path / folder)
    prelude = f"emulator.install(libraries=False, source_root={str(tmp_path)!r})"
    assert run_program(TRANSPOSE_PROGRAM, prelude).stdout == "True\n"

    walk = tmp_path / "tiles" / "walk.cuh"
    barrier = "finish_async_copies();\n    __syncthreads();"
    assert walk.read_text().count(barrier) == 1
    walk.write_text(walk.read_text().replace(barrier, "finish_async_copies();"))
    mutant = run_program(TRANSPOSE_PROGRAM, prelude)
    # Values or the tables that locate them are read too soon, whichever thread runs first.
    assert mutant.stdout == "False\n" or "emulator: cuLaunchKernelEx: copy/tiled" in mutant.stderr


@pytest.mark.real_gpu
@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize("shape", [(70_001, 65_003), (2, 2**31 + 11), (2**31 + 11, 2)])
def test_cuda_transposes_beyond_32_bits(gpu, shape, tiled):
    rows, columns = shape
    down, across = long_steps(rows, 251) * 3, long_steps(columns, 241)
    source = down[:, None] + across
    with forced({"copy.tiled": tiled}):
        result = source.T.contiguous()
    assert not (result != across[:, None] + down).any()
    last = (rows - 1) % 251 * 3 + (columns - 1) % 241
    assert result[-1, -1].item() == last % 256


@pytest.mark.parametrize("tiled", [False, True])
def test_cuda_few_elements_with_wide_offsets(gpu, tiled):
    rows = 3 if emulator.is_installed() else 9  # The emulator has 4 GiB.
    values = random_array((rows, 70), "int8")
    with forced({"memory.checked": False, "copy.tiled": tiled}):
        spread = gt.empty((rows, (1 << 30) + 1), "int8")[:, 3:73]
        spread[...] = gt.asarray(values.T.copy()).T
        assert_same(spread.T.contiguous(), values.T)
