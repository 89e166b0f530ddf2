"""The GPUs and their memory."""

from typing import TYPE_CHECKING, cast

from gputensor._devices import get_backend, gpu_count

if TYPE_CHECKING:
    from gputensor._cuda.device import Device

__all__ = ["device_count", "device_name", "empty_cache", "is_available", "memory_stats"]


def _gpu(operation: str, device: str) -> "Device":
    backend = get_backend(operation, device)
    if backend.is_host:
        raise ValueError(f"{operation}: {backend.name!r} is not a GPU")
    return cast("Device", backend)


def device_count() -> int:
    """Return the number of GPUs. Raises RuntimeError if one is present but the driver fails."""
    return gpu_count()


def is_available() -> bool:
    """Return whether there is an NVIDIA driver and a GPU."""
    return gpu_count() > 0


def device_name(device: str = "cuda") -> str:
    """Return a GPU's model name."""
    return _gpu("device_name", device).model


def memory_stats(device: str = "cuda") -> dict[str, int]:
    """Return a GPU's memory use in bytes.

    ``"in_use"`` is held by tensors and workspaces, and ``"peak"`` is its highest value since the
    last `empty_cache`. ``"reserved"`` has been taken from the driver and includes the cache, and
    ``"total"`` is the size of the card.
    """
    return _gpu("memory_stats", device).memory_stats()


def empty_cache(device: str = "cuda") -> None:
    """Give a GPU's cached memory back to the driver, for other libraries to use. Synchronises."""
    _gpu("empty_cache", device).empty_cache()
