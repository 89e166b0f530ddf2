from libc.stdint cimport uint64_t

from gputensor._core.backend cimport Reduction
from gputensor._core.layout cimport View


cdef int reduce(
    Reduction kind,
    const View* out,
    const View* source,
    const View* other,
    uint64_t axes,
    double divisor,
) except -1
