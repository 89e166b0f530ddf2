"""Plans and launches our own SVD, eigh and QR kernels."""


cdef bint launch_svd(
    Device device, const View* u, const View* s, const View* vh, const View* a, int* status
) except -1:
    return False


cdef bint launch_eigh(
    Device device, const View* values, const View* vectors, const View* a, bint lower, int* status
) except -1:
    return False


cdef bint launch_qr(
    Device device, const View* q, const View* r, const View* a, bint nonnegative, int* status
) except -1:
    return False
