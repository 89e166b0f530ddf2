cimport cython
from libc.stdint cimport int64_t

from gputensor._core.backend cimport Storage
from gputensor._cuda.device cimport Device
from gputensor._cuda.launch cimport Kernel


cdef extern from "factor/params.h":
    cdef struct MatrixBatch:
        char* data
        int64_t batch_stride, row_stride, column_stride
        bint single

    cdef struct FactorSide:
        MatrixBatch out
        bint conjugate
        int length, pitch, first_reflector, reflectors, phases
        int vectors[2]

    cdef enum FactorSeed:
        SEED_MERGED_VECTORS
        SEED_IDENTITY
        SEED_GIVEN

    cdef struct FactorParams:
        MatrixBatch input
        int rows, columns, order, last_matrix, last_rows, stop, first_resident, span
        bint resumes
        MatrixBatch values
        int value_count
        bint nonnegative
        FactorSide sides[2]
        int side_count, vector_count
        FactorSeed seed
        MatrixBatch given
        int first_matrix, blocks_per_matrix, patience
        int* status
        char* mail
        int64_t mail_stride
        char* workspace
        int64_t workspace_stride
        int streamed, rest, merge, diagonal, off_diagonal, node_values, roots, weights
        int unscales, summary

    cdef struct FactorSummary:
        pass

    cdef struct SecularRoot:
        pass


cdef extern from "factor/shapes.h":
    enum:
        PANEL
        SMALL_ROWS
        MAX_SQUARE_ROWS
        MAX_REAL_QR_ROWS
        MAIL_HEADER_BYTES
        CONQUER_THREADS
        CONQUER_SLOTS
        STREAM_THREADS
        STREAM_SIZES
        STREAM_SHARED_BYTES
        PRODUCT_SPAN
        PRODUCT_ROWS
        PRODUCT_COLUMNS
        REFLECTOR_BLOCK
        REFLECTOR_THREADS

    cdef cppclass TileShape:
        int direct_senders
        int rows()
        int columns()
        int threads()
        bint scatters()
        int shared_bytes(int item_bytes)

    TileShape tile_shape(int rows, bint is_complex)
    int stream_rows(int size, bint is_complex)
    int block_columns(int rows, int item_bytes)
    int conquer_shared_bytes(int padded_order, int slots, int sides)
    int back_transform_warps(int rows)
    int back_transform_shared_bytes(int warps, int item_bytes)


cdef enum Method:
    SVD
    EIGH
    QR


@cython.final
cdef class Stage:
    cdef Kernel kernel
    cdef int blocks  # for one matrix
    cdef int threads
    cdef int shared_bytes
    cdef bint cooperative
    cdef int64_t most_matrices  # in one launch
    cdef int start, stop  # the columns that a reduction finishes
    cdef int source, source_pitch  # where it finds them in the workspace, unless they are input
    cdef int64_t mail_offset
    cdef int64_t stale_mail  # the bytes that an earlier reduction has used too
    cdef int first_resident
    cdef int span

    cdef bint fits(self, Device device) except -1
    cdef int launch(self, Device device, FactorParams* params, int first, int stop) except -1


@cython.final
cdef class Plan:
    cdef FactorParams params
    cdef Device device
    cdef Method method
    cdef bint is_complex
    cdef int item_bytes
    cdef bint streams  # The matrix is too large for registers.
    cdef int batch
    cdef list reductions
    cdef list later_stages
    cdef Storage scratch

    cdef bint choose_stages(self) except -1
    cdef int plan_small(self) except -1
    cdef bint plan_large(self, int capacity) except -1
    cdef bint plan_large_qr(self) except -1
    cdef Stage add_stream(self, int size, int blocks, int start, int stop)
    cdef int plan_staged_merges(self) except -1
    cdef int plan_reductions(self, int capacity, int start) except -1
    cdef int plan_later_stages(self, int capacity) except -1
    cdef Stage add_reduction(self, int capacity, int start)
    cdef int64_t mail_bytes(self, TileShape shape, int senders) noexcept
    cdef void narrow(self, FactorParams* p, Stage reduction) noexcept
    cdef int64_t lay_out_workspace(self, int start) noexcept
    cdef int64_t reflector_bytes(self, int side) noexcept
    cdef int run(self) except -1
    cdef int reduce(self, int first, int stop) except -1
    cdef int finish(self, int first, int stop) except -1


cdef Plan new_plan(
    Device device, Method method, bint is_complex, int batch, int rows, int columns, int* status
)
