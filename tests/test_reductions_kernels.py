"""Each reduction kernel, forced onto small inputs under every way of sharing out the work."""

import numpy as np
import pytest

import gputensor as gt
from gputensor._cuda.tuning import forced
from tests import emulator
from tests.grid import DTYPES
from tests.reduction_oracle import OPERATIONS, assert_reduces, assert_vdot, values

STRIDED, ROWS, COLUMNS, BRIEF = range(4)

TEAMS = [
    {},
    {"reduce.members": 1, "reduce.blocks": 2},
    {"reduce.members": 8, "reduce.splits": 3},
    {"reduce.members": 64, "reduce.splits": 2, "reduce.run": 2, "offsets.narrow_bits": 2},
]

# Shapes and reduced axes that suit each kernel. Odd extents misalign most rows.
PROBLEMS = {
    STRIDED: [((5, 67, 3), 1), ((3, 4, 5, 6), (0, 2)), ((700,), 0)],
    ROWS: [((3, 531), 1), ((3, 2, 37), (0, 2)), ((17,), 0)],
    COLUMNS: [((75, 7), 0), ((2, 30, 37), 1), ((11, 296), 0)],
    BRIEF: [((1100, 3), 1), ((2, 9, 3, 5), (0, 2)), ((6, 40), 0)],
}


def has_kernel(variant, dtype):
    return np.dtype(dtype).itemsize <= {ROWS: 4, COLUMNS: 2}.get(variant, 16)


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("variant", PROBLEMS)
def test_every_kernel(gpu, variant, operation):
    """Each dtype takes one problem and one team here; the next test crosses those two."""
    for k, dtype in enumerate(d for d in DTYPES if has_kernel(variant, d)):
        k += OPERATIONS.index(operation)
        shape, axis = PROBLEMS[variant][k % 3]
        array = values(operation, shape, dtype)
        with forced({"reduce.variant": variant, **TEAMS[k % 4]}):
            assert_reduces(operation, gt.asarray(array, device=gpu), array, axis)


@pytest.mark.parametrize("team", TEAMS)
@pytest.mark.parametrize("variant", PROBLEMS)
def test_every_team(gpu, variant, team):
    for shape, axis in PROBLEMS[variant]:
        for operation, dtype in [("sum", "int16"), ("argmin", "int8"), ("var", "float16")]:
            array = values(operation, (np.prod(shape) + 1,), dtype)
            tensor = gt.asarray(array, device=gpu)[1:].reshape(shape)
            with forced({"reduce.variant": variant, **team}):
                assert_reduces(operation, tensor, array[1:].reshape(shape), axis)


@pytest.mark.parametrize("team", TEAMS)
@pytest.mark.parametrize("dtype", ["float16", "float32", "complex128", "int32"])
def test_vdot_in_every_team(gpu, dtype, team):
    a, b = values("sum", (2, 37, 41), dtype)
    x, y = gt.asarray(a, device=gpu), gt.asarray(b, device=gpu)
    with forced(team):
        assert_vdot(x, y, a, b)
        assert_vdot(x[1:], y[1:], a[1:], b[1:])
        assert_vdot(x[1:], y[:-1], a[1:], b[:-1])
        assert_vdot(x[:, :37], y[:, :37].T, a[:, :37], b[:, :37].T)


@pytest.mark.parametrize("resident", [1, 4, 1024])
def test_plans_for_random_shapes(gpu, resident):
    """A device that holds few threads makes the plans of large inputs for small ones."""
    rng = np.random.default_rng(resident)
    for _ in range(60):
        rank = rng.integers(1, 6)
        shape = np.maximum(1, np.round(20_000 ** rng.dirichlet(np.ones(rank)))).astype(int)
        axes = tuple(rng.permutation(rank)[: rng.integers(1, rank + 1)].tolist())
        operation, dtype = (
            rng.choice(["sum", "argmax", "std"]),
            rng.choice(["u1", "f2", "f4", "f8"]),
        )
        array, order = values(operation, shape, dtype), rng.permutation(rank).tolist()
        tensor = gt.asarray(array, device=gpu).permute(order)
        with forced({"reduce.resident": resident, "reduce.small": False}):
            assert_reduces(operation, tensor, array.transpose(order), axes)


@pytest.mark.parametrize("variant", [STRIDED, ROWS, COLUMNS])
def test_long_runs_do_not_overflow_narrow_accumulators(gpu, variant):
    array = np.full((70_000, 2), 2**16 - 1, np.uint16)
    array[:69_000] -= 1
    array = array if variant == COLUMNS else array.T.copy()
    tensor = gt.asarray(array, device=gpu)
    with forced({"reduce.variant": variant, "reduce.members": 1, "reduce.splits": 1}):
        for operation in ("sum", "argmax", "var"):
            assert_reduces(operation, tensor, array, 0 if variant == COLUMNS else 1)


@pytest.mark.parametrize("operation", ["sum", "var", "norm", "max", "argmax"])
@pytest.mark.parametrize("dtype", ["bool", "int8", "float32", "complex64", "complex128"])
def test_the_most_splits_fit_the_workspace(gpu, operation, dtype):
    """The planner must know how large each operation's state is."""
    array = values(operation, (9, 128), dtype)
    with forced({"reduce.variant": STRIDED, "reduce.members": 1, "reduce.splits": 10**6}):
        assert_reduces(operation, gt.asarray(array, device=gpu), array, 0)


def test_split_reductions_repeat_their_bits(gpu):
    """The emulator reverses the order of blocks at each launch, and a GPU shuffles it."""
    tensor = gt.asarray(values("sum", (9001, 3), "float64"), device=gpu)
    with forced({"reduce.splits": 7}):
        results = {gt.sum(tensor, 0).numpy().tobytes() for _ in range(6)}
    assert len(results) == 1


@pytest.mark.emulator
@pytest.mark.parametrize(
    ("variant", "name"),
    [(STRIDED, "strided"), (ROWS, "rows"), (COLUMNS, "columns"), (BRIEF, "brief")],
)
def test_the_forced_kernel_is_the_only_launch(gpu, variant, name):
    for shape, axis in PROBLEMS[variant]:
        tensor = gt.ones(shape, "float16", device=gpu)
        before = emulator.launched()
        with forced({"reduce.variant": variant, "reduce.splits": 3}):
            tensor.sum(axis)
        assert emulator.launched() - before == {f"reduce/sum-float16:{name}": 1}


def test_a_split_reduction_can_be_captured(gpu):
    total = gt.capture(lambda tensor: tensor.sum())
    with forced({"reduce.splits": 5}):
        for value in (1, 2, 3):
            assert total(gt.full(3000, value, device=gpu)).item() == 3000 * value


@pytest.mark.parametrize("size", [16_384, 65_536])
def test_krylov_vectors_are_shared_among_blocks(gpu, size):
    """One block and several add in different orders, so the bits tell which was planned."""
    tensor = gt.asarray(values("sum", (8, size), "float64"), device=gpu)
    with forced({"reduce.splits": 1}):
        alone = [row.sum().item() for row in tensor]
    shared = [row.sum().item() for row in tensor]
    assert shared != alone
    np.testing.assert_allclose(shared, alone, atol=1e-9)
