# The operations that depend on where an element lies in the last axes. Part of map.pyx.

cdef extern from "map/coordinates.h":
    enum:
        COORDINATE_THREADS
        TRIANGLE_ITEMS
        CROSS_ITEMS

    cdef struct Triangle:
        char* out
        const char* source
        uint64_t count
        int64_t lowest
        char axes

    cdef struct Cross:
        char* out
        const char* factor[2]
        int64_t component_stride[2]
        uint64_t count
        char axes


cdef dict TRIANGLES = {n: Kernel("map/triangle", f"triangle_{n}") for n in (1, 2, 4, 8, 16)}
cdef list CROSSES = [
    Kernel("map/cross", f"cross_{dtype_name(<DType>code)}") for code in range(<int>DTYPE_COUNT)
]


cdef void _count_along(View* coordinate, const View* model, int row_step, int step) noexcept:
    """A view whose offsets grow by these steps along the last two axes, and along no other."""
    cdef int back
    copy_axes(coordinate, model)
    coordinate.data = NULL
    coordinate.dtype = DT_INT8
    for back in range(model.ndim):
        coordinate.strides[model.ndim - 1 - back] = step if back == 0 else row_step * (back == 1)


cdef int _triangle(
    Device device, const View* out, const View* source, int64_t diagonal, bint upper
) except -1:
    cdef Triangle params
    cdef View diagonals
    cdef const View* view = &diagonals
    cdef Space space
    cdef int sign = 1 if upper else -1
    _count_along(&diagonals, out, -sign, sign)
    fill_space(&space, &view, 1)
    merge_axes(&space)
    write_axes(&params.axes, &space, 3)
    params.out = <char*>out.data
    params.source = source.data
    params.count = space_size(&space)
    params.lowest = sign * diagonal
    cdef int64_t blocks = ceil_div(params.count, TRIANGLE_ITEMS * COORDINATE_THREADS)
    cdef Kernel kernel = TRIANGLES[itemsize(out.dtype)]
    return kernel.launch(device, &params, blocks, COORDINATE_THREADS)


cdef int _cross(Device device, const View* out, const View** factors) except -1:
    cdef Cross params
    cdef View components
    cdef const View* views[MAX_OPERANDS]
    cdef Space space
    cdef int k
    _count_along(&components, out, 0, 1)
    views[0], views[1], views[2], views[3] = out, factors[0], factors[1], &components
    fill_space(&space, views, 4)
    merge_axes(&space)
    write_axes(&params.axes, &space)
    params.out = <char*>out.data
    params.count = space_size(&space)
    for k in range(2):
        params.factor[k] = factors[k].data
        params.component_stride[k] = factors[k].strides[out.ndim - 1] * itemsize(out.dtype)
    cdef int64_t blocks = ceil_div(params.count, CROSS_ITEMS * COORDINATE_THREADS)
    return (<Kernel>CROSSES[<int>out.dtype]).launch(device, &params, blocks, COORDINATE_THREADS)
