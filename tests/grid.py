"""The generated grid: dtypes, layouts and sizes, covered pairwise, and the oracle's comparison."""

import itertools
import math
import random

import ml_dtypes
import numpy as np

import gputensor as gt

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
COMPLEX = ["complex64", "complex128"]
DTYPES = ["bool", *INTEGERS, *FLOATS, *COMPLEX]
LAYOUTS = ["contiguous", "permuted", "sliced", "reversed", "broadcast", "misaligned"]

# Around the sizes of a vector, a warp, a block and a block's share of work.
SHAPES = [(), (0, 3), (1,), (31,), (3, 11), (2, 4, 8), (257,), (16, 2, 32), (3, 5, 137), (4100,)]


def pairwise(*factors):
    """Rows that hold every pair of values from two different factors."""
    chooser = random.Random(0)
    columns = list(itertools.combinations(range(len(factors)), 2))
    missing = dict.fromkeys(
        (i, x, j, y)
        for i, j in columns
        for x in range(len(factors[i]))
        for y in range(len(factors[j]))
    )
    rows = []
    while missing:
        i, x, j, y = next(iter(missing))
        candidates = [[chooser.randrange(len(factor)) for factor in factors] for _ in range(12)]
        for row in candidates:
            row[i], row[j] = x, y
        best = max(candidates, key=lambda r: sum((a, r[a], b, r[b]) in missing for a, b in columns))
        for a, b in columns:
            missing.pop((a, best[a], b, best[b]), None)
        rows.append(tuple(factor[k] for factor, k in zip(factors, best, strict=True)))
    return rows


def is_inexact(dtype):
    return np.dtype(dtype).kind not in "biu"


def random_array(shape, dtype, seed=0):
    """Normal floats, or integers over the dtype's whole range."""
    rng = np.random.default_rng(seed)
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))
    values = np.asarray(rng.standard_normal(shape))
    if dtype.kind == "c":
        values = np.asarray(values + 1j * rng.standard_normal(shape))
    return values.astype(dtype)


def arrangement(shape, layout):
    """The shape to store, and a function that views it as `shape`, in either library."""
    rank = len(shape)
    if rank == 0 or layout == "contiguous":
        return shape, lambda stored: stored
    if layout == "permuted":
        return (shape[-1], *shape[:-1]), lambda stored: stored.transpose(*range(1, rank), 0)
    if layout == "sliced":
        return (*shape[:-1], 2 * shape[-1] + 3), lambda stored: stored[..., 2:-1:2]
    if layout == "reversed":
        return shape, lambda stored: stored[(slice(None, None, -1),) * rank]
    if layout == "misaligned":
        return (math.prod(shape) + 1,), lambda stored: stored[1:].reshape(shape)
    assert layout == "broadcast"
    stored_shape = tuple(1 if axis == rank // 2 else n for axis, n in enumerate(shape))
    return stored_shape, lambda s: (gt if type(s) is gt.Tensor else np).broadcast_to(s, shape)


def make(shape, dtype, layout, device, seed=0, values=random_array):
    """A tensor and a NumPy array with the same values and strides."""
    stored_shape, view = arrangement(shape, layout)
    stored = values(stored_shape, dtype, seed)
    return view(gt.asarray(stored, device=device)), view(stored)


def widen(array):
    """The array in the oracle's precision."""
    if not is_inexact(array.dtype):
        return array
    return array.astype(np.clongdouble if array.dtype.kind == "c" else np.float64).astype(
        np.clongdouble if array.dtype.kind == "c" else np.longdouble
    )


def assert_same(tensor, expected):
    """The same shape, dtype and values; NaN equals NaN."""
    expected = np.asarray(expected)
    assert type(tensor) is gt.Tensor
    assert (tensor.shape, tensor.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(widen(tensor.numpy()), widen(expected))


def assert_close(tensor, oracle, ulps=4, scale=0):
    """Within `ulps` roundings of the tensor's dtype, relative to the oracle's value or `scale`."""
    oracle = np.asarray(oracle)
    assert tensor.shape == oracle.shape
    actual = widen(tensor.numpy())
    if not is_inexact(tensor.dtype):
        return np.testing.assert_array_equal(actual, oracle)
    limits = ml_dtypes.finfo(tensor.dtype)
    with np.errstate(all="ignore"):
        narrow = oracle.astype(np.complex128 if oracle.dtype.kind == "c" else np.float64)
        rounded = widen(narrow.astype(tensor.dtype))
    rtol = ulps * float(limits.eps)
    atol = rtol * scale + ulps * float(limits.smallest_subnormal)
    np.testing.assert_allclose(actual, np.where(np.isfinite(rounded), oracle, rounded), rtol, atol)
