"""Copies, casts, moves and the elementwise functions."""

import inspect
import math
from collections.abc import Callable, Iterator
from typing import Any

from gputensor import ufuncs
from gputensor._ops.reductions import vdot
from gputensor._tensor import Tensor
from gputensor.autodiff._steps import RULES, Pullback, Rule, Term, rule, unchanged
from gputensor.creation import empty_like, full, tril, triu
from gputensor.elementwise import where
from gputensor.linalg.array_api import cross
from gputensor.ufuncs import cos, cosh, exp, hypot, isfinite, log, rint, sign, sin, sinh, sqrt

# A pullback's parameters say what to save: some of the operands, in this order, and the result.
PARAMETERS = ("x", "y", "z")
RESULT = "out"


@rule("copy")
def _copy(result: Tensor, a: Tensor, *_: Any) -> list[Term]:
    return [(a, unchanged, ())]


@rule("to")
def _move(result: Tensor, a: Tensor, *_: Any) -> list[Term]:
    return [(a, Tensor.to, (a.device,))]


def _as(g: Tensor, operand: Any) -> Tensor:
    """An operand in the dtype that the operation worked in."""
    if isinstance(operand, Tensor):
        return operand.astype(g.dtype, copy=False)
    return full((), operand, g.dtype, device=g.device)


def quotient_or_zero(numerator: Tensor, denominator: Tensor) -> Tensor:
    """The least subgradient at a cone's tip, where the denominator is 0."""
    return numerator / where(denominator == 0, math.inf, denominator)


def _power_base(g: Tensor, x: Any, y: Any) -> Tensor:
    if type(y) in (int, float) and y != 0:
        return g * ufuncs.multiply(y, x ** (y - 1)).conj()
    exponent = _as(g, y)
    return g * (exponent * ufuncs.power(x, where(exponent == 0, 0, exponent - 1))).conj()


def _power_exponent(g: Tensor, x: Any, out: Tensor) -> Tensor:
    base = _as(g, x)
    return g * (out * log(where(base == 0, 1, base))).conj()


def _divisor(g: Tensor, x: Tensor | complex, y: Tensor) -> Tensor:
    quotient = x / y
    if y.ndim == 0 and quotient.shape == g.shape:  # as in normalising, which then takes one pass
        return -vdot(quotient, g) / y.conj()
    return -g * (quotient / y).conj()


def _arcsinh(g: Tensor, x: Tensor) -> Tensor:
    return g / (sqrt(1 + 1j * x) * sqrt(1 - 1j * x) if x.dtype.kind == "c" else hypot(x, 1)).conj()


def _phase(g: Tensor, x: Tensor, out: Tensor) -> Tensor:
    return quotient_or_zero(g - out * (out.conj() * g).real, abs(x))


def _angle(g: Tensor, opposite: Any, x: Any, y: Any) -> Tensor:
    radius = hypot(x, y)
    return quotient_or_zero(g * quotient_or_zero(_as(g, opposite), radius), radius)


def _where_finite(g: Tensor, x: Tensor) -> Tensor:
    if x.dtype.kind != "c":
        return where(isfinite(x), g, 0)
    kept = empty_like(x)
    kept.real, kept.imag = _where_finite(g.real, x.real), _where_finite(g.imag, x.imag)
    return kept


def _unless(loses: Tensor, ties: Tensor, g: Tensor) -> Tensor:
    return where(loses, 0, where(ties, g / 2, g))


# For each function, a pullback for each operand. None, or none at all, means a derivative of 0.
PULLBACKS: dict[str, tuple[Callable[..., Any] | None, ...]] = {
    "absolute": (lambda g, x: g * sign(x),),
    "add": (unchanged, unchanged),
    "arccos": (lambda g, x: -g / (sqrt(1 - x) * sqrt(1 + x)).conj(),),
    "arccosh": (lambda g, x: g / (sqrt(x - 1) * sqrt(x + 1)).conj(),),
    "arcsin": (lambda g, x: g / (sqrt(1 - x) * sqrt(1 + x)).conj(),),
    "arcsinh": (_arcsinh,),
    "arctan": (lambda g, x: g / (1 + x * x).conj(),),
    "arctan2": (lambda g, x, y: _angle(g, y, x, y), lambda g, x, y: -_angle(g, x, x, y)),
    "arctanh": (lambda g, x: g / ((1 - x) * (1 + x)).conj(),),
    "ceil": (),
    "clip": (
        lambda g, x, y, z: where((x < y) | (x > z), 0, g),
        lambda g, x, y, z: where((x < y) & (y <= z), g, 0),
        lambda g, x, y, z: where(ufuncs.maximum(x, y) > z, g, 0),
    ),
    "conjugate": (lambda g: g.conj(),),
    "copysign": (lambda g, x, out: g * sign(x) * sign(out),),
    "cos": (lambda g, x: -g * sin(x).conj(),),
    "cosh": (lambda g, x: g * sinh(x).conj(),),
    "divide": (lambda g, y: g / y.conjugate(), _divisor),
    "exp": (lambda g, out: g * out.conj(),),
    "exp2": (lambda g, out: g * out.conj() * math.log(2),),
    "expm1": (lambda g, x: g * exp(x).conj(),),
    "floor": (),
    "floor_divide": (),
    "fmod": (unchanged, lambda g, x, y: -g * rint((x - ufuncs.fmod(x, y)) / y)),
    "hypot": (
        lambda g, x, out: g * quotient_or_zero(x, out),
        lambda g, y, out: g * quotient_or_zero(y, out),
    ),
    "log": (lambda g, x: g / x.conj(),),
    "log10": (lambda g, x: g / x.conj() / math.log(10),),
    "log1p": (lambda g, x: g / (1 + x).conj(),),
    "log2": (lambda g, x: g / x.conj() / math.log(2),),
    "logaddexp": (lambda g, x, y: g / (1 + exp(y - x)), lambda g, x, y: g / (1 + exp(x - y))),
    "maximum": (
        lambda g, x, y: _unless(x < y, x == y, g),
        lambda g, x, y: _unless(y < x, x == y, g),
    ),
    "minimum": (
        lambda g, x, y: _unless(x > y, x == y, g),
        lambda g, x, y: _unless(y > x, x == y, g),
    ),
    "multiply": (lambda g, y: g * y.conjugate(), lambda g, x: g * x.conjugate()),
    "negative": (lambda g: -g,),
    "nextafter": (unchanged,),
    "positive": (unchanged,),
    "power": (_power_base, _power_exponent),
    "reciprocal": (lambda g, out: -g * (out * out).conj(),),
    "remainder": (unchanged, lambda g, x, y: -g * (x // y)),
    "rint": (),
    "sin": (lambda g, x: g * cos(x).conj(),),
    "sinh": (lambda g, x: g * cosh(x).conj(),),
    "sqrt": (lambda g, out: g / (2 * out.conj()),),
    "square": (lambda g, x: 2 * g * x.conj(),),
    "subtract": (unchanged, lambda g: -g),
    "tan": (lambda g, out: g * (1 + out * out).conj(),),
    "tanh": (lambda g, out: g * (1 - out * out).conj(),),
    "trunc": (),
    "where": (None, lambda g, x: where(x, g, 0), lambda g, x: where(x, 0, g)),
}

# The same for the operations that only the library's own functions call.
_INNER_PULLBACKS: dict[str, tuple[Callable[..., Any] | None, ...]] = {
    "angle": (lambda g, x: quotient_or_zero(1j * g * sign(x), abs(x)),),
    "cross": (lambda g, y: cross(y.conj(), g), lambda g, x: cross(g, x.conj())),
    "nan_to_num": (_where_finite,),
    "tril": (lambda g, y: tril(g, y),),
    "triu": (lambda g, y: triu(g, y),),
}


def _rule_from(pullbacks: tuple[Pullback | None, ...]) -> Rule:
    plans = []
    for position, pullback in enumerate(pullbacks):
        if pullback is not None:
            _, *names = inspect.signature(pullback).parameters
            wanted = [-1 if name == RESULT else PARAMETERS.index(name) for name in names]
            plans.append((position, pullback, wanted))

    def terms(result: Tensor, *operands: Any) -> Iterator[Term]:
        values = (*operands, result)
        for position, pullback, wanted in plans:
            yield operands[position], pullback, tuple([values[index] for index in wanted])

    return terms


RULES.update({name: _rule_from(each) for name, each in (PULLBACKS | _INNER_PULLBACKS).items()})


@rule("sign")
def _sign(result: Tensor, x: Tensor) -> list[Term]:
    return [(x, _phase, (x, result))] if x.dtype.kind == "c" else []
