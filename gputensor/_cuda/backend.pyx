"""The Backend of a GPU: its runtime, with each primitive passed to that family's planner."""

from libc.stdint cimport INT32_MAX, uint64_t

from gputensor._core.backend cimport Reduction, Selection, Storage
from gputensor._core.dtypes cimport DType, itemsize
from gputensor._core.layout cimport View, size_of
from gputensor._core.philox cimport DRAW_THREADS, Draw, describe_draw
from gputensor._cuda cimport contract as contractions, map as maps, reduce as reductions
from gputensor._cuda cimport assemble, index, repeat as repeats, scan as scans, sort as sorts, sums
from gputensor._cuda.device cimport Device
from gputensor._cuda.launch cimport Kernel, ceil_div
from gputensor._cuda.recording cimport any_recording

include "readback.pxi"

cdef Kernel _draw_random = Kernel("random/draw", "draw_random")


cdef inline int _uses(
    Device device, const View* first, const View* second=NULL, const View* third=NULL
) except -1:
    """Let a graph that is being recorded keep these views' memory alive."""
    if any_recording() is not None:
        device.uses(first)
        device.uses(second)
        device.uses(third)
    return 0


cdef inline int _uses_all(Device device, const View* out, const View** views, int count) except -1:
    cdef int k
    for k in range(count):
        _uses(device, views[k])
    return _uses(device, out)


cdef int _uses_selection(Device device, const Selection* selection, const View* other) except -1:
    _uses_all(device, other, <const View**>selection.indices, selection.count)
    return _uses(device, &selection.base)


cdef class CudaBackend(Device):
    """One GPU."""

    cdef object _factoriser

    cdef int download(self, char* host, const char* source, size_t nbytes) except -1:
        if suits_readback(nbytes):
            return read_back(self, host, source, nbytes)
        return Device.download(self, host, source, nbytes)

    cdef int copy(self, const View* out, const View* source) except -1:
        _uses(self, out, source)
        return maps.copy(self, out, source)

    cdef int map(
        self, str operation, DType dtype, const View* out, const View** inputs, int count
    ) except -1:
        _uses_all(self, out, inputs, count)
        return maps.map(self, operation, dtype, out, inputs, count)

    cdef int join(self, const View* out, const View** pieces, int count, int axis) except -1:
        _uses_all(self, out, pieces, count)
        return assemble.join(self, out, pieces, count, axis)

    cdef int ramp(self, const View* out, const View* start, const View* step) except -1:
        _uses(self, out)
        return assemble.ramp(self, out, start, step)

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

    cdef int gather(self, str operation, const View* out, const Selection* selection) except -1:
        _uses_selection(self, selection, out)
        return index.gather(self, operation, out, selection)

    cdef int scatter(
        self, str operation, const Selection* selection, const View* values, bint accumulate
    ) except -1:
        _uses_selection(self, selection, values)
        if accumulate:
            return sums.accumulate(self, operation, selection, values)
        return index.assign(self, operation, selection, values)

    cdef Storage repeat(
        self, str operation, View* out, const View* source, const View* counts, int axis
    ):
        _uses(self, source, counts)
        cdef Storage storage = repeats.repeat(self, operation, out, source, counts, axis)
        _uses(self, out)
        return storage

    cdef int segment_sum(
        self, str operation, const View* out, const View* source, const View* counts, int axis
    ) except -1:
        _uses(self, out, source, counts)
        return sums.segment_sum(self, operation, out, source, counts, axis)

    cdef int scan(self, Reduction kind, const View* out, const View* source, int axis) except -1:
        _uses(self, out, source)
        return scans.scan(self, kind, out, source, axis)

    cdef int sort(self, const View* values, const View* order, const View* source) except -1:
        _uses(self, values, order, source)
        return sorts.sort_bits(self, values, order, source, 8 * itemsize(source.dtype))

    cdef int search(
        self, const View* out, const View* haystack, const View* needles, bint right
    ) except -1:
        _uses(self, out, haystack, needles)
        return sorts.search(self, out, haystack, needles, right)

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
        blocks = min(ceil_div(draw.blocks, DRAW_THREADS), INT32_MAX)
        return _draw_random.launch(self, &draw, blocks, DRAW_THREADS)

    cdef object factoriser(self):
        if self._factoriser is None:
            # Imported late, because nvmath's bindings are slow to load.
            from gputensor._cuda.factoriser import CudaFactoriser
            self._factoriser = CudaFactoriser(self)
        return self._factoriser
