"""The precompiled PTX modules, each loaded on its first use."""

import threading
import time
from importlib.resources import files

from gputensor._cuda.device import Device

_PTX = files("gputensor._cuda") / "ptx"
_lock = threading.Lock()
_load_seconds: dict[str, float] = {}

DEPENDENT_LAUNCH_CAPABILITY = 90


def module_text(name: str, compute_capability: int) -> bytes:
    """A module's PTX, with the instructions that wait in comments for sm_90 switched on."""
    ptx = (_PTX / f"{name}.ptx").read_bytes()
    if compute_capability < DEPENDENT_LAUNCH_CAPABILITY:
        return ptx
    return ptx.replace(b".target sm_80", b".target sm_90").replace(b"// sm_90: ", b"")


def module_handle(device: Device, name: str) -> int:
    """The driver's handle for a module on one device."""
    with _lock:
        if name not in device.modules:
            start = time.perf_counter()
            device.modules[name] = device.load_module(module_text(name, device.compute_capability))
            _load_seconds[name] = time.perf_counter() - start
        return device.modules[name]


def load_seconds() -> dict[str, float]:
    """How long each module that this process has used took to load."""
    return dict(_load_seconds)
