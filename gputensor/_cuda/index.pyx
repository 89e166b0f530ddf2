"""Plans and launches reads and writes through index tensors."""

from libc.stdint cimport INT32_MAX, INT64_MAX, UINT32_MAX, uint64_t
from libc.stdlib cimport llabs
from libc.string cimport memset
from libcpp.numeric cimport gcd

from gputensor._core.dtypes cimport DT_INT32, DT_INT64, DT_UINT8, itemsize
from gputensor._core.layout cimport (
    MAX_RANK,
    copy_axes,
    copy_view,
    set_c_order,
    set_dense_strides,
    share_elements,
    size_of,
)
from gputensor._cuda.errors cimport ErrorSink, define_fault, open_sink
from gputensor._cuda.launch cimport Kernel, ceil_div
from gputensor._cuda.planner cimport (
    COMPACT_RANK,
    FULL_RANK,
    MAX_OPERANDS,
    fill_space,
    flip_axes,
    merge_axes,
    sort_axes,
    space_size,
    write_axes,
)
from gputensor._cuda.tuning cimport choice

include "index_params.pxi"

cdef enum:
    WIDEST_WORD = 16
    MANY_REPEATS = 16  # of each index, on average


cdef list kernels_by_size(str module, str stem):
    return [Kernel(module, f"{stem}_{size}") for size in range(WIDEST_WORD + 1)]


cdef list SINGLE_GATHERS = kernels_by_size("index/gather-SingleGather", "gather")
cdef list MULTI_GATHERS = kernels_by_size("index/gather-MultiGather", "gather")
cdef list SCATTERS = kernels_by_size("index/scatter", "scatter")
cdef list COLLECTS = kernels_by_size("index/scatter", "collect")
cdef Kernel LOCATE = Kernel("index/locate", "locate")
cdef Kernel LOCATE_WINNERS = Kernel("index/locate", "locate_winners")
cdef Kernel CLAIM_KEYS = Kernel("index/locate", "claim_keys")

cdef dict _faults = {}


cdef uint32_t _fault(str operation, int axis) except 0:
    key = operation, axis
    fault = _faults.get(key)
    if fault is None:
        problem = f"is out of bounds for axis {axis} of extent {{limit}}"
        fault = _faults[key] = define_fault(IndexError, f"{operation}: {{value}} {problem}")
        define_fault(IndexError, f"{operation}: 2**64{{value}} {problem}")
    return fault


cdef inline int64_t _blocks(int64_t count, int items) except -1:
    return choice("index.blocks", min(ceil_div(count, INDEX_THREADS * items), INT32_MAX))


cdef int widen(Space* space, int size, int moving, int64_t alignment) noexcept:
    cdef int k, axis
    if space.rank == 0:
        return size
    cdef int64_t row_bytes = space.axis[0].extent * size
    alignment |= WIDEST_WORD | row_bytes
    for k in range(space.operands):
        if space.axis[0].stride[k] != (size if k < moving else 0):
            return size
    for k in range(moving):
        alignment |= <int64_t>space.data[k]
        for axis in range(1, space.rank):
            alignment |= space.axis[axis].stride[k]
    size = alignment & -alignment
    space.axis[0].extent = row_bytes // size
    for k in range(moving):
        space.axis[0].stride[k] = size
    if row_bytes == size:
        space.rank -= 1
        for axis in range(space.rank):
            space.axis[axis] = space.axis[axis + 1]
    return size


cdef int insert_axis(Space* space, SpaceAxis axis, int64_t stride) except -1:
    cdef int place = space.rank
    if space.rank == MAX_RANK:
        raise ValueError(f"cuda: {space.rank} axes are more than a kernel can walk")
    while place and space.axis[place - 1].stride[0] > llabs(stride):
        space.axis[place] = space.axis[place - 1]
        place -= 1
    space.axis[place] = axis
    space.rank += 1
    return 0


cdef void _align(View* aligned, const View* index, int stop, int ndim) noexcept:
    """Pad an index with axes of extent 1, so that its own end at `stop`."""
    cdef int axis, own
    share_elements(aligned, index)
    aligned.ndim = ndim
    for axis in range(ndim):
        own = axis - stop + index.ndim
        aligned.shape[axis] = index.shape[own] if 0 <= own < index.ndim else 1
        aligned.strides[axis] = index.strides[own] if 0 <= own < index.ndim else 0


cdef void _rows(View* rows, const Selection* selection, const View* shaped) noexcept:
    """The selected elements as if every index were 0 and no axis were indexed by coordinate."""
    cdef int axis
    copy_axes(rows, shaped)
    share_elements(rows, &selection.base)
    for axis in range(rows.ndim):
        rows.strides[axis] = 0
        if axis >= selection.ndim:
            rows.strides[axis] = selection.base.strides[axis - selection.ndim + selection.count]


cdef inline int64_t _step(const Selection* selection, int k) noexcept:
    """The stride of an indexed axis, in elements."""
    return selection.base.strides[k] if selection.base.shape[k] > 1 else 0


cdef int look_up(
    Device device, str operation, Lookups* lookups, int slot, const Selection* selection, int k
) except -1:
    cdef const View* index = selection.indices[k]
    cdef Lookup* lookup = &lookups.at[slot]
    cdef ErrorSink sink
    lookup.extent = selection.base.shape[k]
    lookup.kind = (
        INDEX_INT64 if index.dtype == DT_INT64
        else INDEX_INT32 if index.dtype == DT_INT32
        else INDEX_UINT64
    )
    lookup.fault = _fault(operation, selection.axes[k])
    if lookups.errors == NULL:
        open_sink(&sink, lookup.fault, device.context)
        lookups.errors = sink.word
    return 0


cdef void look_up_keys(Lookups* lookups, int64_t stride) noexcept:
    lookups.at[0].kind = INDEX_KEYS
    lookups.at[0].extent = INT64_MAX
    lookups.at[0].stride = stride


cdef void _plan_lookups(Space* space, Lookups* lookups, const View* views, int indices) noexcept:
    """Walk views[0] in its invmapper's order, along with the indices that follow it."""
    cdef const View* operands[MAX_OPERANDS]
    cdef int k
    for k in range(indices + 1):
        operands[k] = &views[k]
    fill_space(space, operands, indices + 1)
    merge_axes(space)
    for k in range(MAX_LOOKUPS):
        lookups.at[k].data = views[k + 1].data if k < indices else NULL


cdef void _add_operands(Space* space, int operands) noexcept:
    cdef int axis, k
    for axis in range(space.rank):
        for k in range(space.operands, operands):
            space.axis[axis].stride[k] = 0
    space.operands = operands


cdef int _launch_gather(
    Device device, MultiGather* params, const View* out, const View* views, int indices
) except -1:
    cdef Space space
    cdef int64_t alignment = <int64_t>out.data
    cdef int k
    _plan_lookups(&space, &params.lookups, views, indices)
    for k in range(indices):
        alignment |= params.lookups.at[k].stride
    cdef int size = widen(&space, itemsize(out.dtype), 1, alignment)
    params.out = <char*>out.data
    params.source = space.data[0]
    params.count = space_size(&space)
    if indices == 1 and choice("gather.single", True) and space.rank <= COMPACT_RANK:
        write_axes(&params.axes, &space, COMPACT_RANK)
        return (<Kernel>SINGLE_GATHERS[size]).launch(
            device, params, _blocks(params.count, INDEX_ITEMS), INDEX_THREADS
        )
    _add_operands(&space, MAX_OPERANDS)
    write_axes(&params.axes, &space, FULL_RANK)
    return (<Kernel>MULTI_GATHERS[size]).launch(
        device, params, _blocks(params.count, MULTI_INDEX_ITEMS), INDEX_THREADS
    )


cdef int gather(
    Device device, str operation, const View* out, const Selection* selection
) except -1:
    cdef MultiGather params
    cdef View views[MAX_OPERANDS]
    cdef Keys keys
    cdef int indices = 0
    cdef int k
    params.lookups.errors = NULL
    _rows(&views[0], selection, out)
    for k in range(selection.count):
        indices += selection.indices[k] != NULL
    if indices > MAX_LOOKUPS:
        held = locate(device, operation, &keys, selection, out, False)  # no-cython-lint
        views[0].data = keys.origin
        _align(&views[1], &keys.view, selection.ndim, out.ndim)
        look_up_keys(&params.lookups, keys.unit)
        return _launch_gather(device, &params, out, views, 1)
    indices = 0
    for k in range(selection.count):
        if selection.indices[k] == NULL:
            views[0].strides[k] = _step(selection, k)
        else:
            look_up(device, operation, &params.lookups, indices, selection, k)
            params.lookups.at[indices].stride = _step(selection, k) * itemsize(out.dtype)
            indices += 1
            _align(&views[indices], selection.indices[k], selection.ndim, out.ndim)
    return _launch_gather(device, &params, out, views, indices)


cdef int gather_along(
    Device device, const View* out, const View* source, const View* keys, int axis
) except -1:
    cdef MultiGather params
    cdef View views[2]
    cdef int k
    share_elements(&views[0], source)
    copy_axes(&views[0], out)
    for k in range(out.ndim):
        views[0].strides[k] = 0 if k == axis else source.strides[k]
    _align(&views[1], keys, axis + 1, out.ndim)
    look_up_keys(&params.lookups, source.strides[axis] * itemsize(out.dtype))
    return _launch_gather(device, &params, out, views, 1)


include "index_keys.pxi"


cdef bint _varies(const View* values, int ndim) noexcept:
    cdef int axis
    for axis in range(ndim):
        if values.shape[axis] > 1 and values.strides[axis]:
            return True
    return False


cdef int _collect(Device device, const Keys* keys, const View* values) except -1:
    cdef Collect params
    cdef View ordered
    cdef const View* view = &ordered
    cdef Space space
    copy_view(&ordered, values)
    set_c_order(&ordered)
    fill_space(&space, &view, 1)
    merge_axes(&space)
    write_axes(&params.axes, &space, FULL_RANK)
    params.target = keys.origin
    params.values = values.data
    params.winners = keys.winners
    params.rejected = keys.rejected
    params.unit = keys.unit
    params.count = keys.limit
    return (<Kernel>COLLECTS[itemsize(values.dtype)]).launch(
        device, &params, _blocks(params.count, INDEX_ITEMS), INDEX_THREADS
    )


cdef int assign(
    Device device, str operation, const Selection* selection, const View* values
) except -1:
    cdef Scatter params
    cdef Keys keys
    cdef View rows, aligned
    cdef const View* views[3]
    cdef Space space, positions
    cdef int size = itemsize(values.dtype)
    cdef bint is_constant = values.storage == NULL
    cdef int k
    cdef bint contested = not selection.distinct and _varies(values, selection.ndim)
    held = locate(device, operation, &keys, selection, values, contested)  # no-cython-lint
    if keys.winners != NULL:
        return _collect(device, &keys, values)
    _rows(&rows, selection, values)
    rows.data = keys.origin
    set_c_order(&rows)
    _align(&aligned, &keys.view, selection.ndim, values.ndim)
    views[0], views[1], views[2] = &rows, values, &aligned

    cdef uint64_t leading = ~(~<uint64_t>0 << selection.ndim) if selection.ndim < 64 else -1
    fill_space(&positions, views, 3, leading)
    fill_space(&space, views, 3, ~leading)
    flip_axes(&space, 0)
    sort_axes(&space, 0)
    for k in range(positions.rank):
        insert_axis(&space, positions.axis[k], keys.unit)
    merge_axes(&space)

    for k in range(WIDEST_WORD if is_constant else 0):
        (<char*>params.constant)[k] = values.data[k % size]
    size = widen(&space, size, 1 if is_constant else 2, keys.unit)
    params.target = space.data[0]
    params.values = <char*>NULL if is_constant else space.data[1]
    params.keys = space.data[2]
    params.rejected = keys.rejected
    params.looks_first = is_constant and size_of(&keys.view) // MANY_REPEATS > keys.limit
    params.unit = keys.unit
    params.count = space_size(&space)
    write_axes(&params.axes, &space, FULL_RANK)
    return (<Kernel>SCATTERS[size]).launch(
        device, &params, _blocks(params.count, MULTI_INDEX_ITEMS), INDEX_THREADS
    )
