"""One GPU's context, stream and memory."""

from cuda.bindings cimport cydriver
from libc.stdint cimport UINT64_MAX, int64_t, uint64_t
from libc.string cimport memcpy, memset

from gputensor._core.backend cimport new_storage
from gputensor._cuda cimport driver
from gputensor._cuda.driver cimport LEGACY_STREAM, check
from gputensor._cuda.errors cimport raise_reported_fault
from gputensor._cuda.recording cimport Recording, any_recording, own_recording
from gputensor._cuda.tuning cimport choice

import operator

from gputensor._cuda.recording import CaptureError

cdef enum:
    OLDEST_COMPUTE_CAPABILITY = 80

    # Kernels may read the whole of an aligned vector that holds one valid byte.
    BLOCK_GRANULE = 16

    # Blocks up to 4 MiB are recycled here, which saves the pool's 0.9 us. There are four sizes
    # to an octave, so at most a fifth of a block is waste.
    SMALLEST_CLASS_BYTES = 512
    LARGEST_CLASS_BYTES = 4 << 20
    FREE_LIST_BUDGET = 256 << 20

    STAGED_UPLOAD_BYTES = 16 << 10


cdef extern from *:
    int leading_zeros "__builtin_clzll"(uint64_t) nogil


cdef inline size_t _class_bytes(int size_class) noexcept:
    return <size_t>(SMALLEST_CLASS_BYTES // 4) * (4 + size_class % 4) << (size_class // 4)


cdef inline int _size_class(size_t nbytes) noexcept:
    """The smallest class that holds `nbytes`."""
    if nbytes <= SMALLEST_CLASS_BYTES:
        return 0
    cdef uint64_t quarters = (nbytes - 1) // (SMALLEST_CLASS_BYTES // 4)
    cdef int octave = 61 - leading_zeros(quarters)
    return 4 * octave + (quarters >> octave) - 3


cdef inline cydriver.CUstream _legacy_stream() noexcept nogil:
    return <cydriver.CUstream><size_t>LEGACY_STREAM


cdef class Device(Backend):
    """The CUDA runtime for one GPU. The GIL guards its free lists."""

    def __cinit__(self, int ordinal):
        cdef cydriver.CUmemPoolProps properties
        cdef uint64_t never = UINT64_MAX
        self.name = f"cuda:{ordinal}"
        self.ordinal = ordinal
        self.modules = {}
        if driver.forked:
            _refuse_fork(self)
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
        memset(&properties, 0, sizeof(properties))
        properties.allocType = cydriver.CU_MEM_ALLOCATION_TYPE_PINNED
        properties.location.type = cydriver.CU_MEM_LOCATION_TYPE_DEVICE
        properties.location.id = ordinal
        entered = self.enter()
        try:
            check(
                cydriver.cuMemPoolCreate(<cydriver.CUmemoryPool*>&self.pool, &properties),
                "cuMemPoolCreate",
            )
            check(
                cydriver.cuMemPoolSetAttribute(
                    <cydriver.CUmemoryPool>self.pool,
                    cydriver.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                    &never,
                ),
                "cuMemPoolSetAttribute",
            )
        finally:
            self.leave(entered)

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

    cdef int enter(self) except -1:
        cdef cydriver.CUcontext current = NULL
        if driver.forked:
            _refuse_fork(self)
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
        return <void*>_legacy_stream()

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

    cdef Storage allocate(self, size_t nbytes):
        cdef Recording recording = own_recording()
        if recording is None or recording.backend is not self:
            return self.allocate_block(nbytes)
        return recording.lend(recording.spare_block(nbytes) or self.allocate_block(nbytes), nbytes)

    cdef Storage allocate_workspace(self, size_t nbytes):
        cdef Storage storage = self.allocate_block(nbytes)
        _set_bytes(self, storage.data, 0, nbytes, _legacy_stream())
        return storage

    cdef Storage allocate_block(self, size_t nbytes):
        cdef void* data = NULL
        cdef int size_class
        # For tests: exact sizes let tools see overruns, and poison shows unwritten elements.
        cdef bint checked = choice("memory.checked", False)
        if nbytes <= LARGEST_CLASS_BYTES and not checked:
            size_class = _size_class(nbytes)
            nbytes = _class_bytes(size_class)
            if not self.free_lists[size_class].empty():
                data = self.free_lists[size_class].back()
                self.free_lists[size_class].pop_back()
                self.bytes_in_free_lists -= nbytes
        else:
            nbytes = ((nbytes or 1) + BLOCK_GRANULE - 1) // BLOCK_GRANULE * BLOCK_GRANULE
        if data == NULL:
            data = self.take_from_pool(nbytes)
        self.bytes_in_use += nbytes
        self.peak_bytes = max(self.peak_bytes, self.bytes_in_use)
        cdef Storage storage = new_storage(self, <char*>data, nbytes, None)
        if checked:
            _set_bytes(self, storage.data, 0xFF, nbytes, _legacy_stream())
        return storage

    cdef void* take_from_pool(self, size_t nbytes) except NULL:
        cdef cydriver.CUdeviceptr data = 0
        cdef cydriver.CUresult status
        cdef int entered = self.enter()
        try:
            # The pool takes all the card's free memory before it gives up, which is slow.
            hopeless = nbytes > self.total_bytes // 16 and nbytes > _obtainable_bytes(self)
            for _ in range(0 if hopeless else 2):
                status = cydriver.cuMemAllocFromPoolAsync(
                    &data, nbytes, <cydriver.CUmemoryPool>self.pool, _legacy_stream()
                )
                if status != cydriver.CUDA_ERROR_OUT_OF_MEMORY:
                    check(status, "cuMemAllocFromPoolAsync")
                    return <void*>data
                self.empty_cache()
            free = _obtainable_bytes(self)
        finally:
            self.leave(entered)
        raise MemoryError(
            f"{self.name} cannot allocate {nbytes:,} bytes; {free:,} of {self.total_bytes:,} are "
            f"free, and tensors hold {self.bytes_in_use:,}"
        )

    cdef int return_to_pool(self, void* data) except -1:
        cdef int entered = self.enter()
        cdef cydriver.CUresult status = cydriver.cuMemFreeAsync(
            <cydriver.CUdeviceptr>data, _legacy_stream()
        )
        self.leave(entered)
        return check(status, "cuMemFreeAsync")

    cdef int release(self, char* data, size_t nbytes, bint owned, bint shared) except -1:
        cdef int size_class
        if driver.forked:
            return 0
        if not owned:
            # Its owner may reuse it at once, on a stream that ours is not ordered with.
            return _wait_for_stream(self) if shared else 0
        if shared:
            # A consumer may still have work queued on it. Waiting for every stream would spoil
            # a recording, so that goes first.
            if any_recording() is not None:
                any_recording().postpone(new_storage(self, data, nbytes, None))
                return 0
            _wait_for_all_streams(self)
        self.bytes_in_use -= nbytes
        if nbytes <= LARGEST_CLASS_BYTES and self.bytes_in_free_lists < FREE_LIST_BUDGET:
            size_class = _size_class(nbytes)
            if _class_bytes(size_class) == nbytes:
                self.free_lists[size_class].push_back(data)
                self.bytes_in_free_lists += nbytes
                return 0
        return self.return_to_pool(data)

    def empty_cache(self):
        """Give the driver back all the memory that no tensor holds."""
        cdef int size_class
        cdef int entered = self.enter()
        try:
            for size_class in range(SIZE_CLASSES):
                while not self.free_lists[size_class].empty():
                    self.return_to_pool(self.free_lists[size_class].back())
                    self.free_lists[size_class].pop_back()
            self.bytes_in_free_lists = 0
            self.peak_bytes = self.bytes_in_use
            _wait_for_stream(self)
            check(
                cydriver.cuMemPoolTrimTo(<cydriver.CUmemoryPool>self.pool, 0), "cuMemPoolTrimTo"
            )
        finally:
            self.leave(entered)

    def memory_stats(self):
        """Bytes that tensors hold, that the pool has taken from the driver, and on the card."""
        if driver.forked:
            _refuse_fork(self)
        return {
            "in_use": self.bytes_in_use,
            "peak": self.peak_bytes,
            "reserved": _reserved_bytes(self),
            "total": self.total_bytes,
        }

    cdef int set_bytes(self, char* data, unsigned char value, size_t nbytes) except -1:
        return _set_bytes(self, data, value, nbytes, <cydriver.CUstream>self.stream())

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
                host, <cydriver.CUdeviceptr>source, nbytes, _legacy_stream()
            )
        self.leave(entered)
        check(status, "cuMemcpyDtoHAsync")
        return self.synchronize()

    cdef int synchronize(self) except -1:
        self.require_host()
        _wait_for_stream(self)
        return raise_reported_fault()

    cdef int hand_over(self, object stream) except -1:
        cdef cydriver.CUevent event = NULL
        cdef Py_ssize_t consumer = LEGACY_STREAM if stream is None else operator.index(stream)
        if consumer == 0 or consumer < -1:
            raise ValueError(
                f"__dlpack__: stream {stream} is not valid; 1 means the legacy default stream"
            )
        if driver.forked:
            _refuse_fork(self)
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

    def map_host_memory(self, size_t nbytes):
        """The address of new host memory that every GPU's kernels can use. It is never freed."""
        cdef void* data = NULL
        cdef unsigned int flags = 0x01 | 0x02  # CU_MEMHOSTALLOC_PORTABLE and _DEVICEMAP
        cdef int entered = self.enter()
        cdef cydriver.CUresult status = cydriver.cuMemHostAlloc(&data, nbytes, flags)
        self.leave(entered)
        check(status, "cuMemHostAlloc")
        return <size_t>data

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


cdef int64_t _reserved_bytes(Device device) except -1:
    cdef uint64_t reserved = 0
    check(
        cydriver.cuMemPoolGetAttribute(
            <cydriver.CUmemoryPool>device.pool,
            cydriver.CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
            &reserved,
        ),
        "cuMemPoolGetAttribute",
    )
    return reserved


cdef object _obtainable_bytes(Device device):
    """What is free on the card, and what the pool holds for no tensor."""
    cdef size_t free = 0
    cdef size_t total = 0
    check(cydriver.cuMemGetInfo(&free, &total), "cuMemGetInfo")
    return free + max(_reserved_bytes(device) - device.bytes_in_use, 0)


cdef int _refuse_fork(Device device) except -1:
    raise RuntimeError(
        f"{device.name}: CUDA cannot be used in a process forked after its first use; "
        "start processes with the 'spawn' or 'forkserver' method"
    )


cdef int _waits_for_all_streams = 0


def is_waiting_for_all_streams():
    """Whether some thread is in a wait that would spoil a recording begun now."""
    return _waits_for_all_streams > 0


cdef int _wait_for_all_streams(Device device) except -1:
    global _waits_for_all_streams
    cdef cydriver.CUresult status
    cdef int entered = device.enter()
    _waits_for_all_streams += 1
    with nogil:
        status = cydriver.cuCtxSynchronize()
    _waits_for_all_streams -= 1
    device.leave(entered)
    return check(status, "cuCtxSynchronize")


cdef int _wait_for_stream(Device device) except -1:
    cdef cydriver.CUresult status
    cdef int entered = device.enter()
    with nogil:
        status = cydriver.cuStreamSynchronize(_legacy_stream())
    device.leave(entered)
    return check(status, "cuStreamSynchronize")


cdef int _set_bytes(
    Device device, char* data, unsigned char value, size_t nbytes, cydriver.CUstream stream
) except -1:
    cdef int entered = device.enter()
    cdef cydriver.CUresult status = cydriver.cuMemsetD8Async(
        <cydriver.CUdeviceptr>data, value, nbytes, stream
    )
    device.leave(entered)
    return check(status, "cuMemsetD8Async")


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
            <cydriver.CUdeviceptr>target, host, nbytes, _legacy_stream()
        )
    device.leave(entered)
    check(status, "cuMemcpyHtoDAsync")
    return 0 if staged else _wait_for_stream(device)
