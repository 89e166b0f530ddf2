# Small downloads. A kernel writes them to mapped host memory, which spares the copy engine's delay.

from libc.string cimport memcpy
from libcpp.vector cimport vector

from gputensor._core.dtypes cimport DT_UINT8
from gputensor._cuda.copy cimport copy_elements
from gputensor._cuda.tuning cimport choice

cdef enum:
    READBACK_BYTES = 4096

# There is one page for each thread that has been waiting at the same time.
cdef vector[size_t] _idle_pages


cdef inline bint suits_readback(size_t nbytes) except -1:
    return nbytes <= READBACK_BYTES and choice("download.mapped", True)


cdef void _describe_bytes(View* view, const char* data, size_t nbytes) noexcept:
    view.data = <char*>data
    view.dtype = DT_UINT8
    view.ndim = 1
    view.shape[0] = nbytes
    view.strides[0] = 1
    view.invmapper[0] = 0


cdef int read_back(Device device, char* host, const char* source, size_t nbytes) except -1:
    cdef View on_host, on_device
    device.require_host()
    if _idle_pages.empty():
        _idle_pages.push_back(device.map_host_memory(READBACK_BYTES))
    cdef char* page = <char*>_idle_pages.back()
    _idle_pages.pop_back()
    _describe_bytes(&on_host, page, nbytes)
    _describe_bytes(&on_device, source, nbytes)
    try:
        copy_elements(device, &on_host, &on_device)
        device.synchronize()
        memcpy(host, page, nbytes)
    finally:
        _idle_pages.push_back(<size_t>page)
    return 0
