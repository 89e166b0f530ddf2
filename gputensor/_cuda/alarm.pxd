from libc.stdint cimport int32_t

from gputensor._cuda.device cimport Device


cdef int defer_status(Device device, const int32_t* status, list faults) except -1
