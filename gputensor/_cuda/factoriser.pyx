"""A GPU's factorisations: our own kernels where they suit the problem, and cuSOLVER's."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t
from libcpp.vector cimport vector as cpp_vector

from gputensor._core.backend cimport Storage
from gputensor._core.dtypes cimport (
    DT_COMPLEX128,
    DT_FLOAT32,
    DType,
    dtype_name,
    is_complex,
    itemsize,
)
from gputensor._core.factoriser cimport (
    DIRECT,
    FAST,
    NONFINITE,
    PART_LOWER,
    PART_WHOLE,
    RAISED,
    SINGULAR,
    SOLVED,
    UNSOLVED,
    Driver,
    Factoriser,
    MatrixPart,
    Outcome,
    TruncationParams,
)
from gputensor._core.layout cimport View, copy_view, size_of
from gputensor._cuda.alarm cimport defer_status
from gputensor._cuda.device cimport Device
from gputensor._cuda.errors cimport ErrorSink, define_fault, open_sink
from gputensor._cuda.factor_kernels cimport (
    STATUS_NONFINITE,
    STATUS_TIMED_OUT,
    launch_eigh,
    launch_qr,
    launch_svd,
)
from gputensor._cuda.launch cimport Kernel, ceil_div
from gputensor._cuda.solver cimport Dense, Session, Solver
from gputensor._cuda.tuning cimport choice

from numpy.linalg import LinAlgError

include "factoriser_report.pxi"
include "factoriser_launch.pxi"
include "factoriser_library.pxi"
include "factoriser_elimination.pxi"


@cython.final
cdef class CudaFactoriser(Factoriser):
    """DIRECT is our own kernels. The SVD's FAST is cuSOLVER's gesvdp, and SAFE its gesvd.

    Outputs are fresh, so a graph that is being recorded holds them already; inputs pass `uses`.
    """

    cdef Device device
    cdef Solver solver
    cdef GramSchmidt gram_schmidt

    def __init__(self, Device device):
        self.device = device
        self.solver = Solver(device)

    cdef Outcome svd(
        self,
        Driver driver,
        const View* u,
        const View* s,
        const View* vh,
        const View* a,
        const TruncationParams* truncation,
    ) except RAISED:
        if driver != DIRECT:
            return library_svd(self.solver, driver == FAST, u, s, vh, a)
        if u != NULL and u.shape[2] != vh.shape[1]:
            return UNSOLVED
        self.device.uses(a)
        cdef Report report = new_report(self.device)
        if not (
            choice("linalg.own_kernels", True)
            and launch_svd(self.device, u, s, vh, a, <int*>&report.words.status)
        ):
            return report.decline()
        if truncation != NULL:
            launch_truncation(self.device, s, truncation, report)
        return report.read(truncation)

    cdef int truncate(self, const View* s, const TruncationParams* truncation) except -1:
        cdef Report report = new_report(self.device)
        launch_truncation(self.device, s, truncation, report)
        report.read(truncation)
        return 0

    cdef Outcome eigh(
        self, Driver driver, const View* values, const View* vectors, const View* a, bint lower
    ) except RAISED:
        if driver != DIRECT:
            return library_eigh(self.solver, values, vectors, a, lower)
        self.device.uses(a)
        cdef Report report = new_report(self.device)
        if not (
            choice("linalg.own_kernels", True)
            and launch_eigh(self.device, values, vectors, a, lower, <int*>&report.words.status)
        ):
            return report.decline()
        return report.read()

    cdef Outcome qr(
        self, Driver driver, const View* q, const View* r, const View* a, bint nonnegative
    ) except RAISED:
        if driver != DIRECT:
            return library_qr(self.solver, q, r, a)
        if r.shape[1] > r.shape[2]:
            return UNSOLVED
        self.device.uses(a)
        cdef Report report = new_report(self.device)
        if not (
            choice("linalg.own_kernels", True)
            and launch_qr(self.device, q, r, a, nonnegative, <int*>&report.words.status)
        ):
            return report.decline()
        return report.read()

    cdef Outcome eig(self, const View* values, const View* vectors, const View* a) except RAISED:
        return library_eig(self.solver, values, vectors, a)

    cdef Outcome cholesky(self, const View* factor, const View* a) except RAISED:
        return find_cholesky(self.solver, factor, a)

    cdef Outcome solve(
        self, const View* x, const View* a, const View* b, MatrixPart part
    ) except RAISED:
        return find_solutions(self.solver, x, a, b, part)

    cdef Outcome slogdet(
        self, const View* sign, const View* logarithm, const View* a
    ) except RAISED:
        return find_determinants(self.solver, sign, logarithm, a)

    cdef int extend_basis(
        self, const View* basis, const View* coefficients, const View* vector
    ) except -1:
        if self.gram_schmidt is None:
            self.gram_schmidt = GramSchmidt(self.device)
        return self.gram_schmidt.launch(basis, coefficients, vector)

    cdef Outcome extreme_pair(
        self,
        const View* value,
        const View* weights,
        const View* coefficients,
        bint highest,
        double breakdown,
    ) except RAISED:
        if weights.shape[0] > MOST_LANCZOS_STEPS:
            return UNSOLVED
        launch_extreme_pair(self.device, value, weights, coefficients, highest, breakdown)
        return SOLVED
