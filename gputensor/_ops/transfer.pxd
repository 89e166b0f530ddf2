from gputensor._core.backend cimport Backend
from gputensor._core.dtypes cimport DType
from gputensor._core.layout cimport View
from gputensor._tensor cimport Tensor

# The device of the tensors among the operands; the default device if there are none.
cdef Backend common_backend(str operation, tuple operands)

# A tensor as it is, or host data (an array, a list, a number) copied to `backend`.
# With no backend, host data goes to the default device and a tensor may be anywhere.
cdef Tensor as_tensor(str operation, object operand, Backend backend=*)

cdef Tensor from_host(str operation, object array, Backend backend)
cdef object to_host(Tensor tensor)
cdef object to_number(Tensor tensor)
cdef Tensor move(Tensor tensor, Backend backend)
cdef int set_constant(View* view, void* buffer, object number, DType dtype) except -1
cdef int adopt_memory(Tensor tensor, Backend backend, object owner, bint readonly) except -1
