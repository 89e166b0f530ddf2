"""The precompiled PTX modules, each loaded on its first use."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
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


def load_modules(device: Device, names: list[str]) -> None:
    """Load those of these modules that a device lacks, with the driver compiling them at once."""

    def load(name: str) -> None:
        device.modules[name] = device.load_module(module_text(name, device.compute_capability))

    with _lock:
        missing = sorted(set(names) - set(device.modules))
        if not missing:
            return
        start = time.perf_counter()
        if len(missing) == 1:
            load(missing[0])
        else:
            with ThreadPoolExecutor(len(missing)) as pool:
                list(pool.map(load, missing))
        _load_seconds["+".join(missing)] = time.perf_counter() - start


def module_handle(device: Device, name: str) -> int:
    """The driver's handle for a module on one device."""
    load_modules(device, [name])
    return device.modules[name]


def load_seconds() -> dict[str, float]:
    """How long this process has waited for each module, or group of them, that it has used."""
    return dict(_load_seconds)
