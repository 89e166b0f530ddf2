"""Our own SVD, eigh and QR: which matrices they take, and in what form their kernels see them."""

from libc.limits cimport INT_MAX
from libc.stdint cimport int64_t

from gputensor._core.backend cimport Storage
from gputensor._core.dtypes cimport DT_COMPLEX64, DT_FLOAT32, is_complex, itemsize
from gputensor._cuda.factor_plan cimport (
    EIGH,
    MAX_REAL_QR_ROWS,
    MAX_SQUARE_ROWS,
    QR,
    SEED_GIVEN,
    SVD,
    MatrixBatch,
    Plan,
    new_plan,
)
from gputensor._cuda.launch cimport ceil_div
from gputensor._cuda.tuning cimport choice

cdef enum:
    # More than our kernels take on any card, and few enough for 32-bit sizes.
    MAX_EXTENT = 1 << 20
    # A narrower QR that is too tall for registers goes in slices, with no matrix products.
    SMALLEST_BLOCKED_ORDER = 128


cdef MatrixBatch batch_of(const View* view) noexcept:
    """A view with two axes is a batch of columns."""
    return MatrixBatch(
        data=<char*>view.data,
        batch_stride=view.strides[0],
        row_stride=view.strides[1],
        column_stride=view.strides[2] if view.ndim == 3 else 0,
        single=view.dtype == DT_FLOAT32 or view.dtype == DT_COMPLEX64,
    )


cdef MatrixBatch transposed(MatrixBatch batch) noexcept:
    batch.row_stride, batch.column_stride = batch.column_stride, batch.row_stride
    return batch


cdef bint is_within(const View* a, int64_t most_rows, int64_t most_columns) noexcept:
    return (
        0 < a.shape[0] <= INT_MAX and 0 < a.shape[1] <= most_rows and 0 < a.shape[2] <= most_columns
    )


cdef bint run_if_possible(Plan plan) except -1:
    if not plan.choose_stages():
        return False
    plan.run()
    return True


cdef bint launch_svd(
    Device device, const View* u, const View* s, const View* vh, const View* a, int* status
) except -1:
    if not is_within(a, MAX_EXTENT, MAX_EXTENT):
        return False
    # A wide matrix goes in as its transpose, Vh^T S U^T.
    cdef bint wide = a.shape[1] < a.shape[2]
    cdef int rows = max(a.shape[1], a.shape[2])
    cdef int columns = min(a.shape[1], a.shape[2])
    cdef Plan plan = new_plan(device, SVD, is_complex(a.dtype), a.shape[0], rows, columns, status)
    plan.params.input = transposed(batch_of(a)) if wide else batch_of(a)
    plan.params.values = batch_of(s)
    plan.params.value_count = s.shape[1]
    if u != NULL and u.shape[2] > 0:
        plan.params.side_count = 2
        plan.params.vector_count = u.shape[2]
        plan.params.sides[wide].out = batch_of(u)
        plan.params.sides[not wide].out = transposed(batch_of(vh))
        plan.params.sides[1].conjugate = True
    return run_if_possible(plan)


cdef bint launch_eigh(
    Device device, const View* values, const View* vectors, const View* a, bint lower, int* status
) except -1:
    if not is_within(a, MAX_EXTENT, MAX_EXTENT):
        return False
    cdef int order = a.shape[1]
    cdef Plan plan = new_plan(device, EIGH, is_complex(a.dtype), a.shape[0], order, order, status)
    # The upper triangle is the lower one of the conjugate matrix, whose vectors are conjugate too.
    plan.params.input = batch_of(a) if lower else transposed(batch_of(a))
    plan.params.sides[0].conjugate = not lower
    # The kernels' values descend, so they write from the last to the first.
    plan.params.values = batch_of(values)
    plan.params.values.data += (order - 1) * values.strides[1] * itemsize(values.dtype)
    plan.params.values.row_stride *= -1
    plan.params.value_count = order
    if vectors != NULL:
        plan.params.side_count = 1
        plan.params.vector_count = order
        plan.params.sides[0].out = batch_of(vectors)
        plan.params.sides[0].out.data += (order - 1) * vectors.strides[2] * itemsize(a.dtype)
        plan.params.sides[0].out.column_stride *= -1
    return run_if_possible(plan)


cdef Plan plan_qr(
    Device device, const View* q, const View* r, const View* a, bint nonnegative, int* status
):
    cdef Plan plan = new_plan(
        device, QR, is_complex(a.dtype), a.shape[0], a.shape[1], a.shape[2], status
    )
    plan.params.input = batch_of(a)
    plan.params.values = batch_of(r)
    plan.params.nonnegative = nonnegative
    if q != NULL:
        plan.params.side_count = 1
        plan.params.vector_count = plan.params.order
        plan.params.sides[0].out = batch_of(q)
    return plan


cdef bint launch_qr(
    Device device, const View* q, const View* r, const View* a, bint nonnegative, int* status
) except -1:
    if not is_within(a, INT_MAX, MAX_EXTENT):
        return False
    cdef int tallest = MAX_SQUARE_ROWS if is_complex(a.dtype) else MAX_REAL_QR_ROWS
    cdef int most_rows = choice("factor.slice_rows", tallest)
    if a.shape[1] <= most_rows and run_if_possible(plan_qr(device, q, r, a, nonnegative, status)):
        return True
    cdef Plan whole = plan_qr(device, q, r, a, nonnegative, status)
    if whole.params.order >= choice("factor.blocked_order", SMALLEST_BLOCKED_ORDER):
        whole.streams = True
        if run_if_possible(whole):
            return True
        whole = plan_qr(device, q, r, a, nonnegative, status)
    # A round of slices this wide leaves over a quarter of the rows. With four of them we are level
    # with cuSOLVER (complex 4096 x 512: 5.3 ms against 5.7), and our time grows faster with more.
    if a.shape[1] <= most_rows or (4 * a.shape[2] > tallest and a.shape[1] > 4 * tallest):
        return False
    cdef list rounds = plan_in_slices(whole, most_rows) if a.shape[0] == 1 else None
    if rounds is None:
        return False
    run_in_slices(rounds)
    return True


cdef Plan plan_slices(Plan whole, int most_rows):
    """QR of each slice of the rows of one tall matrix, as a batch; None if they gain nothing."""
    cdef int rows = whole.params.rows
    cdef int columns = whole.params.columns
    cdef int slice_rows, count, last_rows
    cdef Plan slices
    if 2 * columns > most_rows:
        return None
    # Start from slices of equal height, and shorten them if that leaves the last one wide.
    for slice_rows in range(ceil_div(rows, ceil_div(rows, most_rows)), columns, -1):
        count = ceil_div(rows, slice_rows)
        last_rows = rows - (count - 1) * slice_rows
        if last_rows >= columns:
            break
    else:
        return None
    slices = new_plan(
        whole.device, QR, whole.is_complex, count, slice_rows, columns, whole.params.status
    )
    slices.params.last_rows = last_rows
    slices.params.seed = SEED_GIVEN
    slices.params.side_count = whole.params.side_count
    slices.params.vector_count = columns
    slices.params.input = in_slices(whole.params.input, slice_rows)
    slices.params.sides[0].out = in_slices(whole.params.sides[0].out, slice_rows)
    return slices if slices.choose_stages() else None


cdef MatrixBatch in_slices(MatrixBatch matrix, int slice_rows) noexcept:
    matrix.batch_stride = slice_rows * matrix.row_stride
    return matrix


cdef list plan_in_slices(Plan whole, int most_rows):
    """The plans for a matrix that is too tall for one, and the memory between them; or None.

    The slices' R factors, stacked, have the same R as the matrix, and are sliced in their turn
    until they are short enough. Each slice's Q is then applied to its part of the stack's Q.
    """
    cdef list rounds = []
    cdef int columns = whole.params.columns
    cdef int64_t stack_bytes
    cdef Plan slices
    cdef Storage stack
    while whole.params.rows > most_rows:
        slices = plan_slices(whole, most_rows)
        if slices is None:
            return None
        whole.params.rows = whole.params.last_rows = slices.batch * columns
        stack_bytes = <int64_t>whole.params.rows * columns * whole.item_bytes
        # The stack's Q overwrites the stack: one launch has read all of it before the next writes.
        stack = whole.device.allocate(stack_bytes)
        whole.params.input = MatrixBatch(
            data=stack.data, batch_stride=0, row_stride=columns, column_stride=1, single=False
        )
        whole.params.sides[0].out = whole.params.input
        slices.params.values = slices.params.given = in_slices(whole.params.input, columns)
        rounds.append((slices, stack))
    return [*rounds, (whole, None)] if whole.choose_stages() else None


cdef int run_in_slices(list rounds) except -1:
    cdef Plan plan
    for plan, _ in rounds:
        plan.reduce(0, plan.batch)
    for plan, _ in reversed(rounds):
        plan.finish(0, plan.batch)
    return 0
