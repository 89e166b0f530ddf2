from libc.stdint cimport int64_t

from gputensor._core.dtypes cimport DType
from gputensor._cuda.device cimport Device

# Single precision sums at most this many terms in one accumulator.
cdef enum:
    SINGLE_PRECISION_TERMS = 1 << 16


# Where a batch of column-major matrices lies, in elements.
cdef struct Matrices:
    bint transposed
    int64_t leading
    int64_t step


# out (m x n) = a (m x k) times b (k x n). The result is never transposed.
cdef struct Gemm:
    DType dtype
    int64_t m, n, k, batches
    Matrices a, b, out


cdef int gemm(Device device, const Gemm* product, const char* a, const char* b, char* out) except -1
