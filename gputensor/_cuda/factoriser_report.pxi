# How the kernels of one call tell the host what they found.


cdef enum:
    STATUS_SINGULAR = 4
    WORDS_PER_PAGE = 512


cdef struct ReportWords:
    int32_t status
    int32_t kept


# Mapped host memory needs neither a memset nor a copy back. It is slow to get, so it is reused.
cdef cpp_vector[ReportWords*] idle_words

cdef list DEFERRED_FAULTS = [
    (bit, define_fault(LinAlgError, f"linalg: in a captured function, {problem}"))
    for bit, problem in [
        (STATUS_TIMED_OUT, "a factorisation timed out"),
        (STATUS_NONFINITE, "a matrix holds NaN or infinity"),
        (STATUS_SINGULAR, "a matrix is singular, or not positive definite"),
    ]
]


@cython.final
@cython.internal
@cython.no_gc
cdef class Report:
    """Zeroed words in mapped host memory, or in a graph's own memory while one is recorded."""

    cdef Device device
    cdef ReportWords* words
    cdef Storage storage
    cdef bint settled  # no queued kernel can still write to the words

    def __dealloc__(self):
        if self.settled:
            idle_words.push_back(self.words)

    cdef Outcome read(self, const TruncationParams* truncation=NULL, int ignored=0) except RAISED:
        """The one place where the host waits for our kernels. A graph raises at the next read."""
        if self.storage is not None:
            if truncation != NULL and truncation.rule.cutoff > 0:
                self.device.require_host()
            self.defer(ignored)
            return SOLVED
        self.device.synchronize()
        self.settled = True
        if truncation != NULL:
            truncation.kept[0] = self.words.kept
        cdef int status = self.words.status & ~ignored
        if status & STATUS_TIMED_OUT:
            return UNSOLVED
        if status & STATUS_NONFINITE:
            return NONFINITE
        return SINGULAR if status & STATUS_SINGULAR else SOLVED

    cdef Outcome decline(self) noexcept:
        """Finish with a report that no kernel was given."""
        self.settled = self.storage is None
        return UNSOLVED

    cdef int defer(self, int ignored) except -1:
        faults = [(bit & ~ignored, fault) for bit, fault in DEFERRED_FAULTS]
        return defer_status(self.device, &self.words.status, faults)


cdef int map_more_words(Device device) except -1:
    cdef size_t page = device.map_host_memory(WORDS_PER_PAGE * sizeof(ReportWords))
    cdef int index
    for index in range(WORDS_PER_PAGE):
        idle_words.push_back(<ReportWords*>page + index)
    return 0


cdef Report new_report(Device device):
    cdef Report report = Report.__new__(Report)
    report.device = device
    if device.is_recording():
        report.storage = device.allocate(sizeof(ReportWords))
        report.words = <ReportWords*>report.storage.data
        device.set_bytes(report.storage.data, 0, sizeof(ReportWords))
        return report
    # This raises in a forked child, which must not touch its parent's pinned memory.
    device.leave(device.enter())
    if idle_words.empty():
        map_more_words(device)
    report.words = idle_words.back()
    idle_words.pop_back()
    report.words[0] = ReportWords(0, 0)
    return report
