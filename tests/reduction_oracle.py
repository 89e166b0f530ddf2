"""Inputs for reductions, and their right answers in extended precision."""

import ml_dtypes
import numpy as np

import gputensor as gt
from gputensor._ops import reductions

OPERATIONS = [
    *("sum", "prod", "mean", "var", "std", "norm"),
    *("max", "min", "argmax", "argmin", "any", "all", "count_nonzero"),
]
ROUNDED = OPERATIONS[:6]


def is_exact(dtype):
    return np.dtype(dtype).kind in "biu"


def widened(array):
    if array.dtype.kind == "c":
        return array.astype(np.clongdouble)
    return (array if is_exact(array.dtype) else array.astype(np.float64)).astype(np.longdouble)


def values(operation, shape, dtype):
    """Data on which a dropped or repeated element changes the result of `operation`."""
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    if dtype.kind == "b":
        array = rng.random(shape) < 0.5
    elif is_exact(dtype):
        limits = np.iinfo(dtype)
        array = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        array = array | 1 if operation == "prod" else array
    else:
        real, imag = rng.standard_normal((2, *shape))
        if operation == "prod":
            real, imag = np.sign(real) * np.exp(real / 16), imag / 64
        elif operation in ("argmax", "argmin"):  # for ties
            real, imag = np.round(real), np.round(imag)
        array = real + 1j * imag if dtype.kind == "c" else real
    array = np.array(array, dtype)
    if operation in ("any", "all", "count_nonzero"):
        zeros = {"any": 0.98, "all": 0.02, "count_nonzero": 0.5}[operation]
        array[array == 0] = 1
        array[rng.random(shape) < zeros] = -0.0
    return array


def real_dtype(dtype):
    return np.empty(0, dtype).real.dtype


def assert_close(tensor, expected, dtype, scale):
    """Within a few roundings of `scale`, which is the size of the terms that were added."""
    assert (tensor.shape, tensor.dtype) == (np.shape(expected), dtype)
    limits = ml_dtypes.finfo(dtype)
    roundings = 1 if limits.bits == 16 else 16
    error = np.abs(widened(tensor.numpy()) - expected)
    bound = roundings * float(limits.eps) * scale + float(limits.smallest_subnormal)
    assert np.all(error <= bound), f"off by up to {np.max(error / bound):.3g} times the bound"


def assert_same(tensor, expected):
    assert (tensor.shape, tensor.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(widened(tensor.numpy()), widened(np.asarray(expected)))


def assert_reduces(operation, tensor, array, axis, keepdims=False):
    """Given several axes, argmax and argmin search the whole tensor."""
    if operation.startswith("arg") and isinstance(axis, tuple):
        axis = axis[0] if len(axis) == 1 else None
    result = getattr(reductions, operation)(tensor, axis=axis, keepdims=keepdims)
    assert result.device == tensor.device
    if operation not in ROUNDED or (is_exact(array.dtype) and operation in ("sum", "prod")):
        assert_same(result, getattr(np, operation)(array, axis=axis, keepdims=keepdims))
        return

    def oracle(name, wide):
        if name == "norm":
            return np.sqrt(oracle("sum", np.abs(wide) ** 2))
        return getattr(np, name)(wide, axis=axis, keepdims=keepdims)

    wide = widened(array)
    expected = oracle(operation, wide)
    dtype = np.dtype(np.float64) if is_exact(array.dtype) else array.dtype
    if operation in ("sum", "mean"):
        assert_close(result, expected, dtype, oracle(operation, np.abs(wide)))
    elif operation == "prod":  # errors add up along a product however it is ordered
        roundings = 1 if dtype.itemsize == 2 else np.sqrt(array.size / max(1, expected.size))
        assert_close(result, expected, dtype, np.abs(expected) * roundings)
    else:
        assert_close(result, expected, real_dtype(dtype), 4 * expected)


def assert_vdot(x, y, a, b):
    dtype = gt.promote_types(a.dtype, b.dtype)
    if is_exact(dtype):
        assert_same(gt.vdot(x, y), np.vdot(a, b))
    else:
        a, b = widened(a), widened(b)
        assert_close(gt.vdot(x, y), np.vdot(a, b), dtype, np.vdot(np.abs(a), np.abs(b)))
