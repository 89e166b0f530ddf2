cdef int contract(const View* out, const View* a, const View* b) except -1:
    raise NotImplementedError
