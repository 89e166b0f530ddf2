"""The Backend of the cpu device."""

cimport numpy as cnp
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from gputensor._core.backend cimport Backend, Reduction, Storage, new_storage
from gputensor._core.dtypes cimport DType, numpy_dtype
from gputensor._core.layout cimport View
from gputensor._cpu.arrays cimport as_array
from gputensor._cpu.contract cimport contract
from gputensor._cpu.reduce cimport reduce

from gputensor._cpu import elementwise

cnp.import_array()

cdef enum:
    ALIGNMENT = 64  # what JAX needs in order to share memory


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
            elementwise.cast(as_array(out), as_array(source))
        return 0

    cdef int map(
        self, str operation, DType dtype, const View* out, const View** inputs, int count
    ) except -1:
        arrays = [as_array(inputs[k]) for k in range(count)]
        elementwise.apply(operation, numpy_dtype(dtype), as_array(out), arrays)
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
        return reduce(kind, out, source, other, axes, divisor)

    cdef int contract(self, const View* out, const View* a, const View* b) except -1:
        return contract(out, a, b)

    cdef object factoriser(self):
        if self._factoriser is None:
            from gputensor._cpu.factoriser import CpuFactoriser
            self._factoriser = CpuFactoriser()
        return self._factoriser
