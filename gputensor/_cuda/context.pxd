from gputensor._core.backend cimport Backend
from gputensor._core.layout cimport View


cdef class Context(Backend):
    cdef readonly int multiprocessors
    cdef readonly int compute_capability  # 90 for 9.0
    cdef readonly int max_shared_bytes  # for one block
    cdef readonly size_t total_bytes
    cdef readonly dict modules
    cdef void* context

    # Make this device current for a driver or library call; pass the result to `leave`.
    cdef int enter(self) except -1
    cdef void leave(self, int entered) noexcept

    # The stream that this thread's work for this device goes to.
    cdef void* stream(self) noexcept

    # Whether this thread's work is being recorded in a graph rather than run.
    cdef bint is_recording(self) noexcept

    # Every primitive calls this for each view, so that a graph can keep its memory alive.
    cdef int uses(self, const View* view) except -1

    # Raises while recording: call it before anything that a graph cannot hold, such as a read.
    cdef int require_host(self) except -1

    cdef int attribute(self, int which) except? -1
    cdef int refuse_fork(self) except -1
    cdef int wait_for_stream(self) except -1
    cdef int wait_for_all_streams(self) except -1
    cdef int queue_fill(self, char* data, unsigned char byte, size_t count, void* stream) except -1
