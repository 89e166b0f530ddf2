"""Random pairwise contractions on every route, against NumPy."""

import math
import random
import string

import numpy as np
import pytest

import gputensor as gt
from gputensor._cuda.contract import ROUTES, latest_plan
from gputensor._cuda.tuning import forced
from tests import emulator
from tests.grid import COMPLEX, DTYPES, LAYOUTS, assert_close, assert_same, make, random_array

MAIN = ["float32", "float64", *COMPLEX]


def route(name, **choices):
    named = {f"contract.{choice}": value for choice, value in choices.items()}
    return forced({"contract.route": ROUTES.index(name), **named})


def whole_numbers(shape, dtype, seed):
    """Floats whose sums of products are exact, so that one wrong term shows."""
    if np.dtype(dtype).kind in "iu":
        return random_array(shape, dtype, seed)
    if np.dtype(dtype).kind == "b":
        return np.asarray(np.random.default_rng(seed).random(shape) < 0.2)
    wide = "complex128" if np.dtype(dtype).kind == "c" else "float64"
    return np.asarray(np.round(2 * random_array(shape, wide, seed))).astype(dtype)


def operand(chooser, labels, extents, dtype, device):
    """A tensor with these labels in some layout, stored in a random order of its axes."""
    stored = chooser.sample(labels, len(labels))
    layout = chooser.choice(["contiguous"] * 4 + LAYOUTS)
    shape = tuple(extents[label] for label in stored)
    pair = make(shape, dtype, layout, device, chooser.randrange(1000), whole_numbers)
    return [each.transpose([stored.index(label) for label in labels]) for each in pair]


def check_random_pair(chooser, device, dtypes, batch=4, rows=40, columns=20, terms=40):
    """The arguments bound the size of each group of axes."""
    letters = iter(string.ascii_letters)
    extents = {}

    def group(limit, least=0):
        labels = []
        for _ in range(chooser.randint(least, 4)):
            room = limit // math.prod(extents[label] for label in labels)
            lowest = 1 if labels or not least else 2
            labels.append(next(letters))
            extents[labels[-1]] = chooser.randint(lowest, chooser.choice([min(room, 4), room]))
        return labels

    def shuffled(labels):
        return chooser.sample(labels, len(labels))

    both, of_a, of_b, summed = group(batch), group(rows, 1), group(columns), group(terms, 1)
    left, right = shuffled(both + of_a + summed), shuffled(both + of_b + summed)
    equation = "{},{}->{}".format(*map("".join, (left, right, shuffled(both + of_a + of_b))))
    a, host_a = operand(chooser, left, extents, dtypes[0], device)
    b, host_b = operand(chooser, right, extents, dtypes[-1], device)
    dtype = gt.promote_types(a.dtype, b.dtype)
    exact = dtype if dtype.kind in "biu" else "complex128" if dtype.kind == "c" else "float64"
    expected = np.einsum(equation, host_a.astype(exact), host_b.astype(exact))
    assert_same(gt.einsum(equation, a, b), np.asarray(expected).astype(dtype))


def check_route(name, dtype, count, choices=(), **sizes):
    chooser = random.Random(f"{name} {dtype} {choices}")
    taken = 0
    with route(name, **dict(choices)):
        for _ in range(count):
            check_random_pair(chooser, "cuda", [dtype], **sizes)
            taken += latest_plan()[0] == name
    assert taken > count / 2


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(device, dtype):
    chooser = random.Random(dtype)
    for _ in range(15):
        check_random_pair(chooser, device, [dtype])


@pytest.mark.parametrize(
    "dtypes",
    [
        ("float64", "complex128"),
        ("complex128", "float64"),
        ("complex64", "float32"),
        ("complex64", "float64"),
        ("int8", "complex64"),
        ("bool", "float32"),
        ("int8", "uint8"),
        ("float16", "bfloat16"),
    ],
)
def test_mixed_dtypes(device, dtypes):
    chooser = random.Random(str(dtypes))
    for _ in range(10):
        check_random_pair(chooser, device, dtypes, terms=20)


@pytest.mark.parametrize("dtype", DTYPES)
def test_dots(gpu, dtype):
    check_route("dots", dtype, 8)
    check_route("dots", dtype, 4, {"splits": 3}, rows=6, columns=3, terms=3000)


@pytest.mark.parametrize("term_bits", [0, 2, 5, 7, 10])
@pytest.mark.parametrize("splits", [1, 5])
def test_dots_shared_among_threads_and_blocks(gpu, term_bits, splits):
    choices = {"term_bits": term_bits, "splits": splits, "compact": splits == 1}
    check_route("dots", "float64", 4, choices, batch=2, rows=9, columns=2, terms=2500)


@pytest.mark.parametrize("dtype", MAIN)
@pytest.mark.parametrize("shape", range(4))
@pytest.mark.parametrize(("share_bits", "splits"), [(0, 1), (1, 1), (3, 1), (0, 3), (2, 2)])
def test_tiles(gpu, dtype, shape, share_bits, splits):
    choices = {"shape": shape, "share_bits": share_bits, "splits": splits, "swap": share_bits % 2}
    check_route("tiles", dtype, 3, choices, batch=2, rows=70, columns=40, terms=70)


@pytest.mark.parametrize("dtype", MAIN)
@pytest.mark.parametrize("shape", range(3))
def test_tiles_shared_among_sixteen_warps(gpu, dtype, shape):
    choices = {"shape": shape, "share_bits": 4, "splits": 1}
    check_route("tiles", dtype, 2, choices, batch=1, rows=40, columns=20, terms=1500)


@pytest.mark.parametrize("dtype", MAIN)
@pytest.mark.parametrize(
    ("row_bits", "width", "splits"),
    [(5, 64, 1), (6, 24, 2), (7, 64, 1), (7, 8, 5), (7, 48, 1)],
)
def test_panels(gpu, dtype, row_bits, width, splits):
    choices = {"row_bits": row_bits, "width": width, "splits": splits}
    check_route("panels", dtype, 4, choices, batch=2, rows=270, columns=90)
    check_route("panels", dtype, 2, choices, batch=1, rows=20, columns=20, terms=1200)


@pytest.mark.parametrize("dtype", MAIN)
@pytest.mark.parametrize("box_rows", [1, 5, 48, 1024])
def test_stream(gpu, dtype, box_rows):
    choices = {"box_rows": box_rows, "blocks": 3}
    rows = min(40 * box_rows, 2000)
    check_route("stream", dtype, 10, choices, batch=1, rows=rows, columns=11, terms=11)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", *MAIN])
@pytest.mark.parametrize("copied", range(8))
def test_gemm(gpu, dtype, copied):
    check_route("gemm", dtype, 10 if copied == 0 else 3, {"copied": copied})


@pytest.mark.parametrize("copied", [1, 2, 3, 7])
@pytest.mark.parametrize("turned", range(4))
def test_gemm_on_copies_that_lie_either_way(gpu, copied, turned):
    check_route("gemm", MAIN[turned], 3, {"copied": copied, "turned": turned})


@pytest.mark.parametrize("name", ["dots", "tiles", "panels", "stream"])
@pytest.mark.parametrize("copied", range(1, 8))
def test_our_kernels_on_permuted_copies(gpu, name, copied):
    check_route(
        name, MAIN[copied % 4], 3, {"copied": copied}, batch=1 + (name != "stream"), terms=20
    )
    assert latest_plan()[2] == copied


@pytest.mark.parametrize("name", ROUTES)
def test_a_gate_on_a_shuffled_state(gpu, name):
    qubits = 14
    chooser = random.Random(name)
    shuffled = chooser.sample(range(qubits), qubits)
    axes = (2, 3), chooser.sample(range(qubits), 2)
    gate, state = (whole_numbers((2,) * rank, "float32", rank) for rank in (4, qubits))
    with route(name):
        result = gt.tensordot(gate, gt.asarray(state).transpose(shuffled), axes)
    assert name == latest_plan()[0]
    assert np.array_equal(result.numpy(), np.tensordot(gate, state.transpose(shuffled), axes))


@pytest.mark.parametrize("name", ["dots", "tiles", "panels", "stream"])
def test_indices_that_need_64_bit_division(gpu, name):
    with forced({"offsets.narrow_bits": 2}):
        check_route(name, "float64", 8, {"box_rows": 4}, batch=1, terms=20)


@pytest.mark.parametrize("name", ROUTES)
@pytest.mark.parametrize("dtype", MAIN)
def test_rounding_error_and_repeatable_bits(gpu, name, dtype):
    a, host_a = make((37, 5, 6), dtype, "permuted", "cuda", 1)
    b, host_b = make((6, 9, 5), dtype, "contiguous", "cuda", 2)
    exact = np.tensordot(host_a.astype("clongdouble"), host_b, ((1, 2), (2, 0)))
    with route(name, splits=2):
        first, second = (gt.tensordot(a, b, ((1, 2), (2, 0))) for _ in range(2))
    assert latest_plan()[0] == name
    assert_close(first, exact if dtype in COMPLEX else exact.real, scale=30)
    assert_same(first, second.numpy())


@pytest.mark.parametrize("name", ROUTES)
def test_a_nan_or_infinity_reaches_only_its_own_row_and_column(gpu, name):
    a, b = np.ones((19, 7)), np.ones((7, 5))
    a[-1, -1], b[0, -1] = np.inf, np.nan
    expected = np.full((19, 5), 7.0)
    expected[-1], expected[:, -1] = np.inf, np.nan
    with route(name):
        assert_same(gt.matmul(gt.asarray(a), b), expected)


def test_offsets_beyond_32_bits(run_program):
    finished = run_program(
        """
        import numpy as np
        from gputensor._cuda.tuning import forced
        if emulator.is_installed():
            emulator.set_capacity(16 << 30)
        a = gt.empty((9, 2**28 + 1), "float32", device="cuda")[::8, :3]
        a[...] = host = np.arange(6, dtype="float32").reshape(2, 3)
        for route in range(5):
            with forced({"contract.route": route}):
                assert (a @ a.T).tolist() == (host @ host.T).tolist()
                assert (a.T @ a).tolist() == (host.T @ host).tolist()
        """
    )
    assert finished.returncode == 0, finished.stderr


def test_far_axes_leave_panels_and_stream_in_play(run_program):
    finished = run_program(
        """
        import numpy as np
        from gputensor._cuda.contract import ROUTES, latest_plan
        from gputensor._cuda.tuning import forced
        if emulator.is_installed():
            emulator.set_capacity(16 << 30)
        whole = gt.empty((12, 2**28 - 1), "float32", device="cuda")[:, :3]
        whole[...] = host = np.arange(36, dtype="float32").reshape(12, 3)
        for rows in (slice(None), slice(11), slice(None, None, -1)):
            a, expected = whole[rows], host[rows]
            with forced({"contract.route": ROUTES.index("panels"), "contract.copied": 0}):
                assert (a @ a.T).tolist() == (expected @ expected.T).tolist()
            assert latest_plan()[::2] == ("panels", 0)
            with forced({"contract.route": ROUTES.index("stream"), "contract.copied": 0}):
                assert (a.T @ a).tolist() == (expected.T @ expected).tolist()
            assert latest_plan()[::2] == ("stream", 0)
        """
    )
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("equation", ["bik,kj->bij", "bik,kj->jbi"])
def test_cublas_adds_a_long_sum_of_halves_in_float32(gpu, dtype, equation):
    # The first 2**20 terms come to more than float16 holds, and the others take most of it back.
    host = np.zeros((2, 2, 2**20 + 8), dtype)
    host[..., :2], host[..., -2:] = 2**15, -(2**15)
    host[..., 5] = [[1, 2], [3, 4]]
    a, b = gt.asarray(host), gt.ones((host.shape[-1], 2), dtype)
    with route("gemm"):
        result = gt.einsum(equation, a, b, order="C")
    assert latest_plan()[0] == "gemm"
    assert_same(result, np.einsum(equation, host[..., 5:6].astype(int), [[1, 1]]).astype(dtype))


@pytest.mark.parametrize("name", ROUTES)
def test_every_route_replays_in_a_graph(gpu, name):
    multiply = gt.capture(lambda a, b: gt.tensordot(a, b, ((0, 2), (2, 0))))
    with route(name, splits=2):
        for seed in range(4):
            a, b = (whole_numbers(shape, "float64", seed) for shape in [(6, 50, 5), (5, 3, 6)])
            expected = np.tensordot(a, b, ((0, 2), (2, 0)))
            assert_same(multiply(gt.asarray(a), gt.asarray(b)), expected)
    assert latest_plan()[0] == name


@pytest.mark.emulator
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk->ik", [(20, 30), (30, 40)]),
        ("ji,kj->ki", [(30, 20), (40, 30)]),
        ("bij,bkj->bik", [(3, 20, 30), (3, 40, 30)]),
        ("abc,fb->afc", [(3, 20, 30), (40, 20)]),
        ("abcd,cde->abe", [(3, 4, 5, 6), (5, 6, 7)]),
    ],
)
def test_cublas_takes_operands_in_place_where_strides_allow(gpu, equation, shapes):
    operands = [gt.ones(shape) for shape in shapes]
    before = emulator.launched()
    with route("gemm"):
        gt.einsum(equation, *operands)
    assert emulator.launched() == before


@pytest.mark.emulator
@pytest.mark.parametrize("dtypes", [("float64", "float64"), ("complex128", "float64")])
def test_each_step_of_a_small_dmrg_matvec_is_one_launch(gpu, dtypes):
    side, theta = gt.ones((24, 5, 24), dtypes[0]), gt.ones((24, 2, 2, 24), dtypes[0])
    mpo = gt.ones((5, 2, 2, 5), dtypes[1])
    before = emulator.launched()
    t = gt.tensordot(side, theta, (2, 0))
    t = gt.tensordot(t, mpo, ((1, 2), (0, 2)))
    t = gt.tensordot(t, mpo, ((4, 1), (0, 2)))
    t = gt.tensordot(t, side, ((1, 4), (2, 1)))
    assert (emulator.launched() - before).total() == 4
    assert_same(t, np.full(theta.shape, 24 * 24 * 500, dtypes[0]))


def planned(call, capacity=16 << 30):
    """The route and copies of a contraction that is too large to run on the emulator."""
    emulator.fail_next("cuLaunchKernelEx", 1)
    with pytest.raises(RuntimeError, match="launching"), emulator.capacity(capacity):
        call()
    return latest_plan()[::2]


@pytest.mark.emulator
def test_a_thin_product_reads_its_large_operand_in_place(gpu):
    a, b = gt.empty((60, 347, 170, 6)), gt.empty((6, 21, 347))
    assert planned(lambda: gt.tensordot(a, b, ((1, 3), (2, 0))))[1] & 1 == 0


@pytest.mark.emulator
@pytest.mark.parametrize("name", ["tiles", "panels"])
@pytest.mark.parametrize("length", [96, 192, 384])
def test_a_result_of_billions_of_elements_takes_the_route_of_a_smaller_one(gpu, name, length):
    def estimate(length):
        a, b = gt.empty((length, 20, 512), "float32"), gt.empty((20, 32768), "float32")
        taken, copied = planned(lambda: gt.tensordot(a, b, (1, 0)), capacity=80 << 30)
        assert (taken, copied & 4) == (name, 0)
        return latest_plan()[1] / length

    with forced({"memory.checked": False}), route(name):
        assert estimate(length) < 1.1 * estimate(32)


@pytest.mark.emulator
def test_a_scattered_operand_is_copied_before_it_scatters_a_larger_result(gpu):
    large = gt.empty((2, 11, 3, 3, 4, 3, 18, 204)).permute((7, 6, 0, 5, 4, 3, 1, 2))
    assert planned(lambda: gt.tensordot(gt.empty((3, 15)), large, (0, 7)))[1] == 1


@pytest.mark.emulator
def test_a_tensor_that_fills_most_of_the_card_is_not_copied(gpu):
    def copies(length):
        large, small = gt.empty((2, 11, 3, 3, 4, 3, 18, length)), gt.empty((3, 15))
        large = large.permute((7, 6, 0, 5, 4, 3, 1, 2))
        return planned(lambda: gt.tensordot(small, large, (0, 7)))[1]

    # The operand and the result take 48% of the card, and then 90%. Poison would touch it all.
    with forced({"memory.checked": False}):
        assert copies(4000) == 1
        assert copies(7500) == 0


@pytest.mark.emulator
def test_without_cublas_the_error_names_the_extra(run_program):
    finished = run_program(
        """
        import pytest
        from gputensor._cuda.tuning import forced
        a = gt.ones((4, 4), device="cuda")
        assert (a @ a)[0, 0] == 4
        with forced({"contract.route": 3}), pytest.raises(ImportError, match=r"cuBLAS.*\\[cuda\\]"):
            a @ a
        """,
        prelude="emulator.install(libraries=False)\n"
        "import cuda.pathfinder as finder\n"
        "def missing(name): raise finder.DynamicLibNotFoundError(name)\n"
        "finder.load_nvidia_dynamic_lib = missing",
    )
    assert finished.returncode == 0, finished.stderr


@pytest.mark.real_gpu
@pytest.mark.parametrize("seed", range(12))
def test_large_contractions_on_the_planned_route(gpu, seed):
    chooser = random.Random(seed)
    for sizes in [
        {"batch": 1, "rows": 200_000, "columns": 12, "terms": 12},
        {"batch": 2, "rows": 12, "columns": 12, "terms": 100_000},
        {"batch": 3, "rows": 300, "columns": 300, "terms": 200},
        {"batch": 70_000, "rows": 5, "columns": 5, "terms": 5},
    ]:
        check_random_pair(chooser, "cuda", [MAIN[seed % 4]], **sizes)
