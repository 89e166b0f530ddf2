"""Reductions on NumPy, with wider or tree-shaped sums where its own lose precision."""

from libc.stdint cimport int64_t, uint64_t

from gputensor._core.backend cimport (
    REDUCE_ALL,
    REDUCE_ANY,
    REDUCE_ARGMAX,
    REDUCE_ARGMIN,
    REDUCE_COUNT,
    REDUCE_DOT,
    REDUCE_MAX,
    REDUCE_MIN,
    REDUCE_NORM,
    REDUCE_PROD,
    REDUCE_STD,
    REDUCE_SUM,
    Reduction,
)
from gputensor._core.dtypes cimport (
    DT_COMPLEX128,
    DT_FLOAT64,
    DType,
    is_complex,
    is_half,
    is_inexact,
    itemsize,
    numpy_dtype,
    promote,
    real_dtype,
)
from gputensor._core.layout cimport MAX_RANK, View, permute_view
from gputensor._cpu.arrays cimport as_array

import numpy as np

# How many terms may be added one after another. Longer sums are split in halves. BLAS keeps some
# tens of partial sums of a dot product.
cdef enum:
    SINGLE_CHAIN = 128
    DOUBLE_CHAIN = 4096
    PIECE_ELEMENTS = 1 << 16
    SINGLE_DOT_CHAIN = 1 << 15
    DOUBLE_DOT_CHAIN = 1 << 20

cdef object add_up = np.add.reduce
cdef object vdot = np.vdot
cdef dict EXACT_REDUCERS = {
    REDUCE_MAX: np.maximum.reduce,
    REDUCE_MIN: np.minimum.reduce,
    REDUCE_ANY: np.logical_or.reduce,
    REDUCE_ALL: np.logical_and.reduce,
}


cdef int reduce(
    Reduction kind,
    const View* out,
    const View* source,
    const View* other,
    uint64_t axes,
    double divisor,
) except -1:
    if kind == REDUCE_ARGMAX or kind == REDUCE_ARGMIN:
        as_array(out)[...] = locate(kind, source, axes)
    else:
        in_order_of(out, source)[...] = compute(kind, out.dtype, source, other, axes, divisor)
    return 0


cdef object locate(Reduction kind, const View* source, uint64_t axes):
    array = as_array(source)
    reduced = tuple([axis for axis in range(source.ndim) if axes >> axis & 1])
    find = array.argmax if kind == REDUCE_ARGMAX else array.argmin
    return find(reduced[0], keepdims=True) if len(reduced) == 1 else find()


cdef object in_order_of(const View* view, const View* source):
    """`view` as an array whose axes come in the memory order of `source`."""
    cdef View permuted
    cdef int order[MAX_RANK]
    cdef int k
    for k in range(source.ndim):
        order[k] = source.invmapper[k]
    permute_view(&permuted, view, order)
    return as_array(&permuted)


cdef object compute(
    Reduction kind, DType dtype, const View* source, const View* other, uint64_t mask,
    double divisor,
):
    array = in_order_of(source, source)
    axes = tuple([k for k in range(source.ndim) if mask >> source.invmapper[k] & 1])
    if kind == REDUCE_SUM:
        return divided(total(array, axes, sum_dtype(source.dtype, dtype)), divisor)
    if kind == REDUCE_DOT:
        return dot(array, in_order_of(other, source), axes, dtype)
    if kind == REDUCE_NORM:
        return norm(array, axes, promote(source.dtype, dtype))
    if kind == REDUCE_PROD:
        wide = numpy_dtype(without_halves(sum_dtype(source.dtype, dtype)))
        return np.multiply.reduce(array, axes, wide, None, True)
    if kind == REDUCE_COUNT:
        if len(axes) == source.ndim:
            return np.int64(np.count_nonzero(array))
        return np.count_nonzero(array, axes, keepdims=True)
    if kind in EXACT_REDUCERS:
        return EXACT_REDUCERS[kind](array, axes, None, None, True)
    variance = squared_deviations(array, axes, promote(source.dtype, dtype)) / np.float64(divisor)
    return np.sqrt(variance) if kind == REDUCE_STD else variance


cdef inline object divided(object sums, double divisor):
    return sums if divisor == 1 else sums / divisor


cdef DType sum_dtype(DType source, DType result) noexcept:
    """Floats are not narrowed before they are added."""
    cdef bint alike = is_inexact(source) and is_inexact(result)
    alike &= is_complex(source) == is_complex(result)
    return source if alike and itemsize(source) > itemsize(result) else result


cdef inline DType doubled(DType dtype) noexcept:
    return DT_COMPLEX128 if is_complex(dtype) else DT_FLOAT64


cdef inline DType without_halves(DType dtype) noexcept:
    return DT_FLOAT64 if is_half(dtype) else dtype


cdef int64_t terms(object array, tuple axes) except -1:
    cdef tuple shape = array.shape
    cdef int64_t count = 1
    for axis in axes:
        count *= <int64_t>shape[axis]
    return count


cdef tuple chained_axes(object array, tuple axes):
    """The axes that NumPy adds along in sequence. Only its innermost loop is pairwise."""
    cdef tuple shape = array.shape, strides = array.strides
    cdef int64_t reach = 0, stride
    cdef int axis
    for axis in reversed(range(len(shape))):
        stride = abs(<int64_t>strides[axis])
        if shape[axis] == 1:
            continue
        if stride == 0:  # NumPy may put such an axis anywhere
            return axes
        if axis not in axes or (reach and strides[axis] != reach):
            return tuple([other for other in axes if other <= axis])
        reach = <int64_t>strides[axis] * <int64_t>shape[axis]
    return ()


cdef object in_halves(object leaf, tuple arrays, tuple axes, int64_t limit):
    """Add up leaf(*pieces), halving `arrays` until they have `limit` elements along `axes`."""
    if terms(arrays[0], axes) <= limit:
        return leaf(*arrays)
    shape = arrays[0].shape
    axis = min([axis for axis in axes if shape[axis] > 1])
    before, middle = (slice(None),) * axis, shape[axis] // 2
    low = tuple([array[(*before, slice(middle))] for array in arrays])
    high = tuple([array[(*before, slice(middle, None))] for array in arrays])
    return in_halves(leaf, low, axes, limit) + in_halves(leaf, high, axes, limit)


cdef object total(object array, tuple axes, DType dtype):
    wide = numpy_dtype(without_halves(dtype))
    if not is_inexact(dtype) or terms(array, axes) <= SINGLE_CHAIN:
        return add_up(array, axes, wide, None, True)
    chained = chained_axes(array, axes)
    cdef int64_t chain = terms(array, chained), limit = SINGLE_CHAIN
    # Short chains need many pieces, which is cheap only if the pieces are large. A cast cuts the
    # innermost loop into buffers, whose sums are chained too.
    cdef bint small_pieces = chain > limit and array.size // chain * limit < PIECE_ELEMENTS
    if small_pieces or array.dtype != wide or dtype == doubled(dtype):
        wide = numpy_dtype(doubled(dtype))
        limit = DOUBLE_CHAIN
    return in_halves(lambda piece: add_up(piece, axes, wide, None, True), (array,), chained, limit)


cdef object dot(object a, object b, tuple axes, DType dtype):
    wide = numpy_dtype(without_halves(dtype))
    if len(axes) < a.ndim:
        return total(np.multiply(a.conj(), b, dtype=wide), axes, without_halves(dtype))
    cdef bint single = is_inexact(dtype) and itemsize(real_dtype(dtype)) == 4
    cdef int64_t chain = SINGLE_DOT_CHAIN if single else DOUBLE_DOT_CHAIN, size = a.size
    if size > chain and all([x.dtype == wide and x.flags.c_contiguous for x in (a, b)]):
        # One call for all the whole pieces.
        a, b, cut = a.reshape(-1), b.reshape(-1), size - size % chain
        sums = np.vecdot(a[:cut].reshape(-1, chain), b[:cut].reshape(-1, chain))
        return add_up(sums) + vdot(a[cut:], b[cut:])
    return in_halves(
        lambda x, y: vdot(x.astype(wide, copy=False), y.astype(wide, copy=False)),
        (a, b),
        axes,
        chain,
    )


cdef object sum_of_squares(object array, tuple axes, DType dtype, object scratch=None):
    """`scratch` may be `array` itself, if that is of no further use."""
    if len(axes) == array.ndim:
        return dot(array, array, axes, dtype).real
    dtype = without_halves(dtype)
    if not is_complex(dtype):
        return total(np.square(array, scratch, dtype=numpy_dtype(dtype)), axes, dtype)
    squares = np.square(array.real, None if scratch is None else scratch.real)
    squares += np.square(array.imag, None if scratch is None else scratch.imag)
    return total(squares, axes, real_dtype(dtype))


cdef object norm(object array, tuple axes, DType dtype):
    squares = sum_of_squares(array, axes, dtype)
    # Between these bounds no square overflowed, and those that underflowed do not matter.
    least = 1e-20 if squares.itemsize == 4 else 1e-270
    in_range = (squares > least) & (squares < np.inf)
    if in_range if squares.ndim == 0 else in_range.all():
        return np.sqrt(squares)
    wide = array.astype(numpy_dtype(doubled(dtype)))
    parts = (wide.real, wide.imag) if is_complex(dtype) else (wide,)
    largest = np.maximum(np.abs(parts[0]), np.abs(parts[-1])).max(axes, keepdims=True)
    exponent = np.frexp(largest)[1]
    # Part by part, since a complex product would turn an infinity into NaN.
    squares = 0
    for part in parts:
        np.ldexp(part, -exponent, out=part)
        squares = squares + sum_of_squares(part, axes, DT_FLOAT64, part)
    return np.ldexp(np.sqrt(squares), exponent)


cdef object squared_deviations(object array, tuple axes, DType dtype):
    dtype = without_halves(dtype)
    wide = numpy_dtype(dtype)
    mean = np.asarray(total(array, axes, dtype) / terms(array, axes), wide)
    deviations = np.asarray(np.subtract(array, mean, dtype=wide))
    return sum_of_squares(deviations, axes, dtype, deviations)
