"""Loads the cuBLAS and cuSOLVER stand-ins, and hands them SciPy's routines."""

import ctypes

from tests.emulator import build

# A library that is already loaded under its soname wins over an installed wheel. The empty ones
# are dependencies that cuda-pathfinder insists on.
FOLDERS = {
    "libcublas.so.13": "libraries/blas",
    "libcusolver.so.12": "libraries/solver",
    "libcublasLt.so.13": None,
    "libcusparse.so.12": None,
    "libnvJitLink.so.13": None,
}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def load():
    """Return the loaded libraries by soname. The driver must be loaded first."""
    from scipy.linalg import cython_blas, cython_lapack

    paths = build.in_parallel(lambda soname: build.library(soname, FOLDERS[soname]), FOLDERS)
    loaded = {path.name: ctypes.CDLL(path) for path in paths}
    stand_ins = [loaded[soname] for soname, folder in FOLDERS.items() if folder]
    for name, capsule in (cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__).items():
        address = ctypes.c_void_p(_capsule_pointer(capsule, _capsule_name(capsule)))
        for library in stand_ins:
            library.emulator_add_routine(name.encode(), address)
    return loaded
