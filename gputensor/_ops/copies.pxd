from gputensor._core.backend cimport Backend
from gputensor._core.dtypes cimport DType
from gputensor._core.layout cimport View
from gputensor._tensor cimport Tensor

# A new tensor with the same values as `dtype`; `order` is one of NumPy's "C", "F", "A" and "K".
cdef Tensor copy_as(Tensor tensor, DType dtype, str order)

# The tensor itself if it has this dtype, else a copy in its own memory order.
cdef Tensor cast(Tensor tensor, DType dtype)

cdef bint has_order(Tensor tensor, str order) except -1

cdef int fill(Tensor fresh, object number) except -1

# The write gate. `unaliased` takes the source as it will be read, broadcast or not.
cdef int check_writable(str operation, Tensor target) except -1
cdef Tensor unaliased(Tensor source, const View* target)
cdef int mark_written(str operation, Tensor target, object sources) except -1

cdef Tensor as_values(str operation, object value, Tensor target)
cdef int broadcast_values(
    str operation, View* values, const View* source, const View* target
) except -1
cdef int assign(str operation, Tensor target, object value) except -1

# `result` if `out` is None. Otherwise checks `out` as NumPy does, fills it and returns it.
cdef Tensor deliver(str operation, Tensor result, object out)
cdef int check_out(str operation, object out, Backend backend, DType dtype) except -1
