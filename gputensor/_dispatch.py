"""The tables through which Tensor and NumPy reach the functions in the layers above Tensor."""

import sys
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

# The public functions, for the layers below them.
BY_NAME: dict[str, Callable[..., Any]] = {}

# What each of NumPy's functions stands for when it is called on a tensor.
_FUNCTIONS: dict[object, Callable[..., Any]] = {}

# These reach us only through `like=`, which NumPy removes from the arguments.
_CREATORS: set[object] = {np.arange, np.array, np.asarray, np.eye, np.full, np.identity, np.tri}
_CREATORS |= {np.empty, np.ones, np.zeros}

_ALONG_AN_AXIS: dict[tuple[object, str], str] = {
    (np.add, "reduce"): "sum",
    (np.multiply, "reduce"): "prod",
    (np.maximum, "reduce"): "max",
    (np.minimum, "reduce"): "min",
    (np.logical_and, "reduce"): "all",
    (np.logical_or, "reduce"): "any",
    (np.add, "accumulate"): "cumsum",
    (np.multiply, "accumulate"): "cumprod",
}


def register(namespace: Mapping[str, Any], module: str) -> None:
    """Let the functions of a NumPy module pass tensors on to those of the same names."""
    counterpart = sys.modules[module]
    for name, function in namespace.items():
        if callable(function) and not name.startswith("_"):
            if counterpart is np:
                BY_NAME[name] = function
            if name in vars(counterpart):
                _FUNCTIONS[getattr(counterpart, name)] = function


def call_function(
    tensor: Any, function: object, types: Collection[type], args: Any, kwargs: Any
) -> Any:
    """The body of `Tensor.__array_function__`."""
    ours = _FUNCTIONS.get(function)
    if ours is None or not all(issubclass(kind, (type(tensor), np.ndarray)) for kind in types):
        return NotImplemented
    if function in _CREATORS and kwargs.get("device") is None:
        kwargs = kwargs | {"device": tensor.device}
    return ours(*args, **kwargs)


def call_ufunc(ufunc: np.ufunc, method: str, inputs: Any, kwargs: Any) -> Any:
    """The body of `Tensor.__array_ufunc__`."""
    if "out" in kwargs and ufunc.nout == 1:
        kwargs["out"] = kwargs["out"][0]
    if method == "__call__" and ufunc in _FUNCTIONS:
        return _FUNCTIONS[ufunc](*inputs, **kwargs)
    if (ufunc, method) in _ALONG_AN_AXIS:
        if kwargs.get("dtype") is None:  # max, min, all and any take none
            kwargs.pop("dtype", None)
        return BY_NAME[_ALONG_AN_AXIS[ufunc, method]](*inputs, **{"axis": 0, **kwargs})
    return NotImplemented
