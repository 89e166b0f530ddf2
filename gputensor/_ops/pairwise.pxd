from libc.stdint cimport uint8_t

from gputensor._core.dtypes cimport DType
from gputensor._core.layout cimport MAX_RANK
from gputensor._tensor cimport Tensor

cdef enum:
    MAX_LABELS = 192  # three tensors' worth


# A number below `count` for each axis of two operands, none twice in one. Axis i of the result
# has label i, and labels from `kept` on are summed.
cdef struct Labels:
    int count
    int kept
    uint8_t a[MAX_RANK]
    uint8_t b[MAX_RANK]
    uint8_t invmapper[MAX_RANK]  # of the result


cdef Tensor contract_pair(str operation, Tensor a, Tensor b, const Labels* labels, DType dtype)
