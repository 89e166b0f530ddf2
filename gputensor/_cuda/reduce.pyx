"""Plans reductions. src/reduce/params.h explains teams, tiles and runs."""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport llabs

from gputensor._core.backend cimport (
    REDUCE_ARGMAX,
    REDUCE_ARGMIN,
    REDUCE_STD,
    Reduction,
    Storage,
)
from gputensor._core.dtypes cimport DT_INT8, itemsize
from gputensor._core.layout cimport View, copy_axes
from gputensor._cuda.device cimport Device
from gputensor._cuda.launch cimport Kernel, ceil_div
from gputensor._cuda.planner cimport (
    FULL_RANK,
    Space,
    SpaceAxis,
    divisor_of,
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
    MAX_RUN,
    OTHER,
    OUTPUT,
    PHASE,
    REDUCE_MAX_THREADS,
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
    p.is_small = choice("reduce.admit", plan.is_small)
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
    plan.threads = choice("reduce.threads", 256)
    plan.splits = 1
    p.runs = plan.count
    p.tile_outputs = plan.threads * BRIEF_OUTPUTS
    p.tiles = plan.tiles = ceil_div(plan.outputs, p.tile_outputs)
    return 0


cdef inline int64_t power_of_two_above(int64_t value) noexcept:
    """The least power of two that is at least `value`."""
    cdef int64_t power = 1
    while power < value:
        power *= 2
    return power


cdef inline int64_t batch_loads(const Plan* plan) noexcept:
    return min(16, BATCH_BYTES // (plan.size * plan.width))


cdef void share_warp(Plan* plan) noexcept:
    """Deal a warp's threads to the axes that lie closest in memory, kept or reduced."""
    cdef const Space* spaces[2]
    cdef int taken[2]
    cdef int64_t shares[2]
    cdef int64_t strides[2]
    cdef int side
    spaces[:] = [&plan.kept, &plan.reduced]
    taken[:] = [0, 0]
    shares[:] = [1, 1]
    while shares[0] * shares[1] < WARP_SIZE:
        for side in range(2):
            strides[side] = 0
            if taken[side] < spaces[side].rank:
                strides[side] = llabs(spaces[side].axis[taken[side]].stride[SOURCE])
        side = strides[0] == 0 or 0 < strides[1] < strides[0]
        if not 0 < strides[side] < 2 * LINE_BYTES:
            break
        shares[side] *= min(
            spaces[side].axis[taken[side]].extent, ceil_div(WARP_SIZE, shares[0] * shares[1])
        )
        taken[side] += 1
    plan.lanes = shares[0]
    plan.warp_members = power_of_two_above(shares[1])


cdef int64_t choose_members(const Plan* plan, int64_t outputs, int64_t loads) noexcept:
    """As few threads for each output as keep the device busy and its reads coalesced."""
    cdef int64_t batch = batch_loads(plan)
    cdef int64_t most = power_of_two_above(REDUCE_MAX_THREADS // plan.lanes + 1) // 2
    cdef int64_t members = 1
    while members < min(most, loads) and (
        2 * members * outputs <= plan.capacity
        or (members < plan.warp_members and loads >= 2 * members * batch)
    ):
        members *= 2
    if plan.is_small:
        # A level of the tree takes longer than a few more loads for each thread.
        while members > 1 and loads < 2 * members:
            members //= 2
        return members

    # A wave of blocks that is far from full costs little only after several full ones.
    if not 0.85 * plan.capacity <= members * outputs <= plan.capacity:
        while members * outputs < 6 * plan.capacity and members < most:
            if loads < 4 * members * batch:
                break
            members *= 2
    return members


cdef int longest_axis(const Space* space) noexcept:
    cdef int longest = 0, k
    for k in range(space.rank):
        if space.axis[k].extent + choice("reduce.late", 1) > space.axis[longest].extent:
            longest = k
    return longest


cdef int64_t fit_to_rows(const Plan* plan, int64_t members) noexcept:
    """About as many members, but among whom a few rows divide evenly, such as 9 for 8."""
    cdef int64_t rows = plan.count // plan.reduced.axis[longest_axis(&plan.reduced)].extent
    if not members < rows < 4 * members:
        return members
    return ceil_div(rows, rows // members)


cdef inline int64_t block_pieces(const Plan* plan, int64_t loads) noexcept:
    """What one tile reads, in units of 16 KiB."""
    cdef bint scattered = plan.lanes * plan.warp_members == 1
    return loads * plan.lanes * (SECTOR_BYTES if scattered else plan.size * plan.width) >> 14


cdef int shape_blocks(Plan* plan, int64_t outputs, int64_t loads) except -1:
    """Settle the lanes, members and teams of a block."""
    cdef int64_t lanes = plan.lanes
    if plan.variant != COLUMNS and outputs < 8 * lanes:  # no tile should be nearly empty
        lanes = ceil_div(outputs, ceil_div(outputs, lanes))
    plan.lanes = lanes = choice("reduce.lanes", lanes)
    cdef int64_t members = choose_members(plan, outputs, loads)
    if plan.is_small and lanes == 1 and block_pieces(plan, loads) > UNSPLIT_PIECES:
        members = min(members, 128)  # H100: 0.5 to 0.9 us faster than 512
    if plan.variant == STRIDED and not plan.is_small and members > 1 and choice('reduce.fit', 1):
        members = fit_to_rows(plan, members)
    members = choice("reduce.members", members)
    if plan.variant == COLUMNS:
        members = max(members, aligning_members(plan))
    while lanes * members > REDUCE_MAX_THREADS:
        members //= 2

    # Small blocks spread a small job over more multiprocessors.
    cdef int64_t threads = choice("reduce.threads", 256 if outputs >= plan.capacity else 128)
    if plan.variant == COLUMNS:
        plan.lanes = max(lanes, threads // members)
        plan.teams = 1
    else:
        plan.teams = max(1, threads // (lanes * members))
    plan.members = members
    plan.threads = plan.teams * members * plan.lanes
    plan.tiles = ceil_div(outputs, plan.teams * plan.lanes)
    return 0


cdef int64_t fullest_splits(const Plan* plan, int64_t most) noexcept:
    """The splits, up to `most`, that best fill a few whole waves of blocks."""
    cdef int64_t warps = ceil_div(plan.threads, WARP_SIZE)
    cdef int64_t wave = plan.multiprocessors * max(1, plan.resident // (warps * WARP_SIZE))
    cdef int64_t best = 1, splits, waves
    cdef double fill, best_fill = 0
    for waves in range(1, 7):
        splits = max(1, min(most, waves * wave // plan.tiles))
        fill = <double>(splits * plan.tiles) / (ceil_div(splits * plan.tiles, wave) * wave)
        if fill > best_fill + 0.05:
            best, best_fill = splits, fill
        if splits == most:
            break
    return best


cdef int64_t choose_splits(const Plan* plan, int64_t loads, int state_bytes) except -1:
    cdef int64_t states = plan.tiles * plan.teams * plan.lanes
    if plan.variant == COLUMNS:
        if plan.members < plan.width:  # more columns than threads to publish them
            return 1
        states *= plan.width
    if plan.tiles > SPLIT_TILES:
        return 1
    cdef int64_t room = max(1, PARTIAL_BYTES // (states * state_bytes))
    cdef int64_t pieces = block_pieces(plan, loads), splits = 1
    if pieces > UNSPLIT_PIECES:
        # As many as give each thread a batch or, where bandwidth matters, several.
        pieces = pieces * 256 // plan.threads if plan.is_small else pieces // 4
        splits = fullest_splits(plan, max(1, min(room, pieces)))
    return min(room, choice("reduce.splits", splits))


cdef int plan_teams(Plan* plan, int state_bytes) except -1:
    """Choose how many threads and blocks share an output, and how many outputs share a block."""
    cdef int64_t loads = plan.count, outputs = plan.outputs, columns
    if plan.variant == STRIDED:
        plan.width = 1
        share_warp(plan)
    elif plan.variant == ROWS:
        plan.width = VECTOR_BYTES // plan.size
        plan.lanes = 1
        plan.warp_members = WARP_SIZE
        loads = ceil_div(plan.count, plan.width)
    else:
        plan.width = COLUMN_BYTES // plan.size
        columns = plan.kept.axis[0].extent
        outputs = outputs // columns * ceil_div(columns, plan.width)
        plan.lanes = power_of_two_above(min(ceil_div(columns, plan.width), 16))
        plan.warp_members = 1
        if plan.reduced.axis[0].stride[SOURCE] < LINE_BYTES:
            plan.warp_members = WARP_SIZE // plan.lanes
    shape_blocks(plan, outputs, loads)
    plan.splits = choose_splits(plan, loads, state_bytes)
    if plan.variant == COLUMNS and plan.count > MAX_RUN * plan.members * plan.splits:
        plan.variant = STRIDED
        return plan_teams(plan, state_bytes)
    return 0


cdef int write_teams(Plan* plan, ReduceParams* p) except -1:
    cdef SpaceAxis* columns = &plan.kept.axis[0]
    cdef int operand
    if plan.variant == COLUMNS:
        p.extent = columns.extent
        columns.extent = ceil_div(columns.extent, plan.width)
        for operand in range(3):
            columns.stride[operand] *= plan.width
    write_kept_axes(plan, p)
    p.tiles = plan.tiles
    p.tile_outputs = plan.teams * plan.lanes
    p.lanes = divisor_of(plan.lanes)
    p.splits = divisor_of(plan.splits)
    p.members = divisor_of(plan.members)
    cdef int64_t team_threads = plan.lanes * plan.members
    cdef bint tiles_warps = team_threads & (team_threads - 1) == 0
    p.warp_members = max(1, WARP_SIZE // plan.lanes) if tiles_warps else 1
    return 0


cdef int64_t choose_phases(const Plan* plan, int along, int64_t loads) except -1:
    """How many runs interleave on the axis `along`, which has `loads` loads."""
    cdef int64_t team = plan.members * plan.splits
    if plan.variant == COLUMNS:
        return team
    cdef int64_t faster = 1, others = plan.count // plan.reduced.axis[along].extent
    cdef int k
    for k in range(along):
        faster *= plan.reduced.axis[k].extent
    cdef int64_t coalescing = min(
        ceil_div(min(plan.warp_members, plan.members), faster), loads // batch_loads(plan)
    )
    # A run is added in sequence. Single precision is accumulated in double, and can go further.
    cdef int64_t run = choice("reduce.run", 256 if plan.size == 4 else 128)
    cdef int64_t phases = max(coalescing, ceil_div(loads, run))
    # Then as many more as leave no member of the team idle in the last round.
    return min(loads, ceil_div(others * phases, team) * team // others)


cdef int crossing_axis(const Space* reduced) noexcept:
    """The axis on which a dot product's other factor is fastest; 0 if the factors agree."""
    cdef int fastest = 0, k
    for k in range(reduced.rank):
        if 0 < llabs(reduced.axis[k].stride[OTHER]) < llabs(reduced.axis[fastest].stride[OTHER]):
            fastest = k
    return fastest


cdef void lead_with_phases(Space* reduced, int along, int64_t leading) noexcept:
    """Make a new fastest axis of the first `leading` phases, which divides their number."""
    cdef int k
    reduced.axis[along].extent //= leading
    reduced.axis[along].stride[PHASE] = leading
    for k in range(reduced.rank, 0, -1):
        reduced.axis[k] = reduced.axis[k - 1]
    reduced.rank += 1
    reduced.axis[0].extent = leading
    reduced.axis[0].stride[:] = [0, 0, 1, 0]


cdef int write_runs(Plan* plan, ReduceParams* p, bint paired) except -1:
    """Runs go along the longest reduced axis, which then counts their phases instead."""
    cdef Space* reduced = &plan.reduced
    cdef int along = longest_axis(reduced) if plan.variant == STRIDED else 0, k
    for k in range(reduced.rank):
        reduced.axis[k].stride[PHASE] = 0

    # Where two factors cross, each warp takes a patch that is some sectors wide in both.
    cdef int crossing = crossing_axis(reduced) if paired else 0
    cdef int64_t leading = 1
    if crossing:
        along = crossing
        leading = min(choice("reduce.patch", 2 * LINE_BYTES) // plan.size, reduced.axis[along].extent)

    cdef SpaceAxis* axis = &reduced.axis[along]
    cdef int64_t width = plan.width if plan.variant == ROWS else 1
    cdef int64_t loads = axis.extent // width
    cdef int64_t phases = ceil_div(choose_phases(plan, along, loads), leading) * leading
    if plan.variant != COLUMNS:
        p.extent = axis.extent
    p.phases = phases
    p.length = (loads - 1) // phases
    p.longer = loads - p.length * phases
    for k in range(2):
        p.stride[k] = axis.stride[k]
        p.step[k] = axis.stride[k] * phases * width
        axis.stride[k] = 0
    axis.stride[PHASE] = 1
    axis.extent = phases
    if crossing:
        lead_with_phases(reduced, along, leading)
    p.runs = space_size(reduced)
    cdef int room = FULL_RANK + 2 - max(plan.kept.rank, 1)
    return write_axes(p.axes + p.run_axes_offset, reduced, room)
