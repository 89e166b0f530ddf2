"""The precompiled PTX modules, each loaded on its first use."""

import threading
import time
from importlib.resources import files

from gputensor._cuda import hopper
from gputensor._cuda.device import Device

_PTX = files("gputensor._cuda") / "ptx"
_lock = threading.Lock()
_load_seconds: dict[str, float] = {}


def module_text(name: str, compute_capability: int) -> bytes:
    """A module's PTX, for the driver to compile."""
    ptx = (_PTX / f"{name}.ptx").read_bytes()
    return ptx if compute_capability < hopper.CAPABILITY else hopper.retarget(ptx)


def module_image(name: str, compute_capability: int) -> bytes:
    """What the driver loads: machine code where the build made some, else PTX."""
    if compute_capability == hopper.CAPABILITY:
        return (_PTX / f"{name}.cubin").read_bytes()
    return module_text(name, compute_capability)


def module_handle(device: Device, name: str) -> int:
    """The driver's handle for a module on one device."""
    with _lock:
        if name not in device.modules:
            start = time.perf_counter()
            device.modules[name] = device.load_module(module_image(name, device.compute_capability))
            _load_seconds[name] = time.perf_counter() - start
        return device.modules[name]


def load_seconds() -> dict[str, float]:
    """How long each module that this process has used took to load."""
    return dict(_load_seconds)
