"""Builds the Cython modules, and the kernels in src/ as PTX. Metadata is in pyproject.toml."""

import os
import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, str(Path(__file__).parent))

from buildtools.ptx import build_ptx, toolkit_root

PTX_FOLDER = Path("gputensor/_cuda/ptx")


class BuildWithKernels(build_ext):
    """Compiles the kernels along with the extension modules."""

    def run(self) -> None:
        in_place = self.inplace or self.editable_mode
        if self.editable_mode:
            # setuptools would build in a temporary folder, and so compile everything each time.
            self.build_lib = self.build_temp = "build/editable"
        build_ptx(PTX_FOLDER if in_place else self.build_lib / PTX_FOLDER)
        self.parallel = os.cpu_count()
        super().run()


modules = Extension(
    "*",
    ["gputensor/**/*.pyx"],
    language="c++",
    include_dirs=["src", numpy.get_include(), str(toolkit_root() / "include")],
    depends=[str(header) for header in Path("src").rglob("*.h")],
    define_macros=[
        ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
        ("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION"),
    ],
    # Without fused multiply-adds, random draws have the same bits on every processor.
    extra_compile_args=["-std=c++17", "-O2", "-g0", "-ffp-contract=off"],
    extra_link_args=["-s"],
)

if __name__ == "__main__":
    setup(
        cmdclass={"build_ext": BuildWithKernels},
        ext_modules=cythonize(
            modules,
            build_dir="build/cython",
            nthreads=os.cpu_count(),
            compiler_directives={"language_level": 3, "cdivision": True, "auto_pickle": False},
        ),
    )
