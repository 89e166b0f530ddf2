"""The 15 element types, their NumPy counterparts, and promotion."""

import ml_dtypes
import numpy as np

NUMPY_DTYPES = tuple([
    np.dtype(scalar_type)
    for scalar_type in (
        np.bool_,
        np.int8, np.int16, np.int32, np.int64,
        np.uint8, np.uint16, np.uint32, np.uint64,
        np.float16, ml_dtypes.bfloat16, np.float32, np.float64,
        np.complex64, np.complex128,
    )
])

cdef tuple _dtypes = NUMPY_DTYPES
cdef tuple _names = tuple([dtype.name for dtype in _dtypes])
cdef tuple _operand_types = (*_dtypes, int, float, complex)
cdef dict _codes = {dtype: code for code, dtype in enumerate(_dtypes)}

# One more than the promoted dtype, or 0 where it has not been asked for yet.
cdef int _promotions[OPERAND_TYPE_COUNT][OPERAND_TYPE_COUNT]


cdef DType parse_dtype(str operation, object dtype) except DTYPE_COUNT:
    try:
        parsed = np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        raise TypeError(f"{operation}: {dtype!r} is not a dtype") from None
    code = _codes.get(parsed)
    if code is None and not parsed.isnative:
        code = _codes.get(parsed.newbyteorder())
    if code is None:
        raise TypeError(
            f"{operation}: dtype {parsed} is not supported; use one of {', '.join(_names)}"
        )
    return <DType><int>code


cdef object numpy_dtype(DType dtype):
    return _dtypes[<int>dtype]


cdef str dtype_name(DType dtype):
    return _names[<int>dtype]


cdef tuple resolve_with_numpy(object resolver, tuple operand_types):
    """Apply one of NumPy's type rules, from operand types to dtypes, both given as codes.

    NumPy's rules do not cover bfloat16, so float16 stands in for it. Together they need float32.
    """
    cdef int stand_in = DT_FLOAT32 if <int>DT_FLOAT16 in operand_types else DT_FLOAT16
    cdef bint restore = stand_in == DT_FLOAT16 and <int>DT_BFLOAT16 in operand_types
    resolved = resolver(tuple([
        _operand_types[stand_in if code == <int>DT_BFLOAT16 else code] for code in operand_types
    ]))
    codes = [_codes.get(dtype) for dtype in resolved]
    if codes[-1] is None:
        raise TypeError(f"dtype {resolved[-1]} is not supported")
    return tuple([
        <int>DT_BFLOAT16 if restore and code == <int>DT_FLOAT16 else code for code in codes
    ])


def _result_type(tuple types):
    return (np.result_type(*[kind() if isinstance(kind, type) else kind for kind in types]),)


cdef DType promote(int first, int second) except DTYPE_COUNT:
    """NumPy's result_type of two dtypes or weak types."""
    if not _promotions[first][second]:
        _promotions[first][second] = resolve_with_numpy(_result_type, (first, second))[0] + 1
    return <DType>(_promotions[first][second] - 1)


def canonical_dtype(str operation, dtype):
    """The supported NumPy dtype that `dtype` spells."""
    return numpy_dtype(parse_dtype(operation, dtype))


def promote_types(type1, type2, /):
    """Return the smallest dtype that both dtypes can be cast to safely.

    bfloat16 promotes as float16 does, and the two together give float32.
    """
    return numpy_dtype(
        promote(parse_dtype("promote_types", type1), parse_dtype("promote_types", type2))
    )


def can_cast(from_, to, casting="safe"):
    """Return whether `casting` allows a cast from one dtype to another."""
    cdef DType source = parse_dtype("can_cast", from_)
    cdef DType target = parse_dtype("can_cast", to)
    if is_half(source) and is_half(target) and source != target:
        source, target = DT_FLOAT32, DT_FLOAT16
    return np.can_cast(
        _dtypes[DT_FLOAT16 if source == DT_BFLOAT16 else source],
        _dtypes[DT_FLOAT16 if target == DT_BFLOAT16 else target],
        casting,
    )
