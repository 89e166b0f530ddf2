"""The hook through which a thread can watch every primitive that it runs."""

cimport cython
from libc.stdint cimport int64_t, uint64_t

from gputensor._core.backend cimport Backend, Storage
from gputensor._core.dtypes cimport is_inexact, itemsize, numpy_dtype
from gputensor._core.layout cimport (
    View,
    copy_view,
    same_shape,
    set_dense_strides,
    shape_of,
    size_of,
)
from gputensor._tensor cimport blank_view

import functools
import threading

include "tape_places.pxi"

recorder_count = 0

# For each name given to `replaceable`, what runs in the function's place under a recorder.
STAND_INS = {}

# A thread's recorder is None while it is paused, and this if it never had one.
cdef object _BYSTANDER = object()
cdef object _thread_state = threading.local()


class GradientError(RuntimeError):
    """Going on would make a gradient wrong."""


cdef inline object _recorder():
    return getattr(_thread_state, "recorder", _BYSTANDER)


cdef int record(str primitive, Tensor result, tuple arguments) except -1:
    recorder = _recorder()
    if recorder is _BYSTANDER:
        if is_being_traced((result, arguments)):
            raise GradientError(
                "grad: a traced tensor was used by another thread than the one that takes the "
                "gradient; do that work in this thread, or hand over stop_gradient(tensor)"
            )
    elif recorder is not None:
        # A recorder's own operations are not recorded.
        _thread_state.recorder = None
        try:
            recorder(primitive, result, arguments)
        finally:
            _thread_state.recorder = recorder
    return 0


def would_refuse(list tensors, storages):
    """Whether this thread may not use one of these, since another thread is tracing it."""
    if not recorder_count or _recorder() is not _BYSTANDER:
        return False
    traces = [(<Storage?>storage).trace for storage in storages]
    return is_being_traced(tuple(tensors)) or any([_is_open(trace) for trace in traces])


def current_recorder():
    """This thread's recorder, or None."""
    recorder = _recorder()
    return None if recorder is _BYSTANDER else recorder


@cython.final
cdef class recording:
    """Call `recorder(primitive, result, arguments)` for this thread's primitives in the block.

    None pauses the recording.
    """

    cdef object recorder
    cdef object outer

    def __init__(self, recorder):
        self.recorder = recorder

    def __enter__(self):
        global recorder_count
        self.outer = _recorder()
        _thread_state.recorder = self.recorder
        recorder_count += self.recorder is not None

    def __exit__(self, *exception):
        global recorder_count
        recorder_count -= self.recorder is not None
        _thread_state.recorder = self.outer


def unrecorded(function):
    """Hide a function from the tape. Its result must not carry values that have a derivative."""

    @functools.wraps(function)
    def hidden(*args, **kwargs):
        with recording(None):
            return function(*args, **kwargs)

    return hidden


def replaceable(str name):
    """Let a recorder treat a function that runs many primitives as a single one."""

    def decorate(function):
        @functools.wraps(function)
        def chosen(*args, **kwargs):
            if recorder_count and current_recorder() is not None and has_trace(args):
                return STAND_INS[name](*args, **kwargs)
            return function(*args, **kwargs)

        return chosen

    return decorate
