"""The back-transformation of a matrix that is too large for registers, by matrix products.

The reflectors I - v v^H in the columns of V multiply to I - V T V^H, where T is the inverse of the
upper triangle of V^H V with ones on its diagonal (Puglisi, 1992).
"""

cimport cython

from gputensor._core.dtypes cimport DT_COMPLEX128, DT_FLOAT64, DType, dtype_name, itemsize
from gputensor._core.layout cimport View, order_by_strides
from gputensor._cuda.factor_plan cimport PANEL, REFLECTOR_BLOCK, REFLECTOR_THREADS
from gputensor._cuda.launch cimport Kernel, ceil_div

import functools


cdef extern from "factor/params.h":
    cdef struct BlockReflectorParams:
        FactorParams factors
        int side
        void* vectors
        const void* overlaps
        void* inverses


cdef enum:
    WARP_SIZE = 32


@functools.cache
def _kernel(str entry, str dtype):
    return Kernel(f"factor/block_reflectors-{dtype}", entry)


@cython.final
@cython.internal
cdef class Rows:
    """A batch of row-major matrices, each of which starts where the one before it ends."""

    cdef Storage storage
    cdef DType dtype
    cdef char* data
    cdef int count, rows, columns, pitch

    cdef Rows part(self, int first_row, int rows, int first_column=0):
        """One matrix. Its rows are counted through the whole batch."""
        cdef char* data = self.data + (first_row * self.pitch + first_column) * itemsize(self.dtype)
        cdef int columns = self.columns - first_column
        return new_rows(self.storage, data, self.dtype, 1, rows, columns, self.pitch)

    cdef void view(self, View* view, str axes, str all_axes):
        """Of `all_axes`, the rows and columns are `axes`. The batch comes first."""
        cdef int axis
        view.data = self.data
        view.storage = <void*>self.storage
        view.dtype = self.dtype
        view.ndim = 1 + len(all_axes)
        view.shape[0] = self.count
        view.strides[0] = self.rows * self.pitch
        for axis, name in enumerate(all_axes, 1):
            view.shape[axis] = self.rows if name == axes[0] else self.columns
            view.strides[axis] = self.pitch if name == axes[0] else name == axes[1]
        order_by_strides(view)


cdef Rows new_rows(
    Storage storage, char* data, DType dtype, int count, int rows, int columns, int pitch
):
    cdef Rows matrices = Rows.__new__(Rows)
    matrices.storage = storage
    matrices.data = data
    matrices.dtype = dtype
    matrices.count = count
    matrices.rows = rows
    matrices.columns = columns
    matrices.pitch = pitch
    return matrices


cdef Rows empty_rows(Device device, DType dtype, int count, int rows, int columns):
    cdef Storage storage = device.allocate(<size_t>count * rows * columns * itemsize(dtype))
    return new_rows(storage, storage.data, dtype, count, rows, columns, columns)


cdef Rows product(Device device, Rows a, str a_axes, Rows b, str b_axes):
    """Entry (i, j) is the sum over k, where `a` has the axes i and k, and `b` k and j."""
    cdef View views[3]
    cdef int operand
    a.view(&views[1], a_axes, "ijk")
    b.view(&views[2], b_axes, "ijk")
    cdef int rows = views[1].shape[1], columns = views[2].shape[2], terms = views[1].shape[3]
    cdef Rows out = empty_rows(device, a.dtype, a.count, rows, columns)
    out.view(&views[0], "ij", "ijk")
    for operand in range(3):
        views[operand].shape[1:4] = [rows, columns, terms]
    device.contract(&views[0], &views[1], &views[2])
    return out


cdef int apply(Device device, str operation, Rows out, tuple inputs) except -1:
    cdef View target
    cdef View sources[2]
    cdef const View* pointers[2]
    cdef int index
    out.view(&target, "ij", "ij")
    for index in range(len(inputs)):
        (<Rows>inputs[index]).view(&sources[index], "ij", "ij")
        pointers[index] = &sources[index]
    return device.map(operation, out.dtype, &target, pointers, len(inputs))


cdef Rows weighted_adjoints(Device device, Rows reflectors, BlockReflectorParams* params):
    """T V^H for each block. The rows of `reflectors` are the columns of V."""
    cdef DType dtype = reflectors.dtype
    cdef Rows adjoints = reflectors
    if dtype == DT_COMPLEX128:
        adjoints = empty_rows(device, dtype, reflectors.count, REFLECTOR_BLOCK, reflectors.columns)
        apply(device, "conjugate", adjoints, (reflectors,))
    cdef Rows overlaps = product(device, reflectors, "ik", adjoints, "jk")
    cdef Rows inverses = empty_rows(device, dtype, overlaps.count, overlaps.rows, overlaps.rows)
    params.overlaps = overlaps.data
    params.inverses = inverses.data
    cdef int blocks = inverses.count * REFLECTOR_BLOCK * WARP_SIZE // REFLECTOR_THREADS
    (<Kernel>_kernel("invert", dtype_name(dtype))).launch(device, params, blocks, REFLECTOR_THREADS)
    return product(device, inverses, "ki", adjoints, "kj")


cdef int visit_vectors(Device device, str entry, Rows vectors, BlockReflectorParams* p) except -1:
    cdef Kernel kernel = _kernel(entry, dtype_name(vectors.dtype))
    cdef int entries = vectors.rows * ceil_div(vectors.columns, PANEL) * PANEL
    p.vectors = vectors.data
    p.factors.blocks_per_matrix = ceil_div(entries, REFLECTOR_THREADS)
    return kernel.launch(device, p, p.factors.blocks_per_matrix, REFLECTOR_THREADS)


cdef int apply_reflectors(
    Device device, const FactorParams* factors, int matrix, bint is_complex, Storage workspace
) except -1:
    cdef DType dtype = DT_COMPLEX128 if is_complex else DT_FLOAT64
    cdef int order = factors.order, blocks = ceil_div(order, REFLECTOR_BLOCK), side, start, count
    cdef Rows reflectors, adjoints, vectors, moved, amounts, change
    cdef BlockReflectorParams params
    params.factors = factors[0]
    params.factors.first_matrix = matrix
    for side in range(factors.side_count):
        params.side = side
        reflectors = new_rows(
            workspace, workspace.data + factors.sides[side].reflectors, dtype,
            blocks, REFLECTOR_BLOCK, order, factors.sides[side].pitch,
        )
        adjoints = weighted_adjoints(device, reflectors, &params)
        vectors = empty_rows(device, dtype, 1, order, factors.vector_count)
        visit_vectors(device, "seed", vectors, &params)
        for start in reversed(range(0, order, REFLECTOR_BLOCK)):
            count = min(order - start, REFLECTOR_BLOCK)
            moved = vectors.part(start, order - start)
            amounts = product(device, adjoints.part(start, count, start), "ik", moved, "kj")
            change = product(device, reflectors.part(start, count, start), "ki", amounts, "kj")
            apply(device, "subtract", moved, (moved, change))
        visit_vectors(device, "write_vectors", vectors, &params)
    return 0
