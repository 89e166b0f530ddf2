from gputensor._core.dtypes cimport DType
from gputensor._core.layout cimport View
from gputensor._cuda.device cimport Device


cdef int copy(Device device, const View* out, const View* source) except -1
cdef int map(
    Device device, str operation, DType dtype, const View* out, const View** inputs, int count
) except -1
