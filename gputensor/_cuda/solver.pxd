cimport cython
from libc.stdint cimport int64_t

from gputensor._core.backend cimport Storage
from gputensor._core.dtypes cimport DType
from gputensor._cuda.device cimport Device


# One matrix on the device, column-major with no gaps.
cdef struct Dense:
    char* data
    DType dtype
    int64_t rows
    int64_t columns


@cython.final
cdef class Solver:
    cdef Device device
    cdef void* handle
    cdef void* params
    cdef void* blas
    cdef object lock


# The calls made within one `with Session(solver)` block. Each overwrites its matrix `a`.
@cython.final
cdef class Session:
    cdef Solver solver
    cdef void* handle
    cdef void* params
    cdef int entered
    cdef bint refused
    cdef Storage infos
    cdef int info_count
    cdef Storage device_space
    cdef list host_spaces
    cdef char* device_data
    cdef char* host_data
    cdef size_t device_bytes
    cdef size_t host_bytes

    cdef int check(self, int status, str routine) except -1
    cdef int* prepare(self, int status, str routine) except NULL

    # Wait for the calls so far, and say whether they all reported success.
    cdef bint succeeded(self) except -1

    cdef int svd_polar(self, Dense a, char* s, char* u, char* v) except -1
    cdef int svd_iterated(self, Dense a, char* s, char* u, char* vh) except -1
    cdef int eigh(self, Dense a, char* values, bint lower) except -1
    cdef int eig(self, Dense a, char* values, DType values_dtype, char* vectors) except -1
    cdef int reflect(self, Dense a, char* tau) except -1
    cdef int expand_reflectors(self, Dense q, int64_t count, char* tau) except -1
    cdef int cholesky(self, Dense a) except -1
    cdef int lu(self, Dense a, int64_t* pivots) except -1
    cdef int substitute(self, Dense factors, int64_t* pivots, Dense sides) except -1
    cdef int solve_upper(self, Dense upper, Dense sides) except -1
