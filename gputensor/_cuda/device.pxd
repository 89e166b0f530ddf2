from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from gputensor._core.backend cimport Backend, Storage
from gputensor._core.layout cimport View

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
    cdef int64_t peak_bytes
    cdef int64_t bytes_in_free_lists

    # Make this device current for a driver or library call; pass the result to `leave`.
    cdef int enter(self) except -1
    cdef void leave(self, int entered) noexcept

    # The stream that this thread's work for this device goes to.
    cdef void* stream(self) noexcept

    cdef int set_bytes(self, char* data, unsigned char value, size_t nbytes) except -1
    cdef int copy_bytes(self, char* target, const char* source, size_t nbytes) except -1

    # Whether this thread's work is being recorded in a graph rather than run.
    cdef bint is_recording(self) noexcept

    # Every primitive calls this for each view, so that a graph can keep its memory alive.
    cdef int uses(self, const View* view) except -1

    # Raises while recording: call it before anything that a graph cannot hold, such as a read.
    cdef int require_host(self) except -1

    # Zeroed memory that outlives any one operation, and so is set up outside any graph.
    cdef Storage allocate_workspace(self, size_t nbytes)

    cdef Storage allocate_block(self, size_t nbytes)
    cdef int attribute(self, int which) except? -1
    cdef void* take_from_pool(self, size_t nbytes) except NULL
    cdef int return_to_pool(self, void* data) except -1
