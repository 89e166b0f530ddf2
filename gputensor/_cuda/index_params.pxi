cdef extern from "index/selection.h":
    enum:
        INDEX_THREADS
        INDEX_ITEMS
        MULTI_INDEX_ITEMS
        MAX_LOOKUPS

    ctypedef struct MultiGather:
        char* out
        const char* source
        uint64_t count
        Lookups lookups
        char axes  # only `write_axes` touches it

    cdef struct Claims:
        int64_t* keys
        uint64_t count
        uint32_t* table
        uint64_t slots
        int32_t hash_shift

    cdef struct Locate:
        Claims claims
        int32_t* rejected
        int64_t first_key
        Lookups lookups
        char axes

    cdef struct Scatter:
        char* target
        const char* values
        const char* keys
        const int32_t* rejected
        int64_t unit
        uint64_t count
        uint64_t constant[2]
        int32_t looks_first
        char axes

    cdef struct Collect:
        char* target
        const char* values
        const uint32_t* winners
        const int32_t* rejected
        int64_t unit
        uint64_t count
        char axes
