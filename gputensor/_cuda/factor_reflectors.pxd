from gputensor._core.backend cimport Storage
from gputensor._cuda.device cimport Device
from gputensor._cuda.factor_plan cimport FactorParams
from gputensor._cuda.launch cimport Kernel


cdef Kernel reflector_kernel(str entry, bint is_complex)

# For a kernel of those that has a thread for each entry of a matrix.
cdef int entry_blocks(int rows, int columns) noexcept

# Both take one matrix, whose share of the workspace is the start of `workspace`.

# Applies the reflectors of a QR's columns before `factors.stop` to the rest.
cdef int reflect_later_columns(
    Device device, const FactorParams* factors, bint is_complex, Storage workspace
) except -1

# Writes out the vectors of each side.
cdef int apply_reflectors(
    Device device, const FactorParams* factors, int matrix, bint is_complex, Storage workspace
) except -1
