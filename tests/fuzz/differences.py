"""Where a result is not unique, or is meant to differ from NumPy's."""

import math
import re

import numpy as np

import gputensor as gt
from tests.fuzz.values import HUGE, Array
from tests.grid import is_inexact

OTHER_REFUSALS = (gt.GradientError, gt.CaptureError, BufferError, FileNotFoundError)

OWN_KEYWORDS = {"device", "descending", "output_size", "nonnegative", "left_axes", "memory_limit"}

# Their results are about the device, or about memory that is not the same on two devices.
ABOUT_DEVICES = {"to", "to_device", "__dlpack_device__", "__array__", "strides", "from_dlpack"}

# Each row matches a function's name, and the verdict, with the error messages in it.
DOCUMENTED = [
    ("ravel|flatten|reshape", "refuses .*order must be 'C' or 'F'"),
    (".*", "refuses .* result cannot be stored in a"),
    ("mean|var|std", "refuses .*dtype must be a float"),
    (".*", "refuses .*the input holds NaN or infinity"),
    ("index_put_", "refuses .*(cannot be added|out of bounds for u?int)"),
    ("einsum", "refuses .*has extent \\d+, but extent"),
    ("lstsq", "accepts .*must be two-dimensional"),
    ("integers", "refuses .*must be single integers"),
    ("tri", "refuses .*negative extent"),
    ("matrix_power", "gives a copy"),
    ("index_put_|__getitem__|__setitem__", "refuses .*rank 6\\d is above"),
    ("einsum", "gives a copy"),  # of a diagonal of length 1
    ("expm|solve_triangular", "refuses .*float16 is not supported"),
    ("normal", "refuses .*negative or NaN"),
    (
        "full|full_like|__setitem__|put_along_axis|copyto|pad",
        "refuses .*(OverflowError|NaN to int|not .complex)",
    ),
    ("__(eq|ne|lt|le|gt|ge)__", "gives shape \\(\\)"),
]
# NumPy refuses these calls, though each has one plain meaning.
EXTENSIONS = [
    (".*", "accepts .*(unexpected keyword|missing 1 required|0 given|requires stop)"),
    (".*", "accepts .*has no attribute"),
    ("clip", "accepts .*is forbidden"),
    ("dot", "accepts .*output array is not acceptable"),
    ("argmax|argmin|take", "accepts .*Cannot cast"),
    ("abs|absolute", "accepts .*UFuncTypeError.*complex128.*float32"),
    ("fill", "accepts|leaves"),
    ("put_along_axis", "accepts .*read-only"),
    (".*", "accepts .*UFuncTypeError.*dtype..int64.., dtype..uint"),
    ("sort|argsort", "accepts .*(`kind` and keyword|'NoneType' object cannot)"),
    (".*", "accepts .*(up to 32 dimensions|above 63|must be within .0, 64|currently 64)"),
    (
        "astype|indices|roll|clip|round|around",
        "accepts .*(should be a NumPy|booleans|unpack|UFuncT)",
    ),
    ("std|var|mean|roll|take_along_axis", "accepts .*AxisError\\(-?[01], 0"),
    ("random|standard_normal|normal|uniform", "accepts .*(complex|must be contiguous)"),
    ("nan_to_num", "accepts .*Unable to avoid copy"),
    ("solve_triangular", "accepts .*(zero-size batches|infs or NaNs)"),
    ("index_put_|__setitem__", "accepts .*(with a sequence|only 0-dim)"),
    ("einsum", "accepts .*(not part of an ellipsis|proper '->')"),
    ("pad", "accepts .*(unsupported keyword|negative values|bounds for uint)"),
]
# Accidents of NumPy's or SciPy's code, which are not worth copying.
QUIRKS = [
    ("unstack|cumulative_.*", "refuses .*an axis must be an integer, not \\("),
    ("round|around|vecdot|matmul|outer|dot|einsum", "refuses .*(has shape|read-only)"),
    ("pinv|matrix_rank|integers", "refuses .*(needs square matrices, got shape .*0|is empty)"),
    ("solve_triangular", "refuses .*trans must be"),
    ("sum|prod|a?max|a?min", "refuses .*out of bounds for uint"),
    (
        ".*shift.*|bitwise_.*|_*invert_*|__[ri]?(and|or|xor)__",
        "refuses .*not defined for (complex|float)",
    ),
    ("cross", "refuses .*an axis must be an integer, not None"),
    ("load", "refuses .*V2 is not supported"),
    ("einsum", "refuses .*cannot cast operand 0"),
    ("tensordot", "refuses .*cannot sum -"),
    ("expm|solve_triangular", "gives dtype (float64|complex128)"),
    ("pinv", "gives dtype float64, not (u?int|bool)"),  # of an empty matrix
    ("__pow__", "gives dtype int64, not int8"),  # of a bool, squared
    ("real|imag", "gives dtype bool"),
    ("random|standard_normal", "gives dtype float32, not float64"),  # of one number
]
SKIPPED_CHECKS = [
    ("repeat.*", "refuses .*is negative"),
    ("__[gs]etitem__|index_put_|take.*|put_along_axis", "accepts .*out of bounds"),
    (".*", "refuses .*(is read-only|cannot be broadcast to the target)"),
    (".*", "refuses .*(where must be bool|where: shapes)"),
]


def _upsets_numpy(case):
    """Whether NumPy itself may crash, hang or overflow."""
    if any(
        isinstance(part, int | np.integer) and abs(int(part)) >= min(map(abs, HUGE))
        for part in case.parts
    ):
        return case.name not in ("roll", "eye", "__getitem__", "clip", "less", "__eq__")
    if case.name.startswith("cum") and "out" in case.kwargs and case.on_cpu.error:
        return True  # NumPy 2.4 does not check the shape of `out`
    if case.name == "take":
        return sum(len(array.shape) for array in case.arrays) > 64
    return case.spoiled and case.target.name.startswith(("linalg.", "random."))


def _all_arrays(operands):
    return all(isinstance(each, Array) and each.form != "list" for each in operands)


def _numpy_spread_is_wrong(case):
    """It subtracts an integer mean with wrapping, and a dtype of another kind spoils the mean."""
    if "dtype" in case.kwargs and "complex" in str(case):
        return True
    if "mean" not in case.kwargs:  # The variance of nothing is NaN, even with a negative ddof.
        return bool({"ddof", "correction"} & set(case.kwargs)) and any(
            0 in a.shape for a in case.arrays
        )
    a, mean = case.args[0], case.kwargs["mean"]
    if not _all_arrays([a, mean]) or a.stored.dtype != mean.stored.dtype:
        return True
    return not is_inexact(a.stored.dtype) or math.prod(mean.shape) > math.prod(a.shape)


def _numpy_is_wrong(case):
    if case.name in ("var", "std"):
        return _numpy_spread_is_wrong(case)
    if case.name in ("dot", "vdot", "inner"):  # where an empty list takes the other's dtype
        empty_list = any(a.form == "list" and 0 in a.shape for a in case.arrays)
        # Its BLAS also makes 0 of NaN times the number 0.
        by_number = not all(isinstance(each, Array) and each.shape for each in case.args)
        return case.spoiled or empty_list or (by_number and not _all_finite(case))
    if case.name.startswith("concat") and case.kwargs.get("axis", 0) is None:
        # It takes Python numbers for weak here, and wraps those that are too large.
        return case.spoiled or not _all_arrays(case.args[0])
    if case.name == "matmul" and getattr(case.kwargs.get("out"), "shape", None) == ():
        return True  # it then takes both operands for vectors
    if case.name == "linspace" and {"retstep", "num"} <= set(case.kwargs):
        return case.spoiled or case.kwargs["num"] < 2  # its step is then a Python float
    if case.name.endswith("split"):  # which measures a list along its first axis
        return not _all_arrays(case.args[:1])
    if case.name.endswith("close") and case.spoiled:  # all is close to a number that overflows
        return True
    if "initial" in case.kwargs and "out" in case.kwargs:  # which it casts to the dtype of out
        return True
    # It ignores the dtype of a result that can be a view.
    return case.name == "einsum" and len(case.args) < 4 and "dtype" in case.kwargs


def numpy_can_judge(case):
    return not (
        case.target.numpy is None
        or case.name in {*ABOUT_DEVICES, "einsum_path"}
        or OWN_KEYWORDS & set(case.kwargs)
        or "bfloat16" in str(case)
        or _upsets_numpy(case)
        or _numpy_is_wrong(case)
    )


def devices_can_be_compared(case):
    return case.name not in ABOUT_DEVICES and "device" not in case.kwargs


def _may_cast_out_of_range(case):
    """Whether a float may become an integer that cannot hold it, which C leaves undefined."""
    if case.tame and not case.spoiled:
        return False
    floats = any(is_inexact(array.stored.dtype) for array in case.arrays) or any(
        isinstance(part, float | complex | np.inexact) for part in case.parts
    )
    casts = {"dtype", "out", "initial", "constant_values"} & set(case.kwargs) or re.search(
        "set|put|fill|full|copyto|astype", case.name
    )
    return bool(floats and casts)


def _all_finite(case):
    numbers = [part for part in case.parts if isinstance(part, float)]
    return all(np.isfinite(each).all() for each in [*numbers, *(a.stored for a in case.arrays)])


def _product_may_overflow(case):
    """Factors go up to 4, so float16 holds only seven of them."""
    in_half = "float16" in str(case)
    return any(a.stored.size > 7 * (1 if in_half else a.stored.itemsize) for a in case.arrays)


def compared_kinds(case):
    """NumPy's letters for the kinds of result whose values are defined."""
    if case.name.startswith("empty") or (case.spoiled and case.target.name.startswith("linalg.")):
        return ""
    if case.name in ("einsum", "ncon") and not _all_finite(case):
        return "biu"  # infinity times a sum is not always the sum of the products
    if "pow__" in case.name and not _all_finite(case):  # NumPy's z ** -1 is not its power(z, -1)
        return "biufV"
    if case.name.startswith("unique") and not _all_finite(case):  # NaNs come in any order
        return "bfcV"
    if case.name == "reciprocal":  # of the integer 0
        return "" if "out" in case.kwargs else "fcV"
    if case.name in ("round", "around") and not case.tame:  # which is exact for large integers
        return "bfcV"
    if "prod" in case.name and _product_may_overflow(case):
        return "b" if _may_cast_out_of_range(case) else "biu"  # the order decides what overflows
    return "bfcV" if _may_cast_out_of_range(case) else "biufcV"


def _adjoint(matrices):
    return matrices.conj().swapaxes(-1, -2)


def invariants(case, result):
    """What is unique about a result."""
    match case.name, result:
        case "svd", list([u, s, vh]):
            product = u[..., : s.shape[-1]] * s[..., None, :] @ vh[..., : s.shape[-1], :]
            return [product, s, _adjoint(u) @ u, vh @ _adjoint(vh)]
        case "svd_truncated", list([u, s, vh, discarded]):
            return [list(u.shape), s, list(vh.shape), discarded]
        case "qr", list([q, r]) if "left_axes" not in case.kwargs:
            return [q @ r, _adjoint(q) @ q, np.tril(r, -1)]
        case "qr", list([q, r]):
            return np.tensordot(q, r, 1)
        case "qr", r if r.ndim > 1 and "left_axes" not in case.kwargs:
            return _adjoint(r) @ r
        case "qr", r:
            return np.linalg.norm(r, axis=0)
        case "eigh", list([values, vectors]):
            product = vectors * values[..., None, :] @ _adjoint(vectors)
            return [values, product, _adjoint(vectors) @ vectors]
        case "eig", list([values, vectors]):
            return [np.sort(abs(values)), np.linalg.norm(vectors, axis=-2)]
        case "eigvals", values:
            return np.sort(abs(values))
        case "eigs" | "eigsh", list([values, _]):
            return values
        case "unique_values", values:
            return np.sort(values)
    return result


def _has_nothing_to_do(case):
    """Whether a check may be skipped, since nothing is selected or an array is copied to itself."""
    return (
        len(set(case.arrays)) < len(case.arrays)
        or any(part is False for part in case.parts)
        or any(0 in array.shape or array.stored.dtype == bool for array in case.arrays)
    )


def is_known(case, fault):
    """Whether a difference from NumPy is intended."""
    # Junk may be refused for being junk, or ignored where it is not needed.
    if case.spoiled and fault.startswith(("refuses", "accepts")):
        return True
    rows = DOCUMENTED + EXTENSIONS + QUIRKS + (SKIPPED_CHECKS if _has_nothing_to_do(case) else [])
    return any(re.fullmatch(name, case.name) and re.match(verdict, fault) for name, verdict in rows)
