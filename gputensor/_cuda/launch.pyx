"""The one path by which kernels are launched."""

cimport cython
from cuda.bindings cimport cydriver
from libc.stdint cimport INT32_MAX

from gputensor._cuda.driver cimport check

from gputensor._cuda import hopper, modules

cdef int DEPENDENT_LAUNCH_CAPABILITY = hopper.CAPABILITY
cdef char _padding[16]  # every kernel's second parameter; see GT_KERNEL


cdef inline int _whole_vectors(int shared_bytes) noexcept:
    """The compiler may read the last values in shared memory with a 16-byte load."""
    return ceil_div(shared_bytes, 16) * 16


@cython.final
cdef class Kernel:
    """An entry of a PTX module."""

    def __cinit__(self, str module, str entry):
        self.module = module
        self.entry = entry

    cdef void* function(self, Device device) except NULL:
        if <size_t>device.ordinal >= self.functions.size():
            self.functions.resize(device.ordinal + 1, NULL)
        if self.functions[device.ordinal] == NULL:
            function = _load(device, self.module, self.entry)
            self.functions[device.ordinal] = function
        return self.functions[device.ordinal]

    cdef int resident_blocks(self, Device device, int threads, int shared_bytes=0) except -1:
        cdef cydriver.CUfunction function = <cydriver.CUfunction>self.function(device)
        cdef int blocks = 0
        if shared_bytes > device.max_shared_bytes:
            return 0
        cdef int entered = device.enter()
        cdef cydriver.CUresult status = cydriver.cuOccupancyMaxActiveBlocksPerMultiprocessor(
            &blocks, function, threads, _whole_vectors(shared_bytes)
        )
        device.leave(entered)
        check(status, "cuOccupancyMaxActiveBlocksPerMultiprocessor")
        return blocks * device.multiprocessors

    cdef int launch(
        self,
        Device device,
        const void* params,
        int64_t blocks,
        int threads,
        int shared_bytes=0,
        bint cooperative=False,
    ) except -1:
        cdef cydriver.CUfunction function = <cydriver.CUfunction>self.function(device)
        cdef cydriver.CUlaunchAttribute attribute
        cdef cydriver.CUlaunchConfig config
        cdef const void* arguments[2]
        if blocks > INT32_MAX:
            raise ValueError(f"{self.entry}: a grid of {blocks} blocks is above CUDA's limit")
        arguments[:] = [params, &_padding[0]]
        config.gridDimX = blocks
        config.blockDimX = threads
        config.gridDimY = config.gridDimZ = config.blockDimY = config.blockDimZ = 1
        config.sharedMemBytes = _whole_vectors(shared_bytes)
        config.hStream = <cydriver.CUstream>device.stream()
        config.attrs = &attribute
        config.numAttrs = cooperative or device.compute_capability >= DEPENDENT_LAUNCH_CAPABILITY
        if cooperative:
            attribute.id = cydriver.CU_LAUNCH_ATTRIBUTE_COOPERATIVE
            attribute.value.cooperative = 1
        else:
            # Every kernel waits for its predecessor itself (GT_KERNEL), so the stream need not.
            # That takes 0.5 us off each launch on an H100.
            attribute.id = cydriver.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
            attribute.value.programmaticStreamSerializationAllowed = 1
        cdef int entered = device.enter()
        cdef cydriver.CUresult status = cydriver.cuLaunchKernelEx(
            &config, function, <void**>arguments, NULL
        )
        device.leave(entered)
        if status:
            check(status, f"launching {self.entry} of {self.module}")
        return 0


cdef void* _load(Device device, str module, str entry) except NULL:
    cdef size_t handle = modules.module_handle(device, module)
    cdef cydriver.CUfunction function = NULL
    cdef int static_bytes = 0
    cdef int entered = device.enter()
    try:
        check(
            cydriver.cuModuleGetFunction(&function, <cydriver.CUmodule>handle, entry.encode()),
            f"finding {entry} in {module}",
        )
        check(
            cydriver.cuFuncGetAttribute(
                &static_bytes, cydriver.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function
            ),
            "cuFuncGetAttribute",
        )
        check(
            cydriver.cuFuncSetAttribute(
                function,
                cydriver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                device.max_shared_bytes - static_bytes,
            ),
            "cuFuncSetAttribute",
        )
    finally:
        device.leave(entered)
    return <void*>function
