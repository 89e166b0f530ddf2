from libc.stdint cimport int64_t, uint64_t

from gputensor._core.dtypes cimport DType


cdef extern from "random/philox.h" nogil:
    enum:
        DRAW_THREADS
        DRAW_UNIFORM
        DRAW_NORMAL
        DRAW_INTEGERS

    ctypedef struct Draw:
        int64_t blocks

    Draw describe_draw(
        void* out,
        int64_t count,
        DType dtype,
        int distribution,
        uint64_t key0,
        uint64_t key1,
        uint64_t number,
        uint64_t lowest,
        uint64_t span,
    )
    void draw_block(const Draw& draw, int64_t index)
