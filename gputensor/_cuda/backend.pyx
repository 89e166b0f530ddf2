"""The Backend of a GPU: its runtime, with each primitive passed to that family's planner."""

from libc.stdint cimport uint64_t

from gputensor._core.backend cimport Reduction
from gputensor._core.dtypes cimport DType
from gputensor._core.layout cimport View
from gputensor._cuda cimport contract as contractions, map as maps, reduce as reductions
from gputensor._cuda.device cimport Device


cdef inline int _uses(
    Device device, const View* first, const View* second=NULL, const View* third=NULL
) except -1:
    """Let a graph that is being recorded keep these views' memory alive."""
    device.uses(first)
    device.uses(second)
    return device.uses(third)


cdef class CudaBackend(Device):
    """One GPU."""

    cdef object _factoriser

    cdef int copy(self, const View* out, const View* source) except -1:
        _uses(self, out, source)
        return maps.copy(self, out, source)

    cdef int map(
        self, str operation, DType dtype, const View* out, const View** inputs, int count
    ) except -1:
        _uses(self, out)
        for k in range(count):
            _uses(self, inputs[k])
        return maps.map(self, operation, dtype, out, inputs, count)

    cdef int reduce(
        self,
        Reduction kind,
        const View* out,
        const View* source,
        const View* other,
        uint64_t axes,
        double divisor,
    ) except -1:
        _uses(self, out, source, other)
        return reductions.reduce(self, kind, out, source, other, axes, divisor)

    cdef int contract(self, const View* out, const View* a, const View* b) except -1:
        _uses(self, out, a, b)
        return contractions.contract(self, out, a, b)

    cdef object factoriser(self):
        if self._factoriser is None:
            # Imported late, because nvmath's bindings are slow to load.
            from gputensor._cuda.factoriser import CudaFactoriser
            self._factoriser = CudaFactoriser(self)
        return self._factoriser
