"""The composed functions, the dtype rules, and NumPy's and the Array API's ways in."""

import itertools
import types

import numpy as np
import pytest

import gputensor as gt
from gputensor._cuda.tuning import forced
from tests.grid import (
    COMPLEX,
    DTYPES,
    FLOATS,
    LAYOUTS,
    assert_close,
    assert_same,
    make,
    pairwise,
    widen,
)

SPECIAL = np.array([0.0, -0.0, 1, 1 + 1e-6, -2.5, 1e-9, np.inf, -np.inf, np.nan])

CALLS = {
    "diff": lambda xp, a: [xp.diff(a, n, k) for n in (0, 1, 2, 9) for k in (0, -1)],
    "diff ends": lambda xp, a: (xp.diff(a, 1, 1, 0.5, a[:, :2]), xp.diff(a > 0, append=True)),
    "round": lambda xp, a: [xp.round(a * 99, d) for d in (0, 2, -1)] + [(a + 1j / a).round(1)],
    "divmod": lambda xp, a: (*xp.divmod(a, 0.3), *divmod(a, -2), *divmod(2, a)),
    "nan_to_num": lambda xp, a: (
        xp.nan_to_num(xp.asarray(SPECIAL)),
        xp.nan_to_num(xp.asarray(SPECIAL).astype("complex64"), nan=1, posinf=2, neginf=3),
    ),
    "split": lambda xp, a: xp.split(a, 2, -1) + xp.split(a, [2, 1, 7], 1) + xp.array_split(a, 5),
    "unstack": lambda xp, a: xp.unstack(a, axis=1) + xp.unstack(a[0, 0]),
    "atleast": lambda xp, a: (xp.atleast_1d(a[0, 0, 0]), *xp.atleast_2d(a[0, 0], a, 3)),
    "cross": lambda xp, a: [xp.linalg.cross(xp.rint(a * 9), xp.rint(a[:1, :, :1] * 5), axis=-2)],
    "diagonal": lambda xp, a: [xp.linalg.diagonal(a, offset=1), xp.linalg.trace(a > 0, offset=-1)],
    "outer": lambda xp, a: [xp.linalg.outer(a[0, 0], a[1, :, 0])],
}


@pytest.mark.parametrize("name", CALLS)
def test_against_numpy(device, name):
    tensor, array = make((2, 3, 4), "float64", "permuted", device)
    for ours, theirs in zip(CALLS[name](gt, tensor), CALLS[name](np, array), strict=True):
        assert_same(ours, theirs)


def test_round_is_right_where_numpy_is_not(device):
    assert gt.round([2**62 + 1, 25, 35, -25, -26], -1).tolist() == [2**62 - 4, 20, 40, -20, -30]
    assert gt.round([7, -7], -30).tolist() == [0, 0]
    assert gt.round([1e308, 0.125], 2).tolist() == [1e308, 0.12]
    assert gt.round(np.float16([1000.5]), 2).tolist() == [1000.5]
    assert gt.round([1.5], 400).tolist() == [1.5]
    assert gt.round([1.5], -400).tolist() == [0]


def test_angle(device):
    z = np.array([1j, -1, 1 - 1j, 0])
    assert_close(gt.angle(z, deg=True), np.angle(z, deg=True))
    assert_close(gt.angle(z.real), np.angle(z.real))
    for dtype in COMPLEX:
        z = np.array([complex(a, b) for a in SPECIAL for b in SPECIAL], dtype)
        assert gt.angle(z).dtype == z.real.dtype
        assert_close(gt.angle(z), np.angle(z))
        with forced({"map.small": 0}):
            assert_close(gt.angle(z), np.angle(z))


@pytest.mark.parametrize("variant", [{}, {"map.small": 0}], ids=str)
@pytest.mark.parametrize("dtype", [*FLOATS, *COMPLEX])
def test_nan_to_num(device, dtype, variant):
    values = np.tile(SPECIAL, 9).astype(dtype)
    if dtype in COMPLEX:
        values.imag = SPECIAL.repeat(9)
    largest = gt.finfo(dtype).max
    for numbers in (0, None, None), (np.inf, 2, np.nan):
        wide = values.astype("float32") if dtype == "bfloat16" else values
        expected = np.nan_to_num(
            wide, True, numbers[0], numbers[1] or largest, numbers[2] or -largest
        )
        with forced(variant):
            assert_same(gt.nan_to_num(values, True, *numbers), expected.astype(dtype))


def test_gradients_vanish_where_a_value_is_replaced_or_has_no_angle(device):
    z = gt.asarray([complex(np.nan, 1), complex(2, -np.inf), 0])
    assert gt.vjp(gt.nan_to_num, z)[1](gt.full(3, 2 + 3j))[0].tolist() == [3j, 2, 2 + 3j]
    assert gt.grad(gt.angle)(z[2]).item() == 0
    assert gt.grad(lambda z: gt.nan_to_num(z[1]).real)(z).tolist() == [0, 1, 0]
    in_place = gt.grad(lambda x: gt.nan_to_num(2 * x, copy=False).sum())
    assert in_place(z.real).tolist() == [0, 2, 2]


def test_cross(device):
    for dtype, layout, shape in pairwise(DTYPES[1:], LAYOUTS, [(3,), (0, 3), (2, 171, 3)])[::2]:
        (a, x), (b, y) = (
            make(shape, dtype, layout, device),
            make(shape[-2:], dtype, layout, device, 1),
        )
        result = gt.linalg.cross(a, b)
        assert result.dtype == dtype
        assert result.is_contiguous
        assert_close(result, np.cross(widen(x), widen(y)), scale=8)
        if dtype not in COMPLEX:
            assert not gt.linalg.cross(a, a).any()
    with pytest.raises(TypeError, match="cross: not defined for bool"):
        gt.linalg.cross([True] * 3, [True] * 3)


@pytest.mark.parametrize("dtype", FLOATS)
def test_nextafter(device, dtype):
    limits = gt.finfo(dtype)
    values = np.array([*SPECIAL, limits.max, -limits.smallest_subnormal, limits.tiny], dtype)
    with np.errstate(all="ignore"):
        expected = np.nextafter(values[:, None], values)
    assert_same(gt.nextafter(values[:, None], values), expected)
    assert gt.signbit(gt.nextafter(values[-2], values[2]))


@pytest.mark.parametrize("dtype", ["float32", "float64", *COMPLEX])
def test_isclose_on_special_values(device, dtype):
    values = SPECIAL.astype(dtype)
    for options in (
        {},
        {"rtol": 0, "atol": 0},
        {"rtol": 2, "equal_nan": True},
        {"atol": abs(SPECIAL[2:3])},
    ):
        expected = np.isclose(values[:, None], values[1:], **options)
        assert_same(gt.isclose(values[:, None], values[1:], **options), expected)
        with forced({"map.small": 0}):
            assert_same(gt.isclose(values[:, None], gt.asarray(values[1:]), **options), expected)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_isclose_rounds_the_difference_of_halves_as_it_does_the_tolerance(device, dtype):
    assert gt.allclose(gt.asarray([0.5], dtype), gt.asarray([-4096], dtype), rtol=1, atol=1)


def test_isclose_names_itself_in_a_shape_error(device):
    with pytest.raises(ValueError, match=r"^isclose: shapes \(2,\) and \(3,\)"):
        gt.isclose(gt.ones(2), gt.ones(3))


def test_size_of_an_array_whose_size_is_a_method():
    assert gt.size(types.SimpleNamespace(shape=(2, 3), size=lambda: (2, 3))) == 6


def test_isclose_takes_numbers_in_the_tensors_precision(device):
    tenth = gt.asarray([0.1], "float32")
    assert gt.allclose(tenth, 0.1, 0, 0)
    assert gt.allclose(0.1 + 0j, tenth, 0, 0)


def test_complex_functions_on_special_values(device):
    parts = [0, 1.5, 900, np.inf, np.nan]
    z = np.array([complex(a, b) for a, b in itertools.product(parts, parts)])
    with np.errstate(all="ignore"):
        for name in "sinh", "cosh", "tanh", "asin", "acos", "asinh", "atanh", "expm1":
            expected = np.exp(z) - 1 if name == "expm1" else getattr(np, name)(z)
            result = getattr(gt, name)(z).numpy()
            np.testing.assert_allclose(
                result.view(float), expected.view(float), 1e-9, 0, True, name
            )
    assert gt.log1p(1e-20 + 0j).item() == 1e-20


def test_copyto(device):
    a = gt.zeros((2, 2), "float32")
    gt.copyto(a, [1, 2])
    gt.copyto(a, 7, where=[[True], [False]])
    assert a.tolist() == [[7, 7], [1, 2]]
    with pytest.raises(TypeError, match="copyto: 'same_kind' forbids complex64 to float32"):
        gt.copyto(a, 1j)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float64", "complex64"])
def test_unique(device, dtype):
    array = np.random.default_rng(0).integers(0, 9, (5, 8)).astype(dtype).T
    for ours, theirs in zip(gt.unique_all(array), np.unique(array, True, True, True), strict=True):
        assert_same(ours, theirs)
    assert_same(gt.unique_values(array), np.unique(array))
    assert_same(gt.unique_inverse(array).inverse_indices, np.unique_inverse(array).inverse_indices)
    assert_same(gt.unique_counts(array[:0]).counts, np.zeros(0, int))
    assert_same(gt.unique_inverse(array[0, 0]).inverse_indices, 0)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "uint64"])
def test_unique_integers_in_a_narrow_range(device, dtype, monkeypatch):
    monkeypatch.setattr(gt.sets, "_RANGE_READ_FROM", 1)
    lowest, highest = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for values in [lowest, lowest + 1], [highest, highest - 1], [highest, lowest], [highest]:
        array = np.array(values * 150, dtype)
        assert_same(gt.unique(array), np.unique(array))


def test_unique_with_nan(device):
    values = [np.nan, 0.0, -0.0, np.nan]
    assert gt.unique(values, return_counts=True)[1].tolist() == [2, 2]
    assert gt.unique_counts(values).counts.tolist() == [2, 1, 1]


@pytest.mark.parametrize("count", [0, 3, 300])
def test_isin(device, count):
    elements, candidates = np.arange(-50.0, 50).reshape(4, 25), np.arange(count) % 40
    elements[0, 0] = np.nan
    assert_same(gt.isin(elements, candidates), np.isin(elements, candidates))
    assert_same(gt.isin(3, candidates, invert=True), np.isin(3, candidates, invert=True))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "float16", "float64", *COMPLEX])
def test_isin_by_searching(device, dtype):
    values = np.arange(1100) * 7 % 90
    if dtype in FLOATS or dtype in COMPLEX:
        values = np.append(SPECIAL, values + (1j if dtype in COMPLEX else 0) * (values % 2))
    elements, candidates = values.astype(dtype), values[1:40].astype(dtype)
    assert_same(gt.isin(elements, candidates), (elements[:, None] == candidates).any(1))


def test_isin_tells_large_integers_apart(device):
    candidates = np.uint64([2**64 - 1, 2**62] * 5000)
    assert gt.isin([-1, 2**62 + 1, 2**62], candidates).tolist() == [False, False, True]
    assert gt.isin(candidates, [-1, 2**62]).tolist() == [False, True] * 5000


def test_result_type():
    ours = [dtype for dtype in DTYPES if dtype != "bfloat16"]
    for given in itertools.product(ours, ours, [*ours, True, 1, 1.0, 1j]):
        assert gt.result_type(*given) == np.result_type(*given)
    assert gt.result_type(gt.ones(1, "bfloat16", device="cpu"), 1.0) == gt.bfloat16
    assert gt.result_type("bfloat16", 1j) == gt.complex64


def test_dtype_queries():
    t = gt.ones(1, "complex64", device="cpu")
    assert (gt.finfo(t).dtype, gt.finfo(t).eps, gt.finfo("bfloat16").eps) == ("f4", 2**-23, 2**-7)
    assert gt.iinfo(t.real.astype("int8")).max == 127
    assert gt.isdtype(gt.bfloat16, ("bool", "real floating"))
    assert not gt.isdtype(gt.bfloat16, (gt.float16, "integral"))
    assert gt.issubdtype(gt.bfloat16, gt.floating)
    assert (gt.can_cast(t, "complex128"), gt.iscomplexobj(t), gt.isrealobj(t)) == (
        True,
        True,
        False,
    )
    with pytest.raises(ValueError, match="finfo: int8"):
        gt.finfo("int8")


def test_numpy_hands_tensors_back(device):
    t, a = make((3, 3), "float64", "contiguous", device)
    gt.set_default_device("cpu")
    for call in (
        lambda x: np.concatenate([a, x], axis=1),
        lambda x: np.linalg.svd(x, compute_uv=False),
        lambda x: np.einsum("ij,jk", a, x),
        lambda x: np.float64(2) * x + a @ x,
        lambda x: np.add.reduce(x),
        lambda x: np.maximum.reduce(x, axis=None),
        lambda x: np.multiply.accumulate(x, 1),
        lambda x: np.divmod(x, 0.5)[1],
        lambda x: np.eye(2, like=x),
        lambda x: np.asarray([1.0], like=x),
    ):
        assert call(t).device == t.device
        assert_close(call(t), widen(call(a)), 16, scale=1)
    assert (np.shape(t), np.ndim(t), np.size(t, 0), np.result_type(t, 1j)) == ((3, 3), 2, 3, "c16")


@pytest.mark.parametrize("function", [np.median, np.fft.fft, np.cbrt, np.subtract.reduce])
def test_numpy_does_not_compute_on_a_tensor(device, function):
    with pytest.raises(TypeError):
        function(gt.ones(3))


def test_inspection(device):
    t = gt.ones(2)
    info = gt.__array_namespace_info__()
    assert t.__array_namespace__() is t.__array_namespace__(api_version="2024.12") is gt
    assert info.default_device() == t.device
    assert {t.to_device(name).device for name in info.devices()} >= {"cpu", "cuda:0"}
    assert info.default_dtypes()["indexing"] == t.argmax().dtype
    assert list(info.dtypes(kind="real floating")) == ["float32", "float64"]
    with pytest.raises(ValueError, match="unknown version '1999'"):
        t.__array_namespace__(api_version="1999")


def test_the_namespace_holds_no_other_library():
    modules = [value for value in vars(gt).values() if isinstance(value, types.ModuleType)]
    assert all(module.__name__.startswith("gputensor.") for module in modules)
