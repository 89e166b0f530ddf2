# The kernels of src/linalg/, and scratch matrices.


cdef extern from "linalg/params.h":
    enum:
        LINALG_THREADS
        MOST_LANCZOS_STEPS

    cdef struct GramSchmidtParams:
        void* basis
        const void* vector
        void* coefficients
        void* partials
        int64_t size
        int64_t share
        int32_t count
        int32_t* arrivals

    cdef struct LanczosParams:
        const void* coefficients
        void* value
        void* weights
        int32_t steps
        bint highest
        double breakdown
        ErrorSink nonfinite
        ErrorSink zero_start

    cdef struct StatusFlag:
        int32_t* word
        int32_t bit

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
    WARP_SIZE = 32
    MAX_BLOCKS = 65536


@cython.final
@cython.internal
cdef class Kernels:
    """The entries of src/linalg/ for one dtype."""

    cdef Kernel truncate, unpack, extend_basis, extreme_pair
    cdef Kernel stage, factor_lu, factor_cholesky, substitute, read_diagonal

    def __init__(self, str dtype):
        self.truncate = Kernel("linalg/truncation", f"truncate_{dtype}")
        self.unpack = Kernel("linalg/eigenvectors", f"unpack_{dtype}")
        self.extend_basis = Kernel(f"linalg/gram_schmidt-{dtype}", "extend_basis")
        self.extreme_pair = Kernel(f"linalg/lanczos-{dtype}", "extreme_pair")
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


cdef int launch_truncation(
    Device device, const View* s, const TruncationParams* truncation, Report report
) except -1:
    cdef TruncationParams params = truncation[0]
    params.kept = &report.words.kept
    return kernels_for(s).truncate.launch(device, &params, 1, WARP_SIZE)


cdef uint32_t ZERO_START = define_fault(ValueError, "eigsh: v0 is zero")
cdef uint32_t NONFINITE_IMAGE = define_fault(
    LinAlgError, "eigsh: the start vector or the operator's result holds NaN or infinity"
)


cdef int launch_extreme_pair(
    Device device,
    const View* value,
    const View* weights,
    const View* coefficients,
    bint highest,
    double breakdown,
) except -1:
    cdef LanczosParams params
    params.coefficients = coefficients.data
    params.value = value.data
    params.weights = weights.data
    params.steps = <int32_t>weights.shape[0]
    params.highest = highest
    params.breakdown = breakdown
    open_sink(&params.nonfinite, NONFINITE_IMAGE, device.context)
    open_sink(&params.zero_start, ZERO_START, device.context)
    device.uses(coefficients)
    return kernels_for(weights).extreme_pair.launch(device, &params, 1, LINALG_THREADS)


@cython.final
@cython.internal
cdef class GramSchmidt:
    """Launches a device's Gram-Schmidt steps."""

    cdef Device device
    cdef Storage arrivals
    cdef dict block_limits

    def __init__(self, Device device):
        self.device = device
        self.arrivals = device.allocate_workspace(2 * sizeof(int32_t))
        self.block_limits = {}

    cdef int most_blocks(self, Kernel kernel, int shared_bytes) except -1:
        """Few, since every block adds up every block's partial products; and all resident."""
        key = kernel, shared_bytes
        if key not in self.block_limits:
            resident = kernel.resident_blocks(self.device, LINALG_THREADS, shared_bytes)
            if resident == 0:
                raise ValueError(f"the Krylov basis has too many vectors for {self.device.name}")
            self.block_limits[key] = min(resident, 2 * self.device.multiprocessors)
        return choice("linalg.basis_blocks", self.block_limits[key])

    cdef int launch(self, const View* basis, const View* coefficients, const View* row) except -1:
        cdef Kernel kernel = kernels_for(basis).extend_basis
        cdef int shared_bytes = <int>basis.shape[0] * itemsize(basis.dtype)
        cdef int64_t size = basis.shape[1], most_blocks = self.most_blocks(kernel, shared_bytes)
        cdef int64_t share = ceil_div(size, most_blocks * LINALG_THREADS) * LINALG_THREADS
        cdef int64_t blocks = ceil_div(size, share)
        cdef Storage partials = self.device.allocate(2 * shared_bytes * blocks)
        cdef GramSchmidtParams params = GramSchmidtParams(
            basis=<void*>basis.data,
            vector=row.data,
            coefficients=<void*>coefficients.data,
            partials=partials.data,
            size=size,
            share=share,
            count=<int32_t>basis.shape[0] - 1,
            arrivals=<int32_t*>self.arrivals.data,
        )
        self.device.uses(basis)
        self.device.uses(coefficients)
        self.device.uses(row)
        return kernel.launch(self.device, &params, blocks, LINALG_THREADS, shared_bytes, blocks > 1)


@cython.final
@cython.internal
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
