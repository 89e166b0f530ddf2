# What is traced is a storage, not a tensor. A gradient mirrors the storage's memory, so every view
# and alias is covered, whenever it was made, and taking a view needs no record.


@cython.final
cdef class Trace:
    """Marks a storage whose values depend on a differentiated argument."""

    cdef readonly object scope
    cdef readonly int64_t nbytes  # as far as any view can reach
    cdef Backend backend

    @property
    def device(self):
        return self.backend.name


@cython.final
@cython.no_gc
@cython.freelist(64)
cdef class Place:
    """Where a tensor lies in a traced storage, without holding its memory.

    A broadcast axis has extent 1 here. `is_whole` says that the elements are all of the storage,
    with positive strides.
    """

    cdef readonly Trace trace
    cdef readonly bint is_whole
    cdef int64_t offset
    cdef View view

    @property
    def shape(self):
        return shape_of(&self.view)

    @property
    def dtype(self):
        return numpy_dtype(self.view.dtype)

    @property
    def layout(self):
        """All that defines the place but its trace."""
        strides = tuple([self.view.strides[axis] for axis in range(self.view.ndim)])
        return self.trace.nbytes, self.offset, self.dtype, self.shape, strides

    def fits(self, Tensor tensor not None):
        """Whether a tensor has this shape and dtype."""
        return tensor._view.dtype == self.view.dtype and same_shape(&tensor._view, &self.view)

    def within(self, Tensor mirror not None):
        """The same place in a new tensor of at least the trace's size."""
        cdef Tensor result = blank_view(mirror)
        copy_view(&result._view, &self.view)
        result._view.data = mirror._view.data + self.offset
        result._view.storage = mirror._view.storage
        return result

    def rearranged(self, Tensor values not None, Place source not None):
        """Values for one whole place of the storage, as they appear from this whole one."""
        cdef int axis, ndim = self.view.ndim
        if _same_axes(&self.view, &source.view):
            return values
        slowest_first = [source.view.invmapper[axis] for axis in range(source.view.ndim)]
        stored_shape = [self.view.shape[self.view.invmapper[axis]] for axis in range(ndim)]
        mapper = [0] * ndim
        for axis in range(ndim):
            mapper[self.view.invmapper[axis]] = axis
        return values.permute(slowest_first).reshape(stored_shape).permute(mapper)


cdef bint _same_axes(const View* first, const View* second) noexcept:
    cdef int axis
    if not same_shape(first, second):
        return False
    for axis in range(first.ndim):
        if first.shape[axis] > 1 and first.strides[axis] != second.strides[axis]:
            return False
    return True


cdef bint _is_dense(const View* view) noexcept:
    cdef View dense
    copy_view(&dense, view)
    set_dense_strides(&dense)
    return _same_axes(view, &dense)


cdef inline int64_t _bytes_in(const View* view) noexcept:
    return size_of(view) * itemsize(view.dtype)


cpdef bint is_differentiable(Tensor tensor) noexcept:
    """Whether a tensor holds any floating-point values."""
    return is_inexact(tensor._view.dtype) and size_of(&tensor._view) > 0


cpdef Place place_of(object value):
    """The place of a tensor whose storage has a trace, even a finished one; otherwise None."""
    if type(value) is not Tensor:
        return None
    cdef Tensor tensor = <Tensor>value
    if tensor._storage.trace is None or not is_differentiable(tensor):
        return None
    cdef Place place = Place.__new__(Place)
    cdef int axis
    place.trace = <Trace>tensor._storage.trace
    place.offset = tensor._view.data - tensor._storage.data
    copy_view(&place.view, &tensor._view)
    for axis in range(place.view.ndim):
        if place.view.strides[axis] == 0:
            place.view.shape[axis] = 1
    place.is_whole = _bytes_in(&place.view) == place.trace.nbytes and _is_dense(&place.view)
    return place


def start_trace(Tensor tensor not None, scope, int64_t nbytes):
    """Trace the first `nbytes` of a tensor's storage, or all for 0. Returns the tensor's place."""
    cdef Trace trace = Trace.__new__(Trace)
    trace.scope = scope
    trace.backend = tensor._storage.backend
    trace.nbytes = nbytes or tensor._storage.nbytes
    tensor._storage.trace = trace
    return place_of(tensor)


def trace_result(Tensor result not None, scope):
    """Trace a primitive's new result, whose storage may be rounded up but has no other use."""
    cdef bint fills = result._view.data == result._storage.data and _is_dense(&result._view)
    return start_trace(result, scope, _bytes_in(&result._view) if fills else 0)


cpdef bint is_shared(object value) except -1:
    """Whether another library has seen the memory of any tensor in nested tuples."""
    if type(value) is Tensor:
        return (<Tensor>value)._storage.shared
    if type(value) is tuple:
        for item in <tuple>value:
            if is_shared(item):
                return True
    return False


cpdef bint has_trace(object value) except -1:
    """Whether any tensor in nested tuples has a trace, even a finished one."""
    if type(value) is Tensor:
        return (<Tensor>value)._storage.trace is not None
    if type(value) is tuple:
        for item in <tuple>value:
            if has_trace(item):
                return True
    return False


cpdef bint is_being_traced(object value) except -1:
    """Whether any tensor in nested tuples is traced for a function that is still running."""
    if type(value) is tuple:
        return any([is_being_traced(item) for item in <tuple>value])
    return type(value) is Tensor and _is_open((<Tensor>value)._storage.trace)


cdef inline bint _is_open(object trace) except -1:
    return trace is not None and (<Trace>trace).scope.root.is_open


cpdef uint64_t count_writes(object value) except? 0xdead:
    """The in-place writes so far to the storages of the tensors in nested tuples."""
    cdef uint64_t count = 0
    if type(value) is Tensor:
        return (<Tensor>value)._storage.version
    if type(value) is tuple:
        for item in <tuple>value:
            count += count_writes(item)
    return count
