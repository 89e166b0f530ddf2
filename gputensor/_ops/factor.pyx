"""The front end of the factorisations: checks operands, allocates results, runs one driver.

A function that takes a driver returns None if that driver has not solved the problem.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcmp

from gputensor._core.backend cimport Backend
from gputensor._core.dtypes cimport (
    DT_COMPLEX64,
    DT_COMPLEX128,
    DT_FLOAT32,
    DT_FLOAT64,
    DType,
    dtype_name,
    is_half,
    is_inexact,
    itemsize,
    promote,
    real_dtype,
)
from gputensor._core.factoriser cimport (
    DIRECT,
    FAST,
    NONFINITE,
    PART_UNIT_UPPER,
    PART_UPPER,
    PART_WHOLE,
    SAFE,
    SINGULAR,
    SOLVED,
    CutoffMode,
    Driver,
    Factoriser,
    MatrixPart,
    Outcome,
    TruncationParams,
    TruncationRule,
)
from gputensor._core.layout cimport (
    View,
    copy_axes,
    is_c_contiguous,
    reshape_view,
    saturated_index,
    set_c_order,
    set_dense_strides,
    shape_of,
    share_elements,
    size_of,
)
from gputensor._ops.copies cimport cast, copy_as, fill, mark_written
from gputensor._ops.tape cimport emit
from gputensor._ops.transfer cimport as_tensor, common_backend
from gputensor._tensor cimport Tensor, allocate, backend_of, blank_tensor, blank_view, scalar_if_0d

from numpy.linalg import LinAlgError

include "factor_operands.pxi"

DIRECT_DRIVER = DIRECT
FAST_DRIVER = FAST
SAFE_DRIVER = SAFE

WHOLE = PART_WHOLE
UPPER = PART_UPPER
UNIT_UPPER = PART_UNIT_UPPER

# In the order of the rule's CutoffMode.
CUTOFF_MODES = ("abs", "rel", "sum2", "rsum2", "sum1", "rsum1")

cdef enum:
    UNLIMITED = 0x7fffffff


@cython.final
cdef class Truncation:
    """The checked arguments of `svd_truncated` that decide how many values it keeps."""

    cdef TruncationRule rule

    def __init__(self, max_bond, cutoff, cutoff_mode, min_bond, bint renorm):
        cdef int64_t most, least
        try:
            most = UNLIMITED if max_bond is None else saturated_index(max_bond)
            least = saturated_index(min_bond)
            self.rule.cutoff = cutoff
        except TypeError:
            raise TypeError(
                "svd_truncated: max_bond and min_bond must be integers and cutoff a real number, "
                f"got {max_bond!r}, {min_bond!r} and {cutoff!r}"
            ) from None
        if most < 1 or least < 1:
            raise ValueError(
                "svd_truncated: max_bond and min_bond must be at least 1, "
                f"got {max_bond} and {min_bond}"
            )
        if not self.rule.cutoff >= 0:
            raise ValueError(f"svd_truncated: cutoff must not be negative, got {cutoff}")
        if cutoff_mode not in CUTOFF_MODES:
            raise ValueError(
                f"svd_truncated: cutoff_mode must be one of {CUTOFF_MODES}, got {cutoff_mode!r}"
            )
        cdef int mode = CUTOFF_MODES.index(cutoff_mode)
        self.rule.mode = <CutoffMode>mode
        self.rule.renorm = renorm
        self.rule.min_bond = least
        self.rule.max_bond = most

    @property
    def conserved_power(self):
        """Renormalising keeps the sum of this power of the values; 0 if there is none."""
        if not self.rule.renorm:
            return 0
        return 1 if CUTOFF_MODES[<int>self.rule.mode].endswith("sum1") else 2


cdef inline Factoriser factoriser_of(Tensor tensor):
    return <Factoriser>backend_of(tensor).factoriser()


cdef bint solved(str operation, Outcome outcome, str singular="is singular") except -1:
    if outcome == NONFINITE:
        raise nonfinite_error(operation)
    if outcome == SINGULAR:
        raise LinAlgError(f"{operation}: the matrix {singular}")
    return outcome == SOLVED


def nonfinite_error(str operation):
    """The exception for an operand that holds NaN or infinity."""
    return LinAlgError(f"{operation}: the input holds NaN or infinity")


cdef tuple emit_all(str primitive, tuple results, Tensor a, object options=None):
    """The tape sees each result with the input, all the results, and its own place among them."""
    cdef int place
    for place in range(len(results)):
        if results[place] is not None:
            emit(primitive, results[place], a, results, place, options)
    return results


cdef Tensor plan_truncation(
    TruncationParams* params, Truncation truncation, Tensor s, const View* stacked, int32_t* kept
):
    """Returns the tensor that will hold each matrix's discarded weight."""
    cdef Tensor discarded = blank_tensor()
    cdef int axis
    discarded._view.dtype = s._view.dtype
    discarded._view.ndim = s._view.ndim - 1
    for axis in range(discarded._view.ndim):
        discarded._view.shape[axis] = s._view.shape[axis]
    set_c_order(&discarded._view)
    allocate("svd_truncated", backend_of(s), discarded)
    params.rule = truncation.rule
    params.values = s._view.data
    params.discarded = discarded._view.data
    params.batch = stacked.shape[0]
    params.count = stacked.shape[1]
    params.kept = kept
    kept[0] = <int32_t>min(stacked.shape[1], truncation.rule.max_bond)
    if size_of(stacked) == 0:
        fill(discarded, 0)
    return discarded


def svd(str operation, Tensor a not None, Driver driver, bint full=False):
    """(U, S, Vh). The full factors of an empty matrix are left for the caller to fill in."""
    cdef View a_view, u_view, s_view, vh_view
    cdef int64_t m = rows_of(a), n = columns_of(a), k = min(m, n)
    cdef DType dtype = a._view.dtype
    u = new_result(&u_view, a, dtype, m, m if full else k)
    s = new_result(&s_view, a, real_dtype(dtype), k)
    vh = new_result(&vh_view, a, dtype, n if full else k, n)
    _held = stack_matrices(&a_view, a)
    if size_of(&a_view) and not solved(
        operation, factoriser_of(a).svd(driver, &u_view, &s_view, &vh_view, &a_view, NULL)
    ):
        return None
    return emit_all("svd", (u, s, vh), a)


def svdvals(str operation, Tensor a not None):
    """The singular values, by the direct driver."""
    cdef View a_view, s_view
    s = new_result(&s_view, a, real_dtype(a._view.dtype), min(rows_of(a), columns_of(a)))
    _held = stack_matrices(&a_view, a)
    if size_of(&a_view) and not solved(
        operation, factoriser_of(a).svd(DIRECT, NULL, &s_view, NULL, &a_view, NULL)
    ):
        return None
    return emit("svdvals", s, a)


def svd_truncated(Tensor a not None, Truncation truncation not None):
    """(U, S, Vh, discarded, kept) by the direct driver. Only the first `kept` triplets count."""
    cdef View a_view, u_view, s_view, vh_view
    cdef TruncationParams params
    cdef int32_t kept
    cdef int64_t m = rows_of(a), n = columns_of(a), k = min(m, n)
    cdef DType dtype = a._view.dtype
    u = new_result(&u_view, a, dtype, m, min(k, truncation.rule.max_bond))
    s = new_result(&s_view, a, real_dtype(dtype), k)
    vh = new_result(&vh_view, a, dtype, min(k, truncation.rule.max_bond), n)
    discarded = plan_truncation(&params, truncation, s, &s_view, &kept)
    _held = stack_matrices(&a_view, a)
    if size_of(&a_view) and not solved(
        "svd_truncated", factoriser_of(a).svd(DIRECT, &u_view, &s_view, &vh_view, &a_view, &params)
    ):
        return None
    results = emit_all("svd_truncated", (u, s, vh, scalar_if_0d(discarded)), a, truncation)
    return (*results, kept)


def truncate(Tensor values not None, Truncation truncation not None):
    """(S, discarded, kept) for singular values that are already known, and are not empty."""
    cdef View s_view
    cdef TruncationParams params
    cdef int32_t kept
    s = stack(&s_view, copy_as(values, values._view.dtype, "C"), values._view.ndim - 1)
    discarded = plan_truncation(&params, truncation, s, &s_view, &kept)
    factoriser_of(s).truncate(&s_view, &params)
    return (*emit_all("truncate", (s, scalar_if_0d(discarded)), values, truncation), kept)


def eigh(str operation, Tensor a not None, Driver driver, bint lower, bint with_vectors=True):
    """(values, vectors or None)."""
    cdef View a_view, values_view, vectors_view
    cdef int64_t n = rows_of(a)
    values = new_result(&values_view, a, real_dtype(a._view.dtype), n)
    vectors = new_result(&vectors_view, a, a._view.dtype, n, n) if with_vectors else None
    _held = stack_matrices(&a_view, a)
    if size_of(&a_view) and not solved(
        operation,
        factoriser_of(a).eigh(
            driver, &values_view, &vectors_view if with_vectors else NULL, &a_view, lower
        ),
    ):
        return None
    return emit_all("eigh", (values, vectors), a, lower)


def qr(str operation, Tensor a not None, Driver driver, str mode, bint nonnegative=False):
    """(Q or None, R). The complete Q of an empty matrix is left for the caller to fill in."""
    cdef View a_view, q_view, r_view
    cdef int64_t m = rows_of(a), n = columns_of(a), width = m if mode == "complete" else min(m, n)
    q = None if mode == "r" else new_result(&q_view, a, a._view.dtype, m, width)
    r = new_result(&r_view, a, a._view.dtype, width, n)
    _held = stack_matrices(&a_view, a)
    if size_of(&a_view) and not solved(
        operation,
        factoriser_of(a).qr(
            driver, &q_view if q is not None else NULL, &r_view, &a_view, nonnegative
        ),
    ):
        return None
    return emit_all("qr", (q, r), a)


def eig(str operation, Tensor a not None, bint with_vectors):
    """(values, vectors or None), both complex, or None if the iteration has failed."""
    cdef View a_view, values_view, vectors_view
    cdef int64_t n = rows_of(a)
    cdef DType dtype = DT_COMPLEX64 if real_dtype(a._view.dtype) == DT_FLOAT32 else DT_COMPLEX128
    values = new_result(&values_view, a, dtype, n)
    vectors = new_result(&vectors_view, a, dtype, n, n) if with_vectors else None
    _held = stack_matrices(&a_view, a)
    if size_of(&a_view) and not solved(
        operation,
        factoriser_of(a).eig(&values_view, &vectors_view if with_vectors else NULL, &a_view),
    ):
        return None
    return emit_all("eig", (values, vectors), a)


def cholesky(Tensor a not None):
    """The lower factor."""
    cdef View a_view, factor_view
    factor = new_result(&factor_view, a, a._view.dtype, rows_of(a), rows_of(a))
    _held = stack_matrices(&a_view, a)
    if size_of(&a_view):
        outcome = factoriser_of(a).cholesky(&factor_view, &a_view)
        solved("cholesky", outcome, "is not positive definite")
    return emit("cholesky", factor, a)


def solve(str operation, Tensor a not None, Tensor b not None, MatrixPart part):
    """The solution for operands of one dtype, device and batch shape."""
    cdef View a_view, b_view, x_view
    x = new_result(&x_view, b, b._view.dtype, rows_of(b), columns_of(b))
    _held = stack_matrices(&a_view, a), stack_matrices(&b_view, b)
    if size_of(&b_view):
        solved(operation, factoriser_of(a).solve(&x_view, &a_view, &b_view, part))
    return emit("solve", x, a, b, part)


def slogdet(str operation, Tensor a not None):
    """(sign, logarithm); the logarithm is a float64, so that its exponential is accurate."""
    cdef View a_view, sign_view, logarithm_view
    sign = new_result(&sign_view, a, a._view.dtype)
    logarithm = new_result(&logarithm_view, a, DT_FLOAT64)
    _held = stack_matrices(&a_view, a)
    if size_of(&a_view):
        solved(operation, factoriser_of(a).slogdet(&sign_view, &logarithm_view, &a_view))
    else:
        fill(sign, 1)
        fill(logarithm, 0)
    return emit_all("slogdet", (scalar_if_0d(sign), scalar_if_0d(logarithm)), a)


cdef void view_row(View* row, const View* matrix, int64_t index, int64_t length) noexcept:
    share_elements(row, matrix)
    row.data += index * matrix.strides[0] * itemsize(matrix.dtype)
    row.ndim = 1
    row.shape[0] = length
    row.strides[0] = 1
    row.invmapper[0] = 0


cpdef extend_basis(
    Tensor basis, Tensor coefficients, int64_t row, Tensor vector
):
    """Orthonormalise `vector` against basis[:row] into basis[row], without synchronising.

    Both targets are dense matrices. Afterwards vector = coefficients[row] @ basis.
    """
    cdef View rows_view, weights_view, vector_view
    if vector._view.dtype != basis._view.dtype or not is_c_contiguous(&vector._view):
        vector = copy_as(vector, basis._view.dtype, "C")
    share_elements(&rows_view, &basis._view)
    rows_view.ndim = 2
    rows_view.shape[:2] = [row + 1, basis._view.shape[1]]
    rows_view.strides[:2] = [basis._view.shape[1], 1]
    set_c_order(&rows_view)
    view_row(&weights_view, &coefficients._view, row, row + 1)
    view_row(&vector_view, &rows_view, 0, basis._view.shape[1])
    share_elements(&vector_view, &vector._view)
    mark_written("extend_basis", basis, (vector,))
    factoriser_of(basis).extend_basis(&rows_view, &weights_view, &vector_view)


cdef Tensor basis_vector(Tensor basis, int64_t row, Tensor like):
    cdef Tensor vector = blank_view(basis)
    copy_axes(&vector._view, &like._view)
    share_elements(&vector._view, &basis._view)
    vector._view.data += row * basis._view.shape[1] * itemsize(basis._view.dtype)
    set_c_order(&vector._view)
    set_dense_strides(&vector._view)
    vector._readonly = True
    return vector


cdef bint is_alike(object image, Tensor vector) except -1:
    if type(image) is not Tensor:
        return False
    cdef const View* view = &(<Tensor>image)._view
    return (
        view.dtype == vector._view.dtype
        and view.ndim == vector._view.ndim
        and memcmp(view.shape, vector._view.shape, view.ndim * sizeof(int64_t)) == 0
        and backend_of(<Tensor>image) is backend_of(vector)
    )


def extend_by_images(
    op,
    Tensor basis not None,
    Tensor coefficients not None,
    int64_t first,
    int64_t stop,
    Tensor like not None,
):
    """Extend the basis by what `op` makes of each row from `first` to `stop`, shaped as `like`.

    Stops at a result of another type, dtype, shape or device, and returns (row, result); else None.
    """
    cdef int64_t row
    for row in range(first, stop):
        vector = basis_vector(basis, row, like)
        image = op(vector)
        if not is_alike(image, vector):
            return row, image
        extend_basis(basis, coefficients, row + 1, image)
    return None


cdef Tensor new_vector(Backend backend, DType dtype, int64_t length):
    cdef Tensor vector = blank_tensor()
    vector._view.dtype = dtype
    vector._view.ndim = 1
    vector._view.shape[0] = length
    set_c_order(&vector._view)
    return allocate("eigsh", backend, vector)


def extreme_pair(Tensor coefficients not None, bint highest, double breakdown):
    """A full Lanczos basis's lowest or highest value and its vector's weights, or None.

    Does not synchronise.
    """
    cdef const View* view = &coefficients._view
    cdef Tensor value = new_vector(backend_of(coefficients), real_dtype(view.dtype), 1)
    cdef Tensor weights = new_vector(backend_of(coefficients), view.dtype, view.shape[0] - 1)
    outcome = factoriser_of(value).extreme_pair(
        &value._view, &weights._view, view, highest, breakdown
    )
    return (value, weights) if outcome == SOLVED else None
