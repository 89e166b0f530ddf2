from gputensor._core.layout cimport View
from gputensor._cuda.device cimport Device


cdef int join(Device device, const View* out, const View** pieces, int count, int axis) except -1
cdef int ramp(Device device, const View* out, const View* start, const View* step) except -1
