"""Transfers to and from one GPU, and ordering with the host and with other streams."""

from cuda.bindings cimport cydriver
from libc.string cimport memcpy

from gputensor._core.backend cimport Storage
from gputensor._cuda.driver cimport LEGACY_STREAM, check
from gputensor._cuda.errors cimport raise_reported_fault
from gputensor._cuda.recording cimport own_recording

import operator

cdef enum:
    STAGED_UPLOAD_BYTES = 16 << 10


cdef class Device(Allocator):
    """The whole CUDA runtime for one GPU, as the planners see it."""

    cdef int set_bytes(self, char* data, unsigned char value, size_t nbytes) except -1:
        return self.queue_fill(data, value, nbytes, self.stream())

    cdef int upload(self, char* target, const char* host, size_t nbytes) except -1:
        if not self.is_recording():
            return _upload(self, target, host, nbytes)
        # The host's data is frozen on the device now, and copied from there at each replay.
        cdef Storage frozen = self.allocate_block(nbytes)
        own_recording().hold(frozen)
        _upload(self, frozen.data, host, nbytes)
        return self.copy_bytes(target, frozen.data, nbytes)

    cdef int copy_bytes(self, char* target, const char* source, size_t nbytes) except -1:
        cdef int entered = self.enter()
        cdef cydriver.CUresult status = cydriver.cuMemcpyDtoDAsync(
            <cydriver.CUdeviceptr>target,
            <cydriver.CUdeviceptr>source,
            nbytes,
            <cydriver.CUstream>self.stream(),
        )
        self.leave(entered)
        return check(status, "cuMemcpyDtoDAsync")

    cdef int download(self, char* host, const char* source, size_t nbytes) except -1:
        cdef cydriver.CUresult status
        self.require_host()
        cdef int entered = self.enter()
        with nogil:
            status = cydriver.cuMemcpyDtoHAsync(
                host, <cydriver.CUdeviceptr>source, nbytes, <cydriver.CUstream>LEGACY_STREAM
            )
        self.leave(entered)
        check(status, "cuMemcpyDtoHAsync")
        return self.synchronize()

    cdef int synchronize(self) except -1:
        self.require_host()
        self.wait_for_stream()
        return raise_reported_fault()

    cdef int hand_over(self, object stream) except -1:
        cdef cydriver.CUevent event = NULL
        cdef Py_ssize_t consumer = LEGACY_STREAM if stream is None else operator.index(stream)
        if consumer == 0 or consumer < -1:
            raise ValueError(
                f"__dlpack__: stream {stream} is not valid; 1 means the legacy default stream"
            )
        self.refuse_fork()
        self.require_host()
        raise_reported_fault()
        if consumer == -1 or <void*>consumer == self.stream():
            return 0
        cdef int entered = self.enter()
        try:
            check(
                cydriver.cuEventCreate(&event, cydriver.CU_EVENT_DISABLE_TIMING), "cuEventCreate"
            )
            check(cydriver.cuEventRecord(event, <cydriver.CUstream>self.stream()), "cuEventRecord")
            check(
                cydriver.cuStreamWaitEvent(<cydriver.CUstream>consumer, event, 0),
                "cuStreamWaitEvent",
            )
        finally:
            if event != NULL:
                check(cydriver.cuEventDestroy(event), "cuEventDestroy")
            self.leave(entered)
        return 0


cdef int _upload(Device device, char* target, const char* host, size_t nbytes) except -1:
    # An asynchronous copy has finished with its source on return only if that is pageable, and a
    # caller's array may be pinned. So small ones go through the stack, and large ones wait.
    cdef char staging[STAGED_UPLOAD_BYTES]
    cdef bint staged = nbytes <= STAGED_UPLOAD_BYTES
    cdef cydriver.CUresult status
    cdef int entered = device.enter()
    if staged:
        host = <const char*>memcpy(staging, host, nbytes)
    with nogil:
        status = cydriver.cuMemcpyHtoDAsync(
            <cydriver.CUdeviceptr>target, host, nbytes, <cydriver.CUstream>LEGACY_STREAM
        )
    device.leave(entered)
    check(status, "cuMemcpyHtoDAsync")
    return 0 if staged else device.wait_for_stream()
