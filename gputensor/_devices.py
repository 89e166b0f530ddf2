"""Device names, the default device, and the backend that serves each."""

import functools
import os
import re
import threading

from gputensor._core.backend import Backend
from gputensor._cpu.backend import CpuBackend

__all__ = ["get_default_device", "set_default_device", "synchronize"]

_CUDA_NAME = re.compile(r"cuda(?::(0|[1-9][0-9]*))?")

_backends: dict[str, Backend] = {"cpu": CpuBackend()}
_lock = threading.RLock()
_default: Backend | None = None


@functools.cache
def gpu_count() -> int:
    """How many GPUs there are. The CUDA bindings are first imported here."""
    from gputensor._cuda.driver import count_devices

    return count_devices()


def _open_gpu(operation: str, ordinal: int) -> Backend:
    from gputensor._cuda.backend import CudaBackend
    from gputensor._cuda.driver import driver_version

    if not gpu_count():
        missing = "GPU" if driver_version() else "driver (libcuda.so.1)"
        raise RuntimeError(f"{operation}: cannot use device 'cuda': no NVIDIA {missing} was found")
    if ordinal >= gpu_count():
        raise ValueError(
            f"{operation}: there is no device 'cuda:{ordinal}'; the last is "
            f"'cuda:{gpu_count() - 1}'"
        )
    return CudaBackend(ordinal)


def get_backend(operation: str, device: str | None) -> Backend:
    """The backend of a named device, or of the default one."""
    if device is None:
        return _default or _choose_default()
    if not isinstance(device, str):
        raise TypeError(f"{operation}: a device is a string such as 'cuda:0', not {device!r}")
    if device in _backends:
        return _backends[device]
    match = _CUDA_NAME.fullmatch(device)
    if not match:
        raise ValueError(f"{operation}: unknown device {device!r}; use 'cpu', 'cuda' or 'cuda:N'")
    ordinal = int(match[1] or 0)
    with _lock:
        if f"cuda:{ordinal}" not in _backends:
            _backends[f"cuda:{ordinal}"] = _open_gpu(operation, ordinal)
        return _backends.setdefault(device, _backends[f"cuda:{ordinal}"])


def _choose_default() -> Backend:
    global _default
    name = os.environ.get("GPUTENSOR_DEVICE") or ("cuda" if gpu_count() else "cpu")
    _default = get_backend("GPUTENSOR_DEVICE", name)
    return _default


def get_default_device() -> str:
    """Return the device that new tensors go to when none is named.

    Until `set_default_device` is called, it is the value of the environment variable
    ``GPUTENSOR_DEVICE``, else ``"cuda:0"`` if there is a GPU, else ``"cpu"``.
    """
    return get_backend("get_default_device", None).name


def set_default_device(device: str) -> None:
    """Make `device` the default for new tensors, in every thread."""
    global _default
    _default = get_backend("set_default_device", device)


def synchronize(device: str | None = None) -> None:
    """Wait for the work queued on `device`, or on every device in use.

    Raises any error that this thread's kernels have found in their data.
    """
    if device is not None:
        return get_backend("synchronize", device).wait()
    for backend in set(_backends.values()):
        backend.wait()
