"""Moving values between Python, NumPy and the devices."""

cimport numpy as cnp
from libc.stdint cimport int64_t

from gputensor._core.backend cimport new_storage
from gputensor._core.dtypes cimport DT_FLOAT64, itemsize, numpy_dtype, parse_dtype
from gputensor._core.layout cimport (
    MAX_RANK,
    byte_range,
    checked_nbytes,
    copy_view,
    order_by_strides,
    same_elements,
    set_dense_strides,
    shape_of,
    size_of,
)
from gputensor._cpu.arrays cimport as_array
from gputensor._ops.tape cimport emit
from gputensor._tensor cimport allocate, backend_of, blank_tensor

import numpy as np

from gputensor import _dispatch
from gputensor._devices import get_backend
from gputensor._ops.tape import recording

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    int PyArray_Pack(cnp.dtype dtype, void* item, object value) except -1


cdef Backend _host = get_backend("import", "cpu")


cdef Backend common_backend(str operation, tuple operands):
    cdef Backend backend = None
    for operand in operands:
        if type(operand) is Tensor:
            if backend is None:
                backend = backend_of(<Tensor>operand)
            else:
                _check_device(operation, <Tensor>operand, backend)
    return get_backend(operation, None) if backend is None else backend


cdef inline int _check_device(str operation, Tensor tensor, Backend backend) except -1:
    if backend_of(tensor) is not backend:
        raise ValueError(
            f"{operation}: the tensors are on different devices, {backend.name!r} and "
            f"{backend_of(tensor).name!r}; move one with .to(device)"
        )
    return 0


cdef Tensor as_tensor(str operation, object operand, Backend backend=None):
    if type(operand) is Tensor:
        if backend is not None:
            _check_device(operation, <Tensor>operand, backend)
        return <Tensor>operand
    cdef Tensor inside = _first_tensor(operand, MAX_RANK)
    if backend is None:
        backend = get_backend(operation, None) if inside is None else backend_of(inside)
    if inside is not None:
        rows = [to_device(operation, item, backend.name) for item in operand]
        return _dispatch.BY_NAME["stack"](rows)
    return from_host(operation, np.asarray(operand), backend)


cdef Tensor _first_tensor(object data, int depth):
    cdef Tensor found
    if depth and (type(data) is list or type(data) is tuple):
        for item in data:
            found = <Tensor>item if type(item) is Tensor else _first_tensor(item, depth - 1)
            if found is not None:
                return found
    return None


def first_tensor(data):
    """The first tensor in nested lists and tuples, or None."""
    return _first_tensor(data, MAX_RANK)


cdef bint _describe(str operation, View* view, cnp.ndarray array) except -1:
    """Point a view at an array's memory, and say whether it describes the array truly."""
    cdef bint exact = cnp.PyArray_ISNOTSWAPPED(array)
    cdef int64_t stride
    cdef int axis
    view.dtype = parse_dtype(operation, array.dtype)
    view.data = cnp.PyArray_BYTES(array)
    view.ndim = cnp.PyArray_NDIM(array)
    for axis in range(view.ndim):
        view.shape[axis] = cnp.PyArray_DIM(array, axis)
        stride = cnp.PyArray_STRIDE(array, axis)
        view.strides[axis] = stride // itemsize(view.dtype)
        exact = exact and stride % itemsize(view.dtype) == 0
    order_by_strides(view)
    return exact


cdef Tensor from_host(str operation, object array, Backend backend):
    """Copy a NumPy array to a device, keeping its memory order."""
    cdef Tensor tensor = blank_tensor()
    cdef View source
    cdef View dense
    cdef bint exact = _describe(operation, &source, array)
    copy_view(&tensor._view, &source)
    allocate(operation, backend, tensor)
    if size_of(&source) == 0:
        return tensor
    if backend.is_host:
        cnp.PyArray_CopyInto(as_array(&tensor._view), array)
        return tensor
    copy_view(&dense, &tensor._view)
    dense.data = source.data
    if not (exact and same_elements(&source, &dense)):
        staging = _host.allocate_view(operation, &dense)  # no-cython-lint
        cnp.PyArray_CopyInto(as_array(&dense), array)
    backend.upload(tensor._view.data, dense.data, checked_nbytes(operation, &dense))
    return tensor


def share_array(str operation, cnp.ndarray array not None):
    """A cpu tensor on the memory of a NumPy array."""
    cdef Tensor tensor = blank_tensor()
    if not _describe(operation, &tensor._view, array):
        raise ValueError(
            f"{operation}: an array of dtype {array.dtype.str} and strides "
            f"{(<object>array).strides} cannot be shared, and copy=False forbids a copy"
        )
    adopt_memory(tensor, _host, array, not cnp.PyArray_ISWRITEABLE(array))
    return tensor


cdef int adopt_memory(Tensor tensor, Backend backend, object owner, bint readonly) except -1:
    """Finish a blank tensor whose view is of another library's memory."""
    cdef int axis
    cdef char* start = tensor._view.data
    cdef char* stop = start
    if size_of(&tensor._view):
        byte_range(&tensor._view, &start, &stop)
    tensor._storage = new_storage(backend, start, stop - start, owner)
    tensor._storage.shared = True
    tensor._view.storage = <void*>tensor._storage
    for axis in range(tensor._view.ndim):
        readonly |= tensor._view.shape[axis] > 1 and tensor._view.strides[axis] == 0
    tensor._readonly = readonly and size_of(&tensor._view) > 0
    return 0


cdef object to_host(Tensor tensor):
    """Copy a tensor to a new NumPy array with the same memory order."""
    cdef const View* view = &tensor._view
    cdef Backend backend = backend_of(tensor)
    cdef View dense
    cdef int axis
    cdef list mapper = [0] * view.ndim
    for axis in range(view.ndim):
        mapper[view.invmapper[axis]] = axis
    emit("to_host", tensor)
    stored_shape = [view.shape[view.invmapper[axis]] for axis in range(view.ndim)]
    cdef cnp.ndarray array = np.empty(stored_shape, numpy_dtype(view.dtype))
    if mapper != sorted(mapper):
        array = array.transpose(mapper)
    if size_of(view) == 0:
        backend.synchronize()
    elif backend.is_host:
        cnp.PyArray_CopyInto(array, as_array(view))
    else:
        copy_view(&dense, view)
        set_dense_strides(&dense)
        if not same_elements(view, &dense):
            staging = backend.allocate_view("numpy", &dense)  # no-cython-lint
            backend.copy(&dense, view)
        backend.download(cnp.PyArray_BYTES(array), dense.data, cnp.PyArray_NBYTES(array))
    return array


cdef object to_number(Tensor tensor):
    """The one element of a tensor, as a Python number."""
    cdef double buffer[2]
    cdef View element
    if size_of(&tensor._view) != 1:
        raise ValueError(
            f"item: a tensor of shape {shape_of(&tensor._view)} is not a single number"
        )
    emit("to_host", tensor)
    element.dtype = tensor._view.dtype
    backend_of(tensor).download(<char*>buffer, tensor._view.data, itemsize(element.dtype))
    if element.dtype == DT_FLOAT64:
        return buffer[0]
    element.data = <char*>buffer
    element.ndim = 0
    return as_array(&element).item()


cdef Tensor move(Tensor tensor, Backend backend):
    """A copy on another device, made through the host."""
    cdef Tensor moved = blank_tensor()
    if backend_of(tensor).is_host:
        return emit("to", from_host("to", as_array(&tensor._view), backend), tensor)
    with recording(None):
        array = to_host(tensor)
    if not backend.is_host:
        return emit("to", from_host("to", array, backend), tensor)
    _describe("to", &moved._view, array)
    adopt_memory(moved, backend, array, False)
    return emit("to", moved, tensor)


cdef int set_constant(View* view, void* buffer, object number, DType dtype) except -1:
    """Make a 0-d view of a number, converted as NumPy would into a 16-byte host buffer."""
    view.data = <char*>buffer
    view.storage = NULL
    view.dtype = dtype
    view.ndim = 0
    if dtype == DT_FLOAT64 and type(number) is float:
        (<double*>buffer)[0] = number
        return 0
    return PyArray_Pack(numpy_dtype(dtype), buffer, number)


def to_device(str operation, data, device):
    """A tensor on `device`: `data` itself if it is one there, else a copy of it."""
    cdef Backend backend = get_backend(operation, device)
    if type(data) is Tensor and backend_of(<Tensor>data) is not backend:
        return move(data, backend)
    return as_tensor(operation, data, backend)


def operand(str operation, data):
    """A tensor as it is, or host data copied to the default device."""
    return as_tensor(operation, data)


def operands(str operation, data):
    """Tensors on one device, from a mix of tensors and host data."""
    cdef tuple items = tuple(data)
    cdef Backend backend = common_backend(operation, items)
    return [as_tensor(operation, item, backend) for item in items]
