"""matmul, tensordot, dot, inner, outer, kron and vecdot mean what they do in NumPy."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gputensor as gt
from tests.grid import assert_same, make


def small_integers(shape, dtype, seed):
    values = np.random.default_rng(seed).integers(-3, 4, (2, *shape))
    return np.asarray(values[0] + 1j * values[1] if "complex" in dtype else values[0], dtype)


def check(name, device, left, right, dtypes=("float64", "float64"), **options):
    a, host_a = make(left, dtypes[0], "permuted", device, 1, small_integers)
    b, host_b = make(right, dtypes[1], "reversed", device, 2, small_integers)
    result = getattr(gt, name)(a, b, **options)
    assert_same(result, getattr(np, name)(host_a, host_b, **options))
    assert result.is_contiguous


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((5,), (5,)),
        ((5,), (5, 3)),
        ((4, 5), (5,)),
        ((4, 5), (5, 3)),
        ((4, 1), (1, 3)),
        ((2, 4, 5), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 4, 5), (5, 3)),
        ((4, 5), (2, 5, 17)),
        ((2, 1, 4, 5), (3, 5, 2)),
        ((3, 4, 5), (2, 3, 5, 1)),
        ((0, 5), (5, 3)),
        ((4, 0), (0, 3)),
        ((0, 4, 5), (1, 5, 3)),
    ],
)
@pytest.mark.parametrize("name", ["matmul", "dot"])
def test_matmul_and_dot(device, name, left, right):
    check(name, device, left, right)


@pytest.mark.parametrize(
    ("left", "right", "axes"),
    [
        ((2, 3, 4), (3, 4, 5), 2),
        ((2, 3, 4), (4, 5), np.int64(1)),
        ((2, 3), (4,), 0),
        ((2, 3), (4,), ((), ())),
        ((), (), 0),
        ((), (3,), [[], []]),
        ((2, 3, 4), (5, 2), (0, -1)),
        ((2, 3, 4), (4, 5, 2), ([2, 0], np.array([0, 2]))),
        ((2, 3), (3, 2), ((0, 1), (1, 0))),
        ((2, 0, 3), (0, 4), (1, 0)),
        ((2,) * 51 + (0,), (2, 2), (0, 0)),
    ],
)
def test_tensordot(device, left, right, axes):
    if len(left) > 32:
        assert gt.tensordot(gt.empty(left), gt.ones(right), axes).shape == (*left[1:], 2)
    else:
        check("tensordot", device, left, right, axes=axes)


@pytest.mark.parametrize(
    ("left", "right"), [((), ()), ((), (2, 3)), ((3,), ()), ((3,), (3,)), ((2, 1, 3), (4, 3))]
)
@pytest.mark.parametrize("name", ["inner", "outer", "kron"])
def test_inner_outer_and_kron(device, name, left, right):
    check(name, device, left, right, ("complex128", "float32"))


def test_dot_multiplies_by_an_operand_with_no_axes(device):
    check("dot", device, (), (2, 3))
    check("dot", device, (2, 3), ())


@pytest.mark.parametrize("dtypes", [("complex128",) * 2, ("complex64", "int8"), ("float64",) * 2])
@pytest.mark.parametrize(
    ("left", "right", "axis"),
    [((4,), (4,), -1), ((3, 4), (4,), -1), ((4,), (3, 4), -1), ((4, 2, 1), (4, 3), 0)],
)
def test_vecdot_conjugates_the_first_operand(device, left, right, axis, dtypes):
    check("vecdot", device, left, right, dtypes, axis=axis)


def test_operators_host_operands_and_out(device):
    host = np.arange(9.0).reshape(3, 3)
    a = gt.asarray(host)
    assert_same(a @ host, host @ host)
    assert_same(host.T @ a, host.T @ host)
    assert_same(a.dot([1, 2, 3]), host.dot([1, 2, 3]))
    assert_same(gt.tensordot(host, a), np.tensordot(host, host))
    assert gt.matmul(a, a, out=a) is a
    assert_same(a, host @ host)


def test_rank_64(device):
    host = np.arange(2.0**6).reshape((2,) * 6)
    a = gt.asarray(host).reshape((2, *[1] * 9) * 6 + (1,) * 4)
    summed = [*range(1, 20), *range(41, 54)]
    result = gt.tensordot(a, a, (summed, summed))
    assert result.ndim == 64
    assert_same(result.reshape((2,) * 8), np.tensordot(host, host, ((1, 5), (1, 5))))
    assert_same(gt.kron(a, a).reshape((4,) * 6), np.kron(host, host))
    with pytest.raises(ValueError, match="tensordot: rank 65"):
        gt.tensordot(a, gt.ones(2), 0)


def test_a_batch_of_70000(device):
    a = gt.arange(70_000.0).reshape(-1, 1, 1) * gt.ones((1, 2))
    assert_same(a @ a.mT, 2 * np.arange(70_000.0).reshape(-1, 1, 1) ** 2)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_halves_accumulate_in_single_precision(device, dtype):
    a = gt.ones((3, 4096), dtype)
    assert_same(a @ a.T, np.full((3, 3), 4096, dtype))


@pytest.mark.parametrize("side", [1, 3])
def test_a_long_float32_sum_keeps_its_precision(device, side):
    # Each 1 would vanish into an accumulator that held the first term.
    count = 2**18
    host = np.ones((count + 1, side), "float32")
    host[0] = 2**24
    result = gt.matmul(gt.asarray(host).T, gt.ones((count + 1, side), "float32")).numpy()
    assert np.all(result >= 2**24 + count * 3 / 4)
    assert np.all(result <= 2**24 + count)


@pytest.mark.real_gpu
@pytest.mark.parametrize("side", [1, 2, 24])
def test_a_float32_sum_of_2_to_the_25_ones(gpu, side):
    a = gt.broadcast_to(gt.ones((2**25, min(side, 2), 1), "float32"), (2**25, min(side, 2), side))
    assert gt.all(gt.tensordot(a, a[:, :, 0], (0, 0)) == 2**25)


def test_threads_share_plans(device):
    def multiply(factor):
        a = gt.full((6, 5), float(factor), device=device)
        return [(a @ a.T)[1, 2].item() for _ in range(20)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(multiply, range(8))) == [[5.0 * x * x] * 20 for x in range(8)]


@pytest.mark.parametrize(
    ("name", "left", "right", "options", "error", "message"),
    [
        ("matmul", (2, 3), (4, 5), {}, ValueError, r"matmul: .*\(2, 3\) has extent 3.*extent 4"),
        ("matmul", (2, 1), (4, 5), {}, ValueError, "extent 1.*extent 4"),
        ("matmul", (2, 3, 3), (4, 3, 3), {}, ValueError, "extent 2.*extent 4"),
        ("matmul", (), (3,), {}, ValueError, "matmul: both operands need an axis"),
        ("dot", (2, 3), (2,), {}, ValueError, "dot: .*extent 3.*extent 2"),
        ("inner", (3,), (3, 2), {}, ValueError, "inner: .*extent 3.*extent 2"),
        ("vecdot", (3,), (1,), {}, ValueError, "vecdot: .*extent 3.*extent 1"),
        ("vecdot", (), (1,), {}, np.exceptions.AxisError, "vecdot"),
        ("tensordot", (2, 1), (3, 2), {"axes": 1}, ValueError, "extent 1.*extent 3"),
        ("tensordot", (2,), (2, 2), {}, ValueError, "cannot sum 2 axes of ranks 1 and 2"),
        ("tensordot", (2,), (2,), {"axes": -1}, ValueError, "cannot sum -1 axes"),
        ("tensordot", (2,), (2,), {"axes": 1.0}, TypeError, "an integer or a pair"),
        ("tensordot", (2,), (2,), {"axes": (0, 0, 0)}, ValueError, "an integer or a pair"),
        ("tensordot", (2,), (2,), {"axes": (0, 1)}, np.exceptions.AxisError, "tensordot"),
        ("tensordot", (2, 2), (2, 2), {"axes": ((0, 0), (0, 1))}, ValueError, "repeated"),
        ("tensordot", (2, 2), (2, 2), {"axes": ((0, 1), 0)}, ValueError, "differ in number"),
    ],
)
def test_bad_input(name, left, right, options, error, message):
    with pytest.raises(error, match=message):
        getattr(gt, name)(gt.ones(left, device="cpu"), gt.ones(right, device="cpu"), **options)


def test_operands_on_two_devices(gpu):
    with pytest.raises(ValueError, match=r"matmul.*cpu"):
        gt.ones((2, 2)) @ gt.ones((2, 2), device="cpu")
