"""Runs the fuzzer on a copy of the package that is built with AddressSanitizer, in build/asan/.

``python -m tests.fuzz.sanitized ARGS`` passes ARGS to ``python -m tests.fuzz``. It compiles the C++
that the last in-place build generated. The emulator's kernels are left as they are: they switch
stacks, which the sanitizer cannot follow, and their memory has guard pages.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from setup import modules
from tests.emulator.build import compile_once, in_parallel

ROOT = Path(__file__).resolve().parents[2]
GENERATED = ROOT / "build" / "cython"
BUILD = ROOT / "build" / "asan"

FLAGS = [
    *modules.extra_compile_args,
    *(f"-I{folder}" for folder in [*modules.include_dirs, sysconfig.get_path("include")]),
    *(f"-D{name}={value}" for name, value in modules.define_macros),
    *["-O0", "-g1", "-shared", "-fPIC", "-fwrapv", "-DNDEBUG", "-w"],
    # AddressSanitizer alone misses an overrun from one array of a struct into the next.
    "-fsanitize=address,bounds",
    "-fno-sanitize-recover=all",
]


def _build_module(cython_source):
    relative = cython_source.relative_to(ROOT)
    source = GENERATED / relative.with_suffix(".cpp")
    inputs = [source, *sorted(map(Path, modules.depends))]
    texts = [*FLAGS, *(path.read_text() for path in inputs)]
    digest = hashlib.sha256("".join(texts).encode()).hexdigest()[:16]
    library = compile_once(BUILD / "modules" / f"{source.stem}.{digest}.so", [*FLAGS, source])
    (BUILD / relative.with_suffix(".so")).symlink_to(library)


def build():
    package = BUILD / "gputensor"
    shutil.rmtree(package, ignore_errors=True)
    shutil.copytree(ROOT / "gputensor", package, ignore=shutil.ignore_patterns("*.so"))
    in_parallel(_build_module, sorted((ROOT / "gputensor").rglob("*.pyx")))


def _compiler_library(name):
    return subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()


def main():
    print("Building with AddressSanitizer. The first time, this takes a few minutes.", flush=True)
    build()
    environment = os.environ | {
        # The sanitizer must come first, and finds the C++ runtime only if that is loaded at once.
        "LD_PRELOAD": " ".join(map(_compiler_library, ["libasan.so", "libstdc++.so"])),
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:abort_on_error=1",
        "PYTHONMALLOC": "malloc",
        "PYTHONPATH": os.pathsep.join([str(BUILD), str(ROOT)]),
    }
    os.execve(
        sys.executable, [sys.executable, "-P", "-m", "tests.fuzz", *sys.argv[1:]], environment
    )


if __name__ == "__main__":
    main()
