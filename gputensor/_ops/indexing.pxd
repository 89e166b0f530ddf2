from gputensor._tensor cimport Tensor


cdef Tensor get_item(Tensor tensor, object key)
cdef int set_item(Tensor tensor, object key, object value) except -1
