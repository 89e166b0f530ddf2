from gputensor._core.layout cimport View
from gputensor._cuda.device cimport Device


# Backend.sort, where only the low `bits` of the elements differ.
cdef int sort_bits(
    Device device, const View* values, const View* order, const View* source, int bits
) except -1

cdef int search(
    Device device, const View* out, const View* haystack, const View* needles, bint right
) except -1
