"""Draws of random numbers. A key and a count of the draws so far are the whole state."""

cimport cython
from libc.float cimport DBL_MAX, FLT_MAX
from libc.stdint cimport UINT64_MAX, uint64_t
from libc.string cimport memcpy

from gputensor._core.backend cimport Backend
from gputensor._core.dtypes cimport (
    DT_BOOL,
    DT_FLOAT32,
    DType,
    dtype_name,
    is_half,
    is_inexact,
    is_signed,
    itemsize,
    parse_dtype,
    real_dtype,
)
from gputensor._core.layout cimport set_c_order, set_shape, size_of
from gputensor._core.philox cimport DRAW_INTEGERS, DRAW_NORMAL, DRAW_UNIFORM
from gputensor._cuda.recording cimport own_recording
from gputensor._ops.tape cimport emit
from gputensor._tensor cimport Tensor, allocate, blank_tensor, scalar_if_0d

import operator

from gputensor._cuda.recording import CaptureError
from gputensor._devices import get_backend


cdef DType _floating_dtype(str operation, object dtype) except *:
    cdef DType code = parse_dtype(operation, dtype)
    if not is_inexact(code) or is_half(code):
        raise TypeError(
            f"{operation}: dtype must be float32, float64, complex64 or complex128, "
            f"not {dtype_name(code)}"
        )
    return code


cdef inline uint64_t _bits(double number) noexcept:
    cdef uint64_t bits
    memcpy(&bits, &number, sizeof(bits))
    return bits


cdef tuple _integer_limits(str operation, DType dtype):
    if is_inexact(dtype):
        raise TypeError(f"{operation}: dtype must be an integer or bool, not {dtype_name(dtype)}")
    count = <object>1 << (1 if dtype == DT_BOOL else 8 * itemsize(dtype))
    return (-count // 2, count // 2 - 1) if is_signed(dtype) else (0, count - 1)


@cython.final
cdef class Stream:
    """The draws that follow from one key. The GIL makes each take a number of its own."""

    cdef uint64_t key0
    cdef uint64_t key1
    cdef uint64_t draws

    def __init__(self, key0, key1, draws=0):
        self.key0 = key0
        self.key1 = key1
        self.draws = draws

    def __reduce__(self):
        return Stream, (self.key0, self.key1, self.draws)

    def uniform(self, str operation, size, dtype, device, double low=0, double high=1):
        """Numbers in [low, high)."""
        cdef DType code = _floating_dtype(operation, dtype)
        cdef double largest = FLT_MAX if real_dtype(code) == DT_FLOAT32 else DBL_MAX
        if high < low:
            raise ValueError(f"{operation}: high {high} is below low {low}")
        if not (-largest <= low and high <= largest and high - low <= largest):
            raise OverflowError(
                f"{operation}: the range from {low} to {high} is not finite in {dtype_name(code)}"
            )
        return self.draw(operation, size, code, device, DRAW_UNIFORM, _bits(low), _bits(high - low))

    def normal(self, str operation, size, dtype, device, double loc=0, double scale=1):
        """Normal numbers with mean `loc` and standard deviation `scale`."""
        cdef DType code = _floating_dtype(operation, dtype)
        if not scale >= 0:
            raise ValueError(f"{operation}: scale must not be negative or NaN, but is {scale}")
        return self.draw(operation, size, code, device, DRAW_NORMAL, _bits(loc), _bits(scale))

    def integers(self, str operation, low, high, bint endpoint, size, dtype, device):
        """Integers from `low` up to `high`, which is among them if `endpoint`."""
        cdef DType code = parse_dtype(operation, dtype)
        least, greatest = _integer_limits(operation, code)
        try:
            first, last = operator.index(low), operator.index(high) - (not endpoint)
        except TypeError:
            raise TypeError(
                f"{operation}: low and high must be single integers, not {low!r} and {high!r}"
            ) from None
        if not least <= first <= last <= greatest:
            interval = f"[{low}, {high}{']' if endpoint else ')'}"
            problem = "empty" if first > last else f"out of bounds for {dtype_name(code)}"
            raise ValueError(f"{operation}: the range {interval} is {problem}")
        lowest = first & <object>UINT64_MAX
        span = (last - first + 1) & <object>UINT64_MAX
        return self.draw(operation, size, code, device, DRAW_INTEGERS, lowest, span)

    cdef Tensor draw(
        self,
        str operation,
        object size,
        DType dtype,
        object device,
        int distribution,
        uint64_t lowest,
        uint64_t span,
    ):
        cdef Backend backend = get_backend(operation, device)
        cdef Tensor tensor = blank_tensor()
        if own_recording() is not None:
            raise CaptureError("would repeat its numbers at each replay; draw them beforehand")
        set_shape(operation, &tensor._view, () if size is None else size)
        tensor._view.dtype = dtype
        set_c_order(&tensor._view)
        allocate(operation, backend, tensor)
        self.draws += 1
        if size_of(&tensor._view):
            backend.random_bits(
                &tensor._view, self.key0, self.key1, self.draws - 1, distribution, lowest, span
            )
        return emit("random", scalar_if_0d(tensor) if size is None else tensor)
