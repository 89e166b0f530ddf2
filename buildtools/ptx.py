"""Compiles the kernel modules to PTX, in parallel, skipping those that have not changed.

Each is also assembled for compute capability 9.0. That spares those GPUs the driver's compile,
which takes over a second for a large SVD, and proves on any machine that the PTX is valid.
"""

import os
import runpy
import subprocess
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution
from pathlib import Path

from buildtools.kernel_modules import SOURCE_ROOT, KernelModule, kernel_modules

NVCC_FLAGS = ["-ptx", "-arch=compute_80", "-O3", "--Werror=all-warnings"]

# By path, since the package cannot be imported before it is built.
_HOPPER = runpy.run_path(str(SOURCE_ROOT.parent / "gputensor" / "_cuda" / "hopper.py"))


def toolkit_root() -> Path:
    """The folder that the CUDA toolkit wheels share, with bin/ and include/."""
    return Path(str(distribution("nvidia-cuda-nvcc").locate_file("nvidia/cu13")))


def _compile(module: KernelModule, target: Path) -> None:
    heading = f"// module {module.name} {module.digest(' '.join(NVCC_FLAGS))}\n"
    cubin = target.with_suffix(".cubin")
    if cubin.exists() and target.exists() and target.read_text().startswith(heading):
        return
    print(f"compiling {module.name}", flush=True)
    target.parent.mkdir(parents=True, exist_ok=True)
    nvcc, ptxas = (toolkit_root() / "bin" / tool for tool in ("nvcc", "ptxas"))
    subprocess.run([nvcc, *NVCC_FLAGS, *module.flags, module.source, "-o", target], check=True)
    ptx = target.read_bytes()
    target.write_bytes(_HOPPER["retarget"](ptx))
    subprocess.run([ptxas, f"-arch=sm_{_HOPPER['CAPABILITY']}", target, "-o", cubin], check=True)
    # The heading goes in last, so that an interrupted build never looks finished.
    target.write_bytes(heading.encode() + ptx)


def build_ptx(folder: Path) -> None:
    """Make `folder` hold the current PTX of every module, and no other."""
    targets = {module: folder / f"{module.name}.ptx" for module in kernel_modules()}
    for stale in set(folder.rglob("*.ptx")) - set(targets.values()):
        stale.unlink()
        stale.with_suffix(".cubin").unlink(missing_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(_compile, targets, targets.values()))
