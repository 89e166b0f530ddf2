"""Fills the tables through which Tensor reaches the functions in the layers above it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gputensor._tensor import METHODS, NUMPY_FUNCTIONS


def register(namespace: Mapping[str, Any]) -> None:
    """Offer a namespace's public functions to Tensor's methods, and to NumPy's dispatch."""
    for name, function in namespace.items():
        if callable(function) and not name.startswith("_"):
            METHODS[name] = function
            if name in vars(np):
                NUMPY_FUNCTIONS[getattr(np, name)] = function
