"""Contractions: small ones, DMRG's, gates, large matrix products, and a seeded random set."""

import math
import string
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from benches import Case, Input

DTYPES = ("float32", "float64", "complex64", "complex128")
RANDOM_CASES = 64
# JAX takes minutes to compile a contraction of a higher rank.
JAX_RANK = 13

Axes = tuple[Sequence[int], Sequence[int]]


def _flops(products: float, dtype: str) -> float:
    return products * (8 if "complex" in dtype else 2)


def _tensordot(axes: Axes, xp: Any, a: Any, b: Any) -> Any:
    return xp.tensordot(a, b, axes)


def _einsum(equation: str, xp: Any, *operands: Any) -> Any:
    return xp.einsum(equation, *operands)


def _einsum_case(
    group: str, equation: str, extents: dict[str, int], dtype: str = "float64", name: str = ""
) -> Case:
    """A contraction of two operands."""
    terms = equation.partition("->")[0].split(",")
    return Case(
        name or f"{equation} {'×'.join(map(str, extents.values()))} {dtype}",
        [Input([extents[label] for label in term], dtype) for term in terms],
        partial(_einsum, equation),
        group=group,
        flops=_flops(math.prod(extents.values()), dtype),
        peers={"jax": None} if len(terms[0]) > JAX_RANK else {},
    )


def _small() -> Iterator[Case]:
    site = Input((12, 4, 12))
    for name, axes in {"one axis": ([2], [0]), "two axes": ([0, 1], [2, 1])}.items():
        call = partial(_tensordot, axes)
        yield Case(f"tensordot, 576 elements, {name}", [site, site], call, group="small")
    three = partial(_einsum, "ab,asc,bsd->cd")
    inputs = [Input((12, 12)), site, site]
    yield Case("einsum of three tensors", inputs, three, group="small", launches=2)


def _matvec(xp: Any, left: Any, mpo: Any, right: Any, theta: Any) -> Any:
    t = xp.tensordot(left, theta, ([2], [0]))
    t = xp.tensordot(t, mpo, ([1, 2], [0, 2]))
    t = xp.tensordot(t, mpo, ([4, 1], [0, 2]))
    return xp.tensordot(t, right, ([1, 4], [2, 1]))


def _matvec_einsum(xp: Any, left: Any, mpo: Any, right: Any, theta: Any) -> Any:
    return xp.einsum("awb,bstd,wxsv,vytu,cud->axyc", left, theta, mpo, mpo, right)


def _grow_environment(xp: Any, left: Any, mpo: Any, site: Any) -> Any:
    t = xp.tensordot(left, site, ([2], [0]))
    t = xp.tensordot(t, mpo, ([1, 2], [0, 2]))
    return xp.transpose(xp.tensordot(site, t, ([0, 1], [0, 2])), (0, 2, 1))


def _dmrg() -> Iterator[Case]:
    for dtype, bonds in {"float64": (16, 32, 64, 128, 256, 512), "complex128": (32, 128)}.items():
        for chi in bonds:
            side, mpo = Input((chi, 5, chi), dtype), Input((5, 2, 2, 5), dtype)
            inputs = [side, mpo, side, Input((chi, 2, 2, chi), dtype)]
            flops = _flops(40 * chi**3 + 400 * chi**2, dtype)
            case = partial(Case, group="DMRG", flops=flops, launches=4)
            yield case(f"matvec χ={chi} {dtype}", inputs, _matvec)
            if chi in (32, 128, 512):
                yield case(f"matvec by einsum χ={chi} {dtype}", inputs, _matvec_einsum)
                inputs = [side, mpo, Input((chi, 2, chi), dtype)]
                name = f"environment χ={chi} {dtype}"
                yield case(name, inputs, _grow_environment, flops=flops / 2, launches=3)


def _lanczos() -> Iterator[Case]:
    for k, size, dtype in [
        (10, 4096, "float64"),
        (20, 65536, "float64"),
        (20, 2**20, "float64"),
        (20, 65536, "complex128"),
    ]:
        basis = Input((k, size), dtype)
        case = partial(Case, call=lambda xp, a, b: a @ b, group="Lanczos")
        yield case(f"basis @ vector {k}×{size} {dtype}", [basis, Input((size,), dtype)])
        yield case(f"weights @ basis {k}×{size} {dtype}", [Input((k,), dtype), basis])


def _gate(qubits: int, targets: Sequence[int], dtype: str) -> Case:
    state = string.ascii_letters[:qubits]
    new = "YZ"[: len(targets)]
    old = "".join(state[target] for target in targets)
    equation = f"{state},{new}{old}->{state.translate(str.maketrans(old, new))}"
    name = f"gate on {tuple(targets)} of 2^{qubits} {dtype}"
    return _einsum_case("gates", equation, dict.fromkeys(state + new, 2), dtype, name)


def _bandwidth() -> Iterator[Case]:
    for targets in [(0,), (23,), (11, 12), (22, 23), (3, 22)]:
        yield _gate(24, targets, "complex128")
    for targets in [(13,), (25,), (0, 25), (24, 7)]:
        yield _gate(26, targets, "complex64")
    yield _gate(28, (5, 26), "complex64")
    yield _gate(26, (2, 24), "float64")
    yield _gate(26, (20,), "float32")
    shuffled = np.random.default_rng(0).permutation(24).tolist()
    yield Case(
        "tensordot gate, permuted 2^24 complex128",
        [Input((2,) * 4, "complex128"), Input((2,) * 24, "complex128", shuffled)],
        partial(_tensordot, ([2, 3], [5, 17])),
        group="gates",
        peers={"jax": None},
    )
    mpo = partial(_einsum_case, "MPO-like")
    yield mpo("abcde,fb->afcde", {"a": 24, "b": 40, "c": 36, "d": 30, "e": 60, "f": 40})
    for dtype in ("float64", "complex128", "float32"):
        extents = {"a": 1024, "w": 5, "s": 2, "t": 2, "b": 1024, "x": 2, "v": 5}
        yield mpo("awstb,wxsv->atbxv", extents, dtype)
    yield mpo("awsb,wxsv->axvb", {"a": 768, "w": 8, "s": 4, "b": 768, "x": 4, "v": 8})
    yield mpo("astb,xyst->axyb", {"a": 1500, "s": 3, "t": 3, "b": 1500, "x": 3, "y": 3})
    long_sum = partial(_einsum_case, "long sums")
    yield long_sum("asb,atb->st", {"a": 2048, "s": 4, "b": 2048, "t": 4}, "complex128")
    yield long_sum("ka,kb->ab", {"k": 2**20, "a": 32, "b": 32})
    yield long_sum("abc,cba->", {"a": 300, "b": 300, "c": 300})


def _compute() -> Iterator[Case]:
    large = partial(_einsum_case, "compute-bound")
    for dtype in DTYPES:
        yield large("ik,kj->ij", {"i": 2048, "k": 2048, "j": 2048}, dtype)
    yield large("bik,bjk->bij", {"b": 32, "i": 512, "k": 512, "j": 512})
    # The next case is this product after two permutes.
    yield large("ik,kj->ij", dict.fromkeys("ikj", 56**2))
    yield large("aebf,fdec->abcd", dict.fromkeys("abcdef", 56))


def _factors(rng: np.random.Generator, bits: float, count: int) -> list[int]:
    """`count` extents of at least 2, whose product is near 2**bits."""
    shares = rng.dirichlet([2] * count) * max(bits - count, 0)
    return [round(2 ** (1 + share)) for share in shares]


def random_case(rng: np.random.Generator, number: int, most_bytes: int = 2**30) -> Case:
    """Operands of rank 2 to 12 in random layouts. The largest tensor's size is log-uniform."""
    dtype = DTYPES[number % len(DTYPES)]
    limit = most_bytes // np.dtype(dtype).itemsize
    bits = rng.uniform(6, math.log2(limit))
    while True:
        sides = rng.uniform(0, 1, 3)
        sides *= bits / (sides.sum() - sides.min())
        counts = [int(rng.integers(1, min(9, max(1, int(side))) + 1)) for side in sides]
        rows, columns, terms = (_factors(rng, *pair) for pair in zip(sides, counts, strict=True))
        m, n, k = map(math.prod, (rows, columns, terms))
        fits = max(m * k, n * k, m * n) <= limit and _flops(m * n * k, dtype) < 5e11
        if fits and sum(counts) - min(counts) <= 12:
            break

    def operand(free: list[int]) -> tuple[Input, list[int]]:
        extents = terms + free
        logical, stored = rng.permutation(len(extents)), rng.permutation(len(extents))
        permute = np.argsort(stored)[logical].tolist()
        summed = np.argsort(logical)[: len(terms)].tolist()
        return Input([extents[axis] for axis in stored], dtype, permute), summed

    (a, a_axes), (b, b_axes) = operand(rows), operand(columns)
    return Case(
        f"random {number}: {m}×{n}×{k}, ranks {len(a.shape)} {len(b.shape)} {dtype}",
        [a, b],
        partial(_tensordot, (a_axes, b_axes)),
        group="random",
        flops=_flops(m * n * k, dtype),
    )


def cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _small()
    yield from _dmrg()
    yield from _lanczos()
    yield from _bandwidth()
    yield from _compute()
    yield from (random_case(rng, number) for number in range(RANDOM_CASES))
