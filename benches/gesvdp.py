"""cuSOLVER's polar SVD on CuPy arrays. It is the fastest on large matrices, and no peer has it."""

import functools
from typing import Any

import numpy as np
from nvmath.bindings import cusolver, cusolverDn

# cudaDataType, from library_types.h.
DATA_TYPES = {"float32": 0, "float64": 1, "complex64": 4, "complex128": 5}
THIN = 1


@functools.cache
def _handle_and_params() -> tuple[int, int]:
    """A new handle works on the legacy default stream, as CuPy does."""
    return cusolverDn.create(), cusolverDn.create_params()


def gesvdp(xp: Any, a: Any) -> tuple[Any, Any, Any]:
    """Return `(U, S, Vh)` of one matrix, as `svd(a, full_matrices=False)` does; `xp` is CuPy."""
    rows, columns = a.shape
    count = min(rows, columns)
    a = a.copy(order="F")
    s = xp.empty(count, a.dtype.char.lower())
    u = xp.empty((rows, count), a.dtype, order="F")
    v = xp.empty((columns, count), a.dtype, order="F")
    info = xp.empty(1, "int32")
    kind = DATA_TYPES[a.dtype.name]
    problem = (
        *_handle_and_params(),
        *(cusolver.EigMode.VECTOR, THIN, rows, columns),
        *(kind, a.data.ptr, rows),
        *(DATA_TYPES[s.dtype.name], s.data.ptr),
        *(kind, u.data.ptr, rows),
        *(kind, v.data.ptr, columns),
        kind,
    )
    device_bytes, host_bytes = cusolverDn.xgesvdp_buffer_size(*problem)
    device_work = xp.empty(device_bytes, "uint8")
    host_work = np.empty(host_bytes, "uint8")
    work = (device_work.data.ptr, device_bytes, host_work.ctypes.data, host_bytes)
    cusolverDn.xgesvdp(*problem, *work, info.data.ptr)
    return u, s, v.T.conj()
