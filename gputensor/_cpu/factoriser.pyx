"""The cpu device's factorisations, on NumPy and SciPy."""

cimport cython
from libc.math cimport isfinite
from libc.stdint cimport int64_t

from gputensor._core.dtypes cimport DT_FLOAT32, is_complex, real_dtype
from gputensor._core.factoriser cimport (
    DIRECT,
    FAST,
    NONFINITE,
    PART_LOWER,
    PART_UNIT_UPPER,
    PART_UPPER,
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
from gputensor._core.layout cimport View, size_of
from gputensor._cpu.arrays cimport as_array

import numpy
from numpy.linalg import LinAlgError

cdef enum:
    FEW_ELEMENTS = 2048


cdef extern from "linalg/truncation_rule.h":
    void apply_truncation[R](const TruncationParams& params)


cdef object lapack():
    """SciPy takes a fifth of a second to import, and few calls need it."""
    import scipy.linalg

    return scipy.linalg


cdef bint numbers_finite(
    const cython.floating* data, const View* matrices, MatrixPart part
) noexcept:
    cdef int width = 2 if is_complex(matrices.dtype) else 1
    cdef int64_t index, row, column, first, last, offset
    for index in range(matrices.shape[0]):
        for row in range(matrices.shape[1]):
            first = 0 if part in (PART_WHOLE, PART_LOWER) else row + (part == PART_UNIT_UPPER)
            last = row + 1 if part == PART_LOWER else matrices.shape[2]
            offset = index * matrices.strides[0] + row * matrices.strides[1]
            for column in range(first, last):
                number = data + (offset + column * matrices.strides[2]) * width
                if not (isfinite(number[0]) and isfinite(number[width - 1])):
                    return False
    return True


cdef bint all_finite(const View* matrices, MatrixPart part=PART_WHOLE) except -1:
    """NumPy's own test is faster for each element, but would slow a small factorisation."""
    if size_of(matrices) > FEW_ELEMENTS and numpy.isfinite(as_array(matrices)).all():
        return True
    if real_dtype(matrices.dtype) == DT_FLOAT32:
        return numbers_finite(<const float*>matrices.data, matrices, part)
    return numbers_finite(<const double*>matrices.data, matrices, part)


cdef int store(const View* view, object values) except -1:
    as_array(view)[...] = values
    return 0


cdef tuple for_each_matrix(object function, object matrices, dict options):
    """Stack the results of a SciPy function, which takes one matrix at a time."""
    results = [function(matrix, check_finite=False, **options) for matrix in matrices]
    return tuple([numpy.stack(parts) for parts in zip(*results)])


@cython.final
cdef class CpuFactoriser(Factoriser):
    """DIRECT is NumPy, which divides and conquers; SAFE is LAPACK's QR iteration."""

    cdef Outcome svd(
        self,
        Driver driver,
        const View* u,
        const View* s,
        const View* vh,
        const View* a,
        const TruncationParams* truncation,
    ) except RAISED:
        cdef bint full = u != NULL and max(u.shape[2], vh.shape[1]) > s.shape[1]
        if driver == FAST:
            return UNSOLVED
        matrices = as_array(a)
        if not all_finite(a):
            return NONFINITE
        try:
            if u == NULL:
                values = numpy.linalg.svd(matrices, compute_uv=False)
            elif driver == DIRECT:
                left, values, right = numpy.linalg.svd(matrices, full)
            else:
                options = {"full_matrices": False, "lapack_driver": "gesvd"}
                left, values, right = for_each_matrix(lapack().svd, matrices, options)
        except LinAlgError:
            return UNSOLVED
        store(s, values)
        if u != NULL:
            store(u, left[:, :, : u.shape[2]])
            store(vh, right[:, : vh.shape[1]])
            if not (all_finite(u) and all_finite(vh)):
                return UNSOLVED
        if truncation != NULL:
            self.truncate(s, truncation)
        return SOLVED

    cdef int truncate(self, const View* s, const TruncationParams* truncation) except -1:
        if s.dtype == DT_FLOAT32:
            apply_truncation[float](truncation[0])
        else:
            apply_truncation[double](truncation[0])
        return 0

    cdef Outcome eigh(
        self, Driver driver, const View* values, const View* vectors, const View* a, bint lower
    ) except RAISED:
        matrices = as_array(a)
        if not all_finite(a, PART_LOWER if lower else PART_UPPER):
            return NONFINITE
        triangle = "L" if lower else "U"
        try:
            if vectors == NULL:
                store(values, numpy.linalg.eigvalsh(matrices, triangle))
                return SOLVED
            if driver == DIRECT:
                found, columns = numpy.linalg.eigh(matrices, triangle)
            else:
                options = {"lower": lower, "driver": "ev"}
                found, columns = for_each_matrix(lapack().eigh, matrices, options)
        except LinAlgError:
            return UNSOLVED
        store(values, found)
        store(vectors, columns)
        return SOLVED if all_finite(vectors) else UNSOLVED

    cdef Outcome qr(
        self, Driver driver, const View* q, const View* r, const View* a, bint nonnegative
    ) except RAISED:
        matrices = as_array(a)
        if not all_finite(a):
            return NONFINITE
        if q == NULL:
            upper = numpy.linalg.qr(matrices, "r")
        else:
            mode = "complete" if r.shape[1] > r.shape[2] else "reduced"
            isometry, upper = numpy.linalg.qr(matrices, mode)
        if nonnegative:
            # LAPACK leaves the diagonal real.
            signs = numpy.where(upper.diagonal(0, 1, 2).real < 0, -1, 1)
            upper[:, : signs.shape[1]] *= signs[:, :, None]
            if q != NULL:
                isometry[:, :, : signs.shape[1]] *= signs[:, None]
        store(r, upper)
        if q != NULL:
            store(q, isometry)
        return SOLVED

    cdef Outcome eig(self, const View* values, const View* vectors, const View* a) except RAISED:
        if not all_finite(a):
            return NONFINITE
        try:
            if vectors == NULL:
                store(values, numpy.linalg.eigvals(as_array(a)))
            else:
                found, columns = numpy.linalg.eig(as_array(a))
                store(values, found)
                store(vectors, columns)
        except LinAlgError:
            return UNSOLVED
        return SOLVED

    cdef Outcome cholesky(self, const View* factor, const View* a) except RAISED:
        matrices = as_array(a)
        if not all_finite(a, PART_LOWER):
            return NONFINITE
        try:
            store(factor, numpy.linalg.cholesky(matrices))
        except LinAlgError:
            return SINGULAR
        return SOLVED

    cdef Outcome solve(
        self, const View* x, const View* a, const View* b, MatrixPart part
    ) except RAISED:
        cdef bint unit = part == PART_UNIT_UPPER
        matrices, sides = as_array(a), as_array(b)
        if not (all_finite(a, part) and all_finite(b)):
            return NONFINITE
        try:
            if part == PART_WHOLE:
                store(x, numpy.linalg.solve(matrices, sides))
            else:
                for solution, matrix, side in zip(as_array(x), matrices, sides):
                    solution[...] = lapack().solve_triangular(
                        matrix, side, unit_diagonal=unit, check_finite=False
                    )
        except LinAlgError:
            return SINGULAR
        return SOLVED

    cdef Outcome slogdet(
        self, const View* sign, const View* logarithm, const View* a
    ) except RAISED:
        matrices = as_array(a)
        if not all_finite(a):
            return NONFINITE
        wide = numpy.promote_types(matrices.dtype, numpy.float64)
        signs, logarithms = numpy.linalg.slogdet(matrices.astype(wide, copy=False))
        store(sign, signs)
        store(logarithm, logarithms)
        return SOLVED

    cdef int extend_basis(
        self, const View* basis, const View* coefficients, const View* vector
    ) except -1:
        rows, weights, rest = as_array(basis), as_array(coefficients), as_array(vector)
        known = rows[:-1]
        with numpy.errstate(all="ignore"):
            overlaps = (known @ rest.conj()).conj()
            rest = rest - overlaps @ known
            # In units of the largest element, the squared norm is in range.
            scale = max(numpy.abs(rest).max(), numpy.finfo(rest.dtype).tiny)
            rest *= 1 / scale
            squared_before = numpy.vdot(rest, rest).real
            corrections = (known @ rest.conj()).conj()
            rest -= corrections @ known
            squared_after = numpy.vdot(rest, rest).real
            weights[:-1] = overlaps + corrections * scale
            # If the second pass removes much, the first left only rounding errors.
            if squared_after <= squared_before / 2:
                weights[-1] = 0
                rows[-1] = 0
            else:
                length = numpy.sqrt(squared_after)
                weights[-1] = length * scale
                numpy.multiply(rest, 1 / length, out=rows[-1])
        return 0
