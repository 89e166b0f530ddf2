"""The primitives that work along one axis: repeat and its transpose, scan, sort and search."""

from gputensor._core.backend cimport REDUCE_PROD, REDUCE_SUM, Backend
from gputensor._core.dtypes cimport DT_BOOL, DT_INT64, DType
from gputensor._core.layout cimport View, copy_axes, set_c_order, size_of
from gputensor._ops.copies cimport fill
from gputensor._ops.tape cimport emit
from gputensor._ops.views cimport reshape
from gputensor._tensor cimport allocate, backend_of, blank_tensor, scalar_if_0d


cdef Tensor _blank_like(Tensor model, DType dtype):
    """Of the model's shape, in C order."""
    cdef Tensor result = blank_tensor()
    copy_axes(&result._view, &model._view)
    set_c_order(&result._view)
    result._view.dtype = dtype
    return result


cdef int _check_no_counts(str operation, int64_t total) except -1:
    if total > 0:
        raise ValueError(f"{operation}: the counts sum to 0, not to {total}")
    return 0


cdef Tensor _fill_runs(str operation, Tensor result, const View* source, Tensor counts, int axis):
    cdef Backend backend = backend_of(counts)
    if counts._view.shape[0] == 0:
        _check_no_counts(operation, result._view.shape[axis])
        result._view.shape[axis] = 0
        return allocate(operation, backend, result)
    result._storage = backend.repeat(operation, &result._view, source, &counts._view, axis)
    return result


cpdef Tensor positions(str operation, Tensor mask):
    mask = reshape(mask, -1, "C", None)
    cdef Tensor result = _blank_like(mask, DT_INT64)
    result._view.shape[0] = -1
    return emit("positions", _fill_runs(operation, result, NULL, mask, 0), mask)


cpdef Tensor repeat(str operation, Tensor tensor, Tensor counts, int axis, int64_t total):
    cdef Tensor result = _blank_like(tensor, tensor._view.dtype)
    result._view.shape[axis] = total
    _fill_runs(operation, result, &tensor._view, counts, axis)
    return emit("repeat", result, tensor, counts, axis)


def segment_sum(str operation, Tensor tensor not None, Tensor counts not None, int axis):
    """The transpose of `repeat`: the sum of each run of slices along `axis`, in the same dtype."""
    cdef Backend backend = backend_of(tensor)
    cdef Tensor result = _blank_like(tensor, tensor._view.dtype)
    result._view.shape[axis] = counts._view.shape[0]
    allocate(operation, backend, result)
    if size_of(&result._view):
        backend.segment_sum(operation, &result._view, &tensor._view, &counts._view, axis)
    elif counts._view.shape[0] == 0:
        _check_no_counts(operation, tensor._view.shape[axis])
    return emit("segment_sum", result, tensor, counts, axis)


def scan(str operation, Tensor tensor not None, int axis, bint multiply):
    """Running sums or products of int64, float32, float64 or complex elements."""
    cdef Backend backend = backend_of(tensor)
    cdef Tensor result = blank_tensor()
    copy_axes(&result._view, &tensor._view)
    result._view.dtype = tensor._view.dtype
    allocate(operation, backend, result)
    if size_of(&result._view):
        backend.scan(REDUCE_PROD if multiply else REDUCE_SUM, &result._view, &tensor._view, axis)
    return emit("cumprod" if multiply else "cumsum", result, tensor, axis)


def sort(str operation, Tensor rows not None):
    """Sort C-ordered real elements of 4 or 8 bytes along the last axis."""
    cdef Backend backend = backend_of(rows)
    cdef Tensor result = allocate(operation, backend, _blank_like(rows, rows._view.dtype))
    if size_of(&rows._view):
        backend.sort(&result._view, NULL, &rows._view)
    return emit("sort", result, rows)


def argsort(str operation, Tensor rows not None):
    """The positions that `sort` takes its elements from."""
    cdef Backend backend = backend_of(rows)
    cdef Tensor result = allocate(operation, backend, _blank_like(rows, DT_INT64))
    if size_of(&rows._view):
        backend.sort(NULL, &result._view, &rows._view)
    return emit("argsort", result, rows)


cdef Tensor _search(str operation, Tensor haystack, Tensor needles, DType answers, bint right):
    cdef Backend backend = backend_of(haystack)
    cdef Tensor result = allocate(operation, backend, _blank_like(needles, answers))
    if size_of(&haystack._view) == 0:
        fill(result, 0)
    elif size_of(&needles._view):
        backend.search(&result._view, &haystack._view, &needles._view, right)
    return emit("searchsorted", scalar_if_0d(result), haystack, needles)


def search(Tensor haystack not None, Tensor needles not None, bint right):
    """Where needles belong in a sorted vector. Both are C-ordered, in one dtype of 4+ bytes."""
    return _search("searchsorted", haystack, needles, DT_INT64, right)


def contains(Tensor haystack not None, Tensor needles not None):
    """Whether the needles of a `search` equal what it finds."""
    return _search("isin", haystack, needles, DT_BOOL, False)
