from gputensor._cuda.memory cimport Allocator


cdef class Device(Allocator):
    cdef int set_bytes(self, char* data, unsigned char value, size_t nbytes) except -1
    cdef int copy_bytes(self, char* target, const char* source, size_t nbytes) except -1
