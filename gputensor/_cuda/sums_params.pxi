cdef extern from "index/sums.h":
    enum:
        SUM_THREADS
        RUN_THREADS
        GROUP_THREADS
        BIN_ITEMS
        SPAN_BITS
        MAX_SPAN_LEVELS
        SLOT
        COLUMN
        SUM_OPERANDS

    cdef struct Sums:
        char* target
        int64_t target_stride
        DType target_dtype
        int32_t accumulate
        const char* values
        int64_t value_stride
        int64_t columns
        const int32_t* rejected
        const int64_t* ends
        int64_t runs
        const int64_t* order
        const int64_t* keys
        int32_t sparse
        char* spans[6]
        int32_t levels
        int32_t fills_spans
        Lookups lookups
        int64_t index_stride
        char* block_bins
        int32_t bins
        int32_t bin_bits
        int32_t blocks
        uint64_t count
        char axes  # only `write_axes` touches it

    cdef struct KeyRuns:
        const int64_t* keys
        int64_t* sorted
        int64_t* order
        int64_t count
        int64_t* ends
        int64_t runs
        int32_t sparse
        int32_t range_bits
