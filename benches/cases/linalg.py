"""Factorisations, and the Lanczos solver on a DMRG operator."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benches import Case, Input
from benches.gesvdp import gesvdp

DTYPES = ("float64", "complex128")
# Each order runs in both dtypes, on both families.
ORDERS = {
    "svd": (32, 50, 64, 128, 200, 256, 512, 777, 1024),
    "truncated": (32, 100, 384, 1024),
    "eigh": (32, 50, 128, 300, 1024),
    "qr": (32, 50, 64, 300, 1024),
}
# Larger matrices take seconds to make and to check, so there are few.
LARGE = (
    (1100, "complex128", "graded"),
    (1500, "float64", "graded"),
    (2048, "float64", "Gaussian"),
    (2048, "complex128", "Gaussian"),
    (3000, "float64", "Gaussian"),
)
OBLONG_SHAPES = ((128, 64), (256, 512), (1458, 81), (2048, 1024))
# Above this order gesvdp is faster than the peers' own SVDs, which take up to seconds.
LARGEST_PLAIN_PEER_ORDER = 256
CUTOFF = 1e-16
LANCZOS_TOLERANCE = 1e-10


def _gaussian(shape: tuple[int, ...], dtype: str, rng: np.random.Generator) -> Any:
    values = rng.standard_normal(shape)
    return values + 1j * rng.standard_normal(shape) if dtype == "complex128" else values


def _graded(shape: tuple[int, ...], dtype: str, rng: np.random.Generator) -> Any:
    """Singular values that fall evenly over 12 decades."""
    count = min(shape)
    left, right = (np.linalg.qr(_gaussian((extent, count), dtype, rng))[0] for extent in shape)
    return (left * np.logspace(0, -12, count)) @ right.T


FAMILIES = {"graded": _graded, "Gaussian": _gaussian}


def _hermitian(family: str, n: int, dtype: str, rng: np.random.Generator) -> Any:
    a = _gaussian((n, n), dtype, rng)
    if family == "graded":
        vectors = np.linalg.qr(a)[0]
        a = (vectors * np.logspace(0, -12, n)) @ vectors.conj().T
    return a + a.conj().T


def _rebuilds(product: Any, a: Any, *isometries: Any) -> bool:
    tolerance = max(20 * max(a.shape[-2:]) * np.finfo(a.dtype).eps, 1e-13)
    departures = (q.conj().mT @ q - np.eye(q.shape[-1]) for q in isometries)
    errors = [(product - a) / np.linalg.matrix_norm(a, keepdims=True), *departures]
    return all(np.linalg.matrix_norm(error).max() <= tolerance for error in errors)


def _check_svd(factors: Any, a: Any) -> bool:
    u, s, vh = factors
    return _rebuilds((u * s[..., None, :]) @ vh, a, u, vh.mT)


def _check_qr(factors: Any, a: Any) -> bool:
    q, r = factors
    return _rebuilds(q @ np.triu(r), a, q)


def _check_eigh(factors: Any, a: Any) -> bool:
    values, vectors = factors
    return _rebuilds((vectors * values) @ vectors.conj().T, a, vectors)


def _check_truncation(factors: Any, a: Any) -> bool:
    u, s, vh, discarded = factors
    lost = np.linalg.norm(a - (u * s) @ vh) / np.linalg.norm(a)
    accounted = abs(lost - np.sqrt(discarded)) < 1e-12
    return bool(accounted) and _rebuilds(u.conj().T @ a, s[:, None] * vh, u, vh.T)


def _svd(xp: Any, a: Any) -> Any:
    return xp.linalg.svd(a, full_matrices=False)


def _truncated(xp: Any, a: Any) -> Any:
    return xp.linalg.svd_truncated(a, len(a) // 2, CUTOFF)


def _truncated_by_peer(svd: Any, xp: Any, a: Any) -> Any:
    u, s, vh = svd(xp, a)
    weights = s * s
    tails = xp.cumsum(xp.flip(weights, (0,)), 0)
    kept = min(int((tails > CUTOFF * tails[-1]).sum()), len(s) // 2)
    return u[:, :kept], s[:kept], vh[:kept], weights[kept:].sum() / tails[-1]


def _group(name: str, shape: tuple[int, ...], family: str) -> str:
    if shape[0] != shape[1]:
        return f"{name}, oblong"
    if name == "qr" and shape[0] <= 64:
        return "qr, to 64"
    return f"{name}, {family}, to 1024" if shape[0] <= 1024 else f"{name}, above 1024"


def _svd_peers(name: str, shape: tuple[int, int], family: str) -> dict[str, Any]:
    def using(svd: Any) -> Any:
        return svd if name == "svd" else partial(_truncated_by_peer, svd)

    # The graded SVDs up to order 1024 keep every peer, which shows that the rest need not.
    is_witness = name == "svd" and family == "graded" and max(shape) <= 1024
    plain = using(_svd) if is_witness or min(shape) <= LARGEST_PLAIN_PEER_ORDER else None
    return {"torch": plain, "cupy": plain, "cupy:gesvdp": using(gesvdp), "numpy": using(_svd)}


FACTORISATIONS = {
    "svd": (_svd, _check_svd),
    "truncated": (_truncated, _check_truncation),
    "eigh": (lambda xp, a: xp.linalg.eigh(a), _check_eigh),
    "qr": (lambda xp, a: xp.linalg.qr(a), _check_qr),
}


def _factorisation(name: str, shape: tuple[int, int], dtype: str, family: str) -> Case:
    call, check = FACTORISATIONS[name]
    values = partial(FAMILIES[family], shape, dtype)
    if name == "eigh":
        values = partial(_hermitian, family, shape[0], dtype)
    peers = _svd_peers(name, shape, family) if name in ("svd", "truncated") else {}
    return Case(
        f"{name} {shape[0]}x{shape[1]} {dtype} {family}",
        [Input(shape, dtype, values=values)],
        call,
        group=_group(name, shape, family),
        launches=0,
        check=check,
        # JAX makes the same cuSOLVER calls as the other peers.
        peers={"jax": None, **peers},
    )


def _heisenberg_mpo() -> Any:
    """Axes: left bond, right bond, bra, ket."""
    raising, z = np.array([[0.0, 1], [0, 0]]), np.diag([0.5, -0.5])
    mpo = np.zeros((5, 5, 2, 2))
    mpo[0, :4] = np.eye(2), raising, raising.T, z
    mpo[1:, 4] = raising.T / 2, raising / 2, z, np.eye(2)
    return mpo


def _environment(bond: int, mirrored: bool, rng: np.random.Generator) -> Any:
    """16 sites of the Heisenberg chain in their lowest states. Axes: bra, operator, ket."""
    block = np.eye(5)[None, 0, :, None]
    for _ in range(16):
        grown = np.einsum("awb,wvst->asvbt", block, _heisenberg_mpo())
        grown = grown.reshape(2 * len(block), 5, -1)
        states = np.linalg.eigh(grown[:, 4])[1][:, :bond]
        block = np.einsum("ax,awb,by->xwy", states, grown, states, optimize=True)
    # Seen from the right, the identity and the energy change places, as do the ladder operators.
    return block[:, [4, 2, 1, 3, 0]] * np.array([1, 0.5, 0.5, 1, 1])[:, None] if mirrored else block


def _apply_two_sites(xp: Any, left: Any, mpo: Any, right: Any, state: Any) -> Any:
    state = xp.tensordot(left, state, ((2,), (0,)))
    state = xp.tensordot(state, mpo, ((1, 2), (0, 3)))
    state = xp.tensordot(state, mpo, ((3, 1), (0, 3)))
    return xp.tensordot(state, right, ((1, 3), (2, 1)))


def _ground_state(xp: Any, left: Any, mpo: Any, right: Any, start: Any) -> Any:
    op = partial(_apply_two_sites, xp, left, mpo, right)
    values, (state,) = xp.linalg.eigsh(op, start, tol=LANCZOS_TOLERANCE)
    return values, state


def _ground_state_by_peer(xp: Any, left: Any, mpo: Any, right: Any, start: Any) -> Any:
    # CuPy's tolerance is absolute, and the energy is about -14.
    if isinstance(start, np.ndarray):
        from scipy.sparse.linalg import LinearOperator, eigsh

        tolerance = LANCZOS_TOLERANCE
    else:
        from cupyx.scipy.sparse.linalg import LinearOperator, eigsh  # type: ignore[no-redef]

        tolerance = 14 * LANCZOS_TOLERANCE

    def matvec(flat: Any) -> Any:
        return _apply_two_sites(xp, left, mpo, right, flat.reshape(start.shape)).ravel()

    op = LinearOperator((start.size, start.size), matvec=matvec, dtype=start.dtype)
    return eigsh(op, k=1, which="SA", v0=start.flatten(), ncv=20, tol=tolerance)


def _check_ground_state(found: Any, left: Any, mpo: Any, right: Any, start: Any) -> bool:
    (energy,), state = found
    residual = np.linalg.norm(_apply_two_sites(np, left, mpo, right, state) - energy * state)
    return bool(residual <= 2 * LANCZOS_TOLERANCE * -energy * np.linalg.norm(state))


def _lanczos() -> Iterator[Case]:
    for bond, dtype in itertools.product((64, 256), DTYPES):
        block = (bond, 5, bond)
        inputs = [
            Input(block, dtype, values=partial(_environment, bond, False)),
            Input((5, 5, 2, 2), dtype, values=lambda rng: _heisenberg_mpo()),
            Input(block, dtype, values=partial(_environment, bond, True)),
            Input((bond, 2, 2, bond), dtype),
        ]
        peers = {"cupy": _ground_state_by_peer, "numpy": _ground_state_by_peer}
        yield Case(
            f"eigsh, χ={bond} {dtype}",
            inputs,
            _ground_state,
            group="eigsh",
            launches=0,
            check=_check_ground_state,
            peers={**peers, "torch": None, "jax": None},
        )


def cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _lanczos()
    for dtype in DTYPES:
        yield Case(
            f"svd of 1000 32x32 {dtype}",
            [Input((1000, 32, 32), dtype)],
            _svd,
            group="svd, batched",
            launches=0,
            check=_check_svd,
            peers={"jax": None},
        )
    for name, orders in ORDERS.items():
        for family, n, dtype in itertools.product(FAMILIES, orders, DTYPES):
            yield _factorisation(name, (n, n), dtype, family)
    for name, (n, dtype, family) in itertools.product(("svd", "eigh", "qr"), LARGE):
        yield _factorisation(name, (n, n), dtype, family)
    for name, shape, dtype in itertools.product(("svd", "qr"), OBLONG_SHAPES, DTYPES):
        yield _factorisation(name, shape, dtype, "graded")
