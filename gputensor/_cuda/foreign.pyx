"""What the driver knows of another library's memory and streams."""

from cuda.bindings cimport cydriver

from gputensor._cuda.device cimport Device
from gputensor._cuda.driver cimport check


def ordinal_of(Device any_device not None, size_t address):
    """The GPU that holds an address, or None if none does."""
    cdef int ordinal = -1
    cdef int entered = any_device.enter()
    cdef cydriver.CUresult status = cydriver.cuPointerGetAttribute(
        &ordinal, cydriver.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, <cydriver.CUdeviceptr>address
    )
    any_device.leave(entered)
    if status == cydriver.CUDA_ERROR_INVALID_VALUE:
        return None
    check(status, "cuPointerGetAttribute")
    return ordinal if ordinal >= 0 else None


def wait_for_stream(Device device not None, size_t stream):
    """Block until the work that is queued on a stream is done."""
    cdef cydriver.CUresult status
    device.require_host()
    cdef int entered = device.enter()
    with nogil:
        status = cydriver.cuStreamSynchronize(<cydriver.CUstream>stream)
    device.leave(entered)
    check(status, "cuStreamSynchronize")
