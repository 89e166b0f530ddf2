"""Which kernels in src/reduce serve each reduction of each dtype."""

cimport cython
from libc.stdint cimport INT32_MAX, UINT64_MAX, int64_t, uint64_t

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
    REDUCE_SUM,
    Reduction,
)
from gputensor._core.dtypes cimport (
    DT_BOOL,
    DTYPE_COUNT,
    DType,
    dtype_name,
    is_complex,
    is_half,
    is_inexact,
    is_signed,
    itemsize,
    real_dtype,
)
from gputensor._cuda.launch cimport Kernel


@cython.final
cdef class Family:
    """The kernels of one operation on one element type."""

    def __init__(self, str module, tuple entries, int state_bytes, bint paired):
        self.kernels = tuple([entry and Kernel(f"reduce/{module}", entry) for entry in entries])
        self.state_bytes = state_bytes
        self.paired = paired


cdef int state_bytes(str operation, int size) except -1:
    """No less than the size of the operation's State, or split reductions overrun the workspace."""
    if operation == "variance":
        return 48 if size >= 8 else 32
    if operation in ("argmax", "first") or (operation == "norm" and size >= 8):
        return 32 if size >= 8 else 16
    return 16 if size >= 8 else 8


cdef Family typed(str operation, str element, int size):
    cdef bint paired = operation == "dot"
    entries = (
        "strided",
        "rows" if size <= 4 else None,
        "columns" if size <= 2 and not paired else None,
        None if paired else "brief",
    )
    return Family(f"{operation}-{element}", entries, state_bytes(operation, size), paired)


cdef Family converted(str module, str operation):
    entries = (f"converted_{operation}", None, None, None)
    return Family(module, entries, state_bytes(operation, 16), operation == "dot")


cdef list by_dtype(str operation, bint by_size=False):
    """Integers of one size share kernels, and so may all dtypes of one size."""
    cdef list families = []
    cdef int dtype, size
    for dtype in range(DTYPE_COUNT):
        size = itemsize(<DType>dtype)
        named = is_inexact(<DType>dtype) and not by_size
        element = dtype_name(<DType>dtype) if named else f"uint{8 * size}"
        families.append(typed(operation, element, size))
    return families


cdef list by_kind(str operation):
    elements = ("uint64", "float64", "complex128")
    return [converted(f"converted-{element}", operation) for element in elements]


cdef list SUMS = by_dtype("sum")
cdef list PRODUCTS = by_dtype("prod")
cdef list DOTS = by_dtype("dot")
cdef list NORMS = by_dtype("norm")
cdef list VARIANCES = by_dtype("variance")
cdef list MAXIMA = by_dtype("max")
cdef list ARGMAXIMA = by_dtype("argmax")
cdef list COUNTS = by_dtype("count", by_size=True)
cdef list CONVERTED_SUMS = by_kind("sum")
cdef list CONVERTED_PRODUCTS = by_kind("prod")
cdef list CONVERTED_DOTS = by_kind("dot")
cdef Family CONVERTED_NORM = converted("converted_moments", "norm")
cdef Family CONVERTED_VARIANCE = converted("converted_moments", "variance")
cdef Family FIRST_TRUE = typed("first", "true", 1)
cdef Family FIRST_FALSE = typed("first", "false", 1)


cdef inline int kind_of(DType dtype) noexcept:
    """0 for bool and integers, 1 for real floats, 2 for complex ones."""
    return is_inexact(dtype) + is_complex(dtype)


cdef inline uint64_t sign_bits(DType dtype) noexcept:
    """The sign bit of each number in 64 bits of such elements."""
    if not (is_signed(dtype) or is_inexact(dtype)):
        return 0
    cdef int bits = 8 * itemsize(real_dtype(dtype))
    cdef uint64_t mask = <uint64_t>1 << (bits - 1)
    while bits < 64:
        mask |= mask << bits
        bits *= 2
    return mask


cdef inline bint accumulates_enough(const ReduceParams* p) noexcept:
    """Halves accumulate in float32, which is too little for a float64 result."""
    return not is_half(p.source_dtype) or itemsize(p.out_dtype) <= 4


cdef Family counting(ReduceParams* p, int64_t threshold):
    if is_inexact(p.source_dtype):
        p.keep = ~sign_bits(p.source_dtype)
    p.threshold = threshold
    return COUNTS[<int>p.source_dtype]


cdef Family summing(ReduceParams* p, int64_t count):
    cdef DType dtype = p.source_dtype
    cdef int wanted = kind_of(p.out_dtype)
    # A sum of narrow integers is exact in 64 bits, and so can become a mean at the end.
    cdef bint exact = kind_of(dtype) == 0 and itemsize(dtype) <= 4 and count <= INT32_MAX
    if dtype == DT_BOOL and wanted < 2:
        return counting(p, 1)
    if (wanted == kind_of(dtype) and accumulates_enough(p)) or (wanted == 1 and exact):
        p.flip = sign_bits(dtype)
        return SUMS[<int>dtype]
    return CONVERTED_SUMS[wanted]


cdef Family comparing(ReduceParams* p, list families, bint least):
    cdef DType dtype = p.source_dtype
    if is_inexact(dtype):
        p.flip = sign_bits(dtype) if least else 0
    else:
        p.flip = ~sign_bits(dtype) if least else sign_bits(dtype)
    return families[<int>dtype]


cdef Family choose_family(ReduceParams* p, Reduction kind, int64_t count):
    cdef DType dtype = p.source_dtype
    p.keep = UINT64_MAX
    p.flip = 0
    p.threshold = 1
    if kind == REDUCE_SUM:
        return summing(p, count)
    if kind == REDUCE_DOT:
        if is_inexact(dtype) and p.other_dtype == dtype:
            return DOTS[<int>dtype]
        return CONVERTED_DOTS[kind_of(p.out_dtype)]
    if kind == REDUCE_NORM:
        return NORMS[<int>dtype] if is_inexact(dtype) else CONVERTED_NORM
    if kind == REDUCE_PROD:
        if is_inexact(dtype) and kind_of(dtype) == kind_of(p.out_dtype) and accumulates_enough(p):
            return PRODUCTS[<int>dtype]
        return CONVERTED_PRODUCTS[kind_of(p.out_dtype)]
    if kind == REDUCE_ANY or kind == REDUCE_COUNT or (kind == REDUCE_MAX and dtype == DT_BOOL):
        return counting(p, 1)
    if kind == REDUCE_ALL or (kind == REDUCE_MIN and dtype == DT_BOOL):
        return counting(p, count)
    if kind == REDUCE_MAX or kind == REDUCE_MIN:
        return comparing(p, MAXIMA, kind == REDUCE_MIN)
    if kind == REDUCE_ARGMAX or kind == REDUCE_ARGMIN:
        if dtype == DT_BOOL:
            return FIRST_TRUE if kind == REDUCE_ARGMAX else FIRST_FALSE
        return comparing(p, ARGMAXIMA, kind == REDUCE_ARGMIN)
    if is_inexact(dtype) and accumulates_enough(p):
        return VARIANCES[<int>dtype]
    if dtype != DT_BOOL and not is_inexact(dtype) and itemsize(dtype) <= 2:
        p.flip = sign_bits(dtype)
        return VARIANCES[<int>dtype]
    return CONVERTED_VARIANCE
