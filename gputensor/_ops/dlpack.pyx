"""Zero-copy exchange with other libraries: DLPack 1.x, its predecessor, and bare addresses."""

from cpython.object cimport PyObject
from cpython.pycapsule cimport (
    PyCapsule_GetPointer,
    PyCapsule_IsValid,
    PyCapsule_SetName,
)
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from gputensor._core.backend cimport Backend
from gputensor._core.dtypes cimport (
    DT_BFLOAT16,
    DT_BOOL,
    DTYPE_COUNT,
    DType,
    is_complex,
    is_inexact,
    is_signed,
    itemsize,
    parse_dtype,
)
from gputensor._core.layout cimport (
    View,
    check_rank,
    checked_nbytes,
    order_by_strides,
    set_c_order,
    set_dense_strides,
    set_shape,
)
from gputensor._ops.copies cimport copy_as
from gputensor._ops.tape cimport emit
from gputensor._ops.transfer cimport adopt_memory, move
from gputensor._tensor cimport Tensor, backend_of, blank_tensor

from gputensor._devices import get_backend

cdef enum:
    DEVICE_CPU = 1
    DEVICE_CUDA = 2
    DEVICE_CUDA_HOST = 3
    DEVICE_CUDA_MANAGED = 13

    CODE_INT = 0
    CODE_UINT = 1
    CODE_FLOAT = 2
    CODE_BFLOAT = 4
    CODE_COMPLEX = 5
    CODE_BOOL = 6

    FLAG_READ_ONLY = 1
    FLAG_IS_COPIED = 2

    LEGACY_STREAM = 1


cdef struct DLTensor:
    void* data
    int32_t device_type
    int32_t device_id
    int32_t ndim
    uint8_t code
    uint8_t bits
    uint16_t lanes
    int64_t* shape
    int64_t* strides
    uint64_t byte_offset


cdef struct Unversioned:
    DLTensor tensor
    void* manager
    void (*deleter)(Unversioned*) noexcept nogil


cdef struct Versioned:
    uint32_t major
    uint32_t minor
    void* manager
    void (*deleter)(Versioned*) noexcept nogil
    uint64_t flags
    DLTensor tensor


cdef uint8_t _type_code(DType dtype) noexcept:
    if dtype == DT_BOOL:
        return CODE_BOOL
    if dtype == DT_BFLOAT16:
        return CODE_BFLOAT
    if is_inexact(dtype):
        return CODE_COMPLEX if is_complex(dtype) else CODE_FLOAT
    return CODE_INT if is_signed(dtype) else CODE_UINT


def dlpack_device(Backend backend not None):
    """A device as DLPack numbers it."""
    return <int>(DEVICE_CPU if backend.is_host else DEVICE_CUDA), backend.ordinal


cdef Backend _backend_of(str operation, int device_type, int device_id):
    if device_type == DEVICE_CPU or device_type == DEVICE_CUDA_HOST:
        return get_backend(operation, "cpu")
    if device_type == DEVICE_CUDA or device_type == DEVICE_CUDA_MANAGED:
        return get_backend(operation, f"cuda:{device_id}")
    raise BufferError(f"{operation}: DLPack device type {device_type} is neither a CPU nor CUDA")


cdef class _Loan:
    """Keeps an exported tensor alive, along with the structs that describe it."""

    cdef Tensor tensor
    cdef Versioned versioned
    cdef Unversioned unversioned


cdef void _end_loan(void* loan) noexcept nogil:
    # A consumer may outlive the interpreter.
    if _interpreter_is_running():
        with gil:
            Py_DECREF(<object>loan)


cdef extern from "Python.h":
    bint _interpreter_is_running "Py_IsInitialized"() nogil
    int _capsule_is_valid "PyCapsule_IsValid"(PyObject* capsule, const char* name)
    void* _capsule_pointer "PyCapsule_GetPointer"(PyObject* capsule, const char* name)
    object _new_capsule "PyCapsule_New"(
        void* pointer, const char* name, void (*destructor)(PyObject*) noexcept
    )


cdef void _delete_versioned(Versioned* managed) noexcept nogil:
    _end_loan(managed.manager)


cdef void _delete_unversioned(Unversioned* managed) noexcept nogil:
    _end_loan(managed.manager)


cdef void _end_loan_if_unused(PyObject* capsule) noexcept:
    if _capsule_is_valid(capsule, "dltensor_versioned"):
        _delete_versioned(<Versioned*>_capsule_pointer(capsule, "dltensor_versioned"))
    elif _capsule_is_valid(capsule, "dltensor"):
        _delete_unversioned(<Unversioned*>_capsule_pointer(capsule, "dltensor"))


cdef str _reason_to_copy(Tensor tensor, Backend backend, bint versioned):
    cdef int axis
    if backend is not backend_of(tensor):
        return f"is on {backend_of(tensor).name}, not {backend.name}"
    if tensor._is_scalar:
        return "is a scalar, which must not change"
    if tensor._readonly and not versioned:
        return "is read-only, which DLPack before 1.0 cannot say"
    for axis in range(tensor._view.ndim):
        if tensor._view.strides[axis] < 0:
            return "has a negative stride, which aborts some consumers"
    return None


def export(Tensor tensor not None, stream, max_version, dl_device, copy):
    """The capsule that `Tensor.__dlpack__` returns."""
    cdef bint versioned = max_version is not None and max_version[0] >= 1
    cdef Backend backend = backend_of(tensor)
    if dl_device is not None:
        backend = _backend_of("__dlpack__", dl_device[0], dl_device[1])
    reason = _reason_to_copy(tensor, backend, versioned)
    if reason is not None and copy is not None and not copy:
        raise BufferError(f"__dlpack__: the tensor {reason}, and copy=False forbids a copy")
    cdef bint copied = reason is not None or bool(copy)
    emit("to_host", tensor)
    if backend is not backend_of(tensor):
        tensor = move(tensor, backend)
    elif copied:
        tensor = copy_as(tensor, tensor._view.dtype, "K")
    backend.hand_over(stream)
    tensor._storage.shared = True

    cdef _Loan loan = _Loan()
    cdef DLTensor* described = &loan.versioned.tensor if versioned else &loan.unversioned.tensor
    loan.tensor = tensor
    described.data = tensor._view.data
    described.device_type, described.device_id = dlpack_device(backend)
    described.ndim = tensor._view.ndim
    described.code = _type_code(tensor._view.dtype)
    described.bits = 8 * itemsize(tensor._view.dtype)
    described.lanes = 1
    described.shape = tensor._view.shape
    described.strides = tensor._view.strides
    loan.versioned.major = 1
    loan.versioned.flags = FLAG_READ_ONLY * tensor._readonly | FLAG_IS_COPIED * copied
    loan.versioned.manager = loan.unversioned.manager = <void*>loan
    loan.versioned.deleter = _delete_versioned
    loan.unversioned.deleter = _delete_unversioned
    if versioned:
        capsule = _new_capsule(&loan.versioned, "dltensor_versioned", _end_loan_if_unused)
    else:
        capsule = _new_capsule(&loan.unversioned, "dltensor", _end_loan_if_unused)
    Py_INCREF(loan)
    return capsule


cdef class _Borrowed:
    """Another library's tensor, which it is told of when the last view of it is gone."""

    cdef Versioned* versioned
    cdef Unversioned* unversioned

    def __dealloc__(self):
        if self.versioned != NULL and self.versioned.deleter != NULL:
            self.versioned.deleter(self.versioned)
        if self.unversioned != NULL and self.unversioned.deleter != NULL:
            self.unversioned.deleter(self.unversioned)


cdef int _describe(View* view, const DLTensor* described) except -1:
    cdef int axis, dtype, size
    for dtype in range(<int>DTYPE_COUNT):
        size = itemsize(<DType>dtype)
        if (described.code, described.bits, described.lanes) == (
            _type_code(<DType>dtype), 8 * size, 1
        ):
            break
    else:
        raise BufferError(
            f"from_dlpack: there is no dtype with DLPack code {described.code}, "
            f"{described.bits} bits and {described.lanes} lanes"
        )
    check_rank("from_dlpack", described.ndim)
    view.dtype = <DType>dtype
    view.data = <char*>described.data + described.byte_offset
    view.ndim = described.ndim
    for axis in range(view.ndim):
        view.shape[axis] = described.shape[axis]
    checked_nbytes("from_dlpack", view)
    if described.strides == NULL:
        set_c_order(view)
        set_dense_strides(view)
        return 0
    for axis in range(view.ndim):
        # CuPy 14 divides negative byte strides as unsigned numbers. Wrapping undoes that.
        view.strides[axis] = <int64_t>(<uint64_t>described.strides[axis] * size) // size
    order_by_strides(view)
    return 0


cdef Tensor _consume(object capsule):
    cdef _Borrowed borrowed = _Borrowed()
    cdef Versioned* versioned
    cdef DLTensor* described
    cdef bint readonly = False
    if PyCapsule_IsValid(capsule, "dltensor_versioned"):
        versioned = <Versioned*>PyCapsule_GetPointer(capsule, "dltensor_versioned")
        if versioned.major != 1:
            raise BufferError(f"from_dlpack: DLPack {versioned.major}.x is not supported")
        PyCapsule_SetName(capsule, "used_dltensor_versioned")
        borrowed.versioned = versioned
        described = &versioned.tensor
        readonly = versioned.flags & FLAG_READ_ONLY
    elif PyCapsule_IsValid(capsule, "dltensor"):
        borrowed.unversioned = <Unversioned*>PyCapsule_GetPointer(capsule, "dltensor")
        PyCapsule_SetName(capsule, "used_dltensor")
        described = &borrowed.unversioned.tensor
    else:
        raise BufferError(f"from_dlpack: __dlpack__ returned {capsule!r}, not an unused capsule")

    cdef Backend backend = _backend_of("from_dlpack", described.device_type, described.device_id)
    cdef Tensor tensor = blank_tensor()
    _describe(&tensor._view, described)
    return _adopt("from_dlpack", tensor, backend, borrowed, readonly)


cdef Tensor _adopt(str operation, Tensor tensor, Backend backend, object owner, bint readonly):
    if not backend.is_host and <size_t>tensor._view.data % itemsize(tensor._view.dtype):
        raise BufferError(
            f"{operation}: GPU memory at {<size_t>tensor._view.data:#x} is not aligned for "
            f"{tensor.dtype}; copy it in its own library first"
        )
    adopt_memory(tensor, backend, owner, readonly)
    return tensor


def borrow(producer):
    """A tensor on the memory of an object that has `__dlpack__`."""
    if not hasattr(producer, "__dlpack__"):
        raise TypeError(f"from_dlpack: {type(producer).__name__} has no __dlpack__ method")
    on_gpu = producer.__dlpack_device__()[0] in (DEVICE_CUDA, DEVICE_CUDA_MANAGED)
    arguments = {"stream": LEGACY_STREAM} if on_gpu else {}
    try:
        capsule = producer.__dlpack__(max_version=(1, 0), **arguments)
    except TypeError:  # how the standard says that an older producer answers
        capsule = producer.__dlpack__(**arguments)
    return _consume(capsule)


def lend_address(Tensor tensor not None):
    """The address of a tensor's finished values, and whether they are read-only.

    Raises BufferError if only a copy could be lent, since nothing would own that.
    """
    reason = _reason_to_copy(tensor, backend_of(tensor), True)
    if reason is not None:
        raise BufferError(f"the tensor {reason}")
    emit("to_host", tensor)
    backend_of(tensor).synchronize()
    tensor._storage.shared = True
    return <size_t>tensor._view.data, tensor._readonly


def borrow_address(
    str operation, Backend backend not None, size_t address, dtype, shape, strides, owner, readonly
):
    """A tensor on memory that `owner` keeps alive. Strides are in bytes, or None for C order."""
    cdef Tensor tensor = blank_tensor()
    cdef View* view = &tensor._view
    view.data = <char*>address
    view.dtype = parse_dtype(operation, dtype)
    set_shape(operation, view, shape)
    checked_nbytes(operation, view)
    set_c_order(view)
    set_dense_strides(view)
    if strides is not None:
        size = <object>itemsize(view.dtype)
        if len(strides) != view.ndim or any([stride % size for stride in strides]):
            raise BufferError(
                f"{operation}: strides {strides} do not step through {dtype} of shape {shape}"
            )
        for axis, stride in enumerate(strides):
            view.strides[axis] = stride // size
        order_by_strides(view)
    return _adopt(operation, tensor, backend, owner, readonly)
