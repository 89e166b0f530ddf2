"""Matrices that are hard to factorise, and the checks that the linalg tests share."""

import numpy as np

import gputensor as gt

DTYPES = ["float32", "float64", "complex64", "complex128"]
FAMILIES = ["gaussian", "zero", "rank 1", "half rank", "degenerate", "graded", "huge", "tiny"]


def gaussian(shape, dtype="float64", seed=0):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    return values.astype(dtype)


def adjoint(a):
    return a.conj().mT


def widened(a):
    a = a.numpy() if isinstance(a, gt.Tensor) else np.asarray(a)
    return a.astype(np.promote_types(a.dtype, "float64"))


def isometry(rows, columns, dtype, seed):
    return np.linalg.qr(widened(gaussian((rows, columns), dtype, seed)))[0]


def with_spectrum(values, shape=None, dtype="float64"):
    """A matrix with these singular values."""
    rows, columns = shape or (len(values), len(values))
    left, right = isometry(rows, len(values), dtype, 1), isometry(columns, len(values), dtype, 2)
    return ((left * values) @ adjoint(right)).astype(dtype)


def hermitian_with(values, dtype="float64"):
    vectors = isometry(len(values), len(values), dtype, 3)
    a = (vectors * values) @ adjoint(vectors)
    return ((a + adjoint(a)) / 2).astype(dtype)


def spectrum(family, count, dtype):
    places = np.arange(count)
    extreme = 1e200 if np.finfo(dtype).bits == 64 else 1e25
    return {
        "gaussian": np.sort(abs(gaussian(count)))[::-1],
        "zero": 0.0 * places,
        "rank 1": 1.0 * (places == 0),
        "half rank": (places < count / 2) / (1 + places),
        "degenerate": 0.5 ** (places // 3 % 8),
        "graded": np.logspace(0, -12, count),
        "huge": extreme / (1 + places),
        "tiny": 1 / extreme / (1 + places),
    }[family]


def tolerance(a):
    return max(20 * max(a.shape[-2:], default=1) * np.finfo(a.dtype).eps, 1e-13)


def assert_close(found, expected, limit):
    """The Frobenius error is within `limit`, relative to what was expected."""
    found, expected = widened(found), widened(expected)
    assert found.shape == expected.shape
    unit = abs(expected).max(initial=0) or 1.0
    error, size = np.linalg.norm((found - expected) / unit), np.linalg.norm(expected / unit)
    assert error <= limit * (size or 1e-3)


def assert_orthonormal(columns, limit):
    columns = widened(columns)
    departure = adjoint(columns) @ columns - np.eye(columns.shape[-1])
    assert np.all(np.linalg.norm(departure, axis=(-2, -1)) <= limit)


def assert_svd(factors, a):
    u, s, vh = map(widened, factors)
    count = s.shape[-1]
    assert [factor.dtype for factor in factors] == [a.dtype, a.real.dtype, a.dtype]
    assert np.all(s >= 0)
    assert np.all(np.diff(s) <= 0)
    assert_close((u[..., :count] * s[..., None, :]) @ vh[..., :count, :], a, tolerance(a))
    assert_orthonormal(u, tolerance(a))
    assert_orthonormal(vh.mT, tolerance(a))


def assert_qr(factors, a):
    q, r = map(widened, factors)
    assert [factor.dtype for factor in factors] == [a.dtype, a.dtype]
    assert not np.tril(r, -1).any()
    assert_close(q @ r, a, tolerance(a))
    assert_orthonormal(q, tolerance(a))


def assert_eigh(factors, a):
    values, vectors = map(widened, factors)
    assert [factor.dtype for factor in factors] == [a.real.dtype, a.dtype]
    assert np.all(np.diff(values) >= 0)
    assert_close((vectors * values[..., None, :]) @ adjoint(vectors), a, tolerance(a))
    assert_orthonormal(vectors, tolerance(a))
