# Checks the operands of a factorisation, and views them and its results as stacks of matrices.

cdef enum:
    ABSENT = -1


cdef DType working_dtype(str operation, DType dtype) except *:
    if is_half(dtype):
        raise TypeError(f"{operation}: {dtype_name(dtype)} is not supported; cast to float32")
    return dtype if is_inexact(dtype) else DT_FLOAT64


def as_operand(str operation, operand):
    """The operand as a tensor in single or double precision; integers become float64."""
    cdef Tensor tensor = as_tensor(operation, operand)
    return cast(tensor, working_dtype(operation, tensor._view.dtype))


def as_operands(str operation, first, second):
    """Both operands on one device, in the dtype that `as_operand` and promotion give."""
    cdef Backend backend = common_backend(operation, (first, second))
    cdef Tensor a = as_tensor(operation, first, backend), b = as_tensor(operation, second, backend)
    cdef DType dtype = promote(
        working_dtype(operation, a._view.dtype), working_dtype(operation, b._view.dtype)
    )
    return cast(a, dtype), cast(b, dtype)


def as_matrices(str operation, operand, bint square=False):
    """Like `as_operand`, for a matrix or a batch of them."""
    cdef Tensor tensor = as_operand(operation, operand)
    cdef const View* view = &tensor._view
    if view.ndim < 2:
        raise LinAlgError(f"{operation}: needs at least two axes, got shape {shape_of(view)}")
    if square and rows_of(tensor) != columns_of(tensor):
        raise LinAlgError(f"{operation}: needs square matrices, got shape {shape_of(view)}")
    return tensor


cdef inline int64_t rows_of(Tensor matrices) noexcept:
    return matrices._view.shape[matrices._view.ndim - 2]


cdef inline int64_t columns_of(Tensor matrices) noexcept:
    return matrices._view.shape[matrices._view.ndim - 1]


cdef Tensor stack(View* stacked, Tensor tensor, int batch_rank):
    """View the leading axes as one. Returns what holds the elements, which may be a copy."""
    cdef const View* view = &tensor._view
    cdef int axis
    stacked.ndim = view.ndim - batch_rank + 1
    stacked.shape[0] = 1
    for axis in range(batch_rank):
        stacked.shape[0] *= view.shape[axis]
    for axis in range(1, stacked.ndim):
        stacked.shape[axis] = view.shape[batch_rank + axis - 1]
    if not reshape_view(stacked, view):
        tensor = copy_as(tensor, view.dtype, "C")
        reshape_view(stacked, &tensor._view)
    return tensor


cdef inline Tensor stack_matrices(View* stacked, Tensor matrices):
    return stack(stacked, matrices, matrices._view.ndim - 2)


cdef Tensor new_result(
    View* stacked, Tensor matrices, DType dtype, int64_t rows=ABSENT, int64_t columns=ABSENT
):
    """A number, a vector or a matrix for each of `matrices`."""
    cdef Tensor result = blank_tensor()
    cdef View* view = &result._view
    cdef int batch_rank = matrices._view.ndim - 2, axis
    view.dtype = dtype
    for axis in range(batch_rank):
        view.shape[axis] = matrices._view.shape[axis]
    view.shape[batch_rank] = rows
    view.shape[batch_rank + 1] = columns
    view.ndim = batch_rank + (rows != ABSENT) + (columns != ABSENT)
    set_c_order(view)
    return stack(stacked, allocate("linalg", backend_of(matrices), result), batch_rank)
