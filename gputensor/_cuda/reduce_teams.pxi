# How many threads and blocks share each output of a reduction. Part of reduce.pyx.

from libc.stdint cimport int64_t
from libc.stdlib cimport llabs

from gputensor._cuda.launch cimport ceil_div
from gputensor._cuda.planner cimport Space, SpaceAxis, divisor_of
from gputensor._cuda.reduce_families cimport (
    COLUMN_BYTES,
    COLUMNS,
    MAX_RUN,
    REDUCE_MAX_THREADS,
    ROWS,
    SOURCE,
    STRIDED,
    ReduceParams,
)
from gputensor._cuda.tuning cimport choice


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


cdef inline bint is_one_good_wave(const Plan* plan, int64_t threads) noexcept:
    """Long runs have whole batches in flight, so half a wave reaches 93% of memory speed (H100)."""
    cdef double enough = 0.5 if plan.reduced.rank == 1 and plan.variant == STRIDED else 0.85
    return enough * plan.capacity <= threads <= plan.capacity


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
    if not is_one_good_wave(plan, members * outputs):
        while members * outputs < 6 * plan.capacity and members < most:
            if loads < 4 * members * batch:
                break
            members *= 2
    return members


cdef int longest_axis(const Space* space) noexcept:
    cdef int longest = 0, k
    for k in range(space.rank):
        if space.axis[k].extent >= space.axis[longest].extent:
            longest = k
    return longest


cdef int64_t fit_to_rows(const Plan* plan, int64_t members) noexcept:
    """Halve a team that a few short rows, such as 9 for 8 members, would leave largely idle."""
    cdef int64_t longest = plan.reduced.axis[longest_axis(&plan.reduced)].extent
    cdef int64_t rows = plan.count // longest
    if longest >= 2 * batch_loads(plan) or members * plan.outputs < 2 * plan.capacity:
        return members
    return members // 2 if members < rows < 1.5 * members else members


cdef inline int64_t block_pieces(const Plan* plan, int64_t loads) noexcept:
    """What one tile reads, in units of 16 KiB."""
    cdef bint scattered = plan.lanes * plan.warp_members == 1
    return loads * plan.lanes * (SECTOR_BYTES if scattered else plan.size * plan.width) >> 14


cdef int shape_blocks(Plan* plan, int64_t outputs, int64_t loads) except -1:
    """Settle the lanes, members and teams of a block."""
    cdef int64_t lanes = plan.lanes
    if plan.variant != COLUMNS and outputs < 8 * lanes:  # no tile should be nearly empty
        lanes = ceil_div(outputs, ceil_div(outputs, lanes))
    plan.lanes = lanes
    cdef int64_t members = choose_members(plan, outputs, loads)
    if plan.is_small and lanes == 1 and block_pieces(plan, loads) > UNSPLIT_PIECES:
        members = min(members, 128)  # H100: 0.5 to 0.9 us faster than 512
    if plan.variant == STRIDED and not plan.is_small:
        members = fit_to_rows(plan, members)
    members = choice("reduce.members", members)
    if plan.variant == COLUMNS:
        members = max(members, aligning_members(plan))
    while lanes * members > REDUCE_MAX_THREADS:
        members //= 2

    # Small blocks spread a small job over more multiprocessors.
    cdef int64_t threads = 256 if outputs >= plan.capacity else 128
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
    cdef double fill, best_fill = -1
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
        if plan.is_small:  # a batch for each thread, but few partial states for each member
            pieces = min(pieces * 256 // plan.threads, max(plan.members, pieces // 2))
        else:
            pieces //= UNSPLIT_PIECES
        if plan.is_small or not is_one_good_wave(plan, plan.tiles * plan.threads):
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
    p.warp_members = WARP_SIZE // plan.lanes if WARP_SIZE % plan.lanes == 0 else 1
    return 0
