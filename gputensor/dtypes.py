"""The element types, which are NumPy's own, and the rules between them."""

from ml_dtypes import bfloat16
from numpy import (
    bool,
    bool_,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)

from gputensor._core.dtypes import can_cast, promote_types

__all__ = [
    "bfloat16",
    "bool",
    "bool_",
    "can_cast",
    "complex64",
    "complex128",
    "float16",
    "float32",
    "float64",
    "int8",
    "int16",
    "int32",
    "int64",
    "promote_types",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]
