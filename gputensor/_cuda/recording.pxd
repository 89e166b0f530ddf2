cimport cython
from cpython.pythread cimport PyThread_get_thread_ident

from gputensor._core.backend cimport Backend, Storage


@cython.final
cdef class Recording:
    cdef Backend backend
    cdef void* stream
    cdef unsigned long thread
    cdef set blocks
    cdef dict spare_blocks
    cdef readonly dict held  # from each outside Storage to its version when first used
    cdef list postponed

    cdef int hold(self, Storage storage) except -1
    cdef Storage spare_block(self, size_t nbytes)
    cdef Storage lend(self, Storage block, size_t nbytes)
    cdef bint has_lent(self, Storage storage) noexcept
    cdef int postpone(self, Storage exported) except -1


# A process records one graph at a time.
cdef Recording in_progress

cdef Recording start_recording(Backend backend, void* stream)
cdef int stop_recording() except -1


cdef inline Recording any_recording():
    return in_progress


cdef inline Recording own_recording():
    """The recording that this thread is making, or None."""
    if in_progress is not None and in_progress.thread == PyThread_get_thread_ident():
        return in_progress
    return None
