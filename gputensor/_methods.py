"""Gives Tensor the methods that are the public functions of the same names."""

from collections.abc import Mapping
from typing import Any

from gputensor._tensor import add_method

NAMES = (
    *("all", "any", "argmax", "argmin", "max", "mean", "min", "prod", "std", "sum", "trace", "var"),
    *("argsort", "cumprod", "cumsum", "searchsorted"),
    *("index_put_", "nonzero", "repeat", "repeat_interleave", "take"),
    *("clip", "dot", "round", "squeeze", "swapaxes"),
)


def add_methods(functions: Mapping[str, Any]) -> None:
    for name in NAMES:
        add_method(name, functions[name])
