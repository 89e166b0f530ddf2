"""Judges a case: gputensor on each device against NumPy, or where that cannot say, against cpu."""

import re

import ml_dtypes
import numpy as np

from tests.fuzz import differences
from tests.grid import is_inexact

# Anything else, such as AttributeError or RuntimeError, means that a check is missing.
REFUSALS = (TypeError, ValueError, IndexError, OverflowError, MemoryError, ZeroDivisionError)

# An exponential magnifies errors, and a Krylov solver's are relative to the largest eigenvalue.
ROUNDINGS = {"expm": 4096, "det": 1024, "eigs": 2**20, "eigsh": 2**20, "expm_multiply": 2**20}


def _epsilon(case, result):
    dtypes = [result.dtype, *(array.stored.dtype for array in case.arrays)]
    dtypes += [part.dtype for part in case.parts if isinstance(part, np.generic)]
    if "out" in case.kwargs:  # which may be wider than the computation
        dtypes += [np.result_type(np.float16, d) for d in dtypes if d.kind in "biu"]
        dtypes += [np.float32] * ("dtype" in case.kwargs)
    return max(float(ml_dtypes.finfo(dtype).eps) for dtype in dtypes if is_inexact(dtype))


def _largest_rounded_integer(case):
    """Two of these can cancel in a sum, and leave only their rounding errors."""
    wide = [array.stored for array in case.arrays if array.stored.dtype == np.int64]
    return 2.0**63 * any((stored == -(2**63)).any() for stored in wide)


def _close(case, actual, expected):
    if not is_inexact(expected.dtype):
        return np.array_equal(actual, expected)
    tolerance = min(ROUNDINGS.get(case.name, 64) * _epsilon(case, expected), 0.05)
    is_complex = expected.dtype.kind == "c"
    actual, expected = (each.astype(complex).reshape(-1) for each in (actual, expected))
    finite = np.isfinite(expected)
    if not np.array_equal(finite, np.isfinite(actual)):
        return False
    # Which parts of a complex product are NaN, and which infinite, depends on its formula.
    if not is_complex and not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return False
    scale = max(np.abs(expected[finite]).max(initial=1), _largest_rounded_integer(case))
    return bool((np.abs(actual[finite] - expected[finite]) <= tolerance * scale).all())


def _mismatch(case, actual, expected, kinds):
    """How two results differ, or None."""
    if isinstance(expected, list) and isinstance(actual, list):
        if len(actual) != len(expected):
            return f"{len(actual)} results, not {len(expected)}"
        pairs = zip(actual, expected, strict=True)
        return next(filter(None, (_mismatch(case, *pair, kinds) for pair in pairs)), None)
    if isinstance(expected, np.dtype):
        return None if actual == expected.newbyteorder("=") else f"{actual}, not {expected}"
    if not isinstance(expected, np.ndarray | np.generic | int | float | complex):
        return None
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.shape != expected.shape:
        return f"shape {actual.shape}, not {expected.shape}"
    if actual.dtype.newbyteorder("=") != expected.dtype.newbyteorder("="):
        return f"dtype {actual.dtype}, not {expected.dtype}"
    if expected.dtype.kind in kinds and not _close(case, actual, expected):
        return f"values {actual.ravel()[:24]}, not {expected.ravel()[:24]}"
    return None


def _alone(outcome):
    if outcome.error is None:
        return None
    if not isinstance(outcome.error, REFUSALS + differences.OTHER_REFUSALS):
        return f"raises {outcome.error!r}"
    # A kernel that meets bad data has begun its output, as the manual says.
    if re.search("negative power|^take: .* out of bounds", str(outcome.error)):
        return None
    for array, stored in outcome.storages.items():
        if stored.tobytes() != array.stored.tobytes():
            return f"changes an argument, though it raises {outcome.error!r}"
    return None


def _against(case, outcome, model, kinds):
    if outcome.error and not model.error:
        return f"refuses with {outcome.error!r}"
    if model.error and not outcome.error:
        return f"accepts what raises {model.error!r}"
    if outcome.error:
        return None
    results = [outcome.result, model.result]
    if kinds:
        results = [differences.invariants(case, result) for result in results]
    if mismatch := _mismatch(case, *results, kinds):
        return f"gives {mismatch}"
    for array, stored in outcome.storages.items():
        if mismatch := _mismatch(case, stored, model.storages[array], kinds):
            return f"leaves an argument with {mismatch}"
    if outcome.is_view != model.is_view:
        return "gives a view" if outcome.is_view else "gives a copy"
    return None


def _against_numpy(case, outcomes, kinds):
    if not differences.numpy_can_judge(case):
        return None
    model = case.run(None)
    is_random = case.target.name.startswith("random.")
    for device, outcome in outcomes.items():
        fault = _against(case, outcome, model, "" if is_random else kinds)
        if fault and not differences.is_known(case, fault):
            return f"unlike NumPy, {device} {fault}"
    return None


def _against_itself(case, outcomes, kinds):
    if not differences.devices_can_be_compared(case):
        return None
    if fault := _against(case, outcomes["cuda"], outcomes["cpu"], kinds):
        return f"unlike cpu, cuda {fault}"
    if case.spoiled or outcomes["cuda"].error:
        return None
    replayed = case.run("cuda", captured=True)
    if "capture: " in str(replayed.error):
        return None
    fault = _against(case, replayed, outcomes["cuda"], kinds)
    return fault and f"unlike a plain call, a replay {fault}"


@np.errstate(all="ignore")
def judge(case):
    """What is wrong, or None."""
    outcomes = {"cpu": case.on_cpu, "cuda": case.run("cuda")}
    for device, outcome in outcomes.items():
        if fault := _alone(outcome):
            return f"{device} {fault}"
    kinds = differences.compared_kinds(case)
    return _against_numpy(case, outcomes, kinds) or _against_itself(case, outcomes, kinds)
