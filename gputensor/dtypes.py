"""The element types, which are NumPy's own, and the rules between them."""

import builtins
import functools
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from ml_dtypes import bfloat16
from numpy import (
    bool,
    bool_,
    complex64,
    complex128,
    complexfloating,
    dtype,
    float16,
    float32,
    float64,
    floating,
    inexact,
    int8,
    int16,
    int32,
    int64,
    integer,
    number,
    uint8,
    uint16,
    uint32,
    uint64,
)

from gputensor._core import dtypes as _rules
from gputensor._core.dtypes import canonical_dtype, promote_types
from gputensor._tensor import Tensor
from gputensor._typing import DTypeLike, TensorLike

__all__ = [
    "bfloat16",
    "bool",
    "bool_",
    "can_cast",
    "complex64",
    "complex128",
    "complexfloating",
    "dtype",
    "finfo",
    "float16",
    "float32",
    "float64",
    "floating",
    "iinfo",
    "inexact",
    "int8",
    "int16",
    "int32",
    "int64",
    "integer",
    "iscomplexobj",
    "isdtype",
    "isrealobj",
    "issubdtype",
    "number",
    "promote_types",
    "result_type",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]


class FloatInfo(NamedTuple):
    """The limits of a floating-point dtype, as Python numbers."""

    dtype: np.dtype[Any]
    bits: int
    eps: float
    epsneg: float
    max: float
    maxexp: int
    min: float
    minexp: int
    nmant: int
    precision: int
    resolution: float
    smallest_normal: float
    smallest_subnormal: float
    tiny: float


# The commonest spellings, which a look-up finds sooner than NumPy parses them.
_SPELLED: dict[Any, np.dtype[Any]] = {
    spelling: held for held in _rules.NUMPY_DTYPES for spelling in (held, held.type)
}
# A number is remembered by its type's name, since the type itself would equal a dtype.
_NUMBERS = {"a bool": False, "an int": 0, "a float": 0.0, "a complex": 0j}
_NUMBER_NAMES = {type(zero): name for name, zero in _NUMBERS.items()}
_ABOVE_BFLOAT16 = (floating, inexact, number)


def _dtype_of(operation: str, value: Any) -> np.dtype[Any]:
    if type(value) is Tensor:
        return value.dtype
    try:
        return _SPELLED[value]
    except (KeyError, TypeError):
        is_array = isinstance(value, np.ndarray | np.generic)
    return canonical_dtype(operation, value.dtype if is_array else value)


@functools.cache
def _float_info(held: np.dtype[Any]) -> FloatInfo:
    if held.kind in "biu":
        raise ValueError(f"finfo: {held} is not a floating-point dtype")
    limits = ml_dtypes.finfo(held)  # type: ignore[no-untyped-call]
    kinds = list(FloatInfo.__annotations__.items())[1:]
    return FloatInfo(limits.dtype, *(kind(getattr(limits, name)) for name, kind in kinds))


def finfo(type: DTypeLike | Tensor, /) -> FloatInfo:
    """Return the limits of a floating-point dtype or tensor, or of the parts of a complex one.

    The attributes are NumPy's, such as `eps`, `max` and `tiny`, but they are Python numbers.
    """
    return _float_info(_dtype_of("finfo", type))


@functools.lru_cache
def _integer_info(held: np.dtype[Any]) -> "np.iinfo[Any]":
    if held.kind not in "iu":
        raise ValueError(f"iinfo: {held} is not an integer dtype")
    return np.iinfo(held)


def iinfo(type: DTypeLike | Tensor, /) -> "np.iinfo[Any]":
    """Return the `min`, `max` and `bits` of an integer dtype or tensor."""
    return _integer_info(_dtype_of("iinfo", type))


_can_cast = functools.lru_cache(1024)(_rules.can_cast)


def can_cast(from_: DTypeLike | Tensor, to: DTypeLike, casting: str = "safe") -> builtins.bool:
    """Return whether `casting` allows a cast from a dtype, or that of a tensor, to another."""
    return _can_cast(_dtype_of("can_cast", from_), canonical_dtype("can_cast", to), casting)


@functools.lru_cache(1024)
def _promoted(*types: Any) -> np.dtype[Any]:
    """Of dtypes, and of the names of Python's number types."""
    numbers = [_NUMBERS[each] for each in types if type(each) is str]
    strong = {each for each in types if type(each) is not str}
    # Two integers may need a wider float together than either does alone.
    result: np.dtype[Any] = functools.reduce(
        promote_types, sorted(strong, key=lambda d: d.kind in "biu")
    )
    if not numbers or (result == bfloat16 and complex not in map(type, numbers)):
        return result
    return np.result_type(float16 if result == bfloat16 else result, *numbers)


def result_type(*arrays_and_dtypes: Any) -> np.dtype[Any]:
    """Return the dtype that these tensors, dtypes and Python numbers promote to."""
    types: list[Any] = []
    only_numbers = True
    for item in arrays_and_dtypes:
        if type(item) in _NUMBER_NAMES:
            types.append(_NUMBER_NAMES[type(item)])
        else:
            types.append(_dtype_of("result_type", item))
            only_numbers = False
    if not types:
        raise ValueError("result_type: there is no tensor, dtype or number")
    return np.result_type(*arrays_and_dtypes) if only_numbers else _promoted(*types)


@functools.lru_cache
def _is_of_kind(held: np.dtype[Any], kind: str) -> builtins.bool:
    return np.isdtype(float16 if held == bfloat16 else held, kind)


def isdtype(dtype: DTypeLike, kind: Any) -> builtins.bool:
    """Return whether `dtype` is a given one, of a kind such as "integral", or any in a tuple."""
    held = canonical_dtype("isdtype", dtype)
    if isinstance(kind, str):
        return _is_of_kind(held, kind)
    if isinstance(kind, tuple):
        return any(isdtype(held, one) for one in kind)
    return held == canonical_dtype("isdtype", kind)


def issubdtype(arg1: DTypeLike, arg2: DTypeLike) -> builtins.bool:
    """Return whether a dtype is another, or is under one of NumPy's classes such as `floating`."""
    if isinstance(arg1, np.dtype) and type(arg2) is type and issubclass(arg2, np.generic):
        return issubclass(arg1.type, arg2) or (arg1.type is bfloat16 and arg2 in _ABOVE_BFLOAT16)
    return np.issubdtype(arg1, arg2) or (np.issubdtype(arg1, bfloat16) and arg2 in _ABOVE_BFLOAT16)


def iscomplexobj(x: TensorLike) -> builtins.bool:
    """Return whether `x` has a complex dtype, whatever its values are."""
    return (x if type(x) is Tensor else np.asarray(x)).dtype.kind == "c"


def isrealobj(x: TensorLike) -> builtins.bool:
    """Return whether `x` does not have a complex dtype."""
    return not iscomplexobj(x)
