"""The pairwise contraction that every product comes down to, and fixed sequences of them."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from gputensor._core.backend cimport Backend
from gputensor._core.dtypes cimport (
    DT_BOOL,
    DTYPE_COUNT,
    is_complex,
    numpy_dtype,
    promote,
    real_dtype,
)
from gputensor._core.layout cimport View, check_rank, set_c_order, share_elements, size_of
from gputensor._ops cimport tape
from gputensor._ops.copies cimport cast, fill
from gputensor._ops.tape cimport emit
from gputensor._ops.transfer cimport as_tensor, common_backend
from gputensor._tensor cimport allocate, backend_of, blank_tensor, scalar_if_0d


cdef inline void measure(int64_t* extents, const View* view, const uint8_t* labels) noexcept:
    cdef int axis
    for axis in range(view.ndim):
        if view.shape[axis] != 1:
            extents[labels[axis]] = view.shape[axis]


cdef void spread(
    View* joint, const View* view, const uint8_t* labels, const int* positions, int ndim
) noexcept:
    """Give `joint` the strides of a view at its labels' positions, and 0 elsewhere."""
    cdef int axis
    share_elements(joint, view)
    joint.ndim = ndim
    for axis in range(ndim):
        joint.strides[axis] = 0
    for axis in range(view.ndim):
        if view.shape[axis] != 1:
            joint.strides[positions[labels[axis] if labels else axis]] = view.strides[axis]


cdef void split_complex(View* view) noexcept:
    """Add a last axis, over the real and imaginary parts. A real view is broadcast along it."""
    cdef int axis
    view.shape[view.ndim] = 2
    view.invmapper[view.ndim] = view.ndim
    view.strides[view.ndim] = is_complex(view.dtype)
    if is_complex(view.dtype):
        view.dtype = real_dtype(view.dtype)
        for axis in range(view.ndim):
            view.strides[axis] *= 2
    view.ndim += 1


cdef Tensor as_factor(Tensor operand, Tensor other, DType dtype):
    """Cast an operand to `dtype`, but leave it real where the other operand is complex."""
    if is_complex(other._view.dtype) and not is_complex(operand._view.dtype):
        # NumPy would have to copy the complex operand in order to see it as real matrices.
        if not backend_of(operand).is_host or size_of(&operand._view) > size_of(&other._view):
            return cast(operand, real_dtype(dtype))
    return cast(operand, dtype)


cdef int compute(
    str operation, Tensor result, Tensor a, Tensor b, const Labels* labels, const int64_t* extents
) except -1:
    cdef DType dtype = result._view.dtype
    cdef View[3] joint
    cdef int[MAX_LABELS] positions
    cdef int label, i, ndim = 0
    for label in range(labels.count):
        if extents[label] == 0:
            return 0 if size_of(&result._view) == 0 else fill(result, 0)
    for label in range(labels.count):
        if extents[label] > 1:
            if ndim == MAX_RANK - 2:
                raise ValueError(f"{operation}: a sum of over 2**{ndim} products would never end")
            positions[label] = ndim
            for i in range(3):
                joint[i].shape[ndim] = extents[label]
            ndim += 1
    if a._view.dtype != dtype or b._view.dtype != dtype:
        a, b = as_factor(a, b, dtype), as_factor(b, a, dtype)
    spread(&joint[0], &result._view, NULL, positions, ndim)
    spread(&joint[1], &a._view, labels.a, positions, ndim)
    spread(&joint[2], &b._view, labels.b, positions, ndim)
    for i in range(3):
        set_c_order(&joint[i])
        if a._view.dtype != b._view.dtype:
            split_complex(&joint[i])
    return backend_of(result).contract(&joint[0], &joint[1], &joint[2])


cdef Tensor contract_pair(str operation, Tensor a, Tensor b, const Labels* labels, DType dtype):
    """Contract two tensors of one device into a new one of `dtype`.

    The caller has checked that the extents of a label agree, except that 1 broadcasts.
    """
    cdef int64_t[MAX_LABELS] extents
    cdef Tensor result = blank_tensor()
    cdef int i
    for i in range(labels.count):
        extents[i] = 1
    measure(extents, &a._view, labels.a)
    measure(extents, &b._view, labels.b)
    result._view.dtype = dtype
    result._view.ndim = labels.kept
    for i in range(labels.kept):
        result._view.shape[i] = extents[i]
        result._view.invmapper[i] = labels.invmapper[i]
    allocate(operation, backend_of(a), result)
    compute(operation, result, a, b, labels, extents)
    if not tape.recorder_count:
        return result
    a_labels = tuple([labels.a[i] for i in range(a._view.ndim)])
    b_labels = tuple([labels.b[i] for i in range(b._view.ndim)])
    return emit("contract", result, a, b, a_labels, b_labels)


cdef DType common_dtype(list tensors) except DTYPE_COUNT:
    """The dtype of a result. A program's spent slots, which hold None, do not count."""
    cdef DType dtype = DT_BOOL
    cdef Tensor tensor
    # Promotion is not associative: int8 and uint8 need int16, yet each fits in float16.
    for tensor in tensors:
        if tensor is not None and tensor._view.dtype > dtype:
            dtype = tensor._view.dtype
    for tensor in tensors:
        if tensor is not None and tensor._view.dtype != dtype:
            dtype = promote(dtype, tensor._view.dtype)
    return dtype


cdef struct Step:
    int left, right
    Labels labels


cdef int read_labels(uint8_t* target, tuple labels) except -1:
    cdef int axis
    check_rank("einsum", len(labels))
    for axis in range(len(labels)):
        target[axis] = labels[axis]
    return 0


@cython.final
cdef class Program:
    """A sequence of pairwise contractions, for operands of known shapes.

    Each step is `(left, right, left_labels, right_labels, invmapper)`. It takes two slots, and
    puts its result in the left one. The operands fill the slots to begin with. Labels count up
    from 0 along the result's axes, and larger ones are summed.
    """

    cdef vector[Step] steps

    def __cinit__(self, steps):
        cdef Step step
        for step.left, step.right, left_labels, right_labels, invmapper in steps:
            read_labels(step.labels.a, left_labels)
            read_labels(step.labels.b, right_labels)
            read_labels(step.labels.invmapper, invmapper)
            step.labels.kept = len(invmapper)
            step.labels.count = 1 + max(left_labels + right_labels + invmapper, default=-1)
            self.steps.push_back(step)

    cpdef run(self, str operation, list slots):
        """Contract the tensors in `slots`, dropping each as soon as it has been used."""
        cdef DType dtype, final = common_dtype(slots)
        cdef const Step* step = NULL
        cdef Tensor left, right
        cdef size_t i
        for i in range(self.steps.size()):
            step = &self.steps[i]
            left, right = slots[step.left], slots[step.right]
            dtype = final
            if not is_complex(left._view.dtype) and not is_complex(right._view.dtype):
                dtype = real_dtype(final)
            slots[step.left] = contract_pair(operation, left, right, &step.labels, dtype)
            slots[step.right] = None
        return scalar_if_0d(slots[step.left])


def gather(str operation, tuple operands):
    """The operands as a list of tensors on one device."""
    cdef Backend backend = common_backend(operation, operands)
    return [as_tensor(operation, operand, backend) for operand in operands]


def result_dtype(list tensors):
    """The dtype that all the tensors promote to."""
    return numpy_dtype(common_dtype(tensors))


cpdef bytes layout_key(list tensors):
    """All that a plan depends on, as 64-bit integers.

    They are whether the device is the host, then each tensor's rank, shape and invmapper.
    """
    cdef Tensor tensor
    cdef Py_ssize_t length = 1
    cdef int axis
    for tensor in tensors:
        length += 1 + 2 * tensor._view.ndim
    cdef bytes key = PyBytes_FromStringAndSize(NULL, length * sizeof(int64_t))
    cdef int64_t* entry = <int64_t*><char*>key
    entry[0] = backend_of(tensors[0]).is_host
    for tensor in tensors:
        entry[1] = tensor._view.ndim
        for axis in range(tensor._view.ndim):
            entry[2 + axis] = tensor._view.shape[axis]
            entry[2 + tensor._view.ndim + axis] = tensor._view.invmapper[axis]
        entry += 1 + 2 * tensor._view.ndim
    return key


@cython.final
cdef class Shortcuts:
    """The programs that recent einsum calls came down to.

    Finding a plan in Python takes a tenth as long as all the rest of a small network.
    """

    cdef dict programs
    cdef Py_ssize_t capacity

    def __cinit__(self, Py_ssize_t capacity):
        self.programs = {}
        self.capacity = capacity

    def add(self, equation, list tensors, Program program):
        if len(self.programs) >= self.capacity:
            self.programs.clear()
        self.programs[equation, layout_key(tensors)] = program

    def run(self, tuple arguments):
        """The result for an equation and its tensors, or None if they must go the long way."""
        if len(arguments) < 2 or type(arguments[0]) is not str:
            return None
        cdef list slots = list(arguments)
        equation = slots.pop(0)
        for operand in slots:
            if type(operand) is not Tensor or backend_of(operand) is not backend_of(slots[0]):
                return None
        cdef Program program = self.programs.get((equation, layout_key(slots)))
        try:
            return None if program is None else program.run("einsum", slots)
        except MemoryError:
            # Only the plan can say what was too large.
            return None
