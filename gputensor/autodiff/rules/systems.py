"""Linear systems, determinants and the Cholesky factor."""

from typing import Any

from gputensor._ops import factor
from gputensor._tensor import Tensor
from gputensor.autodiff._steps import REFUSALS, Term, rule
from gputensor.autodiff.rules._spectra import lower_half, read_triangle
from gputensor.creation import triu
from gputensor.linalg import inv, solve, solve_triangular

REFUSALS["eig"] = "eig, eigvals"
REFUSALS["extend_basis"] = "eigsh, eigs, expm_multiply"


def _solve_adjoint(g: Tensor, a: Tensor, part: int) -> Tensor:
    if part == factor.WHOLE:
        return solve(a.H, g)
    return solve_triangular(a, g, "C", unit_diagonal=part == factor.UNIT_UPPER)


def _solve_matrix(g: Tensor, a: Tensor, x: Tensor, part: int) -> Tensor:
    cotangent = -_solve_adjoint(g, a, part) @ x.H
    return cotangent if part == factor.WHOLE else triu(cotangent, part == factor.UNIT_UPPER)


@rule("solve")
def _solve(x: Tensor, a: Tensor, b: Tensor, part: int, *_: Any) -> list[Term]:
    return [(a, _solve_matrix, (a, x, part)), (b, _solve_adjoint, (a, part))]


def _log_magnitude(g: Tensor, a: Tensor) -> Tensor:
    return g[..., None, None] * inv(a).H


def _phase(g: Tensor, a: Tensor, sign: Tensor) -> Tensor:
    return _log_magnitude(1j * (sign.conj() * g).imag, a)


@rule("slogdet")
def _slogdet(result: Tensor, a: Tensor, results: Any, place: int, *_: Any) -> list[Term]:
    if place == 1:
        return [(a, _log_magnitude, (a,))]
    return [(a, _phase, (a, result))] if a.dtype.kind == "c" else []


def _cholesky_matrix(g: Tensor, lower: Tensor) -> Tensor:
    left = solve_triangular(lower, lower_half(lower.H @ g), "C", lower=True)
    whole = solve_triangular(lower, left.H, "C", lower=True)
    return read_triangle(whole + whole.H, lower=True)


@rule("cholesky")
def _cholesky(result: Tensor, a: Tensor, *_: Any) -> list[Term]:
    return [(a, _cholesky_matrix, (result,))]
