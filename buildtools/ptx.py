"""Compiles the kernel modules to PTX, in parallel, skipping those that have not changed."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution
from pathlib import Path

from buildtools.kernel_modules import KernelModule, kernel_modules

NVCC_FLAGS = ["-ptx", "-arch=compute_80", "-O3", "--Werror=all-warnings"]


def toolkit_root() -> Path:
    """The folder that the CUDA toolkit wheels share, with bin/ and include/."""
    return Path(str(distribution("nvidia-cuda-nvcc").locate_file("nvidia/cu13")))


def _compile(module: KernelModule, target: Path) -> None:
    heading = f"// module {module.name} {module.digest(' '.join(NVCC_FLAGS))}\n"
    if target.exists() and target.read_text().startswith(heading):
        return
    print(f"compiling {module.name}", flush=True)
    target.parent.mkdir(parents=True, exist_ok=True)
    nvcc = toolkit_root() / "bin" / "nvcc"
    subprocess.run([nvcc, *NVCC_FLAGS, *module.flags, module.source, "-o", target], check=True)
    target.write_text(heading + target.read_text())


def build_ptx(folder: Path) -> None:
    """Make `folder` hold the current PTX of every module, and no other."""
    targets = {module: folder / f"{module.name}.ptx" for module in kernel_modules()}
    for stale in set(folder.rglob("*.ptx")) - set(targets.values()):
        stale.unlink()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(_compile, targets, targets.values()))
