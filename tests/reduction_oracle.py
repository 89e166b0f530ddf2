"""Inputs for reductions, and their right answers in extended precision."""

import ml_dtypes
import numpy as np

import gputensor as gt
from gputensor._ops import reductions
from tests.grid import assert_same, is_inexact, random_array, widen

OPERATIONS = [
    *("sum", "prod", "mean", "var", "std", "norm"),
    *("max", "min", "argmax", "argmin", "any", "all", "count_nonzero"),
]
ROUNDED = OPERATIONS[:6]


def values(operation, shape, dtype, seed=0):
    """Data on which a dropped or repeated element changes the result of `operation`."""
    array = random_array(shape, dtype, seed)
    if operation == "prod" and array.dtype.kind in "iu":
        array = array | 1
    elif operation == "prod" and is_inexact(dtype):
        normal = array.astype(complex if array.dtype.kind == "c" else float)
        array = np.sign(normal.real) * np.exp(normal / 16)
    elif operation in ("argmax", "argmin") and is_inexact(dtype):  # for ties
        array = np.round(array)
    array = np.array(array, dtype)
    if operation in ("any", "all", "count_nonzero"):
        zeros = {"any": 0.98, "all": 0.02, "count_nonzero": 0.5}[operation]
        array[array == 0] = 1
        array[np.random.default_rng(seed).random(shape) < zeros] = -0.0
    return array


def real_dtype(dtype):
    return np.empty(0, dtype).real.dtype


def assert_near(tensor, expected, dtype, scale):
    """Within a few roundings of `scale`, which is the size of the terms that were added."""
    assert (tensor.shape, tensor.dtype) == (np.shape(expected), dtype)
    limits = ml_dtypes.finfo(dtype)
    roundings = 1 if limits.bits == 16 else 16
    error = np.abs(widen(tensor.numpy()) - expected)
    bound = roundings * float(limits.eps) * scale + float(limits.smallest_subnormal)
    assert np.all(error <= bound), f"off by up to {np.max(error / bound):.3g} times the bound"


def assert_reduces(operation, tensor, array, axis, keepdims=False):
    """Given several axes, argmax and argmin search the whole tensor."""
    if operation.startswith("arg") and isinstance(axis, tuple):
        axis = axis[0] if len(axis) == 1 else None
    result = getattr(reductions, operation)(tensor, axis=axis, keepdims=keepdims)
    assert result.device == tensor.device
    if operation not in ROUNDED or (not is_inexact(array.dtype) and operation in ("sum", "prod")):
        assert_same(result, getattr(np, operation)(array, axis=axis, keepdims=keepdims))
        return

    def oracle(name, wide):
        if name == "norm":
            return np.sqrt(oracle("sum", np.abs(wide) ** 2))
        return getattr(np, name)(wide, axis=axis, keepdims=keepdims)

    wide = widen(array) if is_inexact(array.dtype) else array.astype(np.longdouble)
    expected = oracle(operation, wide)
    dtype = array.dtype if is_inexact(array.dtype) else np.dtype(np.float64)
    if operation in ("sum", "mean"):
        assert_near(result, expected, dtype, oracle(operation, np.abs(wide)))
    elif operation == "prod":  # errors add up along a product however it is ordered
        roundings = 1 if dtype.itemsize == 2 else np.sqrt(array.size / max(1, expected.size))
        assert_near(result, expected, dtype, np.abs(expected) * roundings)
    else:
        assert_near(result, expected, real_dtype(dtype), 4 * expected)


def assert_vdot(x, y, a, b):
    dtype = gt.promote_types(a.dtype, b.dtype)
    if not is_inexact(dtype):
        assert_same(gt.vdot(x, y), np.vdot(a, b))
    else:
        a, b = widen(a), widen(b)
        assert_near(gt.vdot(x, y), np.vdot(a, b), dtype, np.vdot(np.abs(a), np.abs(b)))
