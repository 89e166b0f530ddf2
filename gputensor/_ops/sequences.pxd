from libc.stdint cimport int64_t

from gputensor._tensor cimport Tensor


# The flat positions where a mask is true.
cpdef Tensor positions(str operation, Tensor mask)

# Each slice along `axis` as often as a vector of bool, int32 or int64 says. A total of -1 is read.
cpdef Tensor repeat(str operation, Tensor tensor, Tensor counts, int axis, int64_t total)
