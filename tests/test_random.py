"""Random numbers, against NumPy's Philox and the distributions' own statistics."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import special

import gputensor as gt
from tests.grid import assert_same

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]


def philox(seed, draw=0, attempt=0):
    return np.random.Philox(seed, counter=[0, draw, attempt, 0])


def distance_from_normal(values):
    """Kolmogorov and Smirnov's statistic, which exceeds 2 with probability 0.0007."""
    below = np.arange(values.size) / values.size
    return abs(special.ndtr(np.sort(values)) - below).max() * values.size**0.5


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_uniforms_are_those_of_numpys_philox(device, dtype):
    rng = gt.random.default_rng(5)
    real = np.finfo(dtype).dtype
    for draw, shape in enumerate([(1,), (0, 2), (3,), (4,), (7,), (8,), (9,), (31, 3, 25)]):
        parts = np.prod(shape) * np.dtype(dtype).itemsize // real.itemsize
        expected = np.random.Generator(philox(5, draw)).random(parts, real)
        assert_same(rng.random(shape, dtype), expected.view(dtype).reshape(shape))


def lemire(seed, low, high, count):
    span = high - low
    attempts = [philox(seed, 0, attempt).random_raw(count).tolist() for attempt in range(30)]
    return [
        next(low + (word * span >> 64) for word in words if word * span % 2**64 >= 2**64 % span)
        for words in zip(*attempts, strict=True)
    ]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_follow_lemires_rule(device, dtype):
    least, stop = np.iinfo(dtype).min, np.iinfo(dtype).max + 1
    # In 64 bits, the last range rejects half of the words.
    for low, high in [(3, 4), (0, 7), (least, stop), (least, (least + stop) // 2 + 1)]:
        drawn = gt.random.default_rng(1).integers(low, high, 103, dtype)
        assert_same(drawn, np.array(lemire(1, low, high, 103), dtype))


def test_integer_bounds(device):
    rng = gt.random.default_rng(0)
    assert set(rng.integers(3, size=99).tolist()) == {0, 1, 2}
    assert set(rng.integers(-1, 1, 99, endpoint=True).tolist()) == {-1, 0, 1}
    assert set(rng.integers(2, size=99, dtype=bool).tolist()) == {False, True}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_normals_are_normal_and_independent(device, dtype):
    values = gt.random.default_rng(2).standard_normal(40_001, dtype).numpy()
    assert values.dtype == dtype
    assert distance_from_normal(values) < 2
    for lag in range(1, 9):
        assert abs(np.corrcoef(values[lag:] ** 2, values[:-lag] ** 2)[0, 1]) < 0.02


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_normals_have_variance_one(device, dtype):
    values = gt.random.default_rng(3).standard_normal(20_001, dtype).numpy()
    assert distance_from_normal(values.real * 2**0.5) < 2
    assert distance_from_normal(values.imag * 2**0.5) < 2
    assert abs(np.mean(values**2)) < 0.03


def test_the_devices_agree(gpu):
    here, there = (gt.random.default_rng(4, device=device) for device in ("cpu", gpu))
    assert_same(there.uniform(-3, 0.7, 999), here.uniform(-3, 0.7, 999).numpy())
    for dtype, tolerance in [("float32", 1e-5), ("complex128", 1e-14)]:
        first, second = here.normal(size=999, dtype=dtype), there.normal(size=999, dtype=dtype)
        assert (first.device, second.device) == ("cpu", "cuda:0")
        np.testing.assert_allclose(second.numpy(), first.numpy(), rtol=0, atol=tolerance)


def test_parameters_shift_scale_and_broadcast(device):
    def fresh():
        return gt.random.default_rng(6)

    normal, uniform = fresh().standard_normal((2, 3)).numpy(), fresh().random((2, 3)).numpy()
    assert_same(fresh().normal(1, 2.5, (2, 3)), 1 + 2.5 * normal)
    assert_same(fresh().normal([[1], [2]], gt.arange(3)), [[1], [2]] + np.arange(3) * normal)
    assert_same(fresh().uniform(np.int8(-100), np.int8(100), (2, 3)), -100 + 200 * uniform)
    assert_same(fresh().uniform(high=[1, 2, 3], size=(2, 3)), [1, 2, 3] * uniform)
    assert_same(
        fresh().uniform(2, 3, (1, 3), dtype=complex), (2 + uniform).reshape(1, 6).view(complex)
    )
    assert fresh().normal(np.float64(1), np.ones(2), dtype="float32").dtype == "float32"
    assert fresh().normal(1, 2).item() == 1 + 2 * normal[0, 0]
    out = gt.empty((3, 2)).T
    assert fresh().random(out=out) is out
    assert_same(out, uniform)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("method", ["uniform", "normal"])
def test_numbers_and_arrays_give_the_same_draws(device, dtype, method):
    def draw(*parameters):
        return getattr(gt.random.default_rng(7), method)(*parameters, 99, dtype=dtype)

    assert_same(draw(-0.3, 1.7), draw([-0.3], [1.7]).numpy())
    assert_same(draw(-6e4, 6e4), draw(np.float16(-6e4), np.float16(6e4)).numpy())


def test_normals_are_box_and_mullers(device):
    radial, angular = np.random.Generator(philox(9)).random((2000, 2)).T
    expected = np.sqrt(-np.log(radial + 2.0**-53)) * np.exp(2j * np.pi * angular)
    drawn = gt.random.default_rng(9).standard_normal(2000, complex)
    np.testing.assert_allclose(drawn.numpy(), expected, rtol=2e-15)


def test_a_generator_can_be_given_another_device(gpu):
    rng, twin = gt.random.default_rng(1), gt.random.default_rng(1)
    first = gt.random.default_rng(rng, device="cpu").random()
    assert first.device == "cpu"
    assert [first.item(), rng.random().item()] == [twin.random().item() for _ in range(2)]


def test_a_generator_can_be_continued_and_split(device):
    rng = gt.random.default_rng([1, 2])
    rng.random(3)
    twins = pickle.loads(pickle.dumps(rng)), copy.deepcopy(rng)
    assert [twin.random().item() for twin in twins] == [rng.random().item()] * 2
    assert gt.random.default_rng(rng) is rng
    others = [*rng.spawn(2), *rng.spawn(1), gt.random.default_rng(), gt.random.default_rng()]
    assert len({other.random().item() for other in others}) == 5


def test_a_pickled_generator_continues_where_its_gpu_is_missing(gpu):
    rng = gt.random.default_rng(3, device=gpu)
    pickled = pickle.dumps(rng, 0).replace(b"cuda:0", b"cuda:99")
    gt.set_default_device("cpu")
    draws = pickle.loads(pickled).random(3)
    assert draws.device == "cpu"
    assert_same(rng.random(3), draws.numpy())


def test_threads_never_get_the_same_draw(device):
    rng = gt.random.default_rng(0)
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: rng.random().item(), range(200)))) == 200


def test_the_shared_generator(device):
    gt.random.seed(8)
    rng = gt.random.default_rng(8)
    assert_same(gt.random.normal(size=3), rng.normal(size=3).numpy())
    assert_same(gt.random.uniform(1, 2, 3), rng.uniform(1, 2, 3).numpy())
    assert_same(gt.random.rand(2, 3), rng.random((2, 3)).numpy())
    assert_same(gt.random.randn(2), rng.standard_normal(2).numpy())
    assert_same(gt.random.randint(9, size=4), rng.integers(9, size=4).numpy())
    assert_same(gt.random.random(2), rng.random(2).numpy())
    assert_same(gt.random.standard_normal(2), rng.standard_normal(2).numpy())


@pytest.mark.parametrize(
    ("draw", "error", "message"),
    [
        (lambda rng: rng.random(-1), ValueError, "random: .*negative"),
        (lambda rng: rng.random(2, "float16"), TypeError, "random: .*not float16"),
        (lambda rng: rng.normal(0, [1, -1]), ValueError, "normal: scale must not be negative"),
        (lambda rng: rng.normal(np.ones((2, 1)), size=3), ValueError, r"do not fit size \(3,\)"),
        (lambda rng: rng.uniform(0, np.inf), OverflowError, "uniform: .*not finite"),
        (lambda rng: rng.uniform(-3e38, 3e38, dtype="f4"), OverflowError, "not finite in float32"),
        (lambda rng: rng.uniform([-3e38], 3e38, dtype="f4"), OverflowError, "not finite"),
        (lambda rng: rng.uniform(2, 1), ValueError, "uniform: high 1.0 is below low 2.0"),
        (lambda rng: rng.normal(0, -1), ValueError, "normal: scale must not be negative"),
        (lambda rng: rng.integers(0), ValueError, r"\[0, 0\) is empty"),
        (lambda rng: rng.integers(257, dtype="uint8"), ValueError, "out of bounds for uint8"),
        (lambda rng: rng.integers([2, 3]), TypeError, "must be single integers"),
        (lambda rng: rng.integers(2, dtype=float), TypeError, "not float64"),
    ],
)
def test_bad_arguments(draw, error, message):
    with pytest.raises(error, match=message):
        draw(gt.random.default_rng(0, device="cpu"))


@pytest.mark.parametrize("where", ["cpu", "cuda"])
def test_a_graph_refuses_to_freeze_a_draw(gpu, where):
    rng = gt.random.default_rng(0, device=where)
    with pytest.raises(gt.CaptureError, match="normal would repeat its numbers"):
        gt.capture(lambda x: x + rng.normal(size=3).to(gpu))(gt.ones(3))
    assert rng.random().item() == gt.random.default_rng(0).random().item()
