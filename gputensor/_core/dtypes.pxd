cdef extern from "common/dtype.h":
    ctypedef enum DType:
        DT_BOOL
        DT_INT8
        DT_INT16
        DT_INT32
        DT_INT64
        DT_UINT8
        DT_UINT16
        DT_UINT32
        DT_UINT64
        DT_FLOAT16
        DT_BFLOAT16
        DT_FLOAT32
        DT_FLOAT64
        DT_COMPLEX64
        DT_COMPLEX128
        DTYPE_COUNT

# Python numbers take part in promotion as three more, weak, types.
cdef enum:
    WEAK_INT = 15
    WEAK_FLOAT = 16
    WEAK_COMPLEX = 17
    OPERAND_TYPE_COUNT = 18

cdef DType parse_dtype(str operation, object dtype) except DTYPE_COUNT
cdef object numpy_dtype(DType dtype)
cdef str dtype_name(DType dtype)
cdef DType promote(int first, int second) except DTYPE_COUNT
cdef tuple resolve_with_numpy(object resolver, tuple operand_types)


cdef inline int itemsize(DType dtype) noexcept nogil:
    return (<const char*>b"\1\1\2\4\10\1\2\4\10\2\2\4\10\10\20")[<int>dtype]


cdef inline bint is_signed(DType dtype) noexcept nogil:
    return DT_INT8 <= dtype <= DT_INT64


cdef inline bint is_unsigned(DType dtype) noexcept nogil:
    return DT_UINT8 <= dtype <= DT_UINT64


cdef inline bint is_inexact(DType dtype) noexcept nogil:
    return dtype >= DT_FLOAT16


cdef inline bint is_half(DType dtype) noexcept nogil:
    return dtype == DT_FLOAT16 or dtype == DT_BFLOAT16


cdef inline bint is_complex(DType dtype) noexcept nogil:
    return dtype >= DT_COMPLEX64


cdef inline DType real_dtype(DType dtype) noexcept nogil:
    if dtype == DT_COMPLEX64:
        return DT_FLOAT32
    return DT_FLOAT64 if dtype == DT_COMPLEX128 else dtype
