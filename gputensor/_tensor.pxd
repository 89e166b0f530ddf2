cimport cython

from gputensor._core.backend cimport Backend, Storage
from gputensor._core.layout cimport View


@cython.final
@cython.no_gc
cdef class Tensor:
    cdef View _view
    cdef Storage _storage
    cdef bint _readonly
    cdef bint _is_scalar  # stands for a NumPy scalar: 0-d and never written again
    cdef object __weakref__


cdef Tensor blank_tensor()


cdef inline Backend backend_of(Tensor tensor):
    return tensor._storage.backend


cdef inline Tensor allocate(str operation, Backend backend, Tensor tensor):
    """Give memory to a blank tensor that has its dtype, shape and invmapper."""
    tensor._storage = backend.allocate_view(operation, &tensor._view)
    return tensor


cdef inline Tensor blank_view(Tensor base):
    """A tensor on the storage of `base`, whose view is still to be filled in."""
    cdef Tensor tensor = blank_tensor()
    tensor._storage = base._storage
    tensor._readonly = base._readonly or base._is_scalar
    return tensor


cdef inline Tensor scalar_if_0d(Tensor tensor):
    """Mark a fresh result as the scalar that NumPy would return, if it has no axes."""
    tensor._is_scalar = tensor._view.ndim == 0
    return tensor
