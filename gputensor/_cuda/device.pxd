from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from gputensor._core.backend cimport Backend

cdef enum:
    SIZE_CLASSES = 64


cdef class Device(Backend):
    cdef readonly int multiprocessors
    cdef readonly int compute_capability  # 90 for 9.0
    cdef readonly int max_shared_bytes  # for one block
    cdef readonly size_t total_bytes
    cdef readonly dict modules
    cdef void* context
    cdef void* pool
    cdef vector[void*] free_lists[SIZE_CLASSES]
    cdef int64_t bytes_in_use
    cdef int64_t bytes_in_free_lists

    # Make this device current for a driver or library call; pass the result to `leave`.
    cdef int enter(self) except -1
    cdef void leave(self, int entered) noexcept

    # The stream that all work for this device goes to.
    cdef void* stream(self) noexcept

    cdef int set_bytes(self, char* data, unsigned char value, size_t nbytes) except -1

    cdef int attribute(self, int which) except? -1
    cdef void* take_from_pool(self, size_t nbytes) except NULL
    cdef int return_to_pool(self, void* data) except -1
