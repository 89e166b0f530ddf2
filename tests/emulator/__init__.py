"""Runs the kernels in src/ with no GPU, behind a stand-in CUDA driver, cuBLAS and cuSOLVER.

Call `install()` before the first CUDA call, or use the command line::

    python -m tests.emulator build                 # compile every kernel module now, not on use
    python -m tests.emulator run script.py args    # run a script (or `-m module`) on the emulator

There are two devices, each like an H100 with 4 GiB. All work is synchronous. The emulator is
stricter than a GPU, so that mistakes show:

- Fresh memory, shared memory included, is filled with 0xFF bytes, which read as NaN.
- An overrun, a misaligned access, an integer division by zero or a deadlock fails the launch
  itself. The reason goes to stderr and `last_error()`, and the context stays usable.
- Threads run far from lockstep. The order of threads, and of blocks, reverses from one launch of
  a kernel to the next.

Kernels must call `__nanosleep` when they poll, and have no mutable `__device__` variables. Inline
PTX needs a host branch, for which `emulator::warp_gather` (shim/runtime.h) shares a warp's values.

shim/ is the host form of the CUDA language, driver/ is libcuda (add a function with DRIVER_CALL),
and libraries/ forwards cuBLAS and cuSOLVER to SciPy, after checking every matrix's bounds.
"""

import contextlib
import ctypes
import os
import traceback
from collections import Counter
from pathlib import Path

from buildtools.kernel_modules import SOURCE_ROOT, kernel_modules
from tests.emulator import build
from tests.emulator.libraries import load as load_libraries

DEVICE_COUNT = 2

_driver = None
_libraries = {}
_source_roots = []


def default_source_root():
    return Path(os.environ.get("GPUTENSOR_EMULATOR_SOURCES", SOURCE_ROOT)).resolve()


@ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_size_t)
def _build_module(name, path, size):
    try:
        known = {each.name: each for root in _source_roots for each in kernel_modules(root)}
        built = os.fsencode(build.kernel_library(known[name.decode()]))
        ctypes.memmove(path, built, min(len(built), size - 1))
    except Exception:
        traceback.print_exc()


def _load_driver():
    # Global, since the kernel modules and the other stand-ins find its symbols that way.
    driver = ctypes.CDLL(build.library("libcuda.so.1", "driver", "-O2"), ctypes.RTLD_GLOBAL)
    for text in driver.emulator_calls, driver.emulator_launched, driver.emulator_last_error:
        text.restype = ctypes.c_char_p
    driver.emulator_live_bytes.restype = ctypes.c_size_t
    driver.emulator_exchange_capacity.restype = ctypes.c_size_t
    driver.emulator_exchange_capacity.argtypes = [ctypes.c_size_t]
    driver.emulator_set_module_builder(_build_module)
    driver.emulator_set_multiprocessors(int(os.environ.get("GPUTENSOR_EMULATOR_SMS", 132)))
    return driver


def install(*, libraries=True, source_root=None, multiprocessors=None):
    """Build what is stale and load it, so that later CUDA calls in this process reach it.

    `libraries=False` leaves cuBLAS and cuSOLVER out. `source_root` (or GPUTENSOR_EMULATOR_SOURCES)
    replaces src/, and `multiprocessors` (or GPUTENSOR_EMULATOR_SMS) replaces the 132 SMs.
    """
    global _driver
    if _driver is None:
        _driver = _load_driver()
        add_sources(default_source_root())
        from gputensor._cuda import modules  # which loads the CUDA bindings

        # The stand-in finds a module by the heading of its PTX, which machine code lacks.
        modules.module_image = modules.module_text
    if libraries and not _libraries:
        _libraries.update(load_libraries())
    if source_root is not None:
        add_sources(source_root)
    if multiprocessors is not None:
        _driver.emulator_set_multiprocessors(multiprocessors)


def is_installed():
    return _driver is not None


def add_sources(root):
    """Take modules loaded from now on from `root`, where it has them."""
    _source_roots.append(Path(root).resolve())


def _counter(lines):
    pairs = (line.split() for line in lines.decode().splitlines())
    return Counter({name: int(count) for name, count in pairs})


def calls():
    """Driver and library calls so far, by name without `_v2`. Subtract two for a difference."""
    return _counter(_driver.emulator_calls())


def launched():
    """Kernels run so far, by "module:kernel". A captured launch counts at each replay."""
    return _counter(_driver.emulator_launched())


def live_bytes(device=None):
    """Device memory allocated and not freed, on one device or on all."""
    return sum(
        _driver.emulator_live_bytes(each) for each in range(DEVICE_COUNT) if device in (None, each)
    )


def last_error():
    """Why the latest failed call failed."""
    return _driver.emulator_last_error().decode()


def fail_next(name, status):
    """Make the next call of `name`, as `calls()` spells it, return `status`. Repeats queue up."""
    _driver.emulator_fail_next(name.encode(), int(status))


def delay_next(name, seconds):
    """Hold up the next call of `name`, once it is counted, so that other threads overtake it."""
    _driver.emulator_delay_next(name.encode(), ctypes.c_double(seconds))


def spoil_next_solver(name="", *, info=0):
    """Make the next cuSOLVER factorisation return success, with NaN factors and this `info`.

    A `name` such as "cusolverDnXgesvdp" waits for that routine. Repeats queue up.
    """
    _libraries["libcusolver.so.12"].emulator_spoil_next(name.encode(), info)


def set_capacity(nbytes):
    """Give each device `nbytes` of memory, and return what it had."""
    return _driver.emulator_exchange_capacity(nbytes)


@contextlib.contextmanager
def capacity(nbytes):
    """Give each device `nbytes` for a while. Blocks over 64 MiB cost only the pages touched."""
    previous = set_capacity(nbytes)
    try:
        yield
    finally:
        set_capacity(previous)
