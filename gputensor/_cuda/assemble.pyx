"""Plans and launches the kernels that join pieces and that write evenly spaced values."""

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy

from gputensor._core.dtypes cimport DTYPE_COUNT, DType, dtype_name, itemsize
from gputensor._core.layout cimport copy_view, size_of
from gputensor._cuda.launch cimport Kernel, ceil_div
from gputensor._cuda.map cimport copy
from gputensor._cuda.planner cimport Space, plan_space
from gputensor._cuda.tuning cimport choice


cdef extern from "assemble/params.h":
    enum:
        ASSEMBLE_THREADS
        PIECE_RANK
        FEW_PIECES
        MANY_PIECES

    cdef struct Piece:
        char* target
        const char* source
        uint32_t count
        uint32_t extent[2]
        int32_t stride[3][2]

    ctypedef struct ManyPieces:
        uint32_t count
        uint32_t itemsize
        Piece piece[MANY_PIECES]

    cdef struct Ramp:
        char* out
        uint64_t count
        uint64_t start
        uint64_t step


cdef enum:
    # The size from which a copy by itself may use tiles, and outlasts its launch.
    LARGE_PIECE = 1 << 17
    BLOCKS_PER_MULTIPROCESSOR = 16


cdef Kernel JOIN_FEW = Kernel("assemble/assemble", "join_few")
cdef Kernel JOIN_MANY = Kernel("assemble/assemble", "join_many")
cdef list ramp_kernels = [
    Kernel("assemble/assemble", f"ramp_{dtype_name(<DType>code)}")
    for code in range(<int>DTYPE_COUNT)
]


cdef inline int64_t _most_blocks(Device device) except -1:
    return choice("assemble.blocks", BLOCKS_PER_MULTIPROCESSOR * device.multiprocessors)


cdef bint _describe(Piece* piece, const View* target, const View* source) noexcept:
    """False if the copy does not fit in a Piece."""
    cdef const View* views[2]
    cdef Space space
    cdef int64_t stride
    cdef int k, side
    if target.dtype != source.dtype or size_of(source) >= LARGE_PIECE:
        return False
    views[0] = target
    views[1] = source
    plan_space(&space, views, 2)
    if space.rank > PIECE_RANK:
        return False
    piece.target = space.data[0]
    piece.source = space.data[1]
    piece.count = size_of(source)
    for k in range(PIECE_RANK - 1):
        piece.extent[k] = space.axis[k].extent if k < space.rank else 1
    for k in range(PIECE_RANK):
        for side in range(2):
            stride = space.axis[k].stride[side] if k < space.rank else 0
            if llabs(stride) > INT32_MAX:
                return False
            piece.stride[k][side] = stride
    return True


cdef int _launch_pieces(Device device, ManyPieces* params) except -1:
    """Launch the pieces gathered so far, and forget them."""
    cdef uint32_t k, largest = 0
    for k in range(params.count):
        largest = max(largest, params.piece[k].count)
    cdef int64_t blocks_each = min(
        ceil_div(largest, ASSEMBLE_THREADS), ceil_div(_most_blocks(device), params.count)
    )
    cdef Kernel kernel = JOIN_FEW if params.count <= FEW_PIECES else JOIN_MANY
    kernel.launch(device, params, blocks_each * params.count, ASSEMBLE_THREADS)
    params.count = 0
    return 0


cdef int join(Device device, const View* out, const View** pieces, int count, int axis) except -1:
    cdef ManyPieces params
    cdef View slab
    cdef int k
    params.count = 0
    params.itemsize = itemsize(out.dtype)
    copy_view(&slab, out)
    for k in range(count):
        slab.shape[axis] = pieces[k].shape[axis]
        if _describe(&params.piece[params.count], &slab, pieces[k]):
            params.count += 1
        else:
            copy(device, &slab, pieces[k])
        slab.data += slab.shape[axis] * slab.strides[axis] * itemsize(out.dtype)
        if params.count == MANY_PIECES or (params.count and k == count - 1):
            _launch_pieces(device, &params)
    return 0


cdef int ramp(Device device, const View* out, const View* start, const View* step) except -1:
    cdef Ramp params = Ramp(<char*>out.data, out.shape[0], 0, 0)
    memcpy(&params.start, start.data, itemsize(start.dtype))
    memcpy(&params.step, step.data, itemsize(step.dtype))
    cdef int64_t blocks = min(ceil_div(params.count, ASSEMBLE_THREADS), _most_blocks(device))
    return (<Kernel>ramp_kernels[<int>out.dtype]).launch(device, &params, blocks, ASSEMBLE_THREADS)
