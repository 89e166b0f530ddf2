"""The hook through which a thread can watch every primitive that it runs."""

import threading
from contextlib import contextmanager

recorder_count = 0

cdef object _thread_state = threading.local()


cdef int record(str primitive, Tensor result, tuple arguments) except -1:
    recorder = getattr(_thread_state, "recorder", None)
    if recorder is not None:
        # A recorder's own operations are not recorded.
        _thread_state.recorder = None
        try:
            recorder(primitive, result, arguments)
        finally:
            _thread_state.recorder = recorder
    return 0


def is_recording():
    """Whether this thread has a recorder."""
    return recorder_count > 0 and getattr(_thread_state, "recorder", None) is not None


@contextmanager
def recording(recorder):
    """Call `recorder(primitive, result, arguments)` for this thread's primitives in the block."""
    global recorder_count
    outer = getattr(_thread_state, "recorder", None)
    _thread_state.recorder = recorder
    recorder_count += 1
    try:
        yield
    finally:
        recorder_count -= 1
        _thread_state.recorder = outer
