"""Tells autoray, and through it quimb, cotengra and symmray, what it cannot find by name.

autoray has no entry points, so this runs when gputensor is imported. It imports none of the others.
"""

import functools
from typing import Any

import autoray

from gputensor.conversion import asarray
from gputensor.interop import quimb_splits


def _complex(real: Any, imag: Any) -> Any:
    return real + 1j * imag


def _thin(svd: Any) -> Any:
    return functools.partial(svd, full_matrices=False)


_FUNCTIONS = {
    "complex": _complex,
    "from_numpy": asarray,
    "qr_stabilized": quimb_splits.qr_stabilized,
    "svd_truncated": quimb_splits.svd_truncated,
}

# These take the device of `like=`, and the first group its dtype too.
_CREATORS = ("empty", "eye", "full", "identity", "ones", "zeros")
_CONVERTERS = ("array", "asarray", "random.default_rng")


def register() -> None:
    """Make "gputensor" a complete backend of autoray."""
    for name, function in _FUNCTIONS.items():
        autoray.register_function("gputensor", name, function)
    # Unlike a function, a wrapper survives if autoray is importing gputensor to look this name up.
    autoray.register_function("gputensor", "linalg.svd", wrapper=_thin)
    for name in _CREATORS + _CONVERTERS:
        autoray.register_function(
            "gputensor", name, inject_dtype=name in _CREATORS, inject_device=True
        )
