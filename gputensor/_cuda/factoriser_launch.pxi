# The kernels of src/linalg/, the report that kernels send back, and scratch matrices.


cdef extern from "linalg/params.h":
    enum:
        LINALG_THREADS

    cdef struct GramSchmidtParams:
        void* basis
        const void* vector
        void* coefficients
        void* partials
        int64_t size
        int64_t share
        int32_t count

    cdef struct StatusFlag:
        int32_t* word
        int32_t bit

    cdef struct DeferredFault:
        int32_t bit
        ErrorSink sink

    cdef struct DeferParams:
        const int32_t* status
        DeferredFault faults[3]

    cdef struct StageParams:
        void* target
        const void* source
        int64_t shape[3]
        int64_t strides[3]
        MatrixPart part
        StatusFlag nonfinite

    cdef struct EliminationParams:
        void* matrices
        int64_t* pivots
        void* sides
        void* signs
        double* logarithms
        int64_t batch
        int64_t n
        int64_t side_count
        StatusFlag singular

    cdef struct UnpackParams:
        void* vectors
        const void* packed
        const void* values
        int64_t batch
        int64_t n


cdef enum:
    STATUS_SINGULAR = 4
    WARP_SIZE = 32
    MAX_BLOCKS = 65536


# What the kernels of one call tell the host.
cdef struct Report:
    int32_t status
    int32_t kept


@cython.final
cdef class Kernels:
    """The entries of src/linalg/ for one dtype."""

    cdef Kernel truncate, unpack, first_overlaps, first_pass, second_pass
    cdef Kernel stage, factor_lu, factor_cholesky, substitute, read_diagonal

    def __init__(self, str dtype):
        self.truncate = Kernel("linalg/truncation", f"truncate_{dtype}")
        self.unpack = Kernel("linalg/eigenvectors", f"unpack_{dtype}")
        module = f"linalg/gram_schmidt-{dtype}"
        self.first_overlaps = Kernel(module, "first_overlaps")
        self.first_pass = Kernel(module, "first_pass")
        self.second_pass = Kernel(module, "second_pass")
        module = f"linalg/elimination-{dtype}"
        self.stage = Kernel(module, "stage")
        self.factor_lu = Kernel(module, "factor_lu")
        self.factor_cholesky = Kernel(module, "factor_cholesky")
        self.substitute = Kernel(module, "substitute")
        self.read_diagonal = Kernel(module, "read_diagonal")


cdef list kernels_by_dtype = [
    Kernels(dtype_name(<DType>dtype)) for dtype in range(<int>DT_FLOAT32, <int>DT_COMPLEX128 + 1)
]


cdef inline Kernels kernels_for(const View* view):
    return <Kernels>kernels_by_dtype[<int>view.dtype - <int>DT_FLOAT32]


cdef int spread(Device device, Kernel kernel, const void* params, int64_t threads) except -1:
    cdef int64_t blocks = min(ceil_div(threads, LINALG_THREADS), <int64_t>MAX_BLOCKS)
    return kernel.launch(device, params, blocks, LINALG_THREADS)


cdef Storage new_report(Device device):
    cdef Storage report = device.allocate(sizeof(Report))
    device.set_bytes(report.data, 0, sizeof(Report))
    return report


cdef Kernel DEFER_STATUS = Kernel("linalg/defer", "defer_status")
cdef list DEFERRED_FAULTS = [
    (bit, define_fault(LinAlgError, f"linalg: in a captured function, {problem}"))
    for bit, problem in [
        (STATUS_TIMED_OUT, "a factorisation timed out"),
        (STATUS_NONFINITE, "a matrix holds NaN or infinity"),
        (STATUS_SINGULAR, "a matrix is singular, or not positive definite"),
    ]
]


cdef int defer_report(Device device, Storage report, int ignored) except -1:
    cdef DeferParams params
    cdef int index, bit
    params.status = <int32_t*>report.data
    for index, (bit, fault) in enumerate(DEFERRED_FAULTS):
        params.faults[index].bit = bit & ~ignored
        open_sink(&params.faults[index].sink, fault, device.context)
    return DEFER_STATUS.launch(device, &params, 1, 1)


cdef Outcome read_report(
    Device device, Storage report, const TruncationParams* truncation=NULL, int ignored=0
) except RAISED:
    """The one place where the host waits for our kernels. A graph raises at the next read."""
    cdef Report found
    if device.is_recording():
        if truncation != NULL and truncation.rule.cutoff > 0:
            device.require_host()
        defer_report(device, report, ignored)
        return SOLVED
    device.download(<char*>&found, report.data, sizeof(Report))
    if truncation != NULL:
        truncation.kept[0] = found.kept
    found.status &= ~ignored
    if found.status & STATUS_TIMED_OUT:
        return UNSOLVED
    if found.status & STATUS_NONFINITE:
        return NONFINITE
    return SINGULAR if found.status & STATUS_SINGULAR else SOLVED


cdef int launch_truncation(
    Device device, const View* s, const TruncationParams* truncation, Storage report
) except -1:
    cdef TruncationParams params = truncation[0]
    params.kept = &(<Report*>report.data).kept
    return kernels_for(s).truncate.launch(device, &params, 1, WARP_SIZE)


cdef int launch_gram_schmidt(
    Device device, const View* basis, const View* coefficients, const View* vector
) except -1:
    cdef Kernels kernels = kernels_for(basis)
    cdef int64_t size = basis.shape[1]
    # Every block adds up every block's partial products, so there are few of them.
    cdef int64_t most_blocks = choice("linalg.basis_blocks", 2 * device.multiprocessors)
    cdef int64_t share = ceil_div(size, most_blocks * LINALG_THREADS) * LINALG_THREADS
    cdef int64_t blocks = ceil_div(size, share)
    cdef int row_bytes = <int>basis.shape[0] * itemsize(basis.dtype)
    cdef Storage partials = device.allocate(2 * row_bytes * blocks)
    cdef GramSchmidtParams params = GramSchmidtParams(
        basis=<void*>basis.data,
        vector=vector.data,
        coefficients=<void*>coefficients.data,
        partials=partials.data,
        size=size,
        share=share,
        count=<int32_t>basis.shape[0] - 1,
    )
    device.uses(basis)
    device.uses(coefficients)
    device.uses(vector)
    kernels.first_overlaps.launch(device, &params, blocks, LINALG_THREADS)
    kernels.first_pass.launch(device, &params, blocks, LINALG_THREADS, row_bytes)
    return kernels.second_pass.launch(device, &params, blocks, LINALG_THREADS, row_bytes)


@cython.final
cdef class Columns:
    """A batch of column-major scratch matrices, as cuSOLVER and our elimination want them."""

    cdef Storage storage
    cdef View view

    cdef Dense at(self, int64_t index) noexcept:
        cdef const View* view = &self.view
        return Dense(item(view, index), view.dtype, view.shape[1], view.shape[2])


cdef inline char* item(const View* view, int64_t index) noexcept:
    return <char*>view.data + index * view.strides[0] * itemsize(view.dtype)


cdef Columns new_columns(Device device, const View* like, int64_t rows, int64_t columns):
    """Scratch with the dtype and the batch of `like`."""
    cdef Columns scratch = Columns.__new__(Columns)
    scratch.view.dtype = like.dtype
    scratch.view.ndim = 3
    scratch.view.shape[:3] = [like.shape[0], rows, columns]
    scratch.view.invmapper[:3] = [0, 2, 1]
    scratch.storage = device.allocate_view("linalg", &scratch.view)
    return scratch


cdef Columns copy_to_columns(Device device, const View* a):
    cdef Columns scratch = new_columns(device, a, a.shape[1], a.shape[2])
    device.copy(&scratch.view, a)
    return scratch
