"""Applies the reflectors of a matrix that is too large for registers, by matrix products.

The reflectors I - v v^H in the columns of V multiply to I - V T V^H, where T is the inverse of the
upper triangle of V^H V with ones on its diagonal (Puglisi, 1992).
"""

cimport cython

from gputensor._core.dtypes cimport DT_COMPLEX128, DT_FLOAT64, DType, itemsize
from gputensor._core.layout cimport View, order_by_strides
from gputensor._cuda.factor_plan cimport PANEL, REFLECTOR_BLOCK, REFLECTOR_THREADS, SEED_IDENTITY
from gputensor._cuda.launch cimport ceil_div

import functools


cdef extern from "factor/params.h":
    cdef struct BlockReflectorParams:
        FactorParams factors
        int side
        void* vectors

    cdef struct InversionParams:
        const void* overlaps
        void* inverses


cdef enum:
    WARP_SIZE = 32


@functools.cache
def _kernel(str entry, bint is_complex):
    return Kernel(f"factor/block_reflectors-{'complex128' if is_complex else 'float64'}", entry)


cdef Kernel reflector_kernel(str entry, bint is_complex):
    return _kernel(entry, is_complex)


cdef int entry_blocks(int rows, int columns) noexcept:
    return ceil_div(rows * ceil_div(columns, PANEL) * PANEL, REFLECTOR_THREADS)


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


cdef Rows weighted_adjoints(Device device, Rows reflectors):
    """T V^H for each block. The rows of `reflectors` are the columns of V."""
    cdef DType dtype = reflectors.dtype
    cdef Rows adjoints = reflectors
    if dtype == DT_COMPLEX128:
        adjoints = empty_rows(device, dtype, reflectors.count, REFLECTOR_BLOCK, reflectors.columns)
        apply(device, "conjugate", adjoints, (reflectors,))
    cdef Rows overlaps = product(device, reflectors, "ik", adjoints, "jk")
    cdef Rows inverses = empty_rows(device, dtype, overlaps.count, overlaps.rows, overlaps.rows)
    cdef InversionParams params = InversionParams(overlaps.data, inverses.data)
    cdef Kernel invert = reflector_kernel("invert", dtype == DT_COMPLEX128)
    cdef int blocks = inverses.count * REFLECTOR_BLOCK * WARP_SIZE // REFLECTOR_THREADS
    invert.launch(device, &params, blocks, REFLECTOR_THREADS)
    return product(device, inverses, "ki", adjoints, "kj")


cdef int visit_vectors(Device device, str entry, Rows vectors, BlockReflectorParams* p) except -1:
    cdef Kernel kernel = reflector_kernel(entry, vectors.dtype == DT_COMPLEX128)
    p.vectors = vectors.data
    p.factors.blocks_per_matrix = entry_blocks(vectors.rows, vectors.columns)
    return kernel.launch(device, p, p.factors.blocks_per_matrix, REFLECTOR_THREADS)


cdef Rows stored_columns(
    const FactorParams* p, bint is_complex, Storage workspace, int offset, int count, int columns
):
    """`count` batches of columns, as long as the matrix's, from `offset` in the workspace."""
    cdef DType dtype = DT_COMPLEX128 if is_complex else DT_FLOAT64
    cdef char* data = workspace.data + offset
    return new_rows(workspace, data, dtype, count, columns, p.rows, p.sides[0].pitch)


cdef int reflect_later_columns(
    Device device, const FactorParams* factors, bint is_complex, Storage workspace
) except -1:
    cdef Rows reflectors = stored_columns(
        factors, is_complex, workspace, factors.sides[0].reflectors, 1, REFLECTOR_BLOCK
    )
    # The workspace holds A^H, so it is multiplied from the right.
    cdef Rows later = stored_columns(
        factors, is_complex, workspace, factors.streamed, 1, factors.columns
    ).part(factors.stop, factors.columns - factors.stop)
    cdef Rows amounts = product(device, later, "ik", reflectors, "jk")
    cdef Rows change = product(device, amounts, "ik", weighted_adjoints(device, reflectors), "kj")
    return apply(device, "subtract", later, (later, change))


cdef int apply_reflectors(
    Device device, const FactorParams* factors, int matrix, bint is_complex, Storage workspace
) except -1:
    cdef int order = factors.order, blocks = ceil_div(order, REFLECTOR_BLOCK)
    cdef int side, start, count, first_vector
    cdef Rows reflectors, adjoints, vectors, moved, amounts, change
    cdef BlockReflectorParams params
    params.factors = factors[0]
    params.factors.first_matrix = matrix
    for side in range(factors.side_count):
        params.side = side
        reflectors = stored_columns(
            factors, is_complex, workspace, factors.sides[side].reflectors, blocks, REFLECTOR_BLOCK
        )
        adjoints = weighted_adjoints(device, reflectors)
        vectors = empty_rows(device, reflectors.dtype, 1, factors.rows, factors.vector_count)
        visit_vectors(device, "seed", vectors, &params)
        for start in reversed(range(0, order, REFLECTOR_BLOCK)):
            count = min(order - start, REFLECTOR_BLOCK)
            # A column of the identity is zero where later reflectors act.
            first_vector = start if factors.seed == SEED_IDENTITY else 0
            moved = vectors.part(start, factors.rows - start, first_vector)
            amounts = product(device, adjoints.part(start, count, start), "ik", moved, "kj")
            change = product(device, reflectors.part(start, count, start), "ki", amounts, "kj")
            apply(device, "subtract", moved, (moved, change))
        visit_vectors(device, "write_vectors", vectors, &params)
    return 0
