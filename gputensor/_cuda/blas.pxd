from libc.stdint cimport int64_t

from gputensor._core.dtypes cimport DType
from gputensor._core.layout cimport View
from gputensor._cuda.device cimport Device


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


# How many stretches of terms `gemm` hands to cuBLAS in turn.
cdef int64_t gemm_calls(const Gemm* product) noexcept

# `product` gives the axes of `out`.
cdef int gemm(
    Device device, const Gemm* product, const char* a, const char* b, const View* out
) except -1
