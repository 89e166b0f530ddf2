"""NumPy arrays over views of host memory."""

cimport numpy as cnp
from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_INCREF

from gputensor._core.dtypes cimport itemsize, numpy_dtype
from gputensor._core.layout cimport MAX_RANK

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    PyTypeObject PyArray_Type
    object PyArray_NewFromDescr(
        PyTypeObject* subtype,
        cnp.dtype stolen_dtype,
        int ndim,
        const cnp.npy_intp* shape,
        const cnp.npy_intp* strides,
        void* data,
        int flags,
        void* base,
    )


cdef object as_array(const View* view):
    cdef cnp.npy_intp strides[MAX_RANK]
    cdef int axis
    for axis in range(view.ndim):
        strides[axis] = view.strides[axis] * itemsize(view.dtype)
    dtype = numpy_dtype(view.dtype)
    Py_INCREF(dtype)
    return PyArray_NewFromDescr(
        &PyArray_Type,
        dtype,
        view.ndim,
        <const cnp.npy_intp*>view.shape,
        strides,
        <void*>view.data,
        cnp.NPY_ARRAY_WRITEABLE,
        NULL,
    )
