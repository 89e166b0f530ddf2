"""Records a thread's work on one device as a CUDA graph, and replays it."""

from cuda.bindings cimport cydriver

from gputensor._core.backend cimport Storage
from gputensor._cuda cimport driver
from gputensor._cuda.device cimport Device
from gputensor._cuda.driver cimport check
from gputensor._cuda.errors cimport expect_reports
from gputensor._cuda.recording cimport Recording, start_recording, stop_recording

import threading
import time

from gputensor._cuda.context import is_waiting_for_all_streams

cdef object _one_at_a_time = threading.Lock()

# For each device. Libraries' handles remember their stream, so these are never destroyed.
cdef dict _streams = {}


cdef cydriver.CUstream _recording_stream(Device device) except NULL:
    cdef cydriver.CUstream stream
    if device not in _streams:
        # Non-blocking, so that other threads can go on using the legacy stream.
        check(cydriver.cuStreamCreate(&stream, cydriver.CU_STREAM_NON_BLOCKING), "cuStreamCreate")
        _streams[device] = <size_t>stream
    return <cydriver.CUstream><size_t>_streams[device]


cdef class Graph:
    """The work that one call queues. It owns or holds all the memory that this work touches."""

    cdef Device device
    cdef Recording recording
    cdef cydriver.CUgraphExec executable

    def __cinit__(self, Device device not None):
        self.device = device

    def __dealloc__(self):
        # Replays that are still queued finish first, as does the pool's reuse of their memory.
        if self.executable != NULL and not driver.forked:
            check(cydriver.cuGraphExecDestroy(self.executable), "cuGraphExecDestroy")

    def record(self, function):
        """Call `function`, recording its work and running none, and return its result."""
        cdef cydriver.CUgraph graph = NULL
        cdef int status = 0
        try:
            with _one_at_a_time:
                self._begin()
                try:
                    result = function()
                finally:
                    status = self._end(&graph)
            check(status, "cuStreamEndCapture")
            self._instantiate(graph)
        finally:
            if graph != NULL:
                check(cydriver.cuGraphDestroy(graph), "cuGraphDestroy")
        return result

    cdef int _begin(self) except -1:
        # The GIL is held from the end of this loop until the recording postpones such waits.
        while is_waiting_for_all_streams():
            time.sleep(0)
        cdef int entered = self.device.enter()
        try:
            stream = _recording_stream(self.device)
            # Relaxed, so that modules can load and the pool can grow meanwhile.
            check(
                cydriver.cuStreamBeginCapture(stream, cydriver.CU_STREAM_CAPTURE_MODE_RELAXED),
                "cuStreamBeginCapture",
            )
        finally:
            self.device.leave(entered)
        self.recording = start_recording(self.device, <void*>stream)
        return 0

    cdef int _end(self, cydriver.CUgraph* graph) except -1:
        cdef int entered = self.device.enter()
        cdef int status = cydriver.cuStreamEndCapture(
            <cydriver.CUstream>self.recording.stream, graph
        )
        self.device.leave(entered)
        stop_recording()
        return status

    cdef int _instantiate(self, cydriver.CUgraph graph) except -1:
        cdef int entered = self.device.enter()
        cdef int status = cydriver.cuGraphInstantiate(&self.executable, graph, 0)
        self.device.leave(entered)
        return check(status, "cuGraphInstantiate")

    def replay(self):
        """Queue the recorded work. Only the thread that recorded it hears of its errors."""
        cdef int entered = self.device.enter()
        cdef int status = cydriver.cuGraphLaunch(
            self.executable, <cydriver.CUstream>self.device.stream()
        )
        self.device.leave(entered)
        check(status, "cuGraphLaunch")
        expect_reports(self.device.context)

    def owns(self, Storage storage not None):
        """Whether `storage` was allocated while recording, so that each replay rewrites it."""
        return self.recording.has_lent(storage)

    def live_storages(self):
        """How many of the storages that it owns are still in use by tensors."""
        spare = sum([len(blocks) for blocks in self.recording.spare_blocks.values()])
        return len(self.recording.blocks) - spare

    def outside_storages(self):
        """The other storages that the graph touches, each with whether it writes there."""
        return {
            storage: (<Storage>storage).version != version
            for storage, version in self.recording.held.items()
        }
