cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t

from gputensor._core.backend cimport Reduction
from gputensor._core.dtypes cimport DType
from gputensor._cuda.planner cimport Divisor


cdef extern from "reduce/params.h":
    enum:
        REDUCE_MAX_THREADS
        BRIEF_OUTPUTS
        COLUMN_BYTES
        MAX_RUN
        SOURCE
        OTHER
        INDEX
        OUTPUT
        PHASE
        AXIS_WORDS
        AXES_HEADER_WORDS

    cdef struct ReduceParams:
        char* out
        const char* source
        const char* other
        char* partials
        uint32_t* arrivals
        uint64_t outputs
        uint64_t tiles
        Divisor lanes
        Divisor members
        Divisor splits
        uint32_t tile_outputs
        uint32_t warp_members
        uint32_t length
        uint64_t longer
        uint64_t runs
        uint64_t phases
        int64_t stride[2]
        int64_t step[2]
        uint64_t extent
        uint64_t keep
        uint64_t flip
        double divisor
        uint64_t threshold
        uint32_t take_root
        DType out_dtype
        DType source_dtype
        DType other_dtype
        uint64_t run_axes_offset
        uint64_t* axes


# The values of the "reduce.variant" choice.
cdef enum:
    STRIDED
    ROWS
    COLUMNS
    BRIEF


@cython.final
cdef class Family:
    cdef tuple kernels  # by variant; None where there is none
    cdef int state_bytes  # no less than the size of the operation's State
    cdef bint paired


# Pick by the dtypes in `p`, and set its masks and threshold to match.
cdef Family choose_family(ReduceParams* p, Reduction kind, int64_t count)
