"""Copies between two layouts of one dtype. Only the size of an element matters here."""

from libc.stdint cimport INT32_MAX, int64_t, uint64_t

from gputensor._core.dtypes cimport itemsize
from gputensor._cuda.launch cimport Kernel, ceil_div
from gputensor._cuda.planner cimport (
    COMPACT_RANK,
    FULL_RANK,
    Space,
    plan_space,
    space_size,
    write_axes,
)
from gputensor._cuda.tiles cimport FullTilePlan, TileLaunch, plan_tiles, repays_tiles
from gputensor._cuda.tuning cimport choice


cdef extern from "copy/strided.h":
    enum:
        COPY_THREADS
        COPY_WORDS_PER_THREAD

    ctypedef struct FullCopy:
        char* target
        const char* source
        uint64_t count
        char axes  # only `write_axes` touches it


cdef enum:
    WIDEST_WORD = 16

    # Rows of this many of the widest words use memory well in any order, and need no tiles.
    LONG_ROW_WORDS = 16


cdef list kernels_by_size(str module, str stem):
    return [Kernel(module, f"{stem}_{size}") for size in range(WIDEST_WORD + 1)]


cdef list compact_kernels = kernels_by_size("copy/strided", "copy_compact")
cdef list full_kernels = kernels_by_size("copy/strided", "copy_full")
cdef list tiled_kernels = kernels_by_size("copy/tiled", "copy_tiles")


cdef inline bint shares_rows(const Space* space, int size) noexcept:
    return space.rank and space.axis[0].stride[0] == size and space.axis[0].stride[1] == size


cdef int widen(Space* space, int size) noexcept:
    """Join elements that are neighbours on both sides into words, and return a word's size."""
    cdef int k
    if not shares_rows(space, size):
        return size
    cdef int64_t row_bytes = space.axis[0].extent * size
    cdef int64_t bits = WIDEST_WORD | row_bytes | <int64_t>space.data[0] | <int64_t>space.data[1]
    for k in range(1, space.rank):
        bits |= space.axis[k].stride[0] | space.axis[k].stride[1]
    size = bits & -bits
    space.axis[0].extent = row_bytes // size
    space.axis[0].stride[0] = space.axis[0].stride[1] = size
    if row_bytes == size:
        space.rank -= 1
        for k in range(space.rank):
            space.axis[k] = space.axis[k + 1]
    return size


cdef inline bint wants_tiles(const Space* space, int size, int64_t words) noexcept:
    if not repays_tiles(space, words):
        return False
    return not (
        size == WIDEST_WORD and shares_rows(space, size) and space.axis[0].extent >= LONG_ROW_WORDS
    )


cdef bint copy_tiled(Device device, const Space* space, int size) except -1:
    cdef FullTilePlan plan
    cdef TileLaunch launch
    if not plan_tiles(&plan, &launch, device, space, [size, size], WIDEST_WORD // size):
        return False
    (<Kernel>tiled_kernels[size]).launch(
        device, &plan, launch.blocks, launch.threads, launch.shared_bytes
    )
    return True


cdef int copy_strided(Device device, const Space* space, int size, int64_t words) except -1:
    cdef FullCopy params
    cdef bint compact = space.rank <= COMPACT_RANK
    cdef Kernel kernel = compact_kernels[size] if compact else full_kernels[size]
    cdef int64_t blocks = min(ceil_div(words, COPY_THREADS * COPY_WORDS_PER_THREAD), INT32_MAX)
    params.target = space.data[0]
    params.source = space.data[1]
    params.count = words
    write_axes(&params.axes, space, COMPACT_RANK if compact else FULL_RANK)
    return kernel.launch(device, &params, choice("copy.blocks", blocks), COPY_THREADS)


cdef int copy_elements(Device device, const View* out, const View* source) except -1:
    cdef Space space
    cdef const View* views[2]
    views[0] = out
    views[1] = source
    plan_space(&space, views, 2)
    cdef int size = widen(&space, itemsize(out.dtype))
    cdef int64_t words = space_size(&space)
    if choice("copy.tiled", wants_tiles(&space, size, words)) and copy_tiled(device, &space, size):
        return 0
    return copy_strided(device, &space, size, words)
