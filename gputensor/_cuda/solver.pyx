"""cuSOLVER's dense routines, one matrix at a time, with their handles and workspaces."""

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize
from libc.stdint cimport INT32_MAX, int64_t
from nvmath.bindings cimport cycublas as blas, cycusolverDn as dn
from nvmath.bindings.cycublas cimport (
    CUBLAS_FILL_MODE_LOWER,
    CUBLAS_FILL_MODE_UPPER,
    CUBLAS_OP_N,
    cublasFillMode_t,
)
from nvmath.bindings.cycusolver cimport (
    CUSOLVER_EIG_MODE_NOVECTOR,
    CUSOLVER_EIG_MODE_VECTOR,
    CUSOLVER_STATUS_ALLOC_FAILED,
    CUSOLVER_STATUS_EXECUTION_FAILED,
    CUSOLVER_STATUS_INTERNAL_ERROR,
    CUSOLVER_STATUS_NOT_SUPPORTED,
    cuComplex,
    cudaDataType,
    cudaStream_t,
    cuDoubleComplex,
    cusolverEigMode_t,
)

from gputensor._core.dtypes cimport (
    DT_COMPLEX64,
    DT_FLOAT32,
    DT_FLOAT64,
    DType,
    itemsize,
    real_dtype,
)
from gputensor._cuda.device cimport Device

import threading

from gputensor._cuda.libraries import missing_library


cdef extern from "library_types.h" nogil:
    const cudaDataType CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F


cdef enum:
    INFO_CAPACITY = 64


cdef cudaDataType cuda_type(DType dtype) noexcept nogil:
    if dtype == DT_FLOAT32:
        return CUDA_R_32F
    if dtype == DT_FLOAT64:
        return CUDA_R_64F
    return CUDA_C_32F if dtype == DT_COMPLEX64 else CUDA_C_64F


@cython.final
cdef class Solver:
    """A device's cuSOLVER handle, made on first use and kept until the process ends."""

    def __init__(self, Device device):
        self.device = device
        self.lock = threading.Lock()


@cython.final
cdef class Session:
    """One thread's turn with the handle, during which the device is current."""

    def __init__(self, Solver solver):
        solver.device.require_host()
        self.solver = solver
        self.host_spaces = []
        self.infos = solver.device.allocate(INFO_CAPACITY * sizeof(int))
        solver.device.set_bytes(self.infos.data, 0, INFO_CAPACITY * sizeof(int))

    def __enter__(self):
        cdef Solver solver = self.solver
        self.entered = solver.device.enter()
        try:
            solver.lock.acquire()
        except BaseException:
            solver.device.leave(self.entered)
            raise
        try:
            if solver.handle == NULL:
                create_handle(self)
            self.handle = solver.handle
            self.params = solver.params
            status = dn.cusolverDnSetStream(self.handle, <cudaStream_t>solver.device.stream())
            self.check(status, "SetStream")
        except BaseException:
            self.__exit__(None, None, None)
            raise
        return self

    def __exit__(self, kind, error, traceback):
        self.solver.lock.release()
        self.solver.device.leave(self.entered)

    cdef int check(self, int status, str routine) except -1:
        if status == CUSOLVER_STATUS_ALLOC_FAILED:
            raise MemoryError(f"cusolverDn{routine}: out of memory on {self.solver.device.name}")
        if status != 0:
            raise RuntimeError(f"cusolverDn{routine}: failed with status {status}")
        return 0

    cdef int* prepare(self, int status, str routine) except NULL:
        """Provide the workspaces that a query has just asked for, and an info word."""
        self.check(status, routine + "_bufferSize")
        if self.info_count == INFO_CAPACITY:
            self.succeeded()
        # Device memory is reused in stream order; the host's must last until the next wait.
        if self.device_space is None or self.device_space.nbytes < self.device_bytes:
            self.device_space = self.solver.device.allocate(max(self.device_bytes, <size_t>1))
        self.device_data = self.device_space.data
        host_space = PyByteArray_FromStringAndSize(NULL, self.host_bytes)  # not zeroed
        self.host_spaces.append(host_space)
        self.host_data = PyByteArray_AS_STRING(host_space)
        self.info_count += 1
        return <int*>self.infos.data + self.info_count - 1

    cdef bint succeeded(self) except -1:
        cdef int infos[INFO_CAPACITY]
        cdef int index
        self.solver.device.download(<char*>infos, self.infos.data, sizeof(infos))
        for index in range(self.info_count):
            self.refused |= infos[index] != 0
        self.info_count = 0
        self.host_spaces.clear()
        return not self.refused

    cdef int svd_polar(self, Dense a, char* s, char* u, char* v) except -1:
        cdef cudaDataType kind = cuda_type(a.dtype), real = cuda_type(real_dtype(a.dtype))
        cdef int64_t m = a.rows, n = a.columns
        cdef double perturbation
        cdef int status = dn.cusolverDnXgesvdp_bufferSize(
            self.handle, self.params, CUSOLVER_EIG_MODE_VECTOR, 1, m, n,
            kind, a.data, m, real, s, kind, u, m, kind, v, n,
            kind, &self.device_bytes, &self.host_bytes,
        )
        cdef int* info = self.prepare(status, "Xgesvdp")
        with nogil:
            status = dn.cusolverDnXgesvdp(
                self.handle, self.params, CUSOLVER_EIG_MODE_VECTOR, 1, m, n,
                kind, a.data, m, real, s, kind, u, m, kind, v, n,
                kind, self.device_data, self.device_bytes, self.host_data, self.host_bytes,
                info, &perturbation,
            )
        return check_iteration(self, status, "Xgesvdp")

    cdef int svd_iterated(self, Dense a, char* s, char* u, char* vh) except -1:
        cdef cudaDataType kind = cuda_type(a.dtype), real = cuda_type(real_dtype(a.dtype))
        cdef int64_t m = a.rows, n = a.columns
        cdef signed char reduced = ord("S")
        cdef int status = dn.cusolverDnXgesvd_bufferSize(
            self.handle, self.params, reduced, reduced, m, n,
            kind, a.data, m, real, s, kind, u, m, kind, vh, n,
            kind, &self.device_bytes, &self.host_bytes,
        )
        cdef int* info = self.prepare(status, "Xgesvd")
        with nogil:
            status = dn.cusolverDnXgesvd(
                self.handle, self.params, reduced, reduced, m, n,
                kind, a.data, m, real, s, kind, u, m, kind, vh, n,
                kind, self.device_data, self.device_bytes, self.host_data, self.host_bytes, info,
            )
        return check_iteration(self, status, "Xgesvd")

    cdef int eigh(self, Dense a, char* values, bint lower) except -1:
        cdef cudaDataType kind = cuda_type(a.dtype), real = cuda_type(real_dtype(a.dtype))
        cdef cublasFillMode_t triangle = CUBLAS_FILL_MODE_LOWER if lower else CUBLAS_FILL_MODE_UPPER
        cdef int status = dn.cusolverDnXsyevd_bufferSize(
            self.handle, self.params, CUSOLVER_EIG_MODE_VECTOR, triangle, a.rows,
            kind, a.data, a.rows, real, values,
            kind, &self.device_bytes, &self.host_bytes,
        )
        cdef int* info = self.prepare(status, "Xsyevd")
        with nogil:
            status = dn.cusolverDnXsyevd(
                self.handle, self.params, CUSOLVER_EIG_MODE_VECTOR, triangle, a.rows,
                kind, a.data, a.rows, real, values,
                kind, self.device_data, self.device_bytes, self.host_data, self.host_bytes, info,
            )
        return check_iteration(self, status, "Xsyevd")

    cdef int eig(self, Dense a, char* values, DType values_dtype, char* vectors) except -1:
        """A real matrix's vectors come in LAPACK's form: a conjugate pair takes two columns."""
        cdef cudaDataType kind = cuda_type(a.dtype), values_kind = cuda_type(values_dtype)
        cdef int64_t n = a.rows
        cdef cusolverEigMode_t left = CUSOLVER_EIG_MODE_NOVECTOR
        cdef cusolverEigMode_t right = left if vectors == NULL else CUSOLVER_EIG_MODE_VECTOR
        cdef int status = dn.cusolverDnXgeev_bufferSize(
            self.handle, self.params, left, right, n,
            kind, a.data, n, values_kind, values, kind, NULL, n, kind, vectors, n,
            kind, &self.device_bytes, &self.host_bytes,
        )
        cdef int* info = self.prepare(status, "Xgeev")
        with nogil:
            status = dn.cusolverDnXgeev(
                self.handle, self.params, left, right, n,
                kind, a.data, n, values_kind, values, kind, NULL, n, kind, vectors, n,
                kind, self.device_data, self.device_bytes, self.host_data, self.host_bytes, info,
            )
        return check_iteration(self, status, "Xgeev")

    cdef int reflect(self, Dense a, char* tau) except -1:
        """Leave R in the upper triangle, and Householder vectors below it."""
        cdef cudaDataType kind = cuda_type(a.dtype)
        cdef int status = dn.cusolverDnXgeqrf_bufferSize(
            self.handle, self.params, a.rows, a.columns, kind, a.data, a.rows, kind, tau,
            kind, &self.device_bytes, &self.host_bytes,
        )
        cdef int* info = self.prepare(status, "Xgeqrf")
        with nogil:
            status = dn.cusolverDnXgeqrf(
                self.handle, self.params, a.rows, a.columns, kind, a.data, a.rows, kind, tau,
                kind, self.device_data, self.device_bytes, self.host_data, self.host_bytes, info,
            )
        return self.check(status, "Xgeqrf")

    cdef int expand_reflectors(self, Dense q, int64_t count, char* tau) except -1:
        """Turn the Householder vectors in the first `count` columns into Q."""
        cdef int length
        if q.rows > INT32_MAX:
            raise ValueError(f"qr: cuSOLVER takes at most {INT32_MAX} rows, got {q.rows}")
        cdef int status = query_orgqr(self.handle, q, <int>count, tau, &length)
        self.device_bytes = <size_t>length * itemsize(q.dtype)
        self.host_bytes = 0
        cdef int* info = self.prepare(status, "orgqr")
        with nogil:
            status = run_orgqr(self.handle, q, <int>count, tau, self.device_data, length, info)
        return self.check(status, "orgqr")

    cdef int cholesky(self, Dense a) except -1:
        cdef cudaDataType kind = cuda_type(a.dtype)
        cdef int status = dn.cusolverDnXpotrf_bufferSize(
            self.handle, self.params, CUBLAS_FILL_MODE_LOWER, a.rows, kind, a.data, a.rows,
            kind, &self.device_bytes, &self.host_bytes,
        )
        cdef int* info = self.prepare(status, "Xpotrf")
        with nogil:
            status = dn.cusolverDnXpotrf(
                self.handle, self.params, CUBLAS_FILL_MODE_LOWER, a.rows, kind, a.data, a.rows,
                kind, self.device_data, self.device_bytes, self.host_data, self.host_bytes, info,
            )
        return self.check(status, "Xpotrf")

    cdef int lu(self, Dense a, int64_t* pivots) except -1:
        cdef cudaDataType kind = cuda_type(a.dtype)
        cdef int status = dn.cusolverDnXgetrf_bufferSize(
            self.handle, self.params, a.rows, a.rows, kind, a.data, a.rows,
            kind, &self.device_bytes, &self.host_bytes,
        )
        cdef int* info = self.prepare(status, "Xgetrf")
        with nogil:
            status = dn.cusolverDnXgetrf(
                self.handle, self.params, a.rows, a.rows, kind, a.data, a.rows, pivots,
                kind, self.device_data, self.device_bytes, self.host_data, self.host_bytes, info,
            )
        return self.check(status, "Xgetrf")

    cdef int substitute(self, Dense factors, int64_t* pivots, Dense sides) except -1:
        """Overwrite `sides` with the solutions."""
        cdef cudaDataType kind = cuda_type(factors.dtype)
        cdef int status
        self.device_bytes = self.host_bytes = 0
        cdef int* info = self.prepare(0, "Xgetrs")
        with nogil:
            status = dn.cusolverDnXgetrs(
                self.handle, self.params, CUBLAS_OP_N, factors.rows, sides.columns,
                kind, factors.data, factors.rows, pivots, kind, sides.data, sides.rows, info,
            )
        return self.check(status, "Xgetrs")

    cdef int solve_upper(self, Dense upper, Dense sides) except -1:
        """The same for an upper triangle, for which only cuBLAS has a routine."""
        cdef Solver solver = self.solver
        if solver.blas == NULL:
            check_blas(blas.cublasCreate(&solver.blas), "Create")
        stream = <cudaStream_t>solver.device.stream()
        check_blas(blas.cublasSetStream(solver.blas, stream), "SetStream")
        return check_blas(run_trsm(solver.blas, upper, sides), "trsm")


cdef int check_blas(blas.cublasStatus_t status, str routine) except -1:
    if status == blas.CUBLAS_STATUS_SUCCESS:
        return 0
    error = MemoryError if status == blas.CUBLAS_STATUS_ALLOC_FAILED else RuntimeError
    raise error(f"cublas{routine}: {blas.cublasGetStatusName(status).decode()}")


cdef int create_handle(Session session) except -1:
    cdef void* handle
    cdef int status
    try:
        with nogil:
            status = dn.cusolverDnCreate(&handle)
    except RuntimeError as error:
        raise missing_library("cuSOLVER") from error
    session.check(status, "Create")
    session.check(dn.cusolverDnCreateParams(&session.solver.params), "CreateParams")
    session.solver.handle = handle
    return 0


cdef int check_iteration(Session session, int status, str routine) except -1:
    """An iterative driver can give up through its status as well as through its info word."""
    if status in (
        CUSOLVER_STATUS_EXECUTION_FAILED,
        CUSOLVER_STATUS_INTERNAL_ERROR,
        CUSOLVER_STATUS_NOT_SUPPORTED,
    ):
        session.refused = True
        return 0
    return session.check(status, routine)


cdef int query_orgqr(void* handle, Dense q, int count, char* tau, int* length) except? -42:
    cdef int m = <int>q.rows, n = <int>q.columns
    if q.dtype == DT_FLOAT32:
        return dn.cusolverDnSorgqr_bufferSize(
            handle, m, n, count, <float*>q.data, m, <float*>tau, length
        )
    if q.dtype == DT_FLOAT64:
        return dn.cusolverDnDorgqr_bufferSize(
            handle, m, n, count, <double*>q.data, m, <double*>tau, length
        )
    if q.dtype == DT_COMPLEX64:
        return dn.cusolverDnCungqr_bufferSize(
            handle, m, n, count, <cuComplex*>q.data, m, <cuComplex*>tau, length
        )
    return dn.cusolverDnZungqr_bufferSize(
        handle, m, n, count, <cuDoubleComplex*>q.data, m, <cuDoubleComplex*>tau, length
    )


cdef int run_orgqr(
    void* handle, Dense q, int count, char* tau, char* work, int length, int* info
) except? -42 nogil:
    cdef int m = <int>q.rows, n = <int>q.columns
    if q.dtype == DT_FLOAT32:
        return dn.cusolverDnSorgqr(
            handle, m, n, count, <float*>q.data, m, <float*>tau, <float*>work, length, info
        )
    if q.dtype == DT_FLOAT64:
        return dn.cusolverDnDorgqr(
            handle, m, n, count, <double*>q.data, m, <double*>tau, <double*>work, length, info
        )
    if q.dtype == DT_COMPLEX64:
        return dn.cusolverDnCungqr(
            handle, m, n, count, <cuComplex*>q.data, m, <cuComplex*>tau,
            <cuComplex*>work, length, info,
        )
    return dn.cusolverDnZungqr(
        handle, m, n, count, <cuDoubleComplex*>q.data, m, <cuDoubleComplex*>tau,
        <cuDoubleComplex*>work, length, info,
    )


cdef blas.cublasStatus_t run_trsm(void* handle, Dense a, Dense b) except *:
    cdef blas.cublasSideMode_t left = blas.CUBLAS_SIDE_LEFT
    cdef cublasFillMode_t upper = CUBLAS_FILL_MODE_UPPER
    cdef blas.cublasDiagType_t stored = blas.CUBLAS_DIAG_NON_UNIT
    cdef cuComplex single_one = cuComplex(1, 0)
    cdef cuDoubleComplex double_one = cuDoubleComplex(1, 0)
    cdef int64_t m = b.rows, n = b.columns
    if a.dtype == DT_FLOAT32:
        return blas.cublasStrsm_64(
            handle, left, upper, CUBLAS_OP_N, stored, m, n,
            <float*>&single_one, <float*>a.data, m, <float*>b.data, m,
        )
    if a.dtype == DT_FLOAT64:
        return blas.cublasDtrsm_64(
            handle, left, upper, CUBLAS_OP_N, stored, m, n,
            <double*>&double_one, <double*>a.data, m, <double*>b.data, m,
        )
    if a.dtype == DT_COMPLEX64:
        return blas.cublasCtrsm_64(
            handle, left, upper, CUBLAS_OP_N, stored, m, n,
            &single_one, <cuComplex*>a.data, m, <cuComplex*>b.data, m,
        )
    return blas.cublasZtrsm_64(
        handle, left, upper, CUBLAS_OP_N, stored, m, n,
        &double_one, <cuDoubleComplex*>a.data, m, <cuDoubleComplex*>b.data, m,
    )
