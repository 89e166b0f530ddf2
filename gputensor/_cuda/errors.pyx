"""Errors that kernels find in their data, raised at the launching thread's next read."""

from cuda.bindings cimport cydriver

from gputensor._cuda cimport driver
from gputensor._cuda.driver cimport LEGACY_STREAM, check

import atexit
import sys
import threading

cdef list _faults = [None]
cdef list _mailboxes = []
cdef object _thread_state = threading.local()
cdef object _adoption_lock = threading.Lock()


cdef class _Mailbox:
    """One thread's error word."""

    cdef ErrorWord* word
    cdef set contexts  # those with kernels that may still write to it
    cdef object thread

    def __cinit__(self):
        cdef unsigned int flags = 0x01 | 0x02  # CU_MEMHOSTALLOC_PORTABLE and _DEVICEMAP
        check(
            cydriver.cuMemHostAlloc(<void**>&self.word, sizeof(ErrorWord), flags), "cuMemHostAlloc"
        )
        self.word.fault = 0
        self.contexts = set()

    cdef object collect(self):
        """Wait for the kernels, and take the exception that they reported, if any."""
        cdef cydriver.CUcontext context
        cdef cydriver.CUresult status
        while self.contexts:
            context = <cydriver.CUcontext><size_t>self.contexts.pop()
            check(cydriver.cuCtxPushCurrent(context), "cuCtxPushCurrent")
            with nogil:
                status = cydriver.cuStreamSynchronize(<cydriver.CUstream>LEGACY_STREAM)
            check(cydriver.cuCtxPopCurrent(&context), "cuCtxPopCurrent")
            check(status, "cuStreamSynchronize")
        if not self.word.fault:
            return None
        exception, message = _faults[self.word.fault]
        self.word.fault = 0
        return exception(message.format(value=self.word.value, limit=self.word.limit))

    cdef int print_unread(self) except -1:
        error = self.collect()
        if error is not None:
            print(f"gputensor: an error was never read: {error!r}", file=sys.stderr)
        return 0


cdef _Mailbox _adopt_mailbox():
    """Take over a finished thread's mailbox, since pinned memory is slow to get and to free."""
    cdef _Mailbox mailbox
    with _adoption_lock:
        for mailbox in _mailboxes:
            if not mailbox.thread.is_alive():
                mailbox.print_unread()
                break
        else:
            mailbox = _Mailbox()
            _mailboxes.append(mailbox)
        mailbox.thread = threading.current_thread()
    _thread_state.mailbox = mailbox
    return mailbox


cdef uint32_t define_fault(type exception, str message) except 0:
    _faults.append((exception, message))
    return len(_faults) - 1


cdef int open_sink(ErrorSink* sink, uint32_t fault, void* context) except -1:
    cdef _Mailbox mailbox = getattr(_thread_state, "mailbox", None)
    cdef cydriver.CUcontext popped
    if mailbox is None:
        check(cydriver.cuCtxPushCurrent(<cydriver.CUcontext>context), "cuCtxPushCurrent")
        try:
            mailbox = _adopt_mailbox()
        finally:
            check(cydriver.cuCtxPopCurrent(&popped), "cuCtxPopCurrent")
    mailbox.contexts.add(<size_t>context)
    sink.word = mailbox.word
    sink.fault = fault
    return 0


cdef int expect_reports(void* context) except -1:
    cdef _Mailbox mailbox = getattr(_thread_state, "mailbox", None)
    if mailbox is not None:
        mailbox.contexts.add(<size_t>context)
    return 0


cdef int raise_reported_fault() except -1:
    cdef _Mailbox mailbox = getattr(_thread_state, "mailbox", None) if _mailboxes else None
    if mailbox is not None:
        error = mailbox.collect()
        if error is not None:
            raise error
    return 0


@atexit.register
def _print_unread_errors():
    cdef _Mailbox mailbox
    if not driver.forked:
        for mailbox in _mailboxes:
            mailbox.print_unread()
