from gputensor._core.backend cimport Storage
from gputensor._cuda.device cimport Device
from gputensor._cuda.factor_plan cimport FactorParams


# Writes out the vectors of each side of one matrix, whose workspace is the start of `workspace`.
cdef int apply_reflectors(
    Device device, const FactorParams* factors, int matrix, bint is_complex, Storage workspace
) except -1
