from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from gputensor._core.backend cimport Storage
from gputensor._cuda.context cimport Context

cdef enum:
    SIZE_CLASSES = 13 * 32 + 1  # from 512 bytes to 4 MiB


cdef class Allocator(Context):
    cdef void* pool
    cdef vector[void*] free_lists[SIZE_CLASSES]
    cdef int64_t bytes_in_use
    cdef int64_t peak_bytes
    cdef int64_t bytes_in_free_lists

    # Zeroed memory that outlives any one operation, and so is set up outside any graph.
    cdef Storage allocate_workspace(self, size_t nbytes)

    cdef Storage allocate_block(self, size_t nbytes)
    cdef void* take_from_pool(self, size_t nbytes) except NULL
    cdef int return_to_pool(self, void* data) except -1
