"""Plans and launches the kernels that turn counts and masks into runs."""

from libc.stdint cimport int32_t, uint32_t, uint64_t

from gputensor._core.dtypes cimport DT_BOOL, DT_INT32, DT_INT64, DType, itemsize
from gputensor._core.layout cimport copy_view, size_of
from gputensor._cuda.errors cimport ErrorSink, define_fault, open_sink
from gputensor._cuda.index cimport gather_along, widen
from gputensor._cuda.launch cimport Kernel, ceil_div
from gputensor._cuda.planner cimport Divisor, Space, divisor_of, fill_space, merge_axes
from gputensor._cuda.tuning cimport choice


cdef extern from "index/counts.h":
    enum:
        COUNT_THREADS
        COUNTS_PER_THREAD
        FLAGS_PER_THREAD
        LARGEST_PIECE

    cdef struct Counts:
        const char* data
        int64_t length
        DType dtype
        int32_t tile_length
        int64_t tiles
        int64_t* tile_ends
        int64_t total
        ErrorSink errors

    cdef struct RunEnds:
        Counts counts
        int64_t* ends

    cdef struct Repeat:
        Counts counts
        char* out
        const char* source
        int64_t row_stride
        int64_t word_stride
        Divisor row_words
        int32_t word_bytes
        int32_t piece_words


cdef enum:
    COUNT_ALIGNMENT = 16
    LONGEST_ROW_WORDS = 1 << 30
    SMALLEST_PIECE = 1024
    PIECES_PER_MULTIPROCESSOR = 6  # as many as are resident at once


cdef Kernel SUM_TILES = Kernel("index/counts", "sum_tiles")
cdef Kernel SCAN_TILES = Kernel("index/counts", "scan_tiles")
cdef Kernel FIND_RUN_ENDS = Kernel("index/counts", "find_run_ends")
cdef Kernel REPEAT = Kernel("index/repeat", "repeat")

cdef dict _faults = {}


cdef uint32_t _fault(str operation) except 0:
    fault = _faults.get(operation)
    if fault is None:
        fault = _faults[operation] = define_fault(
            ValueError, f"{operation}: a count of {{value}} is negative or too large"
        )
        define_fault(ValueError, f"{operation}: the counts sum to {{value}}, not to {{limit}}")
    return fault


cdef Storage _describe(
    Device device, str operation, Counts* counts, const View* view, DType dtype, int64_t total
):
    """Returns the memory of a copy, if the kernels cannot read the counts where they are."""
    cdef Storage storage = None
    cdef View dense
    counts.data = view.data
    cdef bint has_gaps = view.strides[0] != 1 and view.shape[0] > 1
    if has_gaps or <size_t>view.data % COUNT_ALIGNMENT or dtype != view.dtype:
        copy_view(&dense, view)
        dense.dtype = dtype
        storage = device.allocate_view(operation, &dense)
        device.copy(&dense, view)
        counts.data = dense.data
    counts.length = view.shape[0]
    counts.dtype = dtype
    counts.tile_length = COUNT_THREADS * (
        <int>FLAGS_PER_THREAD if dtype == DT_BOOL else <int>COUNTS_PER_THREAD
    )
    counts.tiles = ceil_div(counts.length, counts.tile_length)
    counts.tile_ends = NULL
    counts.total = total
    open_sink(&counts.errors, _fault(operation), device.context)
    return storage


cdef Storage _sum_tiles(Device device, Counts* counts):
    """Check the counts, and find where each tile's runs end."""
    cdef Storage storage = device.allocate(counts.tiles * sizeof(int64_t))
    counts.tile_ends = <int64_t*>storage.data
    SUM_TILES.launch(device, counts, counts.tiles, COUNT_THREADS)
    if counts.tiles > 1 or counts.total >= 0:
        SCAN_TILES.launch(device, counts, 1, COUNT_THREADS)
    return storage


cdef Storage run_ends(Device device, str operation, const View* counts, int64_t total):
    cdef RunEnds params
    cdef DType dtype = DT_INT32 if counts.dtype == DT_BOOL else counts.dtype
    held = _describe(device, operation, &params.counts, counts, dtype, total)
    if params.counts.tiles > 1:
        held = held, _sum_tiles(device, &params.counts)
    cdef int64_t room = params.counts.length + COUNTS_PER_THREAD
    cdef Storage storage = device.allocate(room * sizeof(int64_t))
    params.ends = <int64_t*>storage.data
    FIND_RUN_ENDS.launch(device, &params, params.counts.tiles, COUNT_THREADS)
    return storage


cdef int _launch(Device device, Repeat* params, int64_t row_words) except -1:
    cdef int64_t words = params.counts.total * row_words
    cdef int64_t share = words // (device.multiprocessors * PIECES_PER_MULTIPROCESSOR)
    cdef int piece = SMALLEST_PIECE
    while piece < min(share, LARGEST_PIECE):
        piece *= 2
    params.row_words = divisor_of(row_words)
    params.piece_words = choice("repeat.piece", piece)
    cdef int64_t blocks = params.counts.tiles - 1 + ceil_div(words, params.piece_words)
    return REPEAT.launch(device, params, blocks, COUNT_THREADS)


cdef int _write_positions(Device device, Repeat* params, char* out) except -1:
    params.out = out
    params.source = NULL
    params.word_bytes = sizeof(int64_t)
    return _launch(device, params, 1)


cdef bint _copy_rows(
    Device device, Repeat* params, const View* out, const View* source, int axis
) except -1:
    """Repeat in one kernel if `axis` is the slowest of `out` and the others merge into one."""
    cdef Space row
    cdef const View* views[2]
    cdef int size = itemsize(out.dtype)
    views[0], views[1] = out, source
    fill_space(&row, views, 2, ~(<uint64_t>1 << axis))
    merge_axes(&row)
    cdef int64_t length = row.axis[0].extent if row.rank else 1
    if row.rank > 1 or length > LONGEST_ROW_WORDS or out.strides[axis] != length:
        return False
    params.out = <char*>out.data
    params.source = source.data
    params.row_stride = source.strides[axis] * size
    params.word_bytes = widen(&row, size, 2, params.row_stride)
    params.word_stride = row.axis[0].stride[1] if row.rank else 0
    _launch(device, params, row.axis[0].extent if row.rank else 1)
    return True


cdef Storage repeat(
    Device device, str operation, View* out, const View* source, const View* counts, int axis
):
    cdef Repeat params
    cdef Counts* runs = &params.counts
    cdef View positions
    cdef bint reads_total = out.shape[axis] < 0
    if reads_total:
        device.require_host()
    held = _describe(device, operation, runs, counts, counts.dtype, out.shape[axis])
    # Otherwise the one tile is checked by each block that repeats it.
    if runs.tiles > 1 or reads_total or size_of(out) == 0:
        held = held, _sum_tiles(device, runs)
    if reads_total:
        device.download(<char*>&runs.total, <char*>&runs.tile_ends[runs.tiles - 1], 8)
        out.shape[axis] = runs.total
    cdef Storage storage = device.allocate_view(operation, out)
    if size_of(out) == 0:
        return storage
    if source == NULL:
        _write_positions(device, &params, out.data)
    elif not (choice("repeat.fused", True) and _copy_rows(device, &params, out, source, axis)):
        positions.dtype = DT_INT64
        positions.ndim = 1
        positions.shape[0] = runs.total
        positions.invmapper[0] = 0
        held = held, device.allocate_view(operation, &positions)
        _write_positions(device, &params, positions.data)
        gather_along(device, out, source, &positions, axis)
    return storage
