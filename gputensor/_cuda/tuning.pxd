from libc.stdint cimport int64_t

cdef dict overrides


cdef inline int64_t choice(str name, int64_t planned) except? -1:
    """What a planner has chosen, unless a test or a tuning run has forced another value."""
    return overrides.get(name, planned) if overrides else planned
