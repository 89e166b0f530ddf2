"""Chooses among a device's drivers, and checks those that cannot be taken on trust.

The direct driver (our kernels, or NumPy) goes first. Where it declines or fails, the input is
scaled, and the library's drivers are tried from the fastest to the safest. A gradient takes each
entry point as one operation, whichever drivers it goes through.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.linalg import LinAlgError

from gputensor._ops import factor, reductions, tape
from gputensor._ops.factor import DIRECT_DRIVER, FAST_DRIVER, SAFE_DRIVER
from gputensor._tensor import Tensor
from gputensor.conversion import asarray
from gputensor.creation import triu, zeros
from gputensor.elementwise import where
from gputensor.joining import concatenate
from gputensor.linalg._matrices import (
    MATRIX_AXES,
    epsilon,
    hermitian_from,
    identities,
    largest_entries,
    powers_of_two,
)
from gputensor.linalg._polar import polar_svd
from gputensor.random import default_rng
from gputensor.ranges import arange

# Entries within 2 ** ±16 of one are left as they are: even their fourth powers fit a float32.
HARMLESS_EXPONENT = 16

# Our QR of a square matrix of this order takes 0.1 ms on an H200, less than a call to cuSOLVER.
CHEAP_QR_ORDER = 128

# Our polar SVD has more arithmetic than cuSOLVER's, but less waiting. These are where that pays.
LARGEST_POLAR_ORDER = {"f": 4096, "c": 2560}

# So many random vectors show less than half of a matrix's norm with a probability below 1e-9.
PROBE_COUNT = 64

# Up to here LAPACK is 1.2 to 9 times as fast as `geev` on an H100, which leans on the host too.
LARGEST_HOST_EIG_ORDER = 128


def _scaled(operation: str, a: Tensor) -> tuple[Tensor, Tensor | None]:
    """Bring each matrix's largest entry near one, exactly. Returns the factors that undo it."""
    _, exponents = np.frexp(largest_entries(operation, a))
    if np.abs(exponents).max() <= HARMLESS_EXPONENT:
        return a, None
    limit = -np.finfo(a.dtype).minexp
    exponents = np.clip(exponents, -limit, limit)[..., None]
    return a * powers_of_two(-exponents[..., None], a), powers_of_two(exponents, a)


def _restored(values: Tensor, scale: Tensor | None) -> Tensor:
    return values if scale is None else values * scale


def _probes(a: Tensor) -> Tensor:
    """Columns whose product with any matrix has at least that matrix's norm, all but surely."""
    order = a.shape[-1]
    if order <= PROBE_COUNT:
        return identities(a, order)
    draws = default_rng(0, device=a.device).standard_normal((order, PROBE_COUNT))
    return (draws * (2 / math.sqrt(PROBE_COUNT))).astype(a.dtype, copy=False)


def _accurate(a: Tensor, u: Tensor, values: Tensor, vh: Tensor) -> bool:
    """Whether these are factors of `a`, and `u` and `vh` unitary, to within rounding."""
    tolerance = max(20 * a.shape[-1] * epsilon(a), 1e-13)
    probes = _probes(a)
    turned = vh @ probes
    residual = u @ (values[..., None] * turned) - a @ probes
    good = reductions.norm(residual, MATRIX_AXES) <= tolerance * reductions.norm(a, MATRIX_AXES)
    for unitary, image in (u, u @ probes), (vh, turned):
        departure = image.H @ unitary - probes.mT
        good = good & (reductions.norm(departure, MATRIX_AXES) <= tolerance)
    return bool(reductions.all(good))


def _in_order(values: Tensor, sign: int, *matrices: Tensor) -> tuple[Tensor, ...]:
    """Sort by sign * values, and the matrices' columns along with them.

    cuSOLVER can leave degenerate values out of order.
    """
    found = values.numpy()
    if (sign * np.diff(found) >= 0).all():
        return values, *matrices
    order = np.argsort(sign * found, kind="stable")
    places = arange(found.shape[-1], device=values.device)
    permutation = (places[:, None] == order[..., None, :]).astype(matrices[0].dtype)
    ordered = asarray(np.take_along_axis(found, order, -1), device=values.device)
    return ordered, *(matrix @ permutation for matrix in matrices)


def _failure(operation: str, a: Tensor) -> LinAlgError:
    return LinAlgError(f"{operation}: no driver converged on {a.dtype} input of shape {a.shape}")


@tape.replaceable("svd")
def svd(operation: str, a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The reduced SVD."""
    return factor.svd(operation, a, DIRECT_DRIVER) or indirect_svd(operation, a)


def indirect_svd(operation: str, a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The reduced SVD of matrices that the direct driver has not solved."""
    rows, columns = a.shape[-2:]
    if rows < columns:
        u, s, vh = indirect_svd(operation, a.mT)
        return vh.mT.contiguous(), s, u.mT.contiguous()
    if rows > columns:
        q, r = qr(operation, a, "reduced")
        u, s, vh = svd(operation, r)
        return q @ u, s, vh
    scaled, scale = _scaled(operation, a)
    for u, s, vh in filter(None, _svd_attempts(operation, scaled)):
        if _accurate(scaled, u, s, vh):
            s, u, right = _in_order(s, -1, u, vh.mT)
            return u, _restored(s, scale), right.mT.contiguous()
    raise _failure(operation, a)


def _svd_attempts(operation: str, a: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor] | None]:
    """The SVD of scaled square matrices by each driver, from the fastest to the safest."""
    if a.shape[-1] > LARGEST_POLAR_ORDER[a.dtype.kind]:
        yield factor.svd(operation, a, FAST_DRIVER)
    yield polar_svd(operation, a, lambda tall: qr(operation, tall, "reduced", True)[0])
    yield factor.svd(operation, a, SAFE_DRIVER)


@tape.replaceable("full_svd")
def full_svd(operation: str, a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The SVD with square U and Vh."""
    if a.size and (factors := factor.svd(operation, a, DIRECT_DRIVER, True)):
        return factors
    rows, columns = a.shape[-2:]
    if rows == columns and a.size:
        return indirect_svd(operation, a)
    u, s, vh = svd(operation, a)
    return _completed(operation, u), s, _completed(operation, vh.mT).mT.contiguous()


def _completed(operation: str, isometry: Tensor) -> Tensor:
    rows, columns = isometry.shape[-2:]
    if rows == columns:
        return isometry
    unitary, _ = qr(operation, isometry, "complete")
    return concatenate([isometry, unitary[..., columns:]], axis=-1)


@tape.replaceable("svdvals")
def svdvals(operation: str, a: Tensor) -> Tensor:
    values = factor.svdvals(operation, a)
    if values is not None:
        return values
    rows, columns = a.shape[-2:]
    if rows == columns:
        return indirect_svd(operation, a)[1]
    return svdvals(operation, triangular_factor(operation, a if rows > columns else a.mT))


@tape.replaceable("eigh")
def eigh(operation: str, a: Tensor, lower: bool) -> tuple[Tensor, Tensor]:
    return factor.eigh(operation, a, DIRECT_DRIVER, lower) or indirect_eigh(operation, a, lower)


@tape.replaceable("eigvalsh")
def eigvalsh(operation: str, a: Tensor, lower: bool) -> Tensor:
    factors = factor.eigh(operation, a, DIRECT_DRIVER, lower, False)
    return (factors or indirect_eigh(operation, a, lower))[0]


def indirect_eigh(operation: str, a: Tensor, lower: bool) -> tuple[Tensor, Tensor]:
    """The eigensystems of matrices that the direct driver has not solved."""
    scaled, scale = _scaled(operation, hermitian_from(a, lower))
    if factors := factor.eigh(operation, scaled, FAST_DRIVER, True):
        values, vectors = factors
        if _accurate(scaled, vectors, values, vectors.H):
            values, vectors = _in_order(values, 1, vectors)
            return _restored(values, scale), vectors
    # A shift makes the matrix positive, and then its SVD is its eigensystem.
    shift = reductions.norm(scaled, MATRIX_AXES, keepdims=True)
    u, s, _ = indirect_svd(operation, scaled + shift * identities(a, a.shape[-1]))
    return _restored(s[..., ::-1] - shift[..., 0], scale), u[..., ::-1].contiguous()


def eig(operation: str, a: Tensor, with_vectors: bool) -> tuple[Tensor, Tensor | None]:
    if a.device == "cpu" or a.shape[-1] <= LARGEST_HOST_EIG_ORDER or not a.size:
        if not (factors := factor.eig(operation, a.to("cpu"), with_vectors)):
            raise _failure(operation, a)
        values, vectors = factors
        return values.to(a.device), None if vectors is None else vectors.to(a.device)
    scaled, scale = _scaled(operation, a)
    factors = factor.eig(operation, scaled, with_vectors)
    if factors is None or not _all_finite(*factors):
        raise _failure(operation, a)
    values, vectors = factors
    return _restored(values, scale), vectors


def _all_finite(*tensors: Tensor | None) -> bool:
    return all(np.isfinite(reductions.norm(t).item()) for t in tensors if t is not None)


@tape.replaceable("qr")
def qr(operation: str, a: Tensor, mode: str, nonnegative: bool = False) -> tuple[Tensor, Tensor]:
    """The "reduced" or "complete" QR factorisation."""
    q, r = _qr(operation, a, mode, nonnegative)
    assert q is not None
    return (q, r) if a.size else (identities(a, *q.shape[-2:]).copy(), r)


@tape.replaceable("triangular_factor")
def triangular_factor(operation: str, a: Tensor, nonnegative: bool = False) -> Tensor:
    return _qr(operation, a, "r", nonnegative)[1]


def _qr(operation: str, a: Tensor, mode: str, nonnegative: bool) -> tuple[Tensor | None, Tensor]:
    if factors := factor.qr(operation, a, DIRECT_DRIVER, mode, nonnegative):
        return factors
    rows, columns = a.shape[-2:]
    if mode == "complete" and columns < rows <= max(2 * columns, CHEAP_QR_ORDER):
        # The reduced Q of a matrix padded to a square is complete.
        padding = zeros((*a.shape[:-1], rows - columns), dtype=a.dtype, device=a.device)
        q, r = _qr(operation, concatenate([a, padding], axis=-1), "reduced", nonnegative)
        return q, r[..., :columns].contiguous()
    scaled, scale = _scaled(operation, a)
    # Householder's method does not iterate, so finite and scaled input is all that it needs.
    factors = factor.qr(operation, scaled, SAFE_DRIVER, mode)
    if factors is None:
        raise _failure(operation, a)
    q, r = factors
    r = triu(r) if scale is None else triu(r) * scale[..., None]
    if nonnegative:
        count = min(a.shape[-2:])
        diagonal = r.diagonal(0, -2, -1).real
        signs = where(diagonal < 0, -1, 1).astype(diagonal.dtype)
        r[..., :count, :] *= signs[..., None]
        if q is not None:
            q[..., :count] *= signs[..., None, :]
    return q, r
