cdef int contract(Device device, const View* out, const View* a, const View* b) except -1:
    raise NotImplementedError
