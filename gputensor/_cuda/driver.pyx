"""Finding and initialising the CUDA driver, and turning its statuses into exceptions."""

from cuda.bindings cimport cydriver

import os

cdef int OLDEST_DRIVER = 13000

forked = False


cdef int raise_driver_error(int status, str call) except -1:
    cdef const char* name = NULL
    cdef const char* meaning = NULL
    cydriver.cuGetErrorName(<cydriver.CUresult>status, &name)
    cydriver.cuGetErrorString(<cydriver.CUresult>status, &meaning)
    detail = f"{name.decode()} ({meaning.decode()})" if name and meaning else f"status {status}"
    exception = MemoryError if status == cydriver.CUDA_ERROR_OUT_OF_MEMORY else RuntimeError
    raise exception(f"{call} failed: {detail}")


def _note_fork():
    global forked
    forked = True


def driver_version():
    """The newest CUDA version that the driver supports, as 13000 for 13.0; None with no driver."""
    cdef int version = 0
    try:
        status = cydriver.cuDriverGetVersion(&version)
    except RuntimeError:  # the library was not found
        return None
    if status == cydriver.CUDA_ERROR_STUB_LIBRARY:
        return None
    check(status, "cuDriverGetVersion")
    return version


def count_devices():
    """Initialise the driver and count its GPUs: 0 if there are none, an error if unusable."""
    cdef int count = 0
    cdef cydriver.CUresult status
    version = driver_version()
    if version is None:
        return 0
    with nogil:
        status = cydriver.cuInit(0)
    if status == cydriver.CUDA_ERROR_NO_DEVICE:
        return 0
    check(status, "cuInit")
    if version < OLDEST_DRIVER:
        raise RuntimeError(
            f"cuda: the NVIDIA driver supports CUDA {version // 1000}.{version % 1000 // 10}, and "
            "gputensor needs 13.0 or later; update it, or set GPUTENSOR_DEVICE=cpu"
        )
    os.register_at_fork(after_in_child=_note_fork)
    check(cydriver.cuDeviceGetCount(&count), "cuDeviceGetCount")
    return count
