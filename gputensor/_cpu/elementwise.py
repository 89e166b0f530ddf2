"""Elementwise operations on NumPy arrays, with the GPU's meaning where NumPy's differs."""

import contextvars
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Dtype = np.dtype[Any]
Routine = Callable[[str, Dtype, Array, list[Array]], None]

_BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
_FLOAT32 = np.dtype(np.float32)
_BLOCK = 1 << 14

# A GPU raises no floating-point warnings, so neither does this device. The backend runs NumPy in
# a copy of this context.
QUIET = contextvars.Context()
QUIET.run(np.seterr, all="ignore")


def cast(out: Array, source: Array) -> None:
    """Copy with a cast, which keeps the real part of a complex number."""
    if source.dtype.kind == "c" and out.dtype.kind not in "cb":
        source = source.real
    out[...] = source


def apply(operation: str, dtype: Dtype, out: Array, inputs: list[Array]) -> None:
    """Compute the function named `operation` of the inputs, taken as `dtype`, into `out`."""
    loop = _FLOAT32 if dtype is _BFLOAT16 else dtype
    _EXCEPTIONS.get(operation, _apply_ufunc)(operation, loop, out, inputs)


def _apply_ufunc(operation: str, loop: Dtype, out: Array, inputs: list[Array]) -> None:
    signature = (*[loop] * len(inputs), None)
    getattr(np, operation)(*inputs, out=out, casting="unsafe", signature=signature)


def _clip(operation: str, loop: Dtype, out: Array, inputs: list[Array]) -> None:
    values, low, high = inputs
    values.clip(low, high, out=out, dtype=loop, casting="unsafe")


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


def _next_half(operation: str, loop: Dtype, out: Array, inputs: list[Array]) -> None:
    half = operation.removeprefix("nextafter_")
    out[...] = np.nextafter(*(x.astype(half, copy=False) for x in inputs))


def _formula(function: Callable[..., Any], *, complex_only: bool = False) -> Routine:
    """Apply a function that makes temporaries, in blocks that keep them in the cache."""

    def routine(operation: str, loop: Dtype, out: Array, inputs: list[Array]) -> None:
        if complex_only and loop.kind != "c":
            return _apply_ufunc(operation, loop, out, inputs)
        dtypes = [loop] * len(inputs)
        if operation == "where":
            dtypes[0] = np.dtype(bool)
        if out.size <= _BLOCK:
            out[...] = function(*[x.astype(dtypes[k], copy=False) for k, x in enumerate(inputs)])
            return None
        access: Any = [["writeonly"]] + [["readonly"]] * len(inputs)
        with np.nditer(
            [out, *inputs],
            ["external_loop", "buffered"],
            access,
            [out.dtype, *dtypes],
            casting="unsafe",
            buffersize=_BLOCK,
        ) as blocks:
            for target, *operands in blocks:
                target[...] = function(*operands)

    return routine


def _expm1(z: Array) -> Any:
    """NumPy's complex form gives NaN at infinities, and where it overflows."""
    result = np.expm1(z) + complex(0, -0.0)  # a real part of -0 becomes +0
    lost = np.isnan(result)
    return np.where(lost, np.exp(z) - 1, result) if lost.any() else result


def _log1p(z: Array) -> Array:
    """NumPy's complex form adds 1 first, which loses the real part near 0."""
    result = np.asarray(np.log1p(z))
    accurate = np.log1p(z.real * (2 + z.real) + z.imag * z.imag) / 2
    np.copyto(result.real, accurate, where=abs(z) < 0.5)
    return result


def _tolerance(values: Array, relative: Array, absolute: Array) -> Any:
    return abs(values) * relative.real + absolute.real


def _within(a: Array, b: Array, tolerance: Array) -> Any:
    return ((abs(a - b) <= tolerance.real) & np.isfinite(b)) | (a == b)


def _close(a: Array, b: Array, relative: Array, absolute: Array, equal_nan: Array) -> Any:
    close = _within(a, b, _tolerance(b, relative, absolute))
    return close | (np.isnan(a) & np.isnan(b)) if equal_nan.flat[0] else close


def _angle(operation: str, loop: Dtype, out: Array, inputs: list[Array]) -> None:
    np.arctan2(inputs[0].imag, inputs[0].real, out=out)


def _nan_to_num(operation: str, loop: Dtype, out: Array, inputs: list[Array]) -> None:
    source, nan, highest, lowest = inputs
    out[...] = source
    for part in (out.real, out.imag) if loop.kind == "c" else (out,):
        if not np.isfinite(part).all():
            places = np.isnan(part), part == np.inf, part == -np.inf
            for place, number in zip(places, (nan, highest, lowest), strict=True):
                np.copyto(part, number.astype(part.dtype), where=place)


def _divmod(operation: str, loop: Dtype, out: Array, inputs: list[Array]) -> None:
    a, b, remainders = inputs
    np.divmod(a, b, out=(out, remainders), casting="unsafe", signature=(loop.char,) * 4)


def _cross(operation: str, loop: Dtype, out: Array, inputs: list[Array]) -> None:
    a, b = inputs
    for i, j, k in (0, 1, 2), (1, 2, 0), (2, 0, 1):
        np.subtract(a[..., j] * b[..., k], a[..., k] * b[..., j], out=out[..., i])


_EXCEPTIONS: dict[str, Routine] = {
    "angle": _angle,
    "clip": _clip,
    "close": _formula(_close),
    "cross": _cross,
    "divide": _divide,
    "divmod": _divmod,
    "expm1": _formula(_expm1, complex_only=True),
    "log1p": _formula(_log1p, complex_only=True),
    "nan_to_num": _nan_to_num,
    "nextafter_bfloat16": _next_half,
    "nextafter_float16": _next_half,
    "power": _power,
    "reciprocal": _reciprocal,
    "tolerance": _formula(_tolerance),
    "where": _formula(np.where),
    "within": _formula(_within),
}

# The backend calls these itself, where no operand needs a cast.
PLAIN_UFUNCS = {
    name: ufunc
    for name, ufunc in vars(np).items()
    if isinstance(ufunc, np.ufunc) and name not in _EXCEPTIONS
}
