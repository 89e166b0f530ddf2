from gputensor._core.backend cimport Reduction
from gputensor._core.layout cimport View
from gputensor._cuda.device cimport Device


# `out` may be the very same elements as `source`.
cdef int scan(
    Device device, Reduction kind, const View* out, const View* source, int axis
) except -1
