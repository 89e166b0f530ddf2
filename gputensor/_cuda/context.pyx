"""One GPU's context and stream."""

from cuda.bindings cimport cydriver

from gputensor._core.backend cimport Storage
from gputensor._cuda cimport driver
from gputensor._cuda.driver cimport LEGACY_STREAM, check
from gputensor._cuda.recording cimport Recording, own_recording

from gputensor._cuda.recording import CaptureError

cdef enum:
    OLDEST_COMPUTE_CAPABILITY = 80

cdef int _waits_for_all_streams = 0


def is_waiting_for_all_streams():
    """Whether some thread is in a wait that would spoil a recording begun now."""
    return _waits_for_all_streams > 0


cdef class Context(Backend):
    """What a GPU is, and where a thread's work for it goes."""

    def __cinit__(self, int ordinal):
        self.name = f"cuda:{ordinal}"
        self.ordinal = ordinal
        self.modules = {}
        self.refuse_fork()
        self.multiprocessors = self.attribute(cydriver.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
        self.max_shared_bytes = self.attribute(
            cydriver.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
        )
        major = self.attribute(cydriver.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        minor = self.attribute(cydriver.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
        self.compute_capability = 10 * major + minor
        if self.compute_capability < OLDEST_COMPUTE_CAPABILITY:
            raise RuntimeError(
                f"{self.name}: {self.model} has compute capability {major}.{minor}, and gputensor "
                "needs 8.0 or later; set GPUTENSOR_DEVICE=cpu to run without it"
            )
        check(cydriver.cuDeviceTotalMem(&self.total_bytes, ordinal), "cuDeviceTotalMem")
        check(
            cydriver.cuDevicePrimaryCtxRetain(<cydriver.CUcontext*>&self.context, ordinal),
            "cuDevicePrimaryCtxRetain",
        )

    cdef int attribute(self, int which) except? -1:
        cdef int value = 0
        check(
            cydriver.cuDeviceGetAttribute(&value, <cydriver.CUdevice_attribute>which, self.ordinal),
            "cuDeviceGetAttribute",
        )
        return value

    @property
    def model(self):
        cdef char name[256]
        check(cydriver.cuDeviceGetName(name, sizeof(name), self.ordinal), "cuDeviceGetName")
        return name.decode()

    cdef int refuse_fork(self) except -1:
        if driver.forked:
            raise RuntimeError(
                f"{self.name}: CUDA cannot be used in a process forked after its first use; "
                "start processes with the 'spawn' or 'forkserver' method"
            )
        return 0

    cdef int enter(self) except -1:
        cdef cydriver.CUcontext current = NULL
        self.refuse_fork()
        check(cydriver.cuCtxGetCurrent(&current), "cuCtxGetCurrent")
        if <void*>current == self.context:
            return False
        # Other libraries take the current context for the thread's device, so it must be left
        # as it was. To them, no context and the first device's mean the same.
        if current == NULL and self.ordinal == 0:
            check(cydriver.cuCtxSetCurrent(<cydriver.CUcontext>self.context), "cuCtxSetCurrent")
            return False
        check(cydriver.cuCtxPushCurrent(<cydriver.CUcontext>self.context), "cuCtxPushCurrent")
        return True

    cdef void leave(self, int entered) noexcept:
        cdef cydriver.CUcontext popped
        if entered:
            check(cydriver.cuCtxPopCurrent(&popped), "cuCtxPopCurrent")

    cdef void* stream(self) noexcept:
        cdef Recording recording = own_recording()
        if recording is not None and recording.backend is self:
            return recording.stream
        return <void*>LEGACY_STREAM

    cdef bint is_recording(self) noexcept:
        cdef Recording recording = own_recording()
        return recording is not None and recording.backend is self

    cdef int uses(self, const View* view) except -1:
        cdef Recording recording = own_recording()
        if recording is not None and view != NULL and view.storage != NULL:
            recording.hold(<Storage>view.storage)
        return 0

    cdef int require_host(self) except -1:
        if own_recording() is not None:
            raise CaptureError("needs the host, which a graph cannot wait for")
        return 0

    cdef int wait_for_stream(self) except -1:
        cdef cydriver.CUresult status
        cdef int entered = self.enter()
        with nogil:
            status = cydriver.cuStreamSynchronize(<cydriver.CUstream>LEGACY_STREAM)
        self.leave(entered)
        return check(status, "cuStreamSynchronize")

    cdef int wait_for_all_streams(self) except -1:
        global _waits_for_all_streams
        cdef cydriver.CUresult status
        cdef int entered = self.enter()
        _waits_for_all_streams += 1
        with nogil:
            status = cydriver.cuCtxSynchronize()
        _waits_for_all_streams -= 1
        self.leave(entered)
        return check(status, "cuCtxSynchronize")

    cdef int queue_fill(self, char* data, unsigned char byte, size_t count, void* stream) except -1:
        cdef int entered = self.enter()
        cdef cydriver.CUresult status = cydriver.cuMemsetD8Async(
            <cydriver.CUdeviceptr>data, byte, count, <cydriver.CUstream>stream
        )
        self.leave(entered)
        return check(status, "cuMemsetD8Async")

    def load_module(self, bytes image):
        """Load machine code, or PTX for the driver to compile, and return its handle."""
        cdef cydriver.CUmodule module = NULL
        cdef cydriver.CUresult status
        cdef const char* start = image
        cdef int entered = self.enter()
        with nogil:
            status = cydriver.cuModuleLoadData(&module, start)
        self.leave(entered)
        check(status, "cuModuleLoadData")
        return <size_t>module
