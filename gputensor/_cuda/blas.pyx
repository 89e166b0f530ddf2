"""Matrix products on cuBLAS.

Every call holds the GIL. A device has one handle and one workspace, which the kernels of two
products would both use if two threads could queue them in turns.
"""

cimport cython
from nvmath.bindings cimport cycublas
from nvmath.bindings._internal.common_types cimport cudaDataType, cudaStream_t

from gputensor._core.backend cimport Storage
from gputensor._core.dtypes cimport (
    DT_BFLOAT16,
    DT_COMPLEX128,
    DT_FLOAT16,
    DT_FLOAT32,
    DT_FLOAT64,
    is_half,
    itemsize,
    real_dtype,
)
from gputensor._core.layout cimport View, copy_axes, set_c_order, share_elements
from gputensor._cuda.launch cimport ceil_div

from gputensor._cuda.libraries import missing_library


cdef extern from "library_types.h":
    cudaDataType CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F

# NVIDIA's advice for Hopper; earlier cards need less.
cdef size_t WORKSPACE_BYTES = 32 << 20

# A longer sum would lose precision in one of cuBLAS's float32 accumulators.
cdef int64_t SINGLE_PRECISION_TERMS = 1 << 16
cdef int64_t HALF_PRECISION_TERMS = 1 << 20

# The complex numbers 0 and 1 start at entries 0 and 2, and so do the real ones.
cdef float[4] SINGLES = [0, 0, 1, 0]
cdef double[4] DOUBLES = [0, 0, 1, 0]

cdef dict handles = {}


cdef int check(str call, cycublas.cublasStatus_t status) except -1:
    if status == cycublas.CUBLAS_STATUS_SUCCESS:
        return 0
    error = MemoryError if status == cycublas.CUBLAS_STATUS_ALLOC_FAILED else RuntimeError
    raise error(f"{call}: {cycublas.cublasGetStatusName(status).decode()}")


@cython.final
@cython.internal
cdef class Handle:
    """A device's cuBLAS handle, which lasts as long as the process."""

    cdef cycublas.cublasHandle_t handle
    cdef Storage workspace
    cdef void* stream

    cdef int use_stream(self, void* stream) except -1:
        check("cublasSetStream", cycublas.cublasSetStream(self.handle, <cudaStream_t>stream))
        # Setting the stream resets the workspace.
        check(
            "cublasSetWorkspace",
            cycublas.cublasSetWorkspace(self.handle, self.workspace.data, WORKSPACE_BYTES),
        )
        self.stream = stream
        return 0


cdef Handle new_handle(Device device):
    cdef Handle made = Handle.__new__(Handle)
    cdef cycublas.cublasStatus_t status
    made.workspace = device.allocate_workspace(WORKSPACE_BYTES)
    try:
        status = cycublas.cublasCreate(&made.handle)
    except RuntimeError as error:
        raise missing_library("cuBLAS") from error
    check("cublasCreate", status)
    # Otherwise a split sum of halves may be finished in half precision.
    check(
        "cublasSetMathMode",
        cycublas.cublasSetMathMode(
            made.handle, cycublas.CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION
        ),
    )
    made.use_stream(device.stream())
    return made


cdef cycublas.cublasHandle_t handle_of(Device device) except NULL:
    cdef Handle found = handles.get(device.ordinal)
    if found is None:
        found = handles.setdefault(device.ordinal, new_handle(device))
    if found.stream != device.stream():
        found.use_stream(device.stream())
    return found.handle


cdef cudaDataType library_type(DType dtype) noexcept:
    if dtype == DT_FLOAT16:
        return CUDA_R_16F
    if dtype == DT_BFLOAT16:
        return CUDA_R_16BF
    if dtype == DT_FLOAT32:
        return CUDA_R_32F
    if dtype == DT_FLOAT64:
        return CUDA_R_64F
    return CUDA_C_64F if dtype == DT_COMPLEX128 else CUDA_C_32F


cdef inline cycublas.cublasOperation_t operation(const Matrices* matrices) noexcept:
    return cycublas.CUBLAS_OP_T if matrices.transposed else cycublas.CUBLAS_OP_N


cdef int multiply(
    cycublas.cublasHandle_t handle,
    const Gemm* p,
    int64_t k,
    const char* a,
    const char* b,
    char* out,
    DType out_dtype,
    bint accumulate,
) except -1:
    cdef cudaDataType dtype = library_type(p.dtype)
    cdef cycublas.cublasComputeType_t compute = cycublas.CUBLAS_COMPUTE_32F
    cdef const void* alpha = &SINGLES[2]
    cdef const void* beta = &SINGLES[2 * accumulate]
    if real_dtype(p.dtype) == DT_FLOAT64:
        compute = cycublas.CUBLAS_COMPUTE_64F
        alpha = &DOUBLES[2]
        beta = &DOUBLES[2 * accumulate]
    if p.batches == 1:
        return check("cublasGemmEx", cycublas.cublasGemmEx_64(
            handle, operation(&p.a), operation(&p.b), p.m, p.n, k,
            alpha, a, dtype, p.a.leading,
            b, dtype, p.b.leading,
            beta, out, library_type(out_dtype), p.out.leading,
            compute, cycublas.CUBLAS_GEMM_DEFAULT,
        ))
    return check("cublasGemmStridedBatchedEx", cycublas.cublasGemmStridedBatchedEx_64(
        handle, operation(&p.a), operation(&p.b), p.m, p.n, k,
        alpha, a, dtype, p.a.leading, p.a.step,
        b, dtype, p.b.leading, p.b.step,
        beta, out, library_type(out_dtype), p.out.leading, p.out.step,
        p.batches, compute, cycublas.CUBLAS_GEMM_DEFAULT,
    ))


cdef int64_t stretch_terms(const Gemm* product) noexcept:
    if real_dtype(product.dtype) == DT_FLOAT64:
        return product.k
    return HALF_PRECISION_TERMS if is_half(product.dtype) else SINGLE_PRECISION_TERMS


cdef int64_t gemm_calls(const Gemm* product) noexcept:
    return ceil_div(product.k, stretch_terms(product))


cdef int add_stretches(
    Device device, const Gemm* p, const char* a, const char* b, char* out, DType out_dtype
) except -1:
    cdef int64_t a_term = itemsize(p.dtype) * (1 if p.a.transposed else p.a.leading)
    cdef int64_t b_term = itemsize(p.dtype) * (p.b.leading if p.b.transposed else 1)
    cdef int64_t terms, done = 0
    cdef cycublas.cublasHandle_t handle
    cdef int entered = device.enter()
    try:
        handle = handle_of(device)
        while done < p.k:
            terms = min(stretch_terms(p), p.k - done)
            multiply(
                handle, p, terms, a + done * a_term, b + done * b_term, out, out_dtype, done > 0
            )
            done += terms
    finally:
        device.leave(entered)
    return 0


cdef int gemm(
    Device device, const Gemm* product, const char* a, const char* b, const View* out
) except -1:
    if not is_half(product.dtype) or gemm_calls(product) == 1:
        return add_stretches(device, product, a, b, out.data, product.dtype)

    # The sum so far would be rounded, or overflow, in the result's own dtype.
    cdef View result, sums
    share_elements(&result, out)
    result.ndim = 3
    result.shape[0], result.shape[1], result.shape[2] = product.batches, product.n, product.m
    result.strides[0], result.strides[1] = product.out.step, product.out.leading
    result.strides[2] = 1
    set_c_order(&result)
    copy_axes(&sums, &result)
    sums.dtype = DT_FLOAT32
    cdef Storage storage = device.allocate_view("contract", &sums)
    cdef Gemm wide = product[0]
    wide.out = Matrices(False, product.m, product.m * product.n)
    add_stretches(device, &wide, a, b, storage.data, DT_FLOAT32)
    return device.copy(&result, &sums)
