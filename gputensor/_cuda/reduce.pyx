cdef int reduce(
    Device device,
    Reduction kind,
    const View* out,
    const View* source,
    const View* other,
    uint64_t axes,
    double divisor,
) except -1:
    raise NotImplementedError
