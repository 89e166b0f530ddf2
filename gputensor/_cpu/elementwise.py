"""Elementwise operations on NumPy arrays, with the GPU's meaning where NumPy's differs."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Dtype = np.dtype[Any]

_BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
_FLOAT32 = np.dtype(np.float32)


# A GPU raises no floating-point warnings, so neither does this device.
@np.errstate(all="ignore")
def cast(out: Array, source: Array) -> None:
    """Copy with a cast, which keeps the real part of a complex number."""
    if source.dtype.kind == "c" and out.dtype.kind not in "cb":
        source = source.real
    out[...] = source


@np.errstate(all="ignore")
def apply(operation: str, dtype: Dtype, out: Array, inputs: list[Array]) -> None:
    """Compute the function named `operation` of the inputs, taken as `dtype`, into `out`."""
    loop = _FLOAT32 if dtype == _BFLOAT16 else dtype
    _EXCEPTIONS.get(operation, _apply_ufunc)(operation, loop, out, inputs)


def _apply_ufunc(operation: str, loop: Dtype, out: Array, inputs: list[Array]) -> None:
    ufunc = getattr(np, operation)
    if all(operand.dtype == loop for operand in inputs):
        ufunc(*inputs, out=out, casting="unsafe")
    else:
        ufunc(*inputs, out=out, casting="unsafe", signature=(*[loop] * len(inputs), None))


def _where(operation: str, loop: Dtype, out: Array, inputs: list[Array]) -> None:
    condition, chosen, otherwise = inputs
    out[...] = otherwise
    np.copyto(out, chosen, casting="unsafe", where=condition.astype(bool, copy=False))


def _clip(operation: str, loop: Dtype, out: Array, inputs: list[Array]) -> None:
    values, low, high = inputs
    np.clip(values, low, high, out=out, dtype=loop, casting="unsafe")


def _power(operation: str, loop: Dtype, out: Array, inputs: list[Array]) -> None:
    # NumPy would stop at the first one, with part of `out` written.
    if loop.kind == "i" and (lowest := inputs[1].min()) < 0:
        raise ValueError(f"power: integers cannot be raised to the negative power {lowest}")
    _apply_ufunc(operation, loop, out, inputs)


def _times_power_of_two(z: Array, exponent: Array) -> Array:
    scaled = np.empty_like(z)
    scaled.real = np.ldexp(z.real, exponent)
    scaled.imag = np.ldexp(z.imag, exponent)
    return scaled


def _scaled_quotient(numerator: Array, denominator: Array) -> Array:
    above, below = (
        np.frexp(np.fmax(abs(z.real), abs(z.imag)))[1] for z in (numerator, denominator)
    )
    quotient = _times_power_of_two(numerator, -above) / _times_power_of_two(denominator, -below)
    return _times_power_of_two(np.asarray(quotient), above - below)


def _divide(operation: str, loop: Dtype, out: Array, inputs: list[Array]) -> None:
    """NumPy's complex division overflows inside, at both ends of the range. Then scale first."""
    if loop.kind != "c":
        return _apply_ufunc(operation, loop, out, inputs)
    inputs = [x.copy(order="K") if np.may_share_memory(x, out) else x for x in inputs]
    try:
        with np.errstate(over="raise"):
            _apply_ufunc(operation, loop, out, inputs)
    except FloatingPointError:
        numerator = inputs[0] if operation == "divide" else np.ones_like(inputs[0])
        out[...] = _scaled_quotient(numerator.astype(loop), inputs[-1].astype(loop))


def _reciprocal(operation: str, loop: Dtype, out: Array, inputs: list[Array]) -> None:
    if loop.kind in "iu":  # NumPy's value at 0 depends on the processor
        out[...] = np.where(abs(inputs[0]) == 1, inputs[0], 0)
    else:
        _divide(operation, loop, out, inputs)


def _expm1(operation: str, loop: Dtype, out: Array, inputs: list[Array]) -> None:
    """NumPy's complex form gives NaN at infinities, and where it overflows."""
    if loop.kind != "c":
        return _apply_ufunc(operation, loop, out, inputs)
    result = np.asarray(np.expm1(inputs[0]))
    result.real += 0  # -0 gives +0
    lost = np.isnan(result)
    out[...] = np.where(lost, np.exp(inputs[0]) - 1, result) if lost.any() else result


def _log1p(operation: str, loop: Dtype, out: Array, inputs: list[Array]) -> None:
    """NumPy's complex form adds 1 first, which loses the real part near 0."""
    if loop.kind != "c":
        return _apply_ufunc(operation, loop, out, inputs)
    z = inputs[0]
    near_zero = abs(z) < 0.5
    accurate = np.log1p(z.real * (2 + z.real) + z.imag * z.imag) / 2
    _apply_ufunc(operation, loop, out, inputs)
    np.copyto(out.real, accurate, where=near_zero)


def _next_half(operation: str, loop: Dtype, out: Array, inputs: list[Array]) -> None:
    half = operation.removeprefix("nextafter_")
    out[...] = np.nextafter(*(x.astype(half, copy=False) for x in inputs))


def _tolerance(operation: str, loop: Dtype, out: Array, inputs: list[Array]) -> None:
    values, relative, absolute = inputs
    np.multiply(np.abs(values.astype(loop, copy=False)), relative.real, out=out, casting="unsafe")
    np.add(out, absolute, out=out, casting="unsafe")


def _within(operation: str, loop: Dtype, out: Array, inputs: list[Array]) -> None:
    a, b, tolerance = (x.astype(loop, copy=False) for x in inputs)
    np.less_equal(abs(a - b), tolerance.real, out=out)
    out &= np.isfinite(b)
    out |= a == b


_EXCEPTIONS: dict[str, Callable[[str, Dtype, Array, list[Array]], None]] = {
    "clip": _clip,
    "divide": _divide,
    "expm1": _expm1,
    "log1p": _log1p,
    "nextafter_bfloat16": _next_half,
    "nextafter_float16": _next_half,
    "power": _power,
    "reciprocal": _reciprocal,
    "tolerance": _tolerance,
    "where": _where,
    "within": _within,
}
