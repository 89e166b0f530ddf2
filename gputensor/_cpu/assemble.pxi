# Joins, triangles and evenly spaced values. NumPy cannot write the last two into given memory.

ctypedef fused _Element:
    uint32_t  # integers are unsigned so that they wrap
    uint64_t
    float
    double


cdef void _fill_ramp(_Element* out, Py_ssize_t count, _Element start, _Element step) noexcept nogil:
    cdef Py_ssize_t k
    out[0] = start
    for k in range(1, count):
        out[k] = start + <_Element>k * step


cdef void _ramp(char* out, DType dtype, Py_ssize_t count, char* start, char* step) noexcept nogil:
    cdef Py_ssize_t k
    if dtype == DT_BOOL:
        for k in range(count):
            out[k] = (<int64_t*>start)[0] + k * (<int64_t*>step)[0] >= 0
    elif dtype == DT_FLOAT64:
        _fill_ramp(<double*>out, count, (<double*>start)[0], (<double*>step)[0])
    elif dtype == DT_FLOAT32:
        _fill_ramp(<float*>out, count, (<float*>start)[0], (<float*>step)[0])
    elif itemsize(dtype) == 8:
        _fill_ramp(<uint64_t*>out, count, (<uint64_t*>start)[0], (<uint64_t*>step)[0])
    else:
        _fill_ramp(<uint32_t*>out, count, (<uint32_t*>start)[0], (<uint32_t*>step)[0])


cdef int _triangle(const View* out, const View* source, const View* offset, bint upper) noexcept:
    cdef int64_t rows = out.shape[out.ndim - 2], columns = out.shape[out.ndim - 1]
    cdef int64_t first_right = <int64_t>(<double*>offset.data)[0] + (not upper)
    cdef int64_t size = itemsize(out.dtype), lines = size_of(out) // columns
    cdef int64_t line, start, cut, stop
    with nogil:
        for line in range(lines):
            start, stop = line * columns * size, (line + 1) * columns * size
            cut = start + max(0, min(line % rows + first_right, columns)) * size
            if upper:
                memset(out.data + start, 0, cut - start)
                memcpy(out.data + cut, source.data + cut, stop - cut)
            else:
                memcpy(out.data + start, source.data + start, cut - start)
                memset(out.data + cut, 0, stop - cut)
    return 0


cdef int _join(Backend host, const View* out, const View** pieces, int count, int axis) except -1:
    cdef View slab
    cdef Py_ssize_t nbytes
    cdef int k
    copy_view(&slab, out)
    for k in range(count):
        slab.shape[axis] = pieces[k].shape[axis]
        nbytes = size_of(&slab) * itemsize(out.dtype)
        # For a small piece, making two arrays would cost more than the copy.
        if (
            nbytes <= 1 << 16
            and pieces[k].dtype == out.dtype
            and is_c_contiguous(&slab)
            and is_c_contiguous(pieces[k])
        ):
            memcpy(slab.data, pieces[k].data, nbytes)
        else:
            host.copy(&slab, pieces[k])
        slab.data += slab.shape[axis] * slab.strides[axis] * itemsize(out.dtype)
    return 0
