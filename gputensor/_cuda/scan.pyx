"""Plans and launches running sums and products."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport llabs

from gputensor._core.backend cimport REDUCE_SUM, Storage
from gputensor._core.dtypes cimport DTYPE_COUNT, DType, dtype_name, itemsize
from gputensor._cuda.launch cimport Kernel, ceil_div
from gputensor._cuda.planner cimport (
    Space,
    fill_space,
    merge_axes,
    sort_axes,
    space_size,
    write_axes,
)
from gputensor._cuda.tuning cimport choice


cdef extern from "scan/scan.h":
    enum:
        SCAN_THREADS
        SCAN_LANE_BYTES
        SCAN_TOTAL_BYTES

    cdef struct Scan:
        char* out
        const char* source
        int64_t out_stride
        int64_t source_stride
        int64_t length
        int64_t lines
        int64_t line_groups
        int64_t chunks
        int64_t chunk_length
        char* totals
        int32_t line_bits
        int32_t totals_only
        int32_t in_vectors
        char axes  # only `write_axes` touches it


cdef enum:
    WARP_BITS = 5
    WARP_SIZE = 32
    VECTOR_BYTES = 16
    SECTOR_BYTES = 32
    WARPS_PER_MULTIPROCESSOR = 32
    CHUNKS_PER_LANE = 128  # whose totals a lane joins in turn before it starts
    FEWEST_STEPS = 4  # in a chunk; fewer would not pay for the second launch


cdef list kernels_by_dtype(str module):
    cdef int dtype
    return [Kernel(module, f"scan_{dtype_name(<DType>dtype)}") for dtype in range(DTYPE_COUNT)]


cdef list SUMS = kernels_by_dtype("scan/scan-sums")
cdef list PRODUCTS = kernels_by_dtype("scan/scan-products")


cdef int _line_bits(const Scan* params, const Space* lines, int size, int64_t warps) noexcept:
    """Lay a warp's lanes along whichever direction is contiguous, as far as it reaches."""
    cdef int bits = 0
    if lines.rank and llabs(lines.axis[0].stride[0]) < llabs(params.out_stride):
        while bits < WARP_BITS and 1 << bits < lines.axis[0].extent:
            bits += 1
        # Few lines need more lanes along them, to be cut into enough chunks.
        while size << bits > SECTOR_BYTES and (
            ceil_div(params.lines, 1 << bits) * CHUNKS_PER_LANE * (WARP_SIZE >> bits) < warps
        ):
            bits -= 1
    while bits < WARP_BITS and (WARP_SIZE >> bits + 1) * (SCAN_LANE_BYTES // size) >= params.length:
        bits += 1
    return bits


cdef bint _fits_vectors(const Scan* params, const Space* lines, int size) noexcept:
    cdef int64_t bits = <int64_t>params.out | <int64_t>params.source
    cdef int k
    for k in range(lines.rank):
        bits |= lines.axis[k].stride[0] | lines.axis[k].stride[1]
    return params.out_stride == params.source_stride == size and bits % VECTOR_BYTES == 0


cdef int scan(
    Device device, Reduction kind, const View* out, const View* source, int axis
) except -1:
    cdef Kernel kernel = (SUMS if kind == REDUCE_SUM else PRODUCTS)[<int>out.dtype]
    cdef int size = itemsize(out.dtype)
    cdef Scan params
    cdef Space lines
    cdef const View* views[2]
    cdef Storage totals
    views[0], views[1] = out, source
    fill_space(&lines, views, 2, ~(<uint64_t>1 << axis))
    sort_axes(&lines, 0)
    merge_axes(&lines)
    write_axes(&params.axes, &lines)
    params.out = <char*>out.data
    params.source = source.data
    params.out_stride = out.strides[axis] * size
    params.source_stride = source.strides[axis] * size
    params.length = out.shape[axis]
    params.lines = space_size(&lines)
    params.in_vectors = _fits_vectors(&params, &lines, size)

    cdef int64_t warps = device.multiprocessors * WARPS_PER_MULTIPROCESSOR
    params.line_bits = choice("scan.line_bits", _line_bits(&params, &lines, size, warps))
    params.line_groups = ceil_div(params.lines, 1 << params.line_bits)
    cdef int team = WARP_SIZE >> params.line_bits
    cdef int64_t step = team * (SCAN_LANE_BYTES // size)
    cdef int64_t steps = ceil_div(params.length, step)
    cdef int64_t chunks = min(
        warps // params.line_groups, team * CHUNKS_PER_LANE, steps // FEWEST_STEPS
    )
    params.chunk_length = step * ceil_div(steps, choice("scan.chunks", chunks if chunks > 2 else 1))
    params.chunks = ceil_div(params.length, params.chunk_length)

    cdef int64_t blocks = ceil_div(params.line_groups * params.chunks, SCAN_THREADS // WARP_SIZE)
    params.totals = NULL
    if params.chunks > 1:
        totals = device.allocate(params.lines * params.chunks * SCAN_TOTAL_BYTES)
        params.totals = totals.data
        params.totals_only = True
        kernel.launch(device, &params, blocks, SCAN_THREADS)
    params.totals_only = False
    return kernel.launch(device, &params, blocks, SCAN_THREADS)
