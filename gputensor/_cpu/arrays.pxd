from gputensor._core.layout cimport View

# A NumPy array over a view of host memory. It borrows the memory, so it must not outlive the call.
cdef object as_array(const View* view)
