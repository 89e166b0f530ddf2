"""Elementwise operations against NumPy in wider precision."""

import operator

import numpy as np
import pytest

import gputensor as gt
from gputensor import ufuncs
from gputensor._cuda.tuning import forced
from tests.grid import (
    COMPLEX,
    DTYPES,
    FLOATS,
    INTEGERS,
    LAYOUTS,
    SHAPES,
    assert_close,
    assert_same,
    is_inexact,
    make,
    pairwise,
    random_array,
    widen,
)

NAMES = sorted({f.name for name, f in vars(ufuncs).items() if not name.startswith("_")})
VARIANTS = [
    {},
    {"map.small": 0},
    {"map.small": 0, "map.vectors": False},
    {"map.small": 0, "map.direct": False, "map.blocks": 1, "offsets.narrow_bits": 3},
]
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 1e-30, 1e30, np.inf, -np.inf, np.nan]


def natural_dtype(name, *dtypes):
    """NumPy's result dtype, with float16 standing in for bfloat16; None if it has no loop."""
    stand_in = "float32" if "float16" in dtypes else "float16"
    given = [np.dtype(stand_in if dtype == "bfloat16" else dtype) for dtype in dtypes]
    try:
        result = getattr(np, name).resolve_dtypes((*given, None))[-1]
    except TypeError:
        return None
    return np.dtype("bfloat16") if result == "float16" and "bfloat16" in dtypes else result


def oracle(name, result_dtype, *arrays):
    if is_inexact(result_dtype):
        arrays = [widen(a if is_inexact(a.dtype) else a.astype(np.longdouble)) for a in arrays]
    elif result_dtype.kind == "b":
        arrays = [widen(a) for a in arrays]
    with np.errstate(all="ignore"):
        return getattr(np, name)(*arrays)


def tame(name):
    """Inputs for which the function is well conditioned and defined on integers."""

    def values(shape, dtype, seed):
        array = random_array(shape, dtype, seed)
        if array.dtype.kind in "iu" and (name in ("power", "reciprocal") or "shift" in name):
            return np.asarray(array % 7 + 1)
        if array.dtype.kind in "iu" and name not in ("add", "subtract", "multiply"):
            return np.asarray(array // 3 if name.startswith("bit") else array % 11 * np.sign(array))
        return np.ones_like(array) if name == "reciprocal" and array.dtype == bool else array

    return values


@pytest.mark.parametrize("name", NAMES)
def test_grid(device, name):
    function = getattr(gt, name)
    for dtype, layout, other_layout, shape, variant in GRID:
        tensors, arrays = zip(
            *(
                make(shape, dtype, lay, device, seed, tame(name))
                for seed, lay in enumerate([layout, other_layout][: function.nin])
            ),
            strict=True,
        )
        dtype_wanted = natural_dtype(name, *[dtype] * function.nin)
        if dtype_wanted is None:
            with pytest.raises(TypeError, match=f"{name}: not defined for {dtype}"):
                function(*tensors)
            continue
        with forced(variant):
            result = function(*tensors)
        assert result.dtype == dtype_wanted
        # These cancel or amplify, so their error is relative to their inputs.
        loose = name in ("logaddexp", "power", "log1p", "expm1", "exp2", "floor_divide")
        loose = loose and (dtype in COMPLEX or name in ("logaddexp", "floor_divide"))
        expected = oracle(name, dtype_wanted, *arrays)
        assert_close(result, expected, ulps=64 if loose else 6, scale=1 if loose else 0)


GRID = [
    (dtype, layout, LAYOUTS[k % len(LAYOUTS)], SHAPES[k * 7 % len(SHAPES)], VARIANTS[k % 7 % 4])
    for k, (dtype, layout) in enumerate(pairwise(DTYPES, LAYOUTS)[::2])
]


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_mixed_dtypes_layouts_and_sizes(device, variant):
    for first, second, layout, other_layout, shape in pairwise(
        DTYPES, DTYPES, LAYOUTS, LAYOUTS, SHAPES
    ):
        a, x = make(shape, first, layout, device, 1)
        b, y = make(shape, second, other_layout, device, 2)
        with forced(variant):
            product, below = a * b, a < b
        assert product.dtype == natural_dtype("multiply", first, second)
        assert_close(product, oracle("multiply", product.dtype, x, y))
        assert_same(below, oracle("less", below.dtype, x, y))


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
def test_casts(device, variant):
    def in_range(shape, dtype, seed):
        return np.asarray(abs(random_array(shape, "float64", seed)) * 20).astype(dtype)

    for source, target, layout, shape in pairwise(DTYPES, DTYPES, LAYOUTS, SHAPES):
        values = in_range if is_inexact(source) or is_inexact(target) else random_array
        tensor, array = make(shape, source, layout, device, values=values)
        with forced(variant):
            result = tensor.astype(target)
        halves = "bfloat16" in (source, target)
        assert_same(result, (array.astype("float32") if halves else array).astype(target))


@pytest.mark.parametrize("dtype", [*FLOATS, *COMPLEX])
def test_cuda_direct_kernels_agree_with_the_general_ones(gpu, dtype):
    with np.errstate(over="ignore"):
        values = np.concatenate([SPECIAL, random_array((2400,), dtype)]).astype(dtype)
    a = gt.asarray(values)
    rows, b = a[:2400].reshape(100, 24), a[::-1].copy()
    pairs = [(a[:2403], b[:2403]), (rows[:, :16], a[:100, None]), (a[:24], rows), (a[5], a), (a, 3)]
    names = NAMES if dtype in FLOATS else ["exp", "expm1", "log", "log2"]
    for function in map(gt.__dict__.get, names):
        if natural_dtype(function.name, *[dtype] * function.nin) is None:
            continue
        for operands in pairs[: 5 if function.nin == 2 else 2]:
            with forced({"map.small": 0}):
                result = function(*operands[: function.nin])
            assert_close(result, widen(function(*operands[: function.nin]).numpy()), ulps=1)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floor_division_has_numpys_bits(device, dtype):
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    count = 3001
    with np.errstate(all="ignore"):
        b = (rng.standard_normal(count) * 2.0 ** rng.integers(-9, 9, count)).astype(dtype)
        # Next to a multiple, the rounded quotient can be on the wrong side of a whole number.
        whole = np.rint(
            rng.standard_normal(count) * 2.0 ** rng.integers(0, limits.nmant + 3, count)
        )
        a = np.nextafter(
            (whole * b).astype(dtype), rng.choice([-np.inf, np.inf], count).astype(dtype)
        )
        a[::3] = (whole * b)[::3]
        edges = np.array([*SPECIAL, limits.max, limits.smallest_subnormal, -limits.tiny], dtype)
        a, b = np.append(a, edges.repeat(edges.size)), np.append(b, np.tile(edges, edges.size))
        expected = np.divmod(a, b)
    x, y = gt.asarray(a), gt.asarray(b)
    for results in gt.divmod(x, y), (x // y, x % y):
        for result, wanted in zip(results, expected, strict=True):
            assert_same(result, wanted)
            assert (np.signbit(result.numpy()) == np.signbit(wanted))[wanted == 0].all()


def test_divmod_is_both_divisions(device):
    reals = [dtype for dtype in DTYPES if dtype not in COMPLEX]
    for first, second, layout, shape in pairwise(reals, reals, LAYOUTS, SHAPES)[::3]:
        (a, _), (b, _) = make(shape, first, layout, device), make(shape, second, layout, device, 1)
        for result, expected in zip(divmod(a, b), (a // b, a % b), strict=True):
            assert_same(result, expected.numpy())
            assert result.strides == expected.strides
    with pytest.raises(TypeError, match="divmod: not defined for complex128 and int"):
        divmod(gt.asarray([1j]), 2)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_special_real_values(device, dtype):
    x, y = np.meshgrid(np.array(SPECIAL, dtype), np.array(SPECIAL, dtype))
    for name in NAMES:
        ufunc = getattr(np, name)
        if natural_dtype(name, *[dtype] * ufunc.nin) is not None:
            with np.errstate(all="ignore"):
                expected = ufunc(*(x, y)[: ufunc.nin])
            result = getattr(gt, name)(*(gt.asarray(x), gt.asarray(y))[: ufunc.nin])
            assert_close(result, expected)
            if name not in ("maximum", "minimum"):
                zeros = expected == 0
                assert (np.signbit(result.numpy()) == np.signbit(expected))[zeros].all(), name


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize(
    "name",
    "sqrt exp log sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh".split(),  # noqa: SIM905
)
def test_complex_branch_cuts_and_extremes(device, name, dtype):
    parts = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 1e-30, 30.0, -88.9]
    if name.startswith(("arc", "log", "sqrt")):
        parts += [1e30, -float(np.finfo(dtype).max), float(np.finfo(dtype).smallest_subnormal) * 64]
    z = np.array([complex(re, im) for re in parts for im in parts], dtype)
    expected = oracle(name, z.dtype, z)
    with np.errstate(all="ignore"):
        finite = np.isfinite(expected.astype(dtype))
    result = getattr(gt, name)(gt.asarray(z[finite]))
    assert_close(result, expected[finite], ulps=8)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_complex_division_and_modulus_scale_first(device, dtype):
    limits = np.finfo(dtype)
    sizes = np.array([limits.max * 0.7, limits.smallest_normal / 64, 1], limits.dtype)
    z = gt.asarray(sizes * np.array(1 + 1j, dtype))
    assert_close(z / z, np.ones(3))
    assert_close(abs(z), widen(sizes) * np.sqrt(np.longdouble(2)))
    z /= z
    assert_close(z, np.ones(3))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_edges_give_numpys_values(device, dtype):
    limits = np.iinfo(dtype)
    edges = [limits.min, limits.max, 0, 1, 2, 7, limits.bits - 1, limits.bits, 100]
    x, y = np.meshgrid(*[np.array(edges + ([-1, -7] if limits.min else []), dtype)] * 2)
    for name in ("floor_divide", "remainder", "fmod", "left_shift", "right_shift", "subtract"):
        assert_same(getattr(gt, name)(gt.asarray(x), y), oracle(name, x.dtype, x, y))
    for name in ("absolute", "negative", "sign", "square", "invert"):
        assert_same(getattr(gt, name)(gt.asarray(x)), oracle(name, x.dtype, x))


def test_uint64_compares_exactly_with_signed(device):
    unsigned = np.array([0, 2**63, 2**63 - 1, 2**64 - 1, 2**53 + 1], "uint64")
    signed = np.array([-1, 2**63 - 1, 2**63 - 1, -1, 2**53], "int64")
    for compare in (operator.eq, operator.lt, operator.ge):
        assert_same(compare(gt.asarray(unsigned), gt.asarray(signed)), compare(unsigned, signed))
        assert_same(compare(gt.asarray(signed), gt.asarray(unsigned)), compare(signed, unsigned))


@pytest.mark.parametrize("dtype", [d for d in DTYPES if d != "bfloat16"])
def test_python_numbers_are_weak_and_numpys_are_not(device, dtype):
    tensor, array = make((5,), dtype, "contiguous", device, values=tame("power"))
    for number in (True, 3, 2.5, 1j, np.float64(2), np.int8(2), np.array(2, "float32")):
        for function in (operator.mul, operator.add, operator.eq):
            for result, expected in [
                (function(tensor, number), function(array, number)),
                (function(number, tensor), function(number, array)),
            ]:
                assert result.dtype == expected.dtype
                assert_close(result, widen(expected))


def test_python_integers_out_of_range(device):
    small = gt.asarray([0, 255], "uint8")
    assert (small > -1).tolist() == [True, True]
    assert (small == 2**70).tolist() == [False, False]
    with pytest.raises(OverflowError, match=r"add: .*300"):
        small + 300


@pytest.mark.parametrize(
    "name",
    "add sub mul truediv floordiv mod pow and or xor lshift rshift".split(),  # noqa: SIM905
)
def test_operators(device, name):
    dtype = "float64" if name == "truediv" else "int32"
    x, y = np.array([[5, -7, 2]], dtype), np.array([1, 2, 3], dtype)
    plain, in_place = getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")
    a = gt.asarray(x)
    assert_same(plain(a, gt.asarray(y)), plain(x, y))
    assert_same(plain(x.tolist(), gt.asarray(y)), plain(x.tolist(), y))
    assert_same(plain(x, gt.asarray(y)), plain(x, y))
    assert in_place(a, y) is a
    assert_same(a, plain(x, y))


def test_out_and_dtype(device):
    a = gt.asarray([100, 27], "int8")
    wide = gt.zeros((2, 2), "int64")
    assert gt.add(a, a, out=wide) is wide
    assert wide.tolist() == [[-56, 54]] * 2
    assert_same(gt.add(a, a, dtype="int32"), np.array([200, 54], "int32"))
    assert_same(gt.sqrt(a, dtype="float64"), np.sqrt([100.0, 27.0]))
    single = gt.ones(2, "float32")
    single += gt.asarray([1e-3, 2.0])
    assert_same(single, np.array([1.001, 3], "float32"))


def test_bad_operands_raise_and_change_nothing(device):
    a = gt.arange(6).reshape(2, 3)
    with pytest.raises(ValueError, match=r"add: shapes \(2, 3\) and \(2,\)"):
        a += gt.arange(2)
    with pytest.raises(ValueError, match=r"add: the target has shape \(2, 3\)"):
        a += gt.ones((2, 2, 3), "int64")
    with pytest.raises(TypeError, match="multiply: a float64 result cannot be stored in a int64"):
        a *= 0.5
    with pytest.raises(ValueError, match=r"power: .* negative power -1"):
        a **= -1
    with pytest.raises(TypeError, match="unsupported operand"):
        a + "1"
    with pytest.raises(TypeError, match="add: dtype <U1 is not supported"):
        gt.add(a, "1")
    with pytest.raises(TypeError, match="add: expected 2 inputs, got 1"):
        gt.add(a)
    assert a.tolist() == [[0, 1, 2], [3, 4, 5]]


def test_negative_integer_power_found_in_the_data(device):
    with pytest.raises(ValueError, match="negative power -3"):
        (gt.arange(3) ** gt.asarray([1, -3, 2])).numpy()
    assert (gt.arange(3) ** 2).tolist() == [0, 1, 4]


def test_results_take_numpys_memory_order(device):
    rng = np.random.default_rng(0)
    shape = np.array([2, 3, 4, 5])
    for _ in range(150):
        arrays = []
        for _ in range(2):
            axes = rng.permutation(4)
            extents = np.where(rng.random(4) < 0.25, 1, shape)
            arrays.append(np.ones(extents[axes]).transpose(np.argsort(axes)))
        result, expected = gt.asarray(arrays[0]) + gt.asarray(arrays[1]), arrays[0] + arrays[1]
        moving = np.array(expected.shape) > 1
        assert (np.array(result.strides) == expected.strides)[moving].all()


def test_where_and_clip(device):
    for dtype, layout, shape in pairwise(DTYPES, LAYOUTS, SHAPES)[::3]:
        (a, x), (b, y), (c, z) = (make(shape, dtype, layout, device, seed) for seed in range(3))
        assert_same(gt.where(a > b, b, c), np.where(widen(x) > widen(y), y, z))
        clipped = np.minimum(np.maximum(widen(x), widen(y)), widen(z))
        assert_close(gt.clip(a, b, c), clipped, ulps=0)
    a = gt.asarray([-2.0, 0.0, np.nan], "float32")
    assert_same(gt.where(a, 1, a), np.array([1, 0, 1], "float32"))
    assert_same(gt.where([True, False], 1, 2.5), [1, 2.5])
    assert_same(a.clip(min=-1), np.array([-1, 0, np.nan], "float32"))
    assert_same(gt.asarray([1, 200], "uint8").clip(-5, 100), np.array([1, 100], "uint8"))


def test_isclose(device):
    x = np.array([1, 1, np.inf, np.inf, np.nan, 0])
    y = np.array([1 + 1e-6, 1.1, np.inf, -np.inf, np.nan, 1e-9])
    for equal_nan in (False, True):
        expected = np.isclose(x, y, equal_nan=equal_nan)
        assert_same(gt.isclose(gt.asarray(x), y, equal_nan=equal_nan), expected)


def test_numpy_ufuncs_stay_on_the_device(device):
    a = gt.asarray([0.0, 1.0])
    assert_close(np.exp(a), np.exp([0.0, 1.0]))
    assert np.exp(a).device == a.device


@pytest.mark.parametrize(("dtype", "number"), [("float16", 1e-10), ("uint8", -1), ("int8", 256)])
def test_a_logical_function_takes_only_the_truth_of_a_number(device, dtype, number):
    assert gt.logical_and(gt.asarray([1, 0], dtype), number).tolist() == [True, False]


def test_dtype_reaches_loops_that_the_operands_lack(device):
    flags = gt.asarray([False, True])
    assert_same(gt.subtract(flags, True, dtype="int8"), np.array([-1, 0], "int8"))
    assert_same(gt.abs(gt.asarray([3 + 4j], "complex64"), dtype=float), [5.0])


def test_a_range_is_an_operand(device):
    assert (gt.arange(3) + range(3) == range(0, 6, 2)).tolist() == [True] * 3
