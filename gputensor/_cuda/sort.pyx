"""Plans and launches the sorts and the binary search."""

from libc.stdint cimport UINT32_MAX, int32_t, int64_t, uint32_t, uint64_t

from gputensor._core.backend cimport Storage
from gputensor._core.dtypes cimport (
    DT_BOOL,
    DType,
    is_complex,
    is_inexact,
    is_signed,
    itemsize,
    real_dtype,
)
from gputensor._core.layout cimport size_of
from gputensor._cuda.launch cimport Kernel, ceil_div
from gputensor._cuda.tuning cimport choice


cdef extern from "sort/sort.h":
    enum:
        LONGEST_SHORT_ROW
        RADIX_BITS
        RADIX
        RADIX_THREADS
        RADIX_TILE
        SEARCH_THREADS
        SEARCH_ITEMS

    ctypedef enum Answer:
        FIRST_PLACE
        LAST_PLACE
        IS_PRESENT

    ctypedef enum Encoding:
        ENCODING_UNSIGNED
        ENCODING_SIGNED
        ENCODING_FLOAT
        ENCODING_COMPLEX

    cdef struct ShortSort:
        const char* source
        char* values
        int64_t* order
        int64_t rows
        int32_t length
        int32_t row_bits
        Encoding encoding

    cdef struct RadixPass:
        const char* source
        const uint32_t* source_order
        char* values
        char* order
        uint64_t* notes
        uint32_t* totals
        uint32_t* tiles_taken
        int64_t length
        uint32_t tiles
        uint32_t counters
        int32_t pass_ "pass"
        int32_t passes
        Encoding encoding

    ctypedef struct NarrowRadixTile:
        pass

    ctypedef struct WideRadixTile:
        pass

    cdef struct Search:
        char* out
        const char* haystack
        const char* needles
        int64_t length
        int64_t count
        Answer answer
        Encoding encoding


cdef enum:
    SHORT_THREADS = 256  # unless a row needs more
    COUNTERS_PER_MULTIPROCESSOR = 3  # each adds its counts to the row's, so more would contend


cdef dict kernels_by_size(str module, str stem):
    return {size: Kernel(module, f"{stem}_{size}") for size in (4, 8)}


cdef dict SORT_SHORT = kernels_by_size("sort/short", "sort_short")
cdef dict COUNT_DIGITS = kernels_by_size("sort/radix", "count_digits")
cdef dict MOVE_BY_DIGIT = kernels_by_size("sort/radix", "move_by_digit")
cdef dict SEARCH = kernels_by_size("sort/search", "search")


cdef Encoding _encoding(DType dtype) noexcept:
    if is_inexact(dtype):
        return ENCODING_COMPLEX if is_complex(dtype) else ENCODING_FLOAT
    return ENCODING_SIGNED if is_signed(dtype) else ENCODING_UNSIGNED


cdef inline char* _data(const View* view) noexcept:
    return <char*>NULL if view == NULL else <char*>view.data


cdef int _sort_short(Device device, char* values, char* order, const View* source) except -1:
    cdef ShortSort params
    params.source = source.data
    params.values = values
    params.order = <int64_t*>order
    params.length = source.shape[source.ndim - 1]
    params.rows = size_of(source) // params.length
    params.encoding = _encoding(source.dtype)
    params.row_bits = 0
    while 1 << params.row_bits < params.length:
        params.row_bits += 1
    cdef int threads = max(SHORT_THREADS, (1 << params.row_bits) // 2)
    return (<Kernel>SORT_SHORT[itemsize(source.dtype)]).launch(
        device, &params, ceil_div(params.rows << params.row_bits, 2 * threads), threads
    )


cdef int _sort_by_digits(
    Device device, char* values, char* order, const View* source, int passes
) except -1:
    cdef RadixPass params
    cdef int size = itemsize(source.dtype)
    cdef int64_t elements = size_of(source)
    cdef int shared_bytes = sizeof(NarrowRadixTile) if size == 4 else sizeof(WideRadixTile)
    cdef int remaining
    params.length = source.shape[source.ndim - 1]
    if params.length > UINT32_MAX:
        raise ValueError(f"sort: an axis of {params.length:,} is above the limit of 2**32 - 1")
    params.tiles = ceil_div(params.length, RADIX_TILE)
    params.encoding = _encoding(source.dtype)
    params.passes = passes
    cdef int64_t rows = elements // params.length
    cdef int64_t blocks = rows * params.tiles
    cdef int64_t counters = ceil_div(COUNTERS_PER_MULTIPROCESSOR * device.multiprocessors, rows)
    params.counters = min(params.tiles, choice("sort.counters", counters))
    cdef int64_t totals = rows * passes * RADIX
    cdef int64_t zeroed = blocks * RADIX * sizeof(uint64_t) + (totals + passes) * sizeof(uint32_t)
    cdef Storage counts = device.allocate(zeroed)
    device.set_bytes(counts.data, 0, zeroed)
    params.notes = <uint64_t*>counts.data
    params.totals = <uint32_t*>(params.notes + blocks * RADIX)
    params.tiles_taken = params.totals + totals

    # Passes alternate between the outputs and spare memory, so as to end in the outputs.
    cdef Storage spare_values = device.allocate(elements * size * (1 if values else 2))
    cdef Storage spare_order = device.allocate(elements * sizeof(uint32_t) if order else 0)
    cdef char* value_buffers[2]
    cdef char* order_buffers[2]
    value_buffers[0] = values if values else spare_values.data + elements * size
    value_buffers[1] = spare_values.data
    order_buffers[0] = order
    order_buffers[1] = spare_order.data if order else NULL

    params.source = source.data
    params.source_order = NULL
    (<Kernel>COUNT_DIGITS[size]).launch(device, &params, rows * params.counters, RADIX_THREADS)
    for remaining in range(passes - 1, -1, -1):
        params.pass_ = passes - 1 - remaining
        params.values = value_buffers[remaining % 2] if remaining else values
        params.order = order_buffers[remaining % 2]
        (<Kernel>MOVE_BY_DIGIT[size]).launch(device, &params, blocks, RADIX_THREADS, shared_bytes)
        params.source = params.values
        params.source_order = <uint32_t*>params.order
    return 0


cdef int sort_bits(
    Device device, const View* values, const View* order, const View* source, int bits
) except -1:
    if source.shape[source.ndim - 1] <= LONGEST_SHORT_ROW and choice("sort.short", True):
        return _sort_short(device, _data(values), _data(order), source)
    return _sort_by_digits(device, _data(values), _data(order), source, ceil_div(bits, RADIX_BITS))


cdef int search(
    Device device, const View* out, const View* haystack, const View* needles, bint right
) except -1:
    cdef Search params
    params.out = <char*>out.data
    params.haystack = haystack.data
    params.needles = needles.data
    params.length = haystack.shape[0]
    params.count = size_of(needles)
    params.answer = IS_PRESENT if out.dtype == DT_BOOL else LAST_PLACE if right else FIRST_PLACE
    params.encoding = _encoding(needles.dtype)
    return (<Kernel>SEARCH[itemsize(real_dtype(needles.dtype))]).launch(
        device, &params, ceil_div(params.count, SEARCH_ITEMS * SEARCH_THREADS), SEARCH_THREADS
    )
