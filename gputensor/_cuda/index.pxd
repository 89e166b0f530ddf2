from libc.stdint cimport int32_t, int64_t, uint32_t

from gputensor._core.backend cimport Selection, Storage
from gputensor._core.layout cimport View
from gputensor._cuda.device cimport Device
from gputensor._cuda.errors cimport ErrorWord
from gputensor._cuda.planner cimport Space, SpaceAxis


cdef extern from "index/selection.h":
    ctypedef enum IndexKind:
        INDEX_INT32
        INDEX_INT64
        INDEX_UINT64
        INDEX_KEYS

    cdef struct Lookup:
        const char* data
        int64_t extent
        int64_t stride
        IndexKind kind
        uint32_t fault

    cdef struct Lookups:
        ErrorWord* errors
        Lookup at[3]


# For each position of a selection, in C order, its row lies at `origin + key * unit`.
cdef struct Keys:
    View view  # int64; a negative key is to be skipped
    const int32_t* rejected  # on the device: whether any index was out of bounds
    const uint32_t* winners  # NULL, or for each key its last position plus one, or zero
    char* origin
    int64_t unit
    int64_t limit  # all keys are below it


cdef int gather(Device device, str operation, const View* out, const Selection* selection) except -1
cdef int assign(
    Device device, str operation, const Selection* selection, const View* values
) except -1

# Fills in `keys` for a selection whose shape begins that of `shaped`, and returns their memory.
cdef Storage locate(
    Device device,
    str operation,
    Keys* keys,
    const Selection* selection,
    const View* shaped,
    bint keep_only_last,
)

# Describes index k, all but its data and stride. `lookups.errors` starts as NULL.
cdef int look_up(
    Device device, str operation, Lookups* lookups, int slot, const Selection* selection, int k
) except -1

# Makes the first lookup one of keys.
cdef void look_up_keys(Lookups* lookups, int64_t stride) noexcept

# out = source[keys along `axis`], and zeros where a key is negative.
cdef int gather_along(
    Device device, const View* out, const View* source, const View* keys, int axis
) except -1

# Joins elements into words where the first `moving` operands are contiguous and the others stand
# still. Returns a word's size, which also divides `alignment`.
cdef int widen(Space* space, int size, int moving, int64_t alignment) noexcept

# Adds an axis to a space that is sorted by operand 0, as if it had this stride there.
cdef int insert_axis(Space* space, SpaceAxis axis, int64_t stride) except -1
