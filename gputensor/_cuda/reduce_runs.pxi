# How the elements of each output are dealt to its team, as runs. Part of reduce.pyx.

from libc.stdint cimport int64_t
from libc.stdlib cimport llabs

from gputensor._cuda.launch cimport ceil_div
from gputensor._cuda.planner cimport FULL_RANK, Space, SpaceAxis, space_size, write_axes
from gputensor._cuda.reduce_families cimport COLUMNS, OTHER, PHASE, ROWS, STRIDED, ReduceParams
from gputensor._cuda.tuning cimport choice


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
        leading = min(2 * LINE_BYTES // plan.size, reduced.axis[along].extent)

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
