cimport cython

from gputensor._tensor cimport Tensor


@cython.final
cdef class Operation:
    cdef readonly str name
    cdef readonly int nin
    cdef int settings  # real numbers that follow the inputs
    cdef object ufunc  # NumPy's, whose type rules this follows
    cdef dict loops  # by the operands' types
    cdef dict __dict__

    cdef Tensor apply(self, tuple operands, object out, Tensor remainders=*)


cpdef Operation operation(str name, str doc=*)
cdef bint is_operand(object value) except -1
