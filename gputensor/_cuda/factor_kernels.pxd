from gputensor._core.layout cimport View
from gputensor._cuda.device cimport Device

# The bits of a status word, as src/factor/params.h numbers them.
cdef enum:
    STATUS_NONFINITE = 1
    STATUS_TIMED_OUT = 2

# Every view has a leading batch axis, and `a` is (batch, m, n). Outputs have the input's precision
# and are written through their strides. `status` is a zeroed, device-accessible int. Each function
# returns False, having launched nothing, if the size or the card does not suit its kernels.

# As many of the largest values as `s` has room for, and of their vectors as `u` has columns.
# `u` and `vh` are both NULL for values only.
cdef bint launch_svd(
    Device device, const View* u, const View* s, const View* vh, const View* a, int* status
) except -1

# Ascending values, from one triangle of `a`. `vectors` may be NULL.
cdef bint launch_eigh(
    Device device, const View* values, const View* vectors, const View* a, bint lower, int* status
) except -1

# The reduced factorisation. `q` may be NULL. `nonnegative` makes R's diagonal real and >= 0.
cdef bint launch_qr(
    Device device, const View* q, const View* r, const View* a, bint nonnegative, int* status
) except -1
