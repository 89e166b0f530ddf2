from gputensor._tensor cimport Tensor


cdef Tensor permute(Tensor tensor, object axes)
cdef Tensor reshape(Tensor tensor, object shape, object order, object copy)
cdef Tensor diagonal(Tensor tensor, object offset, object axis1, object axis2)
cdef Tensor part(Tensor tensor, bint imaginary)

# The view that a key of integers, slices, None and Ellipsis selects; None for any other key.
cdef Tensor basic_view(Tensor tensor, tuple key)
