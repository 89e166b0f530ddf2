"""Reading and writing through a subscript."""

from gputensor._ops.copies cimport assign, check_writable, copy_as
from gputensor._ops.views cimport basic_view
from gputensor._tensor cimport scalar_if_0d


cdef Tensor _select(Tensor tensor, tuple key):
    cdef Tensor view = basic_view(tensor, key)
    if view is None:
        raise IndexError(f"index: only integers, slices, None and '...' are valid, not {key!r}")
    return view


cdef Tensor get_item(Tensor tensor, object key):
    cdef tuple items = key if type(key) is tuple else (key,)
    cdef Tensor view = _select(tensor, items)
    if view._view.ndim == 0 and len(items) == tensor._view.ndim:
        return scalar_if_0d(copy_as(view, view._view.dtype, "C"))
    return copy_as(view, view._view.dtype, "C") if tensor._is_scalar else view


cdef int set_item(Tensor tensor, object key, object value) except -1:
    check_writable("setitem", tensor)
    return assign("setitem", _select(tensor, key if type(key) is tuple else (key,)), value)
