from gputensor._tensor cimport Tensor

cdef int recorder_count

cdef int record(str primitive, Tensor result, tuple arguments) except -1


cdef inline Tensor emit(
    str primitive, Tensor result, object a=None, object b=None, object c=None, object d=None
):
    """Return a primitive's result, showing it and the arguments to the tape if there is one."""
    if recorder_count:
        record(primitive, result, (a, b, c, d))
    return result
