"""One GPU's memory: a driver pool, with free lists in front for small blocks."""

from cuda.bindings cimport cydriver
from libc.stdint cimport UINT64_MAX, int64_t, uint64_t
from libc.string cimport memset

from gputensor._core.backend cimport new_storage
from gputensor._cuda cimport driver
from gputensor._cuda.driver cimport LEGACY_STREAM, check
from gputensor._cuda.recording cimport Recording, any_recording, own_recording
from gputensor._cuda.tuning cimport choice

cdef enum:
    # Kernels may read the whole of an aligned vector that holds one valid byte.
    BLOCK_GRANULE = 16

    # Blocks up to 4 MiB are recycled here, which saves the pool's 0.9 us. There are 32 sizes to
    # an octave, so at most 3% of a block is waste.
    STEP_BITS = 5
    STEPS = 1 << STEP_BITS
    SMALLEST_CLASS_BYTES = 512
    LARGEST_CLASS_BYTES = 4 << 20
    FREE_LIST_BUDGET = 256 << 20


cdef extern from *:
    int leading_zeros "__builtin_clzll"(uint64_t) nogil


cdef inline size_t _class_bytes(int size_class) noexcept:
    cdef size_t steps = STEPS + size_class % STEPS
    return steps * (SMALLEST_CLASS_BYTES // STEPS) << (size_class // STEPS)


cdef inline int _size_class(size_t nbytes) noexcept:
    """The smallest class that holds `nbytes`."""
    if nbytes <= SMALLEST_CLASS_BYTES:
        return 0
    cdef uint64_t steps = (nbytes - 1) // (SMALLEST_CLASS_BYTES // STEPS)
    cdef int octave = 63 - STEP_BITS - leading_zeros(steps)
    return STEPS * (octave - 1) + (steps >> octave) + 1


cdef int _drain_free_lists(Allocator device) except -1:
    cdef int size_class
    for size_class in range(SIZE_CLASSES):
        while not device.free_lists[size_class].empty():
            device.return_to_pool(device.free_lists[size_class].back())
            device.free_lists[size_class].pop_back()
    device.bytes_in_free_lists = 0
    return 0


cdef class Allocator(Context):
    """The GIL guards its free lists."""

    def __cinit__(self, int ordinal):
        cdef cydriver.CUmemPoolProps properties
        cdef uint64_t never = UINT64_MAX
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

    cdef Storage allocate(self, size_t nbytes):
        cdef Recording recording = own_recording()
        if recording is None or recording.backend is not self:
            return self.allocate_block(nbytes)
        return recording.lend(recording.spare_block(nbytes) or self.allocate_block(nbytes), nbytes)

    cdef Storage allocate_workspace(self, size_t nbytes):
        cdef Storage storage = self.allocate_block(nbytes)
        self.queue_fill(storage.data, 0, nbytes, <void*>LEGACY_STREAM)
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
            self.queue_fill(storage.data, 0xFF, nbytes, <void*>LEGACY_STREAM)
        return storage

    cdef void* take_from_pool(self, size_t nbytes) except NULL:
        cdef cydriver.CUmemoryPool pool = <cydriver.CUmemoryPool>self.pool
        cdef cydriver.CUdeviceptr data = 0
        cdef cydriver.CUresult status
        cdef int entered = self.enter()
        try:
            # The pool takes all the card's free memory before it gives up, which is slow.
            hopeless = nbytes > self.total_bytes // 16 and nbytes > _obtainable_bytes(self)
            for _ in range(0 if hopeless else 2):
                status = cydriver.cuMemAllocFromPoolAsync(
                    &data, nbytes, pool, <cydriver.CUstream>LEGACY_STREAM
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
            <cydriver.CUdeviceptr>data, <cydriver.CUstream>LEGACY_STREAM
        )
        self.leave(entered)
        return check(status, "cuMemFreeAsync")

    cdef int release(self, char* data, size_t nbytes, bint owned, bint shared) except -1:
        cdef int size_class
        if driver.forked:
            return 0
        if not owned:
            # Its owner may reuse it at once, on a stream that ours is not ordered with.
            return self.wait_for_stream() if shared else 0
        if shared:
            # A consumer may still have work queued on it. Waiting for every stream would spoil
            # a recording, so that goes first.
            if any_recording() is not None:
                any_recording().postpone(new_storage(self, data, nbytes, None))
                return 0
            self.wait_for_all_streams()
        self.bytes_in_use -= nbytes
        if nbytes <= LARGEST_CLASS_BYTES:
            if self.bytes_in_free_lists > FREE_LIST_BUDGET:
                # The lists may be full of sizes that the program has outgrown.
                _drain_free_lists(self)
            size_class = _size_class(nbytes)
            if _class_bytes(size_class) == nbytes:
                self.free_lists[size_class].push_back(data)
                self.bytes_in_free_lists += nbytes
                return 0
        return self.return_to_pool(data)

    def empty_cache(self):
        """Give the driver back all the memory that no tensor holds."""
        cdef int entered = self.enter()
        try:
            _drain_free_lists(self)
            self.peak_bytes = self.bytes_in_use
            self.wait_for_stream()
            check(
                cydriver.cuMemPoolTrimTo(<cydriver.CUmemoryPool>self.pool, 0), "cuMemPoolTrimTo"
            )
        finally:
            self.leave(entered)

    def memory_stats(self):
        """Bytes that tensors hold, that the pool has taken from the driver, and on the card."""
        self.refuse_fork()
        return {
            "in_use": self.bytes_in_use,
            "peak": self.peak_bytes,
            "reserved": _reserved_bytes(self),
            "total": self.total_bytes,
        }

    def map_host_memory(self, size_t nbytes):
        """The address of new host memory that every GPU's kernels can use. It is never freed."""
        cdef void* data = NULL
        cdef unsigned int flags = 0x01 | 0x02  # CU_MEMHOSTALLOC_PORTABLE and _DEVICEMAP
        cdef int entered = self.enter()
        cdef cydriver.CUresult status = cydriver.cuMemHostAlloc(&data, nbytes, flags)
        self.leave(entered)
        check(status, "cuMemHostAlloc")
        return <size_t>data


cdef int64_t _reserved_bytes(Allocator device) except -1:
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


cdef object _obtainable_bytes(Allocator device):
    """What is free on the card, and what the pool holds for no tensor."""
    cdef size_t free = 0
    cdef size_t total = 0
    check(cydriver.cuMemGetInfo(&free, &total), "cuMemGetInfo")
    return free + max(_reserved_bytes(device) - device.bytes_in_use, 0)
