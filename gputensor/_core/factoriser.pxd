from libc.stdint cimport int32_t, int64_t

from gputensor._core.layout cimport View


cdef extern from "linalg/params.h":
    ctypedef enum MatrixPart:
        PART_WHOLE
        PART_LOWER
        PART_UPPER
        PART_UNIT_UPPER


cdef extern from "linalg/truncation_rule.h":
    ctypedef enum CutoffMode:
        CUTOFF_ABS

    cdef struct TruncationRule:
        double cutoff
        CutoffMode mode
        int32_t renorm
        int64_t min_bond
        int64_t max_bond

    cdef struct TruncationParams:
        TruncationRule rule
        void* values
        void* discarded
        int64_t batch
        int64_t count
        int32_t* kept


cdef enum Outcome:
    RAISED = -1
    SOLVED
    UNSOLVED  # the driver does not take this problem, or it failed
    NONFINITE
    SINGULAR  # for a Cholesky factorisation, not positive definite


cdef enum Driver:
    DIRECT  # scales its input and vouches for its result
    FAST  # this and the next need finite, scaled input, and their results need checking
    SAFE


cdef class Factoriser:
    cdef Outcome svd(
        self,
        Driver driver,
        const View* u,
        const View* s,
        const View* vh,
        const View* a,
        const TruncationParams* truncation,
    ) except RAISED
    cdef int truncate(self, const View* s, const TruncationParams* truncation) except -1
    cdef Outcome eigh(
        self, Driver driver, const View* values, const View* vectors, const View* a, bint lower
    ) except RAISED
    cdef Outcome qr(
        self, Driver driver, const View* q, const View* r, const View* a, bint nonnegative
    ) except RAISED
    cdef Outcome eig(self, const View* values, const View* vectors, const View* a) except RAISED
    cdef Outcome cholesky(self, const View* factor, const View* a) except RAISED
    cdef Outcome solve(
        self, const View* x, const View* a, const View* b, MatrixPart part
    ) except RAISED
    cdef Outcome slogdet(self, const View* sign, const View* logarithm, const View* a) except RAISED
    cdef int extend_basis(
        self, const View* basis, const View* coefficients, const View* vector
    ) except -1
    cdef Outcome extreme_pair(
        self,
        const View* value,
        const View* weights,
        const View* coefficients,
        bint highest,
        double breakdown,
    ) except RAISED
