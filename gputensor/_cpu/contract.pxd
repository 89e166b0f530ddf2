from gputensor._core.layout cimport View


cdef int contract(const View* out, const View* a, const View* b) except -1
