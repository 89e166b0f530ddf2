"""The `initial`, `where` and `mean` arguments of reductions, built from the plain ones."""

from typing import Any

import numpy as np

from gputensor._ops import elementwise
from gputensor._ops.transfer import operands, to_device
from gputensor._ops.views import broadcast_to
from gputensor._tensor import Tensor

_MAXIMUM = elementwise.operation("maximum")
_SQRT = elementwise.operation("sqrt")
_WHERE = elementwise.operation("where")

_IDENTITIES = {"sum": 0, "prod": 1, "any": 0, "all": 1}
_JOINS = {
    "sum": elementwise.operation("add"),
    "prod": elementwise.operation("multiply"),
    "max": _MAXIMUM,
    "min": elementwise.operation("minimum"),
}


def _mask(operation: str, a: Tensor, where: Any) -> Tensor:
    _, mask = operands(operation, (a, where))
    if mask.dtype != bool:
        raise TypeError(f"{operation}: where must be bool, not {mask.dtype}")
    try:
        return broadcast_to(mask, a.shape)
    except ValueError:
        raise ValueError(
            f"{operation}: where has shape {mask.shape}, which does not broadcast to {a.shape}"
        ) from None


def _scalar(operation: str, value: Any, like: Tensor) -> Tensor:
    """`value` with the dtype and device of `like`."""
    if not isinstance(value, Tensor):
        # Only a Python integer is checked against the dtype's range.
        value = np.asarray(int(value) if isinstance(value, np.integer) else value, like.dtype)
    if value.ndim:
        raise ValueError(f"{operation}: initial must be a scalar, but has shape {value.shape}")
    return to_device(operation, value, like.device).astype(like.dtype, copy=False)


def _masked(operation: str, a: Tensor, where: Any, filler: Any) -> Tensor:
    if where is True:
        return a
    return _WHERE(_mask(operation, a, where), a, _scalar(operation, filler, a))


def fold(
    operation: str, a: Tensor, axis: Any, dtype: Any, keepdims: bool, initial: Any, where: Any
) -> Tensor:
    """`sum`, `prod`, `max`, `min`, `any` or `all`."""
    filler = _IDENTITIES.get(operation, initial)
    if filler is None:
        raise ValueError(f"{operation}: a where mask needs initial as well")
    a = _masked(operation, a, where, filler)
    if a.size == 0 and operation not in _IDENTITIES:
        zeros = a.sum(axis, a.dtype, keepdims=keepdims)
        return zeros + _scalar(operation, initial, a)
    options = {} if dtype is None else {"dtype": dtype}
    result: Tensor = getattr(a, operation)(axis, keepdims=keepdims, **options)
    if initial is None:
        return result
    return _JOINS[operation](result, _scalar(operation, initial, result))


def _wide(dtype: np.dtype[Any]) -> type:
    return complex if dtype.kind == "c" else float


def _average(
    operation: str, a: Tensor, axis: Any, keepdims: bool, where: Any, ddof: float = 0
) -> Tensor:
    total = _masked(operation, a, where, 0).sum(axis, _wide(a.dtype), keepdims=keepdims)
    count = _mask(operation, a, where).sum(axis, keepdims=keepdims)
    return total / _MAXIMUM(count - ddof, 0)


def mean(a: Tensor, axis: Any, dtype: np.dtype[Any], keepdims: bool, where: Any) -> Tensor:
    return _average("mean", a, axis, keepdims, where).astype(dtype, copy=False)


def spread(
    operation: str,
    a: Tensor,
    axis: Any,
    dtype: np.dtype[Any],
    ddof: float,
    keepdims: bool,
    where: Any,
    centre: Any,
) -> Tensor:
    """`var` or `std`."""
    if centre is None:
        centre = _average(operation, a, axis, True, where)
    # A gradient must meet neither the square of a masked NaN nor the root of zero.
    deviations = _masked(operation, a.astype(_wide(a.dtype), copy=False) - centre, where, 0)
    result = _average(operation, abs(deviations) ** 2, axis, keepdims, where, ddof)
    if operation == "std":
        result = _SQRT(_WHERE(result == 0, 0, result))
    return result.astype(dtype, copy=False)
