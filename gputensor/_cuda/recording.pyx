"""Keeps account of the memory that a graph touches while it is being recorded."""

cimport cython

from gputensor._core.backend cimport new_storage

in_progress = None


class CaptureError(RuntimeError):
    """An operation cannot be part of a graph."""


@cython.final
cdef class _Lease:
    """A tensor's use of one of a graph's blocks. When it ends, a later node may use the block."""

    cdef Storage block
    cdef dict spare_blocks
    cdef size_t nbytes

    def __dealloc__(self):
        if self.spare_blocks is not None:
            self.spare_blocks.setdefault(self.nbytes, []).append(self.block)


@cython.final
cdef class Recording:
    """All the memory of one graph: blocks for its own results, and others' that it uses."""

    cdef int hold(self, Storage storage) except -1:
        if storage.backend is not self.backend:
            raise CaptureError(
                f"runs on {storage.backend.name}, but the graph is for {self.backend.name}"
            )
        if not self.has_lent(storage):
            self.held.setdefault(storage, storage.version)
        return 0

    cdef Storage spare_block(self, size_t nbytes):
        spare = self.spare_blocks.get(nbytes)
        return spare.pop() if spare else None

    cdef Storage lend(self, Storage block, size_t nbytes):
        cdef _Lease lease = _Lease()
        lease.block = block
        lease.spare_blocks = self.spare_blocks
        lease.nbytes = nbytes
        self.blocks.add(block)
        return new_storage(self.backend, block.data, nbytes, lease)

    cdef bint has_lent(self, Storage storage) noexcept:
        if type(storage.owner) is not _Lease:
            return False
        return (<_Lease>storage.owner).spare_blocks is self.spare_blocks

    cdef int postpone(self, Storage exported) except -1:
        """Release an exported block once the recording is over."""
        exported.shared = True
        self.postponed.append(exported)
        return 0


cdef Recording start_recording(Backend backend, void* stream):
    global in_progress
    cdef Recording recording = Recording()
    recording.backend = backend
    recording.stream = stream
    recording.thread = PyThread_get_thread_ident()
    recording.blocks = set()
    recording.spare_blocks = {}
    recording.held = {}
    recording.postponed = []
    in_progress = recording
    return recording


cdef int stop_recording() except -1:
    global in_progress
    cdef Recording recording = in_progress
    in_progress = None
    recording.postponed.clear()
    return 0


def is_recording():
    """Whether this thread is recording a graph."""
    return own_recording() is not None
