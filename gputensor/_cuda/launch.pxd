cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from gputensor._cuda.device cimport Device


# Kernel("map/arithmetic-float32", "map_vectors") names an entry; its module loads on first use.
# A kernel may ask for as much dynamic shared memory as the device has.
@cython.final
cdef class Kernel:
    cdef readonly str module
    cdef readonly str entry
    cdef vector[void*] functions  # by device ordinal

    cdef void* function(self, Device device) except NULL

    # How many blocks fit on the whole device at once; 0 if not even one does.
    cdef int resident_blocks(self, Device device, int threads, int shared_bytes=*) except -1

    cdef int launch(
        self,
        Device device,
        const void* params,
        int64_t blocks,
        int threads,
        int shared_bytes=*,
        bint cooperative=*,
    ) except -1


cdef inline int64_t ceil_div(int64_t count, int64_t step) noexcept nogil:
    return (count + step - 1) // step
