"""The Tensor class. Each method is a line or two into a front end."""

cimport cython
from cpython.object cimport Py_EQ, Py_NE, PyTypeObject
from cpython.type cimport PyType_Modified

from gputensor._core.dtypes cimport (
    DT_BOOL,
    is_complex,
    is_inexact,
    itemsize,
    numpy_dtype,
    parse_dtype,
)
from gputensor._core.layout cimport is_c_contiguous, shape_of, size_of
from gputensor._ops cimport copies, indexing, transfer, views
from gputensor._ops.elementwise cimport Operation, is_operand, operation

from gputensor import _dispatch, _pickling, _printing
from gputensor._core.dtypes import can_cast
from gputensor._ops import array_interface, dlpack
from gputensor._ops.tape import recording
from gputensor._ops.transfer import to_device

cdef dict _functions = _dispatch.BY_NAME
cdef object _BLANK = object()

cdef Operation ABSOLUTE = operation("absolute")
cdef Operation ADD = operation("add")
cdef Operation AND = operation("bitwise_and")
cdef Operation CONJUGATE = operation("conjugate")
cdef Operation DIVIDE = operation("divide")
cdef Operation FLOOR_DIVIDE = operation("floor_divide")
cdef Operation INVERT = operation("invert")
cdef Operation LEFT_SHIFT = operation("left_shift")
cdef Operation MULTIPLY = operation("multiply")
cdef Operation NEGATIVE = operation("negative")
cdef Operation OR = operation("bitwise_or")
cdef Operation POSITIVE = operation("positive")
cdef Operation POWER = operation("power")
cdef Operation REMAINDER = operation("remainder")
cdef Operation RIGHT_SHIFT = operation("right_shift")
cdef Operation SQRT = operation("sqrt")
cdef Operation SQUARE = operation("square")
cdef Operation SUBTRACT = operation("subtract")
cdef Operation XOR = operation("bitwise_xor")

# In the order of Python's Py_LT to Py_GE.
cdef tuple COMPARISONS = tuple([
    operation(name)
    for name in ("less", "less_equal", "equal", "not_equal", "greater", "greater_equal")
])


cdef Tensor blank_tensor():
    return Tensor.__new__(Tensor, _BLANK)


def add_method(str name, function):
    """Make a function from the layers above a method, with no wrapper to cost 0.2 us a call."""
    (<dict>(<PyTypeObject*>Tensor).tp_dict)[name] = function
    PyType_Modified(Tensor)


cdef inline object _binary(Operation function, object left, object right):
    if is_operand(left) and is_operand(right):
        return function.apply((left, right), None)
    return NotImplemented


cdef inline object _in_place(Operation function, Tensor target, object other):
    if is_operand(other):
        return function.apply((target, other), None if target._is_scalar else target)
    return NotImplemented


cdef object _power(Tensor base, object exponent, Tensor out):
    """NumPy's operator takes the same exact short cuts."""
    if type(exponent) in (int, float) and is_inexact(base._view.dtype):
        if exponent == 2:
            return SQUARE.apply((base,), out)
        if exponent == 0.5:
            return SQRT.apply((base,), out)
    return POWER.apply((base, exponent), out) if is_operand(exponent) else NotImplemented


cdef object _only_element(str caller, Tensor tensor):
    if tensor._view.ndim:
        raise TypeError(f"{caller}: a tensor of shape {tensor.shape} is not 0-d; use .item()")
    return transfer.to_number(tensor)


@cython.final
@cython.no_gc
@cython.freelist(64)
cdef class Tensor:
    """Tensor(data, dtype=None, device=None)

    An n-dimensional array on a device, with NumPy's attributes, operators and methods.

    The constructor copies `data`, as `array` does. A tensor's shape, strides and dtype never
    change; views share its storage.
    """

    def __cinit__(self, data, dtype=None, device=None):
        cdef Tensor copy
        if data is not _BLANK:
            copy = _functions["array"](data, dtype, device=device)
            self._view = copy._view
            self._storage = copy._storage

    @property
    def shape(self):
        """The extent of each axis."""
        return shape_of(&self._view)

    @property
    def strides(self):
        """The step along each axis, in bytes. It may be negative or zero."""
        cdef int size = itemsize(self._view.dtype)
        return tuple([self._view.strides[axis] * size for axis in range(self._view.ndim)])

    @property
    def invmapper(self):
        """The logical axis at each position in storage, slowest first."""
        return tuple([self._view.invmapper[position] for position in range(self._view.ndim)])

    @property
    def mapper(self):
        """The position in storage of each logical axis, which is the inverse of `invmapper`."""
        invmapper = self.invmapper
        return tuple([invmapper.index(axis) for axis in range(self._view.ndim)])

    @property
    def is_contiguous(self):
        """Whether the elements lie in C order, without gaps."""
        return is_c_contiguous(&self._view)

    @property
    def ndim(self):
        """The number of axes."""
        return self._view.ndim

    @property
    def size(self):
        """The number of elements."""
        return size_of(&self._view)

    @property
    def dtype(self):
        """The element type, as a NumPy dtype."""
        return numpy_dtype(self._view.dtype)

    @property
    def itemsize(self):
        """The bytes in one element."""
        return itemsize(self._view.dtype)

    @property
    def nbytes(self):
        """The bytes in all the elements."""
        return size_of(&self._view) * itemsize(self._view.dtype)

    @property
    def device(self):
        """The name of the device, ``"cpu"`` or ``"cuda:N"``."""
        return backend_of(self).name

    @property
    def T(self):
        """A view with the axes reversed."""
        return views.permute(self, None)

    @property
    def mT(self):
        """A view with the last two axes swapped."""
        return _functions["matrix_transpose"](self)

    @property
    def H(self):
        """The adjoint of a matrix or a stack of them. It is a view if real, else a copy."""
        return self.mT.conj()

    @property
    def real(self):
        """A view of the real part."""
        return views.part(self, False)

    @real.setter
    def real(self, value):
        copies.assign("real", views.part(self, False), value)

    @property
    def imag(self):
        """A view of the imaginary part; read-only zeros for a real tensor."""
        return views.part(self, True)

    @imag.setter
    def imag(self, value):
        if not is_complex(self._view.dtype):
            raise TypeError(f"imag: a {self.dtype} tensor has no imaginary part to set")
        copies.assign("imag", views.part(self, True), value)

    def permute(self, *axes):
        """Return a view whose axis ``k`` is this tensor's axis ``axes[k]``.

        The axes may be one sequence or separate arguments. With none, they are reversed.
        """
        return views.permute(self, axes[0] if len(axes) == 1 else axes or None)

    def transpose(self, *axes):
        """NumPy's name for `permute`."""
        return views.permute(self, axes[0] if len(axes) == 1 else axes or None)

    def reshape(self, *shape, order="C", copy=None):
        """Return the elements in a new shape: a view if the strides allow it, else a copy."""
        return views.reshape(self, shape[0] if len(shape) == 1 else shape, order, copy)

    def ravel(self, order="C"):
        """Return the elements along one contiguous axis: a view if they already are."""
        return views.reshape(self, -1, order, None).contiguous()

    def flatten(self, order="C"):
        """Return a copy of the elements along one axis."""
        return views.reshape(self, -1, order, True)

    def diagonal(self, offset=0, axis1=0, axis2=1):
        """Return a read-only view of a diagonal, as the last axis."""
        return views.diagonal(self, offset, axis1, axis2)

    def contiguous(self):
        """Return this tensor if it is in C order, else a copy that is."""
        return self if is_c_contiguous(&self._view) else self.copy()

    def copy(self, str order="C"):
        """Return a copy, in C order by default; ``"K"`` keeps the memory order."""
        return copies.copy_as(self, self._view.dtype, order)

    def astype(self, dtype, str order="K", casting="unsafe", *, bint copy=True):
        """Return a copy with another dtype, or with ``copy=False`` this tensor if it fits."""
        code = parse_dtype("astype", dtype)
        if casting != "unsafe" and not can_cast(self.dtype, dtype, casting):
            raise TypeError(f"astype: {casting!r} forbids {self.dtype} to {numpy_dtype(code)}")
        if not copy and code == self._view.dtype and copies.has_order(self, order):
            return self
        cdef Tensor result = copies.copy_as(self, code, order)
        result._is_scalar = self._is_scalar
        return result

    def conj(self):
        """Return the complex conjugate: a copy if complex, else this tensor."""
        return CONJUGATE.apply((self,), None) if is_complex(self._view.dtype) else self

    def conjugate(self):
        """Another name for `conj`."""
        return self.conj()

    def fill(self, value):
        """Set every element to `value`, in place."""
        copies.assign("fill", self, value)

    def sort(self, *args, **kwargs):
        """Sort in place; see `gputensor.sort`."""
        copies.assign("sort", self, _functions["sort"](self, *args, **kwargs))

    def to(self, device):
        """Return this tensor if it is on `device`, else a copy there, which synchronises."""
        cdef Tensor result = to_device("to", self, device)
        result._is_scalar = self._is_scalar
        return result

    def to_device(self, device, /, *, stream=None):
        """The Array API standard's name for `to`."""
        if stream is not None:
            raise ValueError(f"to_device: stream must be None, not {stream!r}")
        return self.to(device)

    def numpy(self):
        """Return a copy as a NumPy array. Synchronises."""
        return transfer.to_host(self)

    def item(self):
        """Return the only element as a Python number. Synchronises."""
        return transfer.to_number(self)

    def tolist(self):
        """Return the elements as nested lists of Python numbers. Synchronises."""
        return transfer.to_host(self).tolist()

    def __getitem__(self, key):
        return indexing.get_item(self, key)

    def __setitem__(self, key, value):
        indexing.set_item(self, key, value)

    def __len__(self):
        if self._view.ndim == 0:
            raise TypeError("len: a 0-d tensor has no length")
        return self._view.shape[0]

    def __iter__(self):
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value):
        return bool(_functions["any"](self == value))

    def __bool__(self):
        if size_of(&self._view) != 1:
            raise ValueError(
                f"bool: the truth of a tensor of shape {self.shape} is ambiguous; "
                "use .any() or .all()"
            )
        with recording(None):  # a test has no gradient to lose
            return bool(transfer.to_number(self))

    def __int__(self):
        return int(_only_element("int", self))

    def __float__(self):
        return float(_only_element("float", self))

    def __complex__(self):
        return complex(_only_element("complex", self))

    def __index__(self):
        if is_inexact(self._view.dtype) or self._view.dtype == DT_BOOL:
            raise TypeError(f"index: a {self.dtype} tensor is not an integer")
        return _only_element("index", self)

    def __round__(self, ndigits=None):
        return round(_only_element("round", self), ndigits)

    def __repr__(self):
        return _printing.represent(self)

    def __str__(self):
        return _printing.elements(self)

    def __format__(self, spec):
        with recording(None):
            return format(_only_element("format", self), spec) if spec else str(self)

    def __reduce__(self):
        return _pickling.reduce(self, self._is_scalar)

    def __copy__(self):
        return self.astype(self.dtype)

    def __deepcopy__(self, memo):
        return self.astype(self.dtype)

    def __array__(self, dtype=None, copy=None):
        if copy is not None and not copy:
            raise ValueError("asarray: NumPy gets a copy of a tensor; share with from_dlpack")
        array = transfer.to_host(self)
        return array if dtype is None else array.astype(dtype, copy=False)

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        return _dispatch.call_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(self, func, types, args, kwargs):
        return _dispatch.call_function(self, func, types, args, kwargs)

    def __array_namespace__(self, *, api_version=None):
        import gputensor

        gputensor.inspection.check_version(api_version)
        return gputensor

    @property
    def __cuda_array_interface__(self):
        return array_interface.describe(self)

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        return dlpack.export(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self):
        return dlpack.dlpack_device(backend_of(self))

    def __richcmp__(self, other, int which):
        if other is None and which in (Py_EQ, Py_NE):
            return _functions["full_like"](self, which == Py_NE, bool)
        return _binary(COMPARISONS[which], self, other)

    def __neg__(self):
        return NEGATIVE.apply((self,), None)

    def __pos__(self):
        return POSITIVE.apply((self,), None)

    def __abs__(self):
        return ABSOLUTE.apply((self,), None)

    def __invert__(self):
        return INVERT.apply((self,), None)

    def __matmul__(self, other):
        return _functions["matmul"](self, other) if is_operand(other) else NotImplemented

    def __rmatmul__(self, other):
        return _functions["matmul"](other, self) if is_operand(other) else NotImplemented

    def __imatmul__(self, other):
        return _functions["matmul"](self, other, self) if is_operand(other) else NotImplemented

    def __pow__(self, other):
        return _power(self, other, None)

    def __rpow__(self, other):
        return _binary(POWER, other, self)

    def __ipow__(self, other):
        return _power(self, other, None if self._is_scalar else self)

    def __add__(self, other):
        return _binary(ADD, self, other)

    def __radd__(self, other):
        return _binary(ADD, other, self)

    def __iadd__(self, other):
        return _in_place(ADD, self, other)

    def __sub__(self, other):
        return _binary(SUBTRACT, self, other)

    def __rsub__(self, other):
        return _binary(SUBTRACT, other, self)

    def __isub__(self, other):
        return _in_place(SUBTRACT, self, other)

    def __mul__(self, other):
        return _binary(MULTIPLY, self, other)

    def __rmul__(self, other):
        return _binary(MULTIPLY, other, self)

    def __imul__(self, other):
        return _in_place(MULTIPLY, self, other)

    def __truediv__(self, other):
        return _binary(DIVIDE, self, other)

    def __rtruediv__(self, other):
        return _binary(DIVIDE, other, self)

    def __itruediv__(self, other):
        return _in_place(DIVIDE, self, other)

    def __floordiv__(self, other):
        return _binary(FLOOR_DIVIDE, self, other)

    def __rfloordiv__(self, other):
        return _binary(FLOOR_DIVIDE, other, self)

    def __ifloordiv__(self, other):
        return _in_place(FLOOR_DIVIDE, self, other)

    def __mod__(self, other):
        return _binary(REMAINDER, self, other)

    def __rmod__(self, other):
        return _binary(REMAINDER, other, self)

    def __imod__(self, other):
        return _in_place(REMAINDER, self, other)

    def __divmod__(self, other):
        return _functions["divmod"](self, other) if is_operand(other) else NotImplemented

    def __rdivmod__(self, other):
        return _functions["divmod"](other, self) if is_operand(other) else NotImplemented

    def __and__(self, other):
        return _binary(AND, self, other)

    def __rand__(self, other):
        return _binary(AND, other, self)

    def __iand__(self, other):
        return _in_place(AND, self, other)

    def __or__(self, other):
        return _binary(OR, self, other)

    def __ror__(self, other):
        return _binary(OR, other, self)

    def __ior__(self, other):
        return _in_place(OR, self, other)

    def __xor__(self, other):
        return _binary(XOR, self, other)

    def __rxor__(self, other):
        return _binary(XOR, other, self)

    def __ixor__(self, other):
        return _in_place(XOR, self, other)

    def __lshift__(self, other):
        return _binary(LEFT_SHIFT, self, other)

    def __rlshift__(self, other):
        return _binary(LEFT_SHIFT, other, self)

    def __ilshift__(self, other):
        return _in_place(LEFT_SHIFT, self, other)

    def __rshift__(self, other):
        return _binary(RIGHT_SHIFT, self, other)

    def __rrshift__(self, other):
        return _binary(RIGHT_SHIFT, other, self)

    def __irshift__(self, other):
        return _in_place(RIGHT_SHIFT, self, other)
