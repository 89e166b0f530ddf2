"""Plans and launches the elementwise kernels."""

cimport cython
from libc.stdint cimport INT32_MAX, int16_t, int32_t, int64_t, uint32_t, uint64_t

from gputensor._core.dtypes cimport (
    DT_BOOL,
    DT_FLOAT16,
    DT_FLOAT32,
    DT_FLOAT64,
    DT_INT8,
    DT_INT16,
    DT_INT32,
    DT_INT64,
    DT_UINT32,
    DTYPE_COUNT,
    dtype_name,
    is_complex,
    is_half,
    is_inexact,
    is_signed,
    itemsize,
    real_dtype,
)
from gputensor._core.layout cimport copy_axes
from gputensor._cuda.copy cimport copy_elements
from gputensor._cuda.errors cimport ErrorSink, define_fault, open_sink
from gputensor._cuda.launch cimport Kernel, ceil_div
from gputensor._cuda.planner cimport (
    COMPACT_RANK,
    MAX_OPERANDS,
    Divisor,
    Space,
    divisor_of,
    fill_space,
    merge_axes,
    plan_space,
    space_size,
    write_axes,
)
from gputensor._cuda.tiles cimport FullTilePlan, TileLaunch, plan_tiles, repays_tiles
from gputensor._cuda.tuning cimport choice

include "map_coordinates.pxi"


cdef extern from "map/operations.h":
    const char* MAP_OPERATIONS


cdef extern from "map/walk_params.h":
    enum:
        MAP_THREADS
        MAP_ITEMS_PER_THREAD

    cdef struct MapOperand:
        char* data
        uint32_t dtype_bit
        int16_t itemsize
        int16_t repeats
        uint32_t constant[4]

    cdef struct MapCall:
        int32_t code
        ErrorSink errors
        MapOperand operand[4]
        double setting[3]

    cdef struct DirectParams:
        MapCall call
        uint32_t count
        int32_t last_elements
        Divisor row_items
        int64_t row_stride[3]

    ctypedef struct LargestMapParams:
        MapCall call
        uint64_t count
        char axes

    ctypedef struct LargestMapTileParams:
        MapCall call
        FullTilePlan tiles


cdef enum:
    VECTOR_BYTES = 16
    MAX_BLOCKS = 1 << 24

    # Below this, one element for each thread still fits on the card at once.
    SMALL_ELEMENTS = 1 << 17

    # Rows of this many vectors use memory well in any order, and need no tiles.
    LONG_ROW_VECTORS = 16


@cython.final
cdef class _Module:
    """The kernels of one list of operations, for one compute type."""

    cdef Kernel small
    cdef Kernel elements
    cdef Kernel vectors
    cdef Kernel tiles
    cdef int width  # of a vector, in elements
    cdef _Module narrow  # for operands that all have at most half the bytes, or None

    def __cinit__(self, str group, DType compute):
        name = f"map/{group}-{dtype_name(compute)}"
        self.small = Kernel(name, "map_small")
        self.vectors = Kernel(name, "map_vectors")
        self.tiles = Kernel(name, "map_tiles")
        self.width = VECTOR_BYTES // itemsize(compute)
        self.elements = Kernel(name, "map_elements") if self.width > 1 else self.vectors
        if compute == DT_INT32:
            self.narrow = _Module(group, DT_INT16)
        elif compute == DT_INT16:
            self.narrow = _Module(group, DT_INT8)
        elif compute == DT_FLOAT32:
            self.narrow = _Module(group, DT_FLOAT16)


cdef DType _compute_type(DType dtype) noexcept:
    """Narrow dtypes are computed in a wider one, and wrapped or rounded as they are stored."""
    if is_half(dtype):
        return DT_FLOAT32
    if itemsize(dtype) < 4:
        return DT_INT32
    return DT_INT64 if dtype == DT_UINT32 else dtype


@cython.final
cdef class _Operation:
    cdef int code
    cdef int inputs  # any further operands are settings
    cdef list modules  # by dtype
    cdef list direct  # its own kernel for each dtype, or None


cdef list _direct_kernels(str group, str name):
    cdef list kernels = [None] * DTYPE_COUNT
    cdef int code
    for code in range(<int>DT_FLOAT16, <int>DTYPE_COUNT):
        dtype = dtype_name(<DType>code)
        if group == "exponential":
            kernels[code] = Kernel(f"map/direct_exponential-{dtype}", f"direct_{name}")
        elif group in ("division", "trigonometric") and not is_complex(<DType>code):
            kernels[code] = Kernel(f"map/direct_long-{group}-{dtype}", f"direct_{name}")
        elif group in ("unary", "arithmetic") and dtype in ("float32", "float64"):
            kernels[code] = Kernel(f"map/direct_short-{group}-{dtype}", f"direct_{name}")
    return kernels


cdef dict _index_operations():
    cdef _Operation operation
    operations = {}
    for line in MAP_OPERATIONS.decode().splitlines():
        group, inputs, *names = line.split()
        modules = [_Module(group, _compute_type(<DType>dtype)) for dtype in range(<int>DTYPE_COUNT)]
        for code, name in enumerate(names):
            operations[name] = operation = _Operation()
            operation.code = code
            operation.inputs = int(inputs)
            operation.modules = modules
            operation.direct = _direct_kernels(group, name)
    return operations


cdef list DIVMOD = _direct_kernels("division", "divmod")
cdef dict _operations = _index_operations()
cdef uint32_t NEGATIVE_POWER = define_fault(
    ValueError, "power: integers cannot be raised to the negative power {value}"
)


cdef int copy(Device device, const View* out, const View* source) except -1:
    if out.dtype == source.dtype and source.storage != NULL:
        return copy_elements(device, out, source)
    # A thread stores one vector at most, so the compute type is as wide as the output.
    cdef DType dtype = source.dtype
    if itemsize(out.dtype) > itemsize(_compute_type(dtype)):
        dtype = DT_FLOAT64 if is_inexact(dtype) and not is_inexact(out.dtype) else out.dtype
    return map(device, "cast", dtype, out, &source, 1)


@cython.boundscheck(False)
@cython.wraparound(False)
cdef int map(
    Device device, str operation, DType dtype, const View* out, const View** inputs, int count
) except -1:
    cdef LargestMapParams params
    cdef Space space
    cdef int k
    if dtype == DT_BOOL and operation == "invert":
        operation = "logical_not"
    cdef _Operation entry = <_Operation>_operations.get(operation)
    if entry is None:
        return _map_unlisted(device, operation, dtype, out, inputs)
    cdef _Module module = <_Module>entry.modules[<int>dtype]
    params.call.code = entry.code
    params.call.errors.word = NULL
    if is_signed(dtype) and operation == "power":
        open_sink(&params.call.errors, NEGATIVE_POWER, device.context)
    for k in range(entry.inputs, count):
        params.call.setting[k - entry.inputs] = _setting(inputs[k])
    cdef int widest = _plan(&space, &params.call, out, inputs, entry.inputs)

    cdef int64_t size = space_size(&space)
    if space.rank <= COMPACT_RANK and size <= choice("map.small", SMALL_ELEMENTS):
        return _launch(device, module.small, 1, &params, &space)
    cdef _Module packed = module
    while packed.narrow is not None and widest * packed.narrow.width <= VECTOR_BYTES:
        packed = packed.narrow
    cdef bint vectors = _fits_vectors(&space, &params.call, packed.width)
    cdef bint long_rows = vectors and space.axis[0].extent >= LONG_ROW_VECTORS * packed.width
    cdef int64_t items = size // packed.width if vectors else size
    if choice("map.tiles", not long_rows and repays_tiles(&space, items)):
        if _launch_tiles(device, packed, &params.call, &space):
            return 0
    if vectors:
        if _launch_direct(device, entry.direct, dtype, &params.call, &space):
            return 0
        return _launch_vectors(device, packed, module.small, &params, &space)
    return _launch(device, module.elements, MAP_ITEMS_PER_THREAD, &params, &space)


cdef inline double _setting(const View* constant) noexcept:
    return (<const double*>constant.data)[0]


cdef inline int _plan(
    Space* space, MapCall* call, const View* out, const View** inputs, int count
) noexcept:
    """Returns the largest element size."""
    cdef const View* views[MAX_OPERANDS]
    cdef int k, widest = 1
    views[0] = out
    for k in range(count):
        views[k + 1] = inputs[k]
    plan_space(space, views, count + 1)
    for k in range(count + 1):
        call.operand[k].dtype_bit = 1 << <int>views[k].dtype
        call.operand[k].itemsize = itemsize(views[k].dtype)
        widest = max(widest, itemsize(views[k].dtype))
        if views[k].storage == NULL:
            _set_constant(&call.operand[k], views[k].data)
            space.data[k] = NULL
    return widest


cdef int _map_unlisted(
    Device device, str operation, DType dtype, const View* out, const View** inputs
) except -1:
    if operation == "cross":
        return _cross(device, out, inputs)
    if operation == "divmod":
        return _divmod(device, dtype, out, inputs[2], inputs)
    return _triangle(device, out, inputs[0], <int64_t>_setting(inputs[1]), operation == "triu")


cdef int _divmod(
    Device device, DType dtype, const View* quotients, const View* remainders, const View** inputs
) except -1:
    cdef MapCall call
    cdef Space space
    _plan(&space, &call, quotients, inputs, 2)
    call.operand[3].data = <char*>remainders.data
    if _fits_vectors(&space, &call, VECTOR_BYTES // itemsize(dtype)):
        if _launch_direct(device, DIVMOD, dtype, &call, &space):
            return 0
    map(device, "floor_divide", dtype, quotients, inputs, 2)
    return map(device, "remainder", dtype, remainders, inputs, 2)


cdef inline void _set_constant(MapOperand* operand, const char* value) noexcept:
    cdef int size = operand.itemsize
    cdef int byte
    for byte in range(VECTOR_BYTES):
        (<char*>operand.constant)[byte] = value[byte & (size - 1)]


cdef bint _fits_vectors(const Space* space, const MapCall* call, int width) except -1:
    cdef int64_t addresses
    cdef int k, axis
    if space.rank == 0 or space.axis[0].extent < width or not choice("map.vectors", True):
        return False
    if space.rank > 1 and space.axis[0].extent % width:
        return False
    for k in range(space.operands):
        if space.axis[0].stride[k] == 0:
            continue
        if space.axis[0].stride[k] != call.operand[k].itemsize:
            return False
        addresses = <int64_t>space.data[k]
        for axis in range(1, space.rank):
            addresses |= space.axis[axis].stride[k]
        if addresses % min(call.operand[k].itemsize * width, VECTOR_BYTES):
            return False
    return True


cdef bint _launch_direct(
    Device device, list kernels, DType dtype, const MapCall* call, const Space* space
) except -1:
    """For operands that fit vectors. False if the operation has no kernel of its own for them."""
    cdef DirectParams params
    cdef Kernel kernel = kernels[<int>dtype]
    cdef int k, width = VECTOR_BYTES // itemsize(dtype)
    cdef int64_t count = ceil_div(space_size(space), width)
    if kernel is None or space.rank > 2 or count > INT32_MAX or not choice("map.direct", True):
        return False
    if space.operands == 2 and (space.rank > 1 or space.axis[0].stride[1] == 0):
        return False
    params.call = call[0]
    cdef uint32_t own = 1 << <int>dtype
    cdef uint32_t results = own | 1 << <int>DT_BOOL | 1 << <int>real_dtype(dtype)
    for k in range(space.operands):
        if not call.operand[k].dtype_bit & (own if k else results):
            return False
        params.row_stride[k] = space.axis[1].stride[k] if space.rank > 1 else 0
    _set_addresses(&params.call, space)
    params.count = count
    params.last_elements = (space.axis[0].extent - 1) % width + 1
    params.row_items = divisor_of(ceil_div(space.axis[0].extent, width))
    kernel.launch(device, &params, ceil_div(count, MAP_ITEMS_PER_THREAD * MAP_THREADS), MAP_THREADS)
    return True


cdef int _launch_vectors(
    Device device, _Module module, Kernel leftovers, LargestMapParams* params, Space* space
) except -1:
    """Walk the fastest axis by vectors, then any elements that are left at its end."""
    cdef int64_t vectors = space.axis[0].extent // module.width
    cdef int64_t left = space.axis[0].extent % module.width
    cdef int k
    space.axis[0].extent = vectors
    for k in range(space.operands):
        space.axis[0].stride[k] *= module.width
    _launch(device, module.vectors, MAP_ITEMS_PER_THREAD, params, space)
    if not left:
        return 0
    space.axis[0].extent = left
    for k in range(space.operands):
        space.data[k] += vectors * space.axis[0].stride[k]
        space.axis[0].stride[k] //= module.width
    return _launch(device, leftovers, 1, params, space)


cdef bint _launch_tiles(
    Device device, _Module module, const MapCall* call, const Space* space
) except -1:
    """False if tiles do not suit the layout."""
    cdef LargestMapTileParams params
    cdef TileLaunch launch
    cdef int sizes[MAX_OPERANDS]
    cdef int k
    params.call = call[0]
    for k in range(space.operands):
        sizes[k] = call.operand[k].itemsize
        params.call.operand[k].data = <char*>space.data[k]
    if not plan_tiles(&params.tiles, &launch, device, space, sizes, module.width):
        return False
    module.tiles.launch(device, &params, launch.blocks, launch.threads, launch.shared_bytes)
    return True


cdef inline void _set_addresses(MapCall* call, const Space* space) noexcept:
    cdef int k
    for k in range(space.operands):
        call.operand[k].data = <char*>space.data[k]
        call.operand[k].repeats = (
            space.rank > 0 and space.data[k] != NULL and space.axis[0].stride[k] == 0
        )


cdef int _launch(
    Device device, Kernel kernel, int items_per_thread, LargestMapParams* params, const Space* space
) except -1:
    params.count = space_size(space)
    _set_addresses(&params.call, space)
    write_axes(&params.axes, space)
    cdef int64_t blocks = ceil_div(params.count, items_per_thread * MAP_THREADS)
    return kernel.launch(
        device, params, min(blocks, choice("map.blocks", MAX_BLOCKS)), MAP_THREADS
    )
