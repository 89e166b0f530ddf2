cdef enum:
    LEGACY_STREAM = 1

cdef int raise_driver_error(int status, str call) except -1

# Whether this process is a fork of one that had initialised CUDA.
cdef bint forked


cdef inline int check(int status, str call) except -1:
    if status:
        raise_driver_error(status, call)
    return 0
