"""Tensors as regions of memory: what is needed to move a graph's inputs and outputs."""

from gputensor._core.backend cimport Storage
from gputensor._core.layout cimport View, byte_range, copy_view, size_of
from gputensor._tensor cimport Tensor, backend_of, blank_tensor

cdef enum:
    LARGEST_ALIGNMENT = 16


def span(Tensor tensor not None):
    """The addresses that a tensor's elements start and stop at."""
    cdef char* start = tensor._view.data
    cdef char* stop = start
    if size_of(&tensor._view):
        byte_range(&tensor._view, &start, &stop)
    return <size_t>start, <size_t>stop


def storage_of(Tensor tensor not None):
    """The storage that a tensor views."""
    return tensor._storage


def storage_span(Storage storage not None):
    """The addresses that a storage starts and stops at."""
    return <size_t>storage.data, <size_t>storage.data + storage.nbytes


def version_of(Storage storage not None):
    """How many in-place writes a storage has had."""
    return storage.version


def note_write(Storage storage not None):
    """Count a write that did not pass the write gate."""
    storage.version += 1


def layout_key(Tensor tensor not None):
    """All that a program can tell about a tensor without reading it or its address."""
    cdef const View* view = &tensor._view
    return (
        backend_of(tensor),
        <int>view.dtype,
        (<const char*>view.shape)[:view.ndim * sizeof(view.shape[0])],
        (<const char*>view.strides)[:view.ndim * sizeof(view.strides[0])],
        (<const char*>view.invmapper)[:view.ndim],
        tensor._readonly,
        tensor._is_scalar,
    )


cdef Tensor _shifted(Tensor tensor, Storage storage, Py_ssize_t shift):
    cdef Tensor moved = blank_tensor()
    copy_view(&moved._view, &tensor._view)
    moved._view.data += shift
    moved._view.storage = <void*>storage
    moved._storage = storage
    moved._readonly = tensor._readonly
    moved._is_scalar = tensor._is_scalar
    return moved


def mirror(list tensors):
    """Uninitialised tensors in one new storage, which overlap each other as these do."""
    spans = [span(tensor) for tensor in tensors]
    cdef size_t start = min([ends[0] for ends in spans])
    cdef size_t stop = max([ends[1] for ends in spans])
    start -= start % LARGEST_ALIGNMENT
    cdef Storage storage = backend_of(tensors[0]).allocate(stop - start)
    return [_shifted(tensor, storage, storage.data - <char*>start) for tensor in tensors]


def relocate(Tensor view not None, Tensor old not None, Tensor new not None):
    """The view that is to `new` what `view` is to `old`, which has the same layout."""
    return _shifted(view, new._storage, new._view.data - old._view.data)


def copy_elements(Tensor target not None, Tensor source not None):
    """Copy between tensors of one layout, even a read-only or a broadcast one."""
    cdef View out
    cdef View values
    cdef int axis
    if size_of(&target._view) == 0:
        return
    copy_view(&out, &target._view)
    copy_view(&values, &source._view)
    for axis in range(out.ndim):
        if out.strides[axis] == 0:
            out.shape[axis] = values.shape[axis] = 1
    backend_of(target).copy(&out, &values)


def is_writable(Tensor tensor not None):
    """Whether the write gate would let a write to this tensor pass."""
    return not (tensor._readonly or tensor._is_scalar)
