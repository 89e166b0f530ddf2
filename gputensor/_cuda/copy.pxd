from gputensor._core.layout cimport View
from gputensor._cuda.device cimport Device


# out[...] = source, for views of one dtype in the device's memory.
cdef int copy_elements(Device device, const View* out, const View* source) except -1
