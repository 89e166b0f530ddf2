from libc.stdint cimport int64_t, uint32_t


cdef extern from "common/error_word.h":
    cdef struct ErrorWord:
        uint32_t fault
        int64_t value
        int64_t limit

    cdef struct ErrorSink:
        ErrorWord* word
        uint32_t fault


# Number a kind of fault. Its message may use the kernel's {value} and {limit}.
cdef uint32_t define_fault(type exception, str message) except 0

# Let a kernel report `fault` to the calling thread, from a device's context.
cdef int open_sink(ErrorSink* sink, uint32_t fault, void* context) except -1

# Note that this thread has replayed kernels, which may report through sinks that it opened.
cdef int expect_reports(void* context) except -1

# Wait for any kernel of this thread that may report, and raise what it reported.
cdef int raise_reported_fault() except -1
