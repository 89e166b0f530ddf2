cimport cython
from libc.stdint cimport uint64_t

from gputensor._core.dtypes cimport DType
from gputensor._core.layout cimport MAX_RANK, View

cdef enum:
    MAX_INPUTS = 3


cdef enum Reduction:
    REDUCE_SUM
    REDUCE_PROD
    REDUCE_MAX
    REDUCE_MIN
    REDUCE_ANY
    REDUCE_ALL
    REDUCE_COUNT
    REDUCE_NORM
    REDUCE_DOT
    REDUCE_VARIANCE
    REDUCE_STD
    REDUCE_ARGMAX
    REDUCE_ARGMIN


# The elements `base[indices[0], ..., indices[count - 1]]`, as NumPy means it. Their shape is
# the `ndim` axes that the indices broadcast to, then the other axes of `base`.
cdef struct Selection:
    View base
    int count
    int ndim
    bint distinct  # no element is named twice
    # Of int32, int64 or uint64, and not yet broadcast. NULL in place k stands for the coordinate
    # along the selection's own axis k.
    const View* indices[MAX_RANK]
    int axes[MAX_RANK]  # the user's number for each indexed axis, for messages


cdef class Backend


@cython.final
@cython.no_gc
cdef class Storage:
    cdef char* data
    cdef size_t nbytes
    cdef Backend backend
    cdef object owner  # what keeps memory alive that the backend did not allocate, or None
    cdef bint shared  # another library has seen this memory
    cdef uint64_t version  # counts in-place writes
    cdef object trace  # the tape's mark, if a gradient has followed these values


cdef Storage new_storage(Backend backend, char* data, size_t nbytes, object owner)


cdef class Backend:
    cdef readonly str name
    cdef readonly bint is_host
    cdef readonly int ordinal

    cdef Storage allocate(self, size_t nbytes)
    cdef Storage allocate_view(self, str operation, View* view)
    cdef int release(self, char* data, size_t nbytes, bint owned, bint shared) except -1
    cdef int upload(self, char* target, const char* host, size_t nbytes) except -1
    cdef int download(self, char* host, const char* source, size_t nbytes) except -1
    cdef int synchronize(self) except -1
    cdef int hand_over(self, object stream) except -1

    cdef int copy(self, const View* out, const View* source) except -1
    cdef int map(
        self, str operation, DType dtype, const View* out, const View** inputs, int count
    ) except -1
    cdef int reduce(
        self,
        Reduction kind,
        const View* out,
        const View* source,
        const View* other,
        uint64_t axes,
        double divisor,
    ) except -1
    cdef int contract(self, const View* out, const View* a, const View* b) except -1
    cdef int gather(self, str operation, const View* out, const Selection* selection) except -1
    cdef int scatter(
        self, str operation, const Selection* selection, const View* values, bint accumulate
    ) except -1
    cdef Storage repeat(
        self, str operation, View* out, const View* source, const View* counts, int axis
    )
    cdef int segment_sum(
        self, str operation, const View* out, const View* source, const View* counts, int axis
    ) except -1
    cdef int scan(self, Reduction kind, const View* out, const View* source, int axis) except -1
    cdef int sort(self, const View* values, const View* order, const View* source) except -1
    cdef int search(
        self, const View* out, const View* haystack, const View* needles, bint right
    ) except -1
    cdef int join(self, const View* out, const View** pieces, int count, int axis) except -1
    cdef int ramp(self, const View* out, const View* start, const View* step) except -1
    cdef int random_bits(
        self,
        const View* out,
        uint64_t key0,
        uint64_t key1,
        uint64_t counter,
        int distribution,
        uint64_t lowest,
        uint64_t span,
    ) except -1
    cdef object factoriser(self)
