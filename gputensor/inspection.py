"""The Array API standard's description of this library."""

from typing import Any

import numpy as np

from gputensor._devices import get_backend, get_default_device, gpu_count
from gputensor.dtypes import isdtype

__all__ = ["__array_api_version__", "__array_namespace_info__"]

__array_api_version__ = "2025.12"

# Each has only been added to by the next.
_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", __array_api_version__)


def check_version(version: str | None) -> None:
    """Raise unless this library follows that version of the standard."""
    if version is not None and version not in _VERSIONS:
        raise ValueError(
            f"__array_namespace__: unknown version {version!r}; use one of {', '.join(_VERSIONS)}"
        )


class __array_namespace_info__:
    """What this library offers, in the terms of the Array API standard."""

    def capabilities(self) -> dict[str, bool | int]:
        """Return the optional features that are supported, and the highest rank."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> str:
        """Return the device that new tensors go to."""
        return get_default_device()

    def devices(self) -> tuple[str, ...]:
        """Return the name of every device."""
        return ("cpu", *(f"cuda:{ordinal}" for ordinal in range(gpu_count())))

    def default_dtypes(self, *, device: str | None = None) -> dict[str, np.dtype[Any]]:
        """Return the default dtype of each kind, which is the same on every device."""
        get_backend("default_dtypes", device)
        return dict(np.__array_namespace_info__().default_dtypes())  # type: ignore[arg-type]

    def dtypes(
        self, *, device: str | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, np.dtype[Any]]:
        """Return the standard's dtypes by name, which leaves out float16 and bfloat16."""
        get_backend("dtypes", device)
        every: Any = np.__array_namespace_info__().dtypes()
        return {name: d for name, d in every.items() if kind is None or isdtype(d, kind)}
