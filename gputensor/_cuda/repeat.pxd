from libc.stdint cimport int64_t

from gputensor._core.backend cimport Storage
from gputensor._core.layout cimport View
from gputensor._cuda.device cimport Device


cdef Storage repeat(
    Device device, str operation, View* out, const View* source, const View* counts, int axis
)

# The running totals of the counts, as int64. They are all 0 if the counts do not sum to `total`.
cdef Storage run_ends(Device device, str operation, const View* counts, int64_t total)
