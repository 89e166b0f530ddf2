from gputensor._core.backend cimport Selection
from gputensor._core.layout cimport View
from gputensor._cuda.device cimport Device


cdef int accumulate(
    Device device, str operation, const Selection* selection, const View* values
) except -1
cdef int segment_sum(
    Device device, str operation, const View* out, const View* source, const View* counts, int axis
) except -1
