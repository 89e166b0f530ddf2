"""What the examples call and NumPy lacks, as a careful user of another library would write it.

Each function takes only the arguments that the examples give.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

from scipy.linalg import eigh_tridiagonal

from benches.gesvdp import gesvdp
from benches.libraries import Library

Svd = Callable[[Any, Any], Any]


def default_svd(xp: Any, a: Any) -> Any:
    return xp.linalg.svd(a, full_matrices=False)


def torch_svd(xp: Any, a: Any) -> Any:
    """On an H100, gesvdj takes 0.5 ms to gesvd's 0.9 at n=32, and 3.0 to 2.3 at n=64."""
    driver = "gesvd" if a.is_cuda and min(a.shape) > 32 else None
    return xp.linalg.svd(a, full_matrices=False, driver=driver)


def polar_svd(xp: Any, a: Any) -> Any:
    """On an H100, gesvdp takes 3.4 ms to gesvd's 2.3 at n=64, and 5.4 to 7.5 at n=128."""
    return gesvdp(xp, a) if min(a.shape) > 64 else default_svd(xp, a)


def svd_truncated(
    svd: Callable[[Any], Any],
    a: Any,
    max_bond: int,
    *,
    left_axes: Sequence[int],
    absorb: str | None = None,
) -> tuple[Any, Any, Any, None]:
    """Split off the leading axes. It adds no read of its own, and skips the discarded weight."""
    left, right = a.shape[: len(left_axes)], a.shape[len(left_axes) :]
    u, s, vh = svd(a.reshape(prod(left), prod(right)))
    u, s, vh = u[:, :max_bond], s[:max_bond], vh[:max_bond]
    if absorb == "left":
        u = u * s
    elif absorb == "right":
        vh = s[:, None] * vh
    return u.reshape(*left, -1), s, vh.reshape(-1, *right), None


def eigsh(
    library: Library, operator: Callable[[Any], Any], start: Any, *, steps: int
) -> tuple[list[float], list[Any]]:
    """The lowest Ritz pair after some steps of the three-term recurrence, with one read."""
    xp = library.xp
    basis = [start / xp.linalg.norm(start)]
    alphas: list[Any] = []
    betas: list[Any] = []
    while True:
        w = operator(basis[-1])
        alphas.append(xp.vdot(basis[-1], w))
        if len(alphas) == steps:
            break
        w -= alphas[-1] * basis[-1]
        if betas:
            w -= betas[-1] * basis[-2]
        betas.append(xp.linalg.norm(w))
        basis.append(w / betas[-1])
    entries = library.to_numpy(xp.stack(alphas + betas))
    values, vectors = eigh_tridiagonal(entries[:steps], entries[steps:])
    first, *others = vectors[:, 0].tolist()
    lowest = first * basis[0]
    for weight, vector in zip(others, basis[1:], strict=True):
        lowest += weight * vector
    return [values[0]], [lowest]


def ncon(tensors: Sequence[Any], labels: Any, *, optimize: Any) -> Any:
    """cotengra runs its own tree, which knows the labels, through the library's `tensordot`."""
    return optimize.contract(tensors)
