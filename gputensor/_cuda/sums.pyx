"""Plans and launches sums of rows by key or by run, always in the same order."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from gputensor._core.backend cimport Storage
from gputensor._core.dtypes cimport (
    DT_FLOAT32,
    DT_FLOAT64,
    DT_INT64,
    DT_UINT64,
    DType,
    dtype_name,
    is_complex,
    is_half,
    is_inexact,
    itemsize,
    real_dtype,
)
from gputensor._core.layout cimport copy_view, reshape_view, set_c_order, share_elements, size_of
from gputensor._cuda.index cimport Keys, Lookups, insert_axis, locate, look_up, look_up_keys, widen
from gputensor._cuda.launch cimport Kernel, ceil_div
from gputensor._cuda.planner cimport (
    Space,
    SpaceAxis,
    fill_space,
    flip_axes,
    merge_axes,
    sort_axes,
    space_size,
    write_axes,
)
from gputensor._cuda.repeat cimport run_ends
from gputensor._cuda.sort cimport sort_bits
from gputensor._cuda.tuning cimport choice

include "sums_params.pxi"

cdef enum:
    WARPS = 8
    TOTAL_BYTES = 8
    VECTOR_BYTES = 16
    LONGEST_WALK = 512  # rows or spans that one thread may have to add in turn

    # Every block of `group_keys` reads all the keys, so beyond this many a radix sort is cheaper.
    MOST_GROUPED = 1 << 15
    GROUP_BLOCK_BITS = 7


cdef dict kernels_by_dtype(str module, str stem):
    cdef int dtype
    return {
        dtype: Kernel(module, f"{stem}_{dtype_name(<DType>dtype)}")
        for dtype in (DT_INT64, DT_FLOAT32, DT_FLOAT64)
    }


cdef dict SUM_RUNS = kernels_by_dtype("index/runs", "sum_runs")
cdef dict SUM_VECTOR_RUNS = kernels_by_dtype("index/runs", "sum_vector_runs")
cdef dict FILL_BINS = kernels_by_dtype("index/bins", "fill_bins")
cdef dict EMPTY_BINS = kernels_by_dtype("index/bins", "empty_bins")
cdef Kernel FIND_KEY_RUNS = Kernel("index/group", "find_key_runs")
cdef Kernel GROUP_KEYS = Kernel("index/group", "group_keys")


cdef inline DType _summed_as(DType dtype) noexcept:
    if is_inexact(dtype):
        return DT_FLOAT32 if is_half(dtype) else dtype
    return DT_INT64


cdef int _bit_length(int64_t number) noexcept:
    cdef int bits = 0
    while number >> bits:
        bits += 1
    return bits


cdef Storage _dense_copy(Device device, str operation, View* copy, const View* values):
    """Copy to C order, in the dtype that the kernels read."""
    copy_view(copy, values)
    copy.dtype = _summed_as(values.dtype)
    set_c_order(copy)
    cdef Storage storage = device.allocate_view(operation, copy)
    if size_of(copy):
        device.copy(copy, values)
    return storage


cdef int _plan_row(
    Sums* params, Space* row, const View* target, const View* values, int axis
) except -1:
    """Plan the axes other than `axis`, with the parts of a complex number as one more."""
    cdef const View* views[2]
    cdef SpaceAxis parts
    memset(params, 0, sizeof(Sums))
    views[0], views[1] = target, values
    fill_space(row, views, 2, ~(<uint64_t>1 << axis))
    flip_axes(row, 0)
    sort_axes(row, 0)
    if is_complex(values.dtype):
        parts.extent = 2
        parts.stride[0] = parts.stride[1] = itemsize(real_dtype(values.dtype))
        insert_axis(row, parts, 0)
    merge_axes(row)
    params.target = row.data[0]
    params.values = row.data[1]
    params.target_dtype = real_dtype(target.dtype)
    params.target_stride = target.strides[axis] * itemsize(target.dtype)
    params.value_stride = values.strides[axis] * itemsize(values.dtype)
    params.columns = space_size(row)
    return 0


cdef int _walk(Sums* params, const Space* row, int64_t slots) except -1:
    """Write the axes of a launch over this many slots."""
    cdef Space space
    cdef SpaceAxis slot
    cdef int64_t column = 1
    cdef int k
    space.operands = SUM_OPERANDS
    space.rank = row.rank
    for k in range(row.rank):
        space.axis[k] = row.axis[k]
        space.axis[k].stride[SLOT] = 0
        space.axis[k].stride[COLUMN] = column
        column *= row.axis[k].extent
    memset(&slot, 0, sizeof(slot))
    slot.extent = slots
    slot.stride[SLOT] = 1
    insert_axis(&space, slot, params.target_stride)
    params.count = slots * column
    return write_axes(&params.axes, &space)


cdef Kernel _run_kernel(Sums* params, Space* row):
    """Choose how much of a row a thread takes, and make `row` count in those steps."""
    cdef DType dtype = _summed_as(params.target_dtype)
    cdef Space vectors = row[0]
    cdef int64_t alignment = params.target_stride | params.value_stride
    if dtype != params.target_dtype or not is_inexact(dtype):
        return SUM_RUNS[dtype]
    if widen(&vectors, itemsize(dtype), 2, alignment) != VECTOR_BYTES:
        return SUM_RUNS[dtype]
    row[0] = vectors
    params.columns = space_size(row)
    return SUM_VECTOR_RUNS[dtype]


cdef int _sum_runs(Device device, Sums* params, Space* row, int64_t rows) except -1:
    cdef int64_t row_bytes = params.columns * TOTAL_BYTES
    cdef Kernel kernel = _run_kernel(params, row)
    cdef Storage spans
    cdef list held = []
    params.fills_spans = True
    while rows > max(choice("sums.longest_walk", LONGEST_WALK), 1 << SPAN_BITS):
        if params.levels == MAX_SPAN_LEVELS:
            break
        rows >>= SPAN_BITS
        spans = device.allocate(rows * row_bytes)
        held.append(spans)
        params.spans[params.levels] = spans.data
        _walk(params, row, rows)
        kernel.launch(device, params, ceil_div(params.count, RUN_THREADS), RUN_THREADS)
        params.levels += 1
    params.fills_spans = False
    _walk(params, row, params.runs)
    return kernel.launch(device, params, ceil_div(params.count, RUN_THREADS), RUN_THREADS)


cdef int segment_sum(
    Device device, str operation, const View* out, const View* source, const View* counts, int axis
) except -1:
    cdef Sums params
    cdef Space row
    cdef View copy
    if _summed_as(source.dtype) != source.dtype:
        held = _dense_copy(device, operation, &copy, source)  # no-cython-lint
        source = &copy
    cdef Storage ends = run_ends(device, operation, counts, source.shape[axis])
    _plan_row(&params, &row, out, source, axis)
    params.ends = <int64_t*>ends.data
    params.runs = out.shape[axis]
    return _sum_runs(device, &params, &row, source.shape[axis])


cdef int _sum_in_bins(Device device, Sums* params, const Space* row, const Keys* keys) except -1:
    cdef DType dtype = _summed_as(params.target_dtype)
    cdef Kernel fill = FILL_BINS[dtype]
    params.lookups.at[0].data = keys.view.data
    params.lookups.at[0].stride = params.columns
    params.index_stride = keys.view.strides[0] * itemsize(keys.view.dtype)
    params.bins = keys.limit * params.columns
    params.bin_bits = _bit_length(params.bins - 1)
    cdef int shared_bytes = params.bins * WARPS * TOTAL_BYTES
    _walk(params, row, keys.view.shape[0])
    params.blocks = ceil_div(min(<int64_t>params.count, 1 << 30), SUM_THREADS * BIN_ITEMS)
    if params.blocks > device.multiprocessors:
        params.blocks = min(params.blocks, fill.resident_blocks(device, SUM_THREADS, shared_bytes))
    params.blocks = choice("sums.blocks", params.blocks)
    cdef Storage block_bins = device.allocate((params.bins + 1) * params.blocks * TOTAL_BYTES)
    params.block_bins = block_bins.data
    fill.launch(device, params, params.blocks, SUM_THREADS, shared_bytes)
    _walk(params, row, keys.limit)
    return (<Kernel>EMPTY_BINS[dtype]).launch(
        device, params, ceil_div(params.bins, WARPS), SUM_THREADS
    )


cdef int _sort_keys(Device device, KeyRuns* runs, const View* keys, int bits) except -1:
    cdef View ordered, order
    copy_view(&ordered, keys)
    copy_view(&order, keys)
    ordered.data = <char*>runs.sorted
    order.data = <char*>runs.order
    sort_bits(device, &ordered, &order, keys, bits)
    return FIND_KEY_RUNS.launch(device, runs, ceil_div(runs.runs, SUM_THREADS), SUM_THREADS)


cdef int _sum_by_sorting(Device device, Sums* params, Space* row, const Keys* keys) except -1:
    cdef KeyRuns runs
    cdef int bits = max(_bit_length(keys.limit - 1), 1)
    runs.count = keys.view.shape[0]
    runs.range_bits = max(bits - GROUP_BLOCK_BITS, 0)
    # Grouping gives each possible key a run, and the empty ones cost threads too.
    cdef bint grouped = (
        runs.count <= MOST_GROUPED
        and keys.limit <= min(GROUP_THREADS << GROUP_BLOCK_BITS, 8 * runs.count)
        and choice("sums.grouped", True)
    )
    runs.sparse = not grouped and choice("sums.sparse", keys.limit > runs.count)
    runs.runs = runs.count if runs.sparse else keys.limit
    cdef Storage storage = device.allocate((2 * runs.count + runs.runs) * sizeof(int64_t))
    runs.keys = <int64_t*>keys.view.data
    params.keys = runs.sorted = <int64_t*>storage.data
    params.order = runs.order = runs.sorted + runs.count
    params.ends = runs.ends = runs.order + runs.count
    params.runs = runs.runs
    params.rejected = keys.rejected
    params.sparse = runs.sparse
    if grouped:
        GROUP_KEYS.launch(device, &runs, ceil_div(runs.runs, 1 << runs.range_bits), GROUP_THREADS)
    else:
        _sort_keys(device, &runs, &keys.view, bits)
    return _sum_runs(device, params, row, runs.count)


cdef bint _fits_bins(
    Device device, int64_t rows, const Selection* selection, const View* values
) except -1:
    cdef int64_t columns = 1 + is_complex(values.dtype)
    cdef int k
    for k in range(selection.ndim, values.ndim):
        columns *= values.shape[k]
    cdef int64_t most_bins = device.max_shared_bytes // (WARPS * TOTAL_BYTES)
    return rows <= most_bins // columns and choice("sums.bins", True)


cdef bint _index_as_keys(
    Device device, Keys* keys, const Selection* selection, const View* values
) except -1:
    """Bins check the indices that they read, so a lone index needs no pass of its own."""
    keys.limit = selection.base.shape[0]
    if selection.count > 1 or not _fits_bins(device, keys.limit, selection, values):
        return False
    keys.origin = <char*>selection.base.data
    keys.unit = selection.base.strides[0] * itemsize(values.dtype)
    keys.view.ndim = 1
    keys.view.shape[0] = size_of(selection.indices[0])
    return reshape_view(&keys.view, selection.indices[0])


cdef int accumulate(
    Device device, str operation, const Selection* selection, const View* values
) except -1:
    cdef Sums params
    cdef Keys keys
    cdef Space row
    cdef View target, rows, copy
    cdef int k
    cdef Lookups lookups
    if _index_as_keys(device, &keys, selection, values):
        held = None
        lookups.errors = NULL
        look_up(device, operation, &lookups, 0, selection, 0)
    else:
        held = locate(device, operation, &keys, selection, values, False)
        look_up_keys(&lookups, 1)
        keys.view.shape[0] = size_of(&keys.view)
        keys.view.ndim = keys.view.strides[0] = 1
        keys.view.dtype = DT_UINT64
        set_c_order(&keys.view)

    # Both as one axis of positions, and then the axes that are not indexed.
    share_elements(&target, &selection.base)
    target.data = keys.origin
    target.ndim = rows.ndim = selection.base.ndim - selection.count + 1
    target.shape[0] = keys.limit
    target.strides[0] = keys.unit // itemsize(target.dtype)
    rows.shape[0] = keys.view.shape[0]
    for k in range(1, target.ndim):
        target.shape[k] = rows.shape[k] = selection.base.shape[selection.count + k - 1]
        target.strides[k] = selection.base.strides[selection.count + k - 1]
    set_c_order(&target)
    if _summed_as(values.dtype) != values.dtype or not reshape_view(&rows, values):
        held = held, _dense_copy(device, operation, &copy, values)
        reshape_view(&rows, &copy)

    _plan_row(&params, &row, &target, &rows, 0)
    params.accumulate = True
    if _fits_bins(device, keys.limit, selection, values):
        params.lookups = lookups
        return _sum_in_bins(device, &params, &row, &keys)
    return _sum_by_sorting(device, &params, &row, &keys)
