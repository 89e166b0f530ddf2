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


def raise_later_if(Storage flag not None, type exception, str message):
    """Queue a test of the int32, 0 or 1, that a storage starts with."""
    cdef Device device = <Device?>flag.backend
    cdef DeferParams params
    if (exception, message) not in _faults:
        _faults[exception, message] = define_fault(exception, message)
    memset(&params, 0, sizeof(params))
    params.status = <const int32_t*>flag.data
    params.faults[0].bit = 1
    open_sink(&params.faults[0].sink, _faults[exception, message], device.context)
    DEFER_STATUS.launch(device, &params, 1, 1)
