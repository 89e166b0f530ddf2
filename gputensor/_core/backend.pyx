"""Storage, and the primitives that a device must supply."""

cimport cython

from gputensor._core.dtypes cimport dtype_name
from gputensor._core.layout cimport checked_nbytes, set_dense_strides, shape_of


@cython.final
@cython.no_gc
@cython.freelist(64)
cdef class Storage:
    """One block of a device's memory, shared by all the tensors that view it."""

    def __dealloc__(self):
        if self.backend is not None:
            self.backend.release(self.data, self.nbytes, self.owner is None, self.shared)


cdef Storage new_storage(Backend backend, char* data, size_t nbytes, object owner):
    cdef Storage storage = Storage.__new__(Storage)
    storage.data = data
    storage.nbytes = nbytes
    storage.backend = backend
    storage.owner = owner
    return storage


cdef class Backend:
    """One device.

    The views that a primitive receives are checked, broadcast, not empty and on this device.
    No input overlaps an output, except that a map's input may be the very same elements.
    """

    def wait(self):
        """`synchronize`, for callers in Python."""
        self.synchronize()

    cdef Storage allocate(self, size_t nbytes):
        raise NotImplementedError

    cdef Storage allocate_view(self, str operation, View* view):
        """Give memory and strides to a view that has its dtype, shape and invmapper."""
        cdef Storage storage
        try:
            storage = self.allocate(checked_nbytes(operation, view))
        except MemoryError as error:
            raise MemoryError(
                f"{operation}: no room for a {dtype_name(view.dtype)} tensor of shape "
                f"{shape_of(view)}: {error}"
            ) from None
        set_dense_strides(view)
        view.data = storage.data
        view.storage = <void*>storage
        return storage

    cdef int release(self, char* data, size_t nbytes, bint owned, bint shared) except -1:
        """Finish with a block, and take it back if it is `owned`, that is, from `allocate`."""
        return 0

    cdef int upload(self, char* target, const char* host, size_t nbytes) except -1:
        """Copy from the host, whose memory is free for reuse on return."""
        raise NotImplementedError

    cdef int download(self, char* host, const char* source, size_t nbytes) except -1:
        """Copy to the host once queued work is done, and raise any error that it found."""
        raise NotImplementedError

    cdef int synchronize(self) except -1:
        """Wait for queued work, and raise any error that it found."""
        return 0

    cdef int hand_over(self, object stream) except -1:
        """Make a DLPack consumer's stream wait for the work queued so far."""
        return 0

    cdef int copy(self, const View* out, const View* source) except -1:
        """out[...] = source, cast as by astype. The source may be a constant."""
        raise NotImplementedError

    cdef int map(
        self, str operation, DType dtype, const View* out, const View** inputs, int count
    ) except -1:
        """Apply the NumPy function named `operation` to inputs cast, losslessly, to `dtype`.

        The result is cast to the dtype of `out`. Inputs may be constants. Some operations
        take more after their inputs: float64 settings, or for "divmod" a second output. "cross",
        "tril" and "triu" work on whole last axes.
        """
        raise NotImplementedError

    cdef int reduce(
        self,
        Reduction kind,
        const View* out,
        const View* source,
        const View* other,
        uint64_t axes,
        double divisor,
    ) except -1:
        """Reduce `source` over the axes whose bits are set, where `out` has extent 1.

        REDUCE_DOT sums conj(source) * other. Sums and variances are divided by `divisor`.
        REDUCE_ARGMAX and REDUCE_ARGMIN count through the reduced axes in C order.
        """
        raise NotImplementedError

    cdef int contract(self, const View* out, const View* a, const View* b) except -1:
        """Sum a * b over the axes where `out` has stride 0.

        The three views have one dtype and shape, with stride 0 on the axes that an operand lacks.
        """
        raise NotImplementedError

    cdef int gather(self, str operation, const View* out, const Selection* selection) except -1:
        """out[...] = the selected elements, of the same dtype.

        An index out of bounds raises IndexError, now or at the next read, and gives zeros.
        """
        raise NotImplementedError

    cdef int scatter(
        self, str operation, const Selection* selection, const View* values, bint accumulate
    ) except -1:
        """Assign values of the same dtype to the selected elements, or add them.

        The last of several assignments wins, and their value may be a constant. An index out of
        bounds raises IndexError, now or at the next read, and nothing is written.
        """
        raise NotImplementedError

    cdef Storage repeat(
        self, str operation, View* out, const View* source, const View* counts, int axis
    ):
        """Repeat each slice of `source` along `axis` by its count, and allocate `out` for that.

        `counts` is a vector of bool, int32 or int64. A NULL source holds its own positions, as
        int64, and a source may be empty along its other axes. Where `out` has extent -1 along
        `axis`, the total is read, which synchronises. A negative count or a wrong total raises
        ValueError, now or at the next read, and gives zeros.
        """
        raise NotImplementedError

    cdef int segment_sum(
        self, str operation, const View* out, const View* source, const View* counts, int axis
    ) except -1:
        """The transpose of `repeat`: each slice of `out` sums its run of `source`.

        `source` may be empty along `axis`. Counts are checked as in `repeat`.
        """
        raise NotImplementedError

    cdef int scan(self, Reduction kind, const View* out, const View* source, int axis) except -1:
        """Running sums (REDUCE_SUM) or products along an axis.

        Both views have one dtype: int64, float32, float64 or a complex one.
        """
        raise NotImplementedError

    cdef int sort(self, const View* values, const View* order, const View* source) except -1:
        """Sort stably along the last axis, with NaN last. Either output may be NULL.

        All are in C order. `source` is real, of 4 or 8 bytes, and `order` is int64.
        """
        raise NotImplementedError

    cdef int search(
        self, const View* out, const View* haystack, const View* needles, bint right
    ) except -1:
        """Count the elements of a sorted vector below each needle, or not above it if `right`.

        All are in C order. The inputs share a dtype of 4 bytes or more, and `out` is int64.
        If it is bool instead, say whether each needle is present.
        """
        raise NotImplementedError

    cdef int join(self, const View* out, const View** pieces, int count, int axis) except -1:
        """Copy the pieces into `out`, one after another along an axis."""
        raise NotImplementedError

    cdef int ramp(self, const View* out, const View* start, const View* step) except -1:
        """Fill a vector with `start + index * step`, or bools with whether that int64 is >= 0."""
        raise NotImplementedError

    cdef int random_bits(
        self,
        const View* out,
        uint64_t key0,
        uint64_t key1,
        uint64_t counter,
        int distribution,
        uint64_t lowest,
        uint64_t span,
    ) except -1:
        """Fill `out` from a counter-based generator, as src/random/philox.h describes."""
        raise NotImplementedError

    cdef object factoriser(self):
        """This device's matrix factorisations, as a `Factoriser`."""
        raise NotImplementedError
