"""Plans reductions. src/reduce/params.h explains teams, tiles and runs."""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport llabs

from gputensor._core.backend cimport REDUCE_ARGMAX, REDUCE_ARGMIN, REDUCE_STD, Reduction, Storage
from gputensor._core.dtypes cimport DT_INT8, itemsize
from gputensor._core.layout cimport View, copy_axes
from gputensor._cuda.device cimport Device
from gputensor._cuda.launch cimport Kernel, ceil_div
from gputensor._cuda.planner cimport (
    FULL_RANK,
    Space,
    fill_space,
    flip_axes,
    merge_axes,
    sort_axes,
    space_size,
    write_axes,
)
from gputensor._cuda.reduce_families cimport (
    AXES_HEADER_WORDS,
    AXIS_WORDS,
    BRIEF,
    BRIEF_OUTPUTS,
    COLUMN_BYTES,
    COLUMNS,
    INDEX,
    OTHER,
    OUTPUT,
    PHASE,
    ROWS,
    SOURCE,
    STRIDED,
    Family,
    ReduceParams,
    choose_family,
)
from gputensor._cuda.tuning cimport choice

cdef enum:
    WARP_SIZE = 32
    VECTOR_BYTES = 16
    SECTOR_BYTES = 32
    LINE_BYTES = 128
    BATCH_BYTES = 64  # what a thread has in flight
    RESIDENT_THREADS = 1024  # on each multiprocessor, by the kernels' launch bounds
    BRIEF_CAPACITY = 64  # with BRIEF_RANK kept axes, its table of offsets fits the parameters
    BRIEF_RANK = 24
    SMALL_BYTES = 8 << 20  # to read in all; below this, latency matters more than bandwidth
    UNSPLIT_PIECES = 4  # one block reads 64 KiB in the time that blocks take to meet
    SPLIT_TILES = 2048
    PARTIAL_BYTES = 952 * 1024

# By device: the arrival counters, then the partial states. Kernels on one stream take turns.
cdef dict workspaces = {}


cdef struct Plan:
    Space kept
    Space reduced
    int64_t outputs
    int64_t count  # elements for each output
    int64_t multiprocessors
    int64_t resident  # threads that each of them holds at once
    int64_t capacity  # and that all of them hold
    int size  # of an element
    bint is_small
    int variant
    int width  # elements in each load
    int64_t lanes
    int64_t warp_members  # how many members would complete a warp's contiguous read
    int64_t members
    int64_t teams  # in a block, for each lane
    int64_t tiles
    int64_t splits
    int threads


include "reduce_teams.pxi"
include "reduce_runs.pxi"


cdef int reduce(
    Device device,
    Reduction kind,
    const View* out,
    const View* source,
    const View* other,
    uint64_t axes,
    double divisor,
) except -1:
    cdef Plan plan
    cdef ReduceParams p
    cdef bint indexed = kind == REDUCE_ARGMAX or kind == REDUCE_ARGMIN
    separate_axes(&plan, out, source, other, axes, indexed)
    plan.multiprocessors = device.multiprocessors
    plan.resident = choice("reduce.resident", RESIDENT_THREADS)
    plan.capacity = plan.multiprocessors * plan.resident

    p.out = plan.kept.data[OUTPUT]
    p.source = plan.reduced.data[SOURCE]
    p.other = plan.reduced.data[OTHER]
    p.out_dtype = out.dtype
    p.source_dtype = source.dtype
    p.other_dtype = other.dtype if other else source.dtype
    p.divisor = divisor
    p.take_root = kind == REDUCE_STD
    cdef Family family = choose_family(&p, kind, plan.count)

    plan.is_small = choice("reduce.small", plan.outputs * plan.count < SMALL_BYTES // plan.size)
    plan.variant = choose_variant(&plan, family, indexed)
    if plan.variant == BRIEF:
        plan_brief(&plan, &p)
    else:
        plan_teams(&plan, family.state_bytes)
        write_teams(&plan, &p)
        write_runs(&plan, &p, family.paired)
    if plan.splits > 1:
        p.arrivals = <uint32_t*>workspace(device)
        p.partials = <char*>(p.arrivals + SPLIT_TILES)

    cdef int64_t most_blocks = choice("reduce.blocks", 16 * plan.capacity // plan.threads)
    cdef int64_t blocks = plan.tiles * plan.splits
    if plan.splits == 1:
        blocks = min(blocks, most_blocks)
    return (<Kernel>family.kernels[plan.variant]).launch(device, &p, blocks, plan.threads)


cdef char* workspace(Device device) except NULL:
    cdef Storage storage = workspaces.get(device)
    if storage is None:
        storage = device.allocate_workspace(SPLIT_TILES * sizeof(uint32_t) + PARTIAL_BYTES)
        storage = workspaces.setdefault(device, storage)
    return storage.data


cdef void separate_axes(
    Plan* plan, const View* out, const View* source, const View* other, uint64_t axes, bint indexed
) noexcept:
    """Fill in the kept and the reduced axes, each in memory order and merged."""
    cdef View positions
    cdef const View* views[3]
    views[SOURCE] = source
    views[OTHER] = other if other else source
    views[OUTPUT] = out
    fill_space(&plan.kept, views, 3, ~axes)
    flip_axes(&plan.kept, SOURCE)

    views[PHASE] = source
    if indexed:
        number_elements(&positions, source, axes)
        views[INDEX] = &positions
    fill_space(&plan.reduced, views, 3, axes)
    plan.reduced.data[SOURCE] = plan.kept.data[SOURCE]
    plan.reduced.data[OTHER] = plan.kept.data[OTHER]
    if not indexed:  # ties need the logical index to grow along each run
        flip_axes(&plan.reduced, SOURCE)

    sort_axes(&plan.kept, SOURCE)
    merge_axes(&plan.kept)
    sort_axes(&plan.reduced, SOURCE)
    merge_axes(&plan.reduced)
    if plan.reduced.rank == 0:
        plan.reduced.rank = 1
        plan.reduced.axis[0].extent = 1
        plan.reduced.axis[0].stride[:] = [0, 0, 0, 0]
    plan.outputs = space_size(&plan.kept)
    plan.count = space_size(&plan.reduced)
    plan.size = itemsize(source.dtype)


cdef void number_elements(View* positions, const View* source, uint64_t axes) noexcept:
    """A view whose byte offsets count through the reduced axes in C order."""
    cdef int64_t stride = 1
    cdef int axis
    copy_axes(positions, source)
    positions.data = NULL
    positions.dtype = DT_INT8
    for axis in reversed(range(source.ndim)):
        if axes >> axis & 1:
            positions.strides[axis] = stride
            stride *= source.shape[axis]


cdef inline bint starts_dense(const Space* space, int size, int64_t least_bytes) noexcept:
    return (
        space.rank > 0
        and space.axis[0].stride[SOURCE] == size
        and space.axis[0].extent * size >= least_bytes
    )


cdef inline int64_t aligning_members(const Plan* plan) noexcept:
    """The fewest members whose step down the columns is a whole number of words."""
    cdef int64_t members = 1
    while members * plan.reduced.axis[0].stride[SOURCE] % COLUMN_BYTES:
        members *= 2
    return members


cdef inline bint suits_columns(const Plan* plan) noexcept:
    cdef bint enough_work = plan.outputs * plan.count >= 8 * plan.capacity
    return enough_work and plan.count >= 4 * aligning_members(plan)


cdef inline bint suits_brief(const Plan* plan) noexcept:
    if plan.outputs < plan.capacity:
        return False
    # Lines that are used bit by bit must stay in L1 (H100, rows of 56 bytes: 85% against 101%).
    if llabs(plan.reduced.axis[0].stride[SOURCE]) < SECTOR_BYTES:
        return plan.count * plan.size <= 40
    return plan.count < 16 or plan.count * plan.size < BATCH_BYTES or plan.reduced.rank > 1


cdef inline bint suits_rows(const Plan* plan) noexcept:
    """Each row has its edges to pay for, and single 4-byte loads nearly keep up anyway."""
    cdef bint many_rows = plan.size == 4 and plan.reduced.rank > 1
    return starts_dense(&plan.reduced, plan.size, 1024 if many_rows else BATCH_BYTES)


cdef int choose_variant(const Plan* plan, Family family, bint indexed) except -1:
    """The fastest kernel that can do the job. A forced one is taken wherever it can."""
    cdef const Space* reduced = &plan.reduced
    cdef bint able[4]
    able[STRIDED] = True
    able[ROWS] = starts_dense(reduced, plan.size, VECTOR_BYTES)
    if family.paired:  # both factors must reach their aligned vectors together
        able[ROWS] &= (
            plan.kept.rank == 0
            and reduced.rank == 1
            and reduced.axis[0].stride[OTHER] == plan.size
            and (reduced.data[SOURCE] - reduced.data[OTHER]) % VECTOR_BYTES == 0
        )
    able[COLUMNS] = (
        starts_dense(&plan.kept, plan.size, 2 * plan.size)
        and reduced.rank == 1
        and plan.outputs < (<int64_t>1) << 30
    )
    able[BRIEF] = (
        plan.count <= BRIEF_CAPACITY
        and plan.kept.rank <= BRIEF_RANK
        and (reduced.rank == 1 or not indexed)
    )
    cdef int variant
    for variant in range(4):
        able[variant] &= family.kernels[variant] is not None

    variant = STRIDED
    if able[COLUMNS] and suits_columns(plan):
        variant = COLUMNS
    elif able[BRIEF] and suits_brief(plan):
        variant = BRIEF
    elif able[ROWS] and suits_rows(plan):
        variant = ROWS
    variant = choice("reduce.variant", variant)
    return variant if able[variant] else STRIDED


cdef int write_kept_axes(const Plan* plan, ReduceParams* p) except -1:
    write_axes(p.axes, &plan.kept, FULL_RANK)
    p.run_axes_offset = AXES_HEADER_WORDS + AXIS_WORDS * max(plan.kept.rank, 1)
    p.outputs = space_size(&plan.kept)
    return 0


cdef int plan_brief(Plan* plan, ReduceParams* p) except -1:
    write_kept_axes(plan, p)
    cdef int64_t* offsets = <int64_t*>(p.axes + p.run_axes_offset)
    cdef int64_t filled = 1, i
    cdef int k
    offsets[0] = 0
    for k in range(plan.reduced.rank):
        for i in range(filled, filled * plan.reduced.axis[k].extent):
            offsets[i] = offsets[i - filled] + plan.reduced.axis[k].stride[SOURCE]
        filled *= plan.reduced.axis[k].extent
    plan.threads = 256
    plan.splits = 1
    p.runs = plan.count
    p.tile_outputs = plan.threads * BRIEF_OUTPUTS
    p.tiles = plan.tiles = ceil_div(plan.outputs, p.tile_outputs)
    return 0
