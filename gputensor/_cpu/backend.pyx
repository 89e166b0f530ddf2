"""The Backend of the cpu device."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from gputensor._core.backend cimport (
    REDUCE_SUM,
    Backend,
    Reduction,
    Selection,
    Storage,
    new_storage,
)
from gputensor._core.dtypes cimport (
    DT_BFLOAT16,
    DT_BOOL,
    DT_FLOAT32,
    DT_FLOAT64,
    DType,
    itemsize,
    numpy_dtype,
)
from gputensor._core.layout cimport View, copy_view, is_c_contiguous, size_of
from gputensor._core.philox cimport Draw, describe_draw, draw_block
from gputensor._cpu.arrays cimport as_array
from gputensor._cpu cimport contract as contractions, reduce as reductions

from gputensor._cpu import elementwise, indexing, sequences

cnp.import_array()

include "assemble.pxi"

cdef enum:
    ALIGNMENT = 64  # what JAX needs in order to share memory


cdef extern from "Python.h":
    int PyContext_Enter(object context) except -1
    int PyContext_Exit(object context) except -1


cdef object QUIET = elementwise.QUIET
cdef frozenset TRIANGLES = frozenset(["tril", "triu"])
cdef dict PLAIN_UFUNCS = elementwise.PLAIN_UFUNCS


@cython.final
cdef class _Quietly:
    """Turns NumPy's floating-point warnings off, in a tenth of the time of `np.errstate`."""

    cdef object context

    def __enter__(self):
        self.context = QUIET.copy()
        PyContext_Enter(self.context)

    def __exit__(self, kind, error, trace):
        PyContext_Exit(self.context)


cdef object _array_or_none(const View* view):
    return None if view == NULL else as_array(view)


cdef tuple _unpack(const Selection* selection):
    indices = [_array_or_none(selection.indices[k]) for k in range(selection.count)]
    axes = [selection.axes[k] for k in range(selection.count)]
    return as_array(&selection.base), indices, axes


cdef void _write_positions(int64_t* out, int64_t count, const View* mask) noexcept:
    """With no branch on the flags, which a processor cannot predict."""
    cdef const char* flags = mask.data
    cdef int64_t stride = mask.strides[0], length = mask.shape[0], position = 0, found = 0
    with nogil:
        while found < count and position < length:
            out[found] = position
            found += flags[position * stride] != 0
            position += 1


cdef class CpuBackend(Backend):
    """Host memory, computed on by NumPy."""

    cdef object _factoriser

    def __cinit__(self):
        self.name = "cpu"
        self.is_host = True

    cdef Storage allocate(self, size_t nbytes):
        cdef cnp.npy_intp padded = nbytes + ALIGNMENT
        if padded < 0:
            raise MemoryError(f"cpu cannot allocate {nbytes:,} bytes")
        cdef cnp.ndarray block = cnp.PyArray_EMPTY(1, &padded, cnp.NPY_UINT8, 0)
        cdef char* start = cnp.PyArray_BYTES(block)
        return new_storage(self, start + ALIGNMENT - <size_t>start % ALIGNMENT, nbytes, block)

    cdef int upload(self, char* target, const char* host, size_t nbytes) except -1:
        memcpy(target, host, nbytes)
        return 0

    cdef int download(self, char* host, const char* source, size_t nbytes) except -1:
        memcpy(host, source, nbytes)
        return 0

    cdef int hand_over(self, object stream) except -1:
        if stream is not None and stream != -1:
            raise ValueError(f"__dlpack__: the cpu device has no streams, but got {stream!r}")
        return 0

    cdef int copy(self, const View* out, const View* source) except -1:
        if out.dtype == source.dtype:
            cnp.PyArray_CopyInto(as_array(out), as_array(source))
        else:
            with _Quietly():
                elementwise.cast(as_array(out), as_array(source))
        return 0

    cdef int map(
        self, str operation, DType dtype, const View* out, const View** inputs, int count
    ) except -1:
        if operation in TRIANGLES:
            return _triangle(out, inputs[0], inputs[1], operation == "triu")
        arrays = [as_array(inputs[k]) for k in range(count)]
        ufunc = PLAIN_UFUNCS.get(operation)
        cdef bint needs_no_cast = inputs[0].dtype == dtype == inputs[count - 1].dtype
        with _Quietly():
            if ufunc is not None and needs_no_cast and DT_BFLOAT16 not in (dtype, out.dtype):
                ufunc(*arrays, out=as_array(out))
            else:
                elementwise.apply(operation, numpy_dtype(dtype), as_array(out), arrays)
        return 0

    cdef int join(self, const View* out, const View** pieces, int count, int axis) except -1:
        return _join(self, out, pieces, count, axis)

    cdef int ramp(self, const View* out, const View* start, const View* step) except -1:
        with nogil:
            _ramp(<char*>out.data, out.dtype, out.shape[0], <char*>start.data, <char*>step.data)
        return 0

    cdef int reduce(
        self,
        Reduction kind,
        const View* out,
        const View* source,
        const View* other,
        uint64_t axes,
        double divisor,
    ) except -1:
        with _Quietly():
            reductions.reduce(kind, out, source, other, axes, divisor)
        return 0

    cdef int contract(self, const View* out, const View* a, const View* b) except -1:
        return contractions.contract(out, a, b)

    cdef int gather(self, str operation, const View* out, const Selection* selection) except -1:
        base, indices, axes = _unpack(selection)
        indexing.gather(operation, as_array(out), base, indices, axes)
        return 0

    cdef int scatter(
        self, str operation, const Selection* selection, const View* values, bint accumulate
    ) except -1:
        base, indices, axes = _unpack(selection)
        with _Quietly():
            indexing.scatter(operation, base, indices, axes, as_array(values), accumulate)
        return 0

    cdef Storage repeat(
        self, str operation, View* out, const View* source, const View* counts, int axis
    ):
        runs = as_array(counts)
        out.shape[axis] = sequences.checked_total(operation, runs, out.shape[axis])
        cdef Storage storage = self.allocate_view(operation, out)
        if source == NULL:
            _write_positions(<int64_t*>out.data, out.shape[0], counts)
        else:
            sequences.repeat(as_array(out), as_array(source), runs, axis)
        return storage

    cdef int segment_sum(
        self, str operation, const View* out, const View* source, const View* counts, int axis
    ) except -1:
        runs = as_array(counts)
        sequences.checked_total(operation, runs, source.shape[axis])
        with _Quietly():
            sequences.segment_sum(as_array(out), as_array(source), runs, axis)
        return 0

    cdef int scan(self, Reduction kind, const View* out, const View* source, int axis) except -1:
        with _Quietly():
            sequences.scan(as_array(out), as_array(source), axis, multiply=kind != REDUCE_SUM)
        return 0

    cdef int sort(self, const View* values, const View* order, const View* source) except -1:
        sequences.sort(_array_or_none(values), _array_or_none(order), as_array(source))
        return 0

    cdef int search(
        self, const View* out, const View* haystack, const View* needles, bint right
    ) except -1:
        sequences.search(as_array(out), as_array(haystack), as_array(needles), right)
        return 0

    cdef int random_bits(
        self,
        const View* out,
        uint64_t key0,
        uint64_t key1,
        uint64_t counter,
        int distribution,
        uint64_t lowest,
        uint64_t span,
    ) except -1:
        cdef Draw draw = describe_draw(
            out.data, size_of(out), out.dtype, distribution, key0, key1, counter, lowest, span
        )
        cdef int64_t index
        with nogil:
            for index in range(draw.blocks):
                draw_block(draw, index)
        return 0

    cdef object factoriser(self):
        if self._factoriser is None:
            from gputensor._cpu.factoriser import CpuFactoriser
            self._factoriser = CpuFactoriser()
        return self._factoriser
