"""Every rule against finite differences, and every public operation against the rules."""

import inspect
import operator
import re

import numpy as np
import pytest

import gputensor as gt
from gputensor._cuda import recording as graphs
from gputensor._ops.elementwise import Operation
from gputensor._trees import flatten
from gputensor.autodiff.rules import contraction
from tests import emulator
from tests import gradient_cases as cases
from tests.gradient_check import assert_gradient, inside_unit_square, permuted
from tests.grid import LAYOUTS, make, random_array

REAL, COMPLEX = "float64", "complex128"
UFUNCS = sorted({f.__name__ for f in vars(gt).values() if isinstance(f, Operation)})


def operation_named(name):
    """A function, or else the method or attribute of Tensor."""
    if "." in name:
        return operator.attrgetter(name)(gt)
    found = getattr(gt, name, None) or getattr(gt.Tensor, name)
    return found if callable(found) and name != "dtype" else lambda tensor: getattr(tensor, name)


def each_name(rows):
    return [
        pytest.param(name, shapes, call, id=f"{name}-{number}")
        for number, (names, shapes, call) in enumerate(rows)
        for name in names.split()
    ]


def mixtures(count):
    """All real, all complex, and a complex operand that meets real ones."""
    mixed = [[COMPLEX] + [REAL] * (count - 1)] if count > 1 else []
    return [[REAL] * count, [COMPLEX] * count, *mixed]


@pytest.mark.parametrize(("name", "shapes", "call"), each_name(cases.DIFFERENTIABLE))
def test_gradients_match_finite_differences(device, name, shapes, call):
    operation = operation_named(name)
    # The rules are the same on both devices, so the slow emulator takes only the harder dtype.
    for dtypes in mixtures(len(shapes)) if device == "cpu" else [[COMPLEX] * len(shapes)]:
        assert_gradient(lambda *tensors: call(operation, *tensors), *permuted(shapes, dtypes))


FACTORISING = [row for row in cases.DIFFERENTIABLE if re.search("svd|qr|eigh", row[0])]


@pytest.mark.parametrize(("name", "shapes", "call"), each_name(FACTORISING))
def test_the_long_way_that_a_graph_takes_suits_distinct_values(monkeypatch, name, shapes, call):
    monkeypatch.setattr(graphs, "is_recording", lambda: True)
    monkeypatch.setattr("gputensor.autodiff._transforms.recovered", None)  # Nothing is in doubt.
    operation = operation_named(name)
    operands = permuted(shapes, [COMPLEX] * len(shapes), "cpu")
    assert_gradient(lambda *tensors: call(operation, *tensors), *operands)


@pytest.mark.parametrize("name", UFUNCS)
def test_elementwise_gradients_match_finite_differences(device, name):
    function = getattr(gt, name)
    count = len(inspect.signature(function).parameters) - 2
    shapes = [(2, 3, 4), (3, 1)][:count]
    offset = name == "arccosh"

    def variants(*operands):
        x, *others = [operand + offset for operand in operands]
        written = x.copy()
        result = function(x, *others)
        if result.dtype == written.dtype:
            function(written, *others, out=written)
        return result, written, [(function(x, 0.7), function(0.6, y)) for y in others]

    for dtypes in [*mixtures(count), [REAL, COMPLEX][:count]]:
        operands = permuted(shapes, dtypes, values=inside_unit_square)
        try:
            function(*operands)
        except TypeError:
            continue  # not defined for these dtypes
        assert_gradient(variants, *operands)


@pytest.mark.parametrize(("name", "shapes", "call"), each_name(cases.REFUSED))
def test_operations_without_a_rule_say_so(device, name, shapes, call):
    operation = operation_named(name)
    with pytest.raises(gt.GradientError, match="stop_gradient"):
        gt.vjp(lambda *tensors: call(operation, *tensors), *permuted(shapes, [REAL] * len(shapes)))


@pytest.mark.parametrize(("name", "shapes", "call"), each_name(cases.CONSTANT))
def test_operations_with_constant_results_are_free(device, name, shapes, call):
    operands = permuted(shapes, [REAL] * len(shapes))

    def loss(tensors):
        results = []
        flatten(call(operation_named(name), *tensors), results)
        for result in results:
            result.numpy()  # which would raise if it were traced
        return tensors[0].sum()

    assert (gt.grad(loss)(operands)[0] == 1).all()


def test_every_public_operation_has_a_rule_or_a_refusal():
    rows = [*cases.DIFFERENTIABLE, *cases.REFUSED, *cases.CONSTANT]
    names = [name for row in rows for name in row[0].split()]
    names += [*UFUNCS, *cases.WITHOUT_OPERANDS.split()]
    covered = [operation_named(name) for name in names]
    public = [
        *[name for name in vars(gt) if not name.startswith("_")],
        *[f"linalg.{name}" for name in vars(gt.linalg) if not name.startswith("_")],
        *[f"random.{name}" for name in gt.random.__all__],
        "distributed.einsum",
    ]
    missing = [
        name
        for name in public
        if callable(value := operator.attrgetter(name)(gt)) and not isinstance(value, type)
        if not any(value is operation for operation in covered)
    ]
    # A method stands for the function of the same name.
    methods = [name for name in vars(gt.Tensor) if not name.startswith("_")]
    missing += [name for name in methods if name not in names and not hasattr(gt, name)]
    assert not missing, f"add these to tests/gradient_cases.py: {missing}"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_arguments_and_constants_may_have_any_layout(device, layout):
    x, _ = make((3, 4, 2), COMPLEX, layout, device)
    constant, _ = make((3, 4, 2), COMPLEX, layout, device, seed=1)
    weights = gt.grad(lambda x: gt.vdot(constant, x).real)(x)
    np.testing.assert_array_equal(weights.numpy(), constant.numpy())
    assert_gradient(lambda x: gt.tensordot(x * constant, constant, (1, 1)), x)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "complex64"])
def test_a_gradient_has_its_arguments_dtype(device, dtype):
    x = gt.asarray([[1, 2], [3, -4]], dtype)
    gradient = gt.grad(lambda x: (x.astype("complex128") * x + x @ x).real.mean() * 4)(x)
    assert gradient.dtype == dtype
    assert gradient.astype(complex).tolist() == [[9, 7], [7, -11]]


@pytest.mark.parametrize("function", [gt.prod, gt.cumprod])
@pytest.mark.parametrize("dtype", [REAL, COMPLEX])
def test_products_with_zeros(device, function, dtype):
    values = random_array((4, 4), dtype) * [[1, 1, 1, 1], [1, 0, 1, 1], [0, 1, 0, 1], [1, 1, 1, 0]]
    assert_gradient(lambda x: function(x, 1), gt.asarray(values))


@pytest.mark.parametrize(
    ("function", "point", "expected"),
    [
        (gt.linalg.norm, [0.0, 0.0], [0, 0]),
        (lambda x: gt.linalg.norm(x, 3), [0.0, 0.0], [0, 0]),
        (gt.std, [1.0, 1.0], [0, 0]),
        (lambda x: gt.std(x, where=x < 2), [1.0, 1.0, 3.0], [0, 0, 0]),
        (lambda x: gt.var(x, where=x < 3), [1.0, 2.0, np.nan], [-0.5, 0.5, 0]),
        (gt.max, [2.0, 1.0, 2.0], [0.5, 0, 0.5]),
        (lambda x: abs(x).sum(), [0j, 3 + 4j], [0, 0.6 + 0.8j]),
        (lambda x: gt.maximum(x, 1).sum(), [0.0, 1.0, 2.0], [0, 0.5, 1]),
        (lambda x: (x ** gt.arange(3)).sum(), [0.0, 0.0, 0.0], [0, 1, 0]),
        (lambda x: (0**x).sum(), [2.0], [0]),
        (lambda x: gt.hypot(x, 0).sum() + gt.arctan2(x, x).sum(), [0.0], [0]),
    ],
)
def test_corners_take_the_least_subgradient(device, function, point, expected):
    np.testing.assert_allclose(gt.grad(function)(gt.asarray(point)).numpy(), expected)


@pytest.mark.parametrize(
    ("function", "point", "expected"),
    [
        (gt.linalg.norm, [3e-200, 4e-200], [0.6, 0.8]),
        (gt.prod, [1e-320, 1e-3, 1e-4], [1e-7, 0, 1e-323]),
        (lambda x: gt.cumprod(x)[-1], [1e-200, 1e-200, 5], [5e-200, 5e-200, 0]),
        (gt.arcsinh, 1e200, 1e-200),
        (lambda x: (x / x[0])[1], [1e-200, 2e-200], [-2e200, 1e200]),
    ],
)
def test_a_gradient_in_range_is_found_at_any_scale(device, function, point, expected):
    np.testing.assert_allclose(gt.grad(function)(gt.asarray(point)).numpy(), expected, atol=1e-320)


@pytest.mark.parametrize(("function", "expected"), [(gt.mean, 1), (gt.var, 4), (gt.std, 1)])
def test_a_half_may_have_more_elements_than_its_range(device, function, expected):
    x = gt.asarray(np.arange(2**16) % 2 * 4, "float16")
    assert gt.grad(function)(x)[1].item() == expected / 2**16


@pytest.mark.parametrize("length", [1, 2, 5, 8, 9])
def test_running_products_of_any_length(device, length):
    assert_gradient(gt.cumprod, *permuted([(length,)], [COMPLEX]))


def test_a_large_complex_partner(device, monkeypatch):
    monkeypatch.setattr(contraction, "CHEAP_COPY", 0)
    assert_gradient(gt.matmul, *permuted([(4, 5), (5,)], [COMPLEX] * 2))


@pytest.mark.emulator
def test_traced_pieces_are_joined_at_once(gpu):
    def launches(count):
        before = emulator.launched()
        gt.vjp(lambda x: gt.stack([x] * count), x)
        return (emulator.launched() - before).total()

    x = gt.ones(3)
    assert launches(20) == launches(2)
