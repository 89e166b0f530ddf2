"""Lets a graph raise an exception of its caller's choice, at the thread's next read."""

from libc.stdint cimport int32_t
from libc.string cimport memset

from gputensor._core.backend cimport Storage
from gputensor._cuda.device cimport Device
from gputensor._cuda.errors cimport ErrorSink, define_fault, open_sink
from gputensor._cuda.launch cimport Kernel


cdef extern from "linalg/params.h":
    cdef struct DeferredFault:
        int32_t bit
        ErrorSink sink

    cdef struct DeferParams:
        const int32_t* status
        DeferredFault faults[3]


cdef Kernel DEFER_STATUS = Kernel("linalg/defer", "defer_status")
cdef dict _faults = {}


cdef int defer_status(Device device, const int32_t* status, list faults) except -1:
    """Queue a test of a status word. `faults` pairs up to three of its bits with their faults."""
    cdef DeferParams params
    cdef int index
    memset(&params, 0, sizeof(params))
    params.status = status
    for index, (bit, fault) in enumerate(faults):
        params.faults[index].bit = bit
        open_sink(&params.faults[index].sink, fault, device.context)
    return DEFER_STATUS.launch(device, &params, 1, 1)


def raise_later_if(Storage flag not None, type exception, str message):
    """Queue a test of the int32, 0 or 1, that a storage starts with."""
    if (exception, message) not in _faults:
        _faults[exception, message] = define_fault(exception, message)
    faults = [(1, _faults[exception, message])]
    defer_status(<Device?>flag.backend, <const int32_t*>flag.data, faults)
