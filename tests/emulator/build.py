"""Compiles the stand-in libraries and the kernel modules with g++, into build/emulator/.

Each product's name holds a hash of its inputs, so one that exists is up to date.
"""

import fcntl
import functools
import hashlib
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from buildtools.kernel_modules import kernel_modules
from buildtools.ptx import toolkit_root

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent.parent / "build" / "emulator"

LIBRARY_FLAGS = [
    "-std=c++17",
    "-shared",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-semantic-interposition",
    "-fcf-protection=none",  # Fibers switch stacks behind a shadow stack's back.
    "-Wall",
    "-Wl,-z,now",
]
KERNEL_FLAGS = [
    "-std=c++17",
    "-O1",
    "-pipe",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-strict-aliasing",
    "-fwrapv",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-exceptions",
    "-fno-asynchronous-unwind-tables",
    "-fno-threadsafe-statics",
    "-fsanitize=alignment",
    "-fno-sanitize-recover=alignment",
    "-Werror=frame-larger-than=32768",  # Half of a fiber's stack.
    "-Wno-psabi",
]
# The driver has the sanitizer's handler, and start-up files would add to the module's .bss.
KERNEL_LINK_FLAGS = ["-shared", "-nostdlib", "-lm", "-lc", "-lgcc"]


def _digest(flags, files):
    texts = [*flags, *(path.read_text() for path in sorted(files))]
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:16]


def compile_once(target, arguments):
    """Make `target` unless it exists. Of several processes, one compiles and the rest wait."""
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{target}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not target.exists():
            partial = Path(f"{target}.partial")
            subprocess.run(["g++", *arguments, "-o", partial], check=True)
            partial.replace(target)
    return target


def library(soname, folder=None, optimization="-O0"):
    """Build the sources in `folder` as one library, which is empty if there is no folder."""
    sources = sorted((HERE / folder).glob("*.cpp")) if folder else []
    headers = HERE.rglob("*.h") if folder else []
    flags = [*LIBRARY_FLAGS, optimization, f"-Wl,-soname,{soname}"]
    target = BUILD / "libraries" / _digest(flags, [*sources, *headers]) / soname
    # One translation unit, so that the standard headers are parsed once.
    unity = [f"-include{source}" for source in sources]
    folders = [f"-I{HERE}", f"-isystem{toolkit_root() / 'include'}"]
    return compile_once(target, [*flags, *folders, *unity, "-xc++", os.devnull])


@functools.cache
def _shim_digest():
    return _digest(KERNEL_FLAGS + KERNEL_LINK_FLAGS, (HERE / "shim").glob("*.h"))


def _precompiled_shim():
    """The folder that holds shim.h.gch."""
    target = BUILD / "shim" / _shim_digest() / "shim.h.gch"
    return compile_once(target, [*KERNEL_FLAGS, "-xc++-header", HERE / "shim" / "shim.h"]).parent


def kernel_library(module):
    """Build the host form of a KernelModule."""
    target = BUILD / "kernels" / f"{module.name}.{module.digest(_shim_digest())}.so"
    shim = [f"-I{_precompiled_shim()}", f"-I{HERE / 'shim'}", "-include", "shim.h"]
    source = ["-xc++", module.source]
    return compile_once(target, [*KERNEL_FLAGS, *module.flags, *shim, *source, *KERNEL_LINK_FLAGS])


def in_parallel(build, items):
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(build, items))


def all_kernel_libraries(root):
    return in_parallel(kernel_library, kernel_modules(root))
