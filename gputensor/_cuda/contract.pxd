from gputensor._core.layout cimport View
from gputensor._cuda.device cimport Device


cdef int contract(Device device, const View* out, const View* a, const View* b) except -1
