"""The front end of every elementwise operation."""

cimport cython

from gputensor._core.backend cimport MAX_INPUTS, Backend
from gputensor._core.dtypes cimport (
    DT_BOOL,
    DT_COMPLEX64,
    DT_COMPLEX128,
    DT_FLOAT32,
    DT_FLOAT64,
    DT_UINT64,
    OPERAND_TYPE_COUNT,
    WEAK_COMPLEX,
    WEAK_FLOAT,
    WEAK_INT,
    DType,
    dtype_name,
    is_complex,
    is_half,
    is_inexact,
    is_signed,
    numpy_dtype,
    parse_dtype,
    promote,
    real_dtype,
    resolve_with_numpy,
)
from gputensor._core.layout cimport (
    View,
    broadcast_shapes,
    broadcast_view,
    copy_view,
    order_like,
    ranges_overlap,
    same_shape,
    shape_of,
    size_of,
)
from gputensor._ops.copies cimport assign, cast, check_out, mark_written, unaliased
from gputensor._ops.tape cimport emit, recorder_count
from gputensor._ops.transfer cimport as_tensor, common_backend, set_constant
from gputensor._tensor cimport allocate, blank_tensor, scalar_if_0d

import inspect
import math
from contextlib import suppress

import numpy as np

from gputensor._core.dtypes import can_cast

cdef type _NumpyScalar = np.generic
cdef tuple _OPERAND_TYPES = (float, int, complex, np.generic, np.ndarray, list, tuple, range)
cdef frozenset _COMPARISONS = frozenset(
    ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
)
cdef dict _operations = {}

cdef enum:
    MAX_SETTINGS = 3

# How many inputs and settings the operations have that are not ufuncs. Three take whole last axes:
# `cross` vectors of one dtype, and `tril` and `triu` contiguous matrices.
cdef dict _ARITIES = {
    "angle": (1, 0),
    "clip": (3, 0),
    "close": (2, 3),
    "cross": (2, 0),
    "nan_to_num": (1, 3),
    "tolerance": (3, 0),
    "tril": (1, 1),
    "triu": (1, 1),
    "where": (3, 0),
    "within": (3, 0),
}


@cython.final
cdef class _Loop:
    """The dtypes of an operation on operands of given types."""

    cdef str primitive
    cdef DType inputs
    cdef DType result
    cdef bint mixes_signs  # a comparison of uint64 with a signed dtype, which none holds both of
    cdef bint is_logical  # a number is then only true or false, whatever dtype would hold it


@cython.final
cdef class Operation:
    """An elementwise function, called as ``f(*inputs, out=None, dtype=None)``.

    Like NumPy's ufunc of the same name, it broadcasts its inputs, promotes their dtypes and keeps
    their memory order. It never synchronises.
    """

    def __call__(self, *arguments, out=None, dtype=None):
        cdef int expected = self.nin + self.settings
        if len(arguments) == expected + 1 and out is None:
            arguments, out = arguments[:-1], arguments[-1]
        if len(arguments) != expected:
            raise TypeError(f"{self.name}: expected {expected} inputs, got {len(arguments)}")
        if type(out) is tuple and len(out) == 1:
            out = out[0]
        if dtype is not None:
            arguments = _inputs_for_result(self, arguments, parse_dtype(self.name, dtype))
        return self.apply(arguments, out)

    def __repr__(self):
        return f"<gputensor.{self.name}>"

    def __reduce__(self):
        return self.name

    @cython.boundscheck(False)
    @cython.wraparound(False)
    cdef Tensor apply(self, tuple operands, object out, Tensor remainders=None):
        cdef Backend backend = common_backend(self.name, operands)
        cdef View constants[MAX_INPUTS + MAX_SETTINGS]
        cdef double buffers[MAX_INPUTS + MAX_SETTINGS][2]
        cdef View stretched[MAX_INPUTS]
        cdef const View* views[MAX_INPUTS + MAX_SETTINGS]
        cdef int types[MAX_INPUTS]
        cdef int count = self.nin
        cdef int k
        operands = _classify(self, operands, backend, types)
        cdef _Loop loop = _find_loop(self, types)
        if loop.mixes_signs:
            return _compare_mixed_signs(self, operands, backend, out)

        cdef Tensor result = blank_tensor()
        cdef bint direct = False, may_fail = False
        if out is not None:
            check_out(self.name, out, backend, loop.result)
            may_fail = (
                is_signed(loop.inputs) and self.name == "power" and type(operands[1]) is Tensor
            )
            direct = not may_fail and _stores_directly(loop.result, (<Tensor>out)._view.dtype)
            if recorder_count and self.name not in ("add", "subtract"):
                operands = _spared(operands, out)
        if direct:
            operands = tuple([
                unaliased(item, &(<Tensor>out)._view) if type(item) is Tensor else item
                for item in operands
            ])

        for k in range(count):
            item = operands[k]
            if type(item) is Tensor:
                views[k] = &(<Tensor>item)._view
                continue
            views[k] = &constants[k]
            if loop.is_logical:
                item = True if item else False
            try:
                set_constant(&constants[k], buffers[k], item, loop.inputs)
            except OverflowError as error:
                if self.name not in _COMPARISONS or is_inexact(loop.inputs):
                    raise OverflowError(f"{self.name}: {error}") from None
                # An integer outside the dtype's range compares as an infinity does.
                beyond = math.inf if item > 0 else -math.inf
                return self.apply((*operands[:k], beyond, *operands[k + 1:]), out)
            if k == 1 and is_signed(loop.inputs) and self.name == "power" and item < 0:
                raise ValueError(f"power: integers cannot be raised to the negative power {item}")

        _set_result_shape(self.name, &result._view, views, count, out)
        for k in range(count):
            if not same_shape(views[k], &result._view):
                broadcast_view(&stretched[k], views[k], &result._view)
                views[k] = &stretched[k]
        if direct:
            result = out
        else:
            result._view.dtype = loop.result
            order_like(&result._view, views, count)
            allocate(self.name, backend, result)
        for k in range(count, count + self.settings):
            set_constant(&constants[k], buffers[k], operands[k], DT_FLOAT64)
            views[k] = &constants[k]
        count += self.settings
        if remainders is not None:  # a backend takes the second result after the inputs
            copy_view(&remainders._view, &result._view)
            allocate(self.name, backend, remainders)
            views[count] = &remainders._view
            count += 1
        if size_of(&result._view):
            backend.map(loop.primitive, loop.inputs, &result._view, views, count)

        if remainders is not None:
            emit("map", scalar_if_0d(remainders), "remainder", operands)
            return emit("map", scalar_if_0d(result), "floor_divide", operands)
        if direct:
            mark_written(self.name, result, operands)
            return result
        emit("map", scalar_if_0d(result), self.name, operands)
        if out is None:
            return result
        if may_fail:  # the error comes later, and must find the target as it was
            choices = out, cast(result, (<Tensor>out)._view.dtype)
            result = operation("where").apply(((operands[1] < 0).any(), *choices), None)
        assign(self.name, out, result)
        return out


cdef tuple _spared(tuple operands, Tensor out):
    """Copy the operands that are about to be overwritten, since a gradient may need them."""
    return tuple([
        item.copy("K")
        if type(item) is Tensor and ranges_overlap(&(<Tensor>item)._view, &out._view)
        else item
        for item in operands
    ])


@cython.boundscheck(False)
@cython.wraparound(False)
cdef tuple _classify(Operation operation, tuple operands, Backend backend, int* types):
    """Find each operand's type. Numbers stay on the host; other host data becomes tensors."""
    cdef int k
    for k in range(operation.nin):
        item = operands[k]
        if type(item) is Tensor:
            types[k] = (<Tensor>item)._view.dtype
        elif type(item) is float:
            types[k] = WEAK_FLOAT
        elif type(item) is int:
            types[k] = WEAK_INT
        elif type(item) is complex:
            types[k] = WEAK_COMPLEX
        elif type(item) is bool:
            types[k] = DT_BOOL
        elif isinstance(item, _NumpyScalar):
            types[k] = parse_dtype(operation.name, item.dtype)
        else:
            item = as_tensor(operation.name, item, backend)
            operands = (*operands[:k], item, *operands[k + 1:])
            types[k] = (<Tensor>item)._view.dtype
    return operands


cdef inline _Loop _find_loop(Operation operation, const int* types):
    cdef int key = 0
    cdef int k
    for k in range(operation.nin):
        key = key * OPERAND_TYPE_COUNT + types[k]
    loop = operation.loops.get(key)
    if loop is None:
        loop = _resolve(operation, tuple([types[k] for k in range(operation.nin)]))
        operation.loops[key] = loop
    return <_Loop>loop


cdef _Loop _resolve(Operation operation, tuple types):
    cdef _Loop loop = _Loop()
    # Dtypes come before the weak types, which must not be promoted with each other first.
    promoted = sorted(types[1:] if operation.name == "where" else types)
    loop.inputs = promote(promoted[0], promoted[0] if promoted[0] < WEAK_INT else promoted[-1])
    for code in promoted[1:]:
        loop.inputs = promote(loop.inputs, code)
    loop.result = DT_BOOL if operation.name in ("close", "within") else loop.inputs
    if operation.name == "angle":
        loop.result = real_dtype(loop.inputs)
    loop.primitive = operation.name
    if operation.ufunc is None:
        return loop
    outputs = (None,) * operation.ufunc.nout
    try:
        resolved = resolve_with_numpy(
            lambda dtypes: operation.ufunc.resolve_dtypes(dtypes + outputs), types
        )
    except TypeError:
        names = [
            dtype_name(code) if code < WEAK_INT else ("int", "float", "complex")[code - WEAK_INT]
            for code in types
        ]
        raise TypeError(f"{operation.name}: not defined for {' and '.join(names)}") from None
    loop.result = resolved[-1]
    # NumPy's loops for predicates take operands as they come, or narrowed to bool.
    if loop.result != DT_BOOL:
        loop.inputs = resolved[0]
    # Backends compute halves in float32, where the next number is another one.
    if operation.name == "nextafter" and is_half(loop.inputs):
        loop.primitive = f"nextafter_{dtype_name(loop.inputs)}"
    loop.is_logical = operation.name.startswith("logical_")
    loop.mixes_signs = (
        operation.name in _COMPARISONS
        and promoted[-1] == <int>DT_UINT64
        and is_signed(promoted[0])
    )
    return loop


cdef inline bint _stores_directly(DType result, DType target) noexcept:
    """Whether a backend may write the target with no temporary: it only has to round."""
    return result == target or (
        result >= DT_FLOAT32
        and is_inexact(target)
        and target < result
        and is_complex(target) == is_complex(result)
    )


cdef inline int _set_result_shape(
    str operation, View* result, const View** views, int count, object out
) except -1:
    if out is None:
        return broadcast_shapes(operation, result, views, count)
    views[count] = &(<Tensor>out)._view
    broadcast_shapes(operation, result, views, count + 1)
    if not same_shape(result, views[count]):
        raise ValueError(
            f"{operation}: the target has shape {shape_of(views[count])}, but the result has "
            f"{shape_of(result)}"
        )
    return 0


cdef Tensor _compare_mixed_signs(Operation comparison, tuple operands, Backend backend, object out):
    cdef Tensor left = as_tensor(comparison.name, operands[0], backend)
    cdef Tensor right = as_tensor(comparison.name, operands[1], backend)
    cdef bint left_signed = is_signed(left._view.dtype)
    negative = operation("less").apply((left if left_signed else right, 0), None)
    if_negative = comparison.ufunc(0, 1) if left_signed else comparison.ufunc(1, 0)
    otherwise = comparison.apply((cast(left, DT_UINT64), cast(right, DT_UINT64)), None)
    return operation("where").apply((negative, if_negative, otherwise), out)


cdef tuple _inputs_for_result(Operation operation, tuple operands, DType dtype):
    """The operands, cast as they must be for the result to have `dtype`."""
    cdef Backend backend = common_backend(operation.name, operands)
    cdef int types[MAX_INPUTS]
    operands = _classify(operation, operands, backend, types)
    # Without a loop, as for the difference of two bools, the operands may have one once cast.
    with suppress(TypeError):
        if _find_loop(operation, types).result == dtype:
            return operands
    wanted = numpy_dtype(dtype)
    if operation.name == "absolute" and dtype in (DT_FLOAT32, DT_FLOAT64):
        if types[0] in (DT_COMPLEX64, DT_COMPLEX128):
            item = as_tensor("absolute", operands[0], backend)
            return (cast(item, promote(dtype, DT_COMPLEX64)),)
    inputs = []
    for item in operands:
        held = np.result_type(item, wanted) if type(item) in (int, float, complex) else None
        item = as_tensor(operation.name, item if held is None else held.type(item), backend)
        if not can_cast(item.dtype, wanted, "same_kind"):
            raise TypeError(f"{operation.name}: a {item.dtype} input cannot be cast to {wanted}")
        inputs.append(cast(item, dtype))
    operands = _classify(operation, tuple(inputs), backend, types)
    if _find_loop(operation, types).result != dtype:
        raise TypeError(f"{operation.name}: cannot give a result of dtype {wanted}")
    return operands


cdef bint is_operand(object value) except -1:
    """Whether an operator should handle `value`, rather than leave it to its own class."""
    return type(value) is Tensor or isinstance(value, _OPERAND_TYPES)


cpdef Operation operation(str name, str doc=None):
    """The one Operation for NumPy's ufunc `name`, or for one of the library's own."""
    cdef Operation found = _operations.get(name)
    if found is None:
        found = _operations[name] = Operation()
        found.name = found.__name__ = name
        found.__module__ = "gputensor"
        found.loops = {}
        found.ufunc = None if name in _ARITIES else getattr(np, name)
        found.nin, found.settings = _ARITIES.get(name) or (found.ufunc.nin, 0)
    if doc is not None:
        found.__doc__ = doc
        found.__signature__ = inspect.signature(_SIGNATURES[found.nin - 1])
    return found


def divide_with_remainder(x1, x2):
    """Both results of a floor division."""
    cdef Tensor remainders = blank_tensor()
    return operation("divmod").apply((x1, x2), None, remainders), remainders


cdef tuple _SIGNATURES = (
    lambda x, /, out=None, *, dtype=None: None,
    lambda x1, x2, /, out=None, *, dtype=None: None,
)
