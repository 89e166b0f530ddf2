"""A tensor as text, under NumPy's print options."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gputensor._ops import tape

if TYPE_CHECKING:
    from gputensor._tensor import Tensor

_IMPLIED_DTYPES = ("bool", "int64", "float64", "complex128")


def _is_summarised(tensor: Tensor) -> bool:
    return bool(tensor.size > np.get_printoptions()["threshold"])


def _shown(tensor: Tensor, axis: int = 0) -> NDArray[Any]:
    """Read only the ends of each long axis, and one entry between them to stand for the rest."""
    edge = np.get_printoptions()["edgeitems"]
    if axis == tensor.ndim:
        return tensor.numpy()
    extent = tensor.shape[axis]
    if extent <= 2 * edge + 1:
        return _shown(tensor, axis + 1)
    before = (slice(None),) * axis
    ends = (tensor[*before, : edge + 1], tensor[*before, extent - edge :])
    return np.concatenate([_shown(end, axis + 1) for end in ends], axis)


def _format(tensor: Tensor, **options: Any) -> str:
    if _is_summarised(tensor):
        return np.array2string(_shown(tensor), threshold=0, **options)
    return np.array2string(tensor.numpy(), **options)


@tape.unrecorded
def elements(tensor: Tensor) -> str:
    """What `str` returns."""
    return _format(tensor) if tensor.ndim else str(tensor.numpy())


@tape.unrecorded
def represent(tensor: Tensor) -> str:
    """What `repr` returns."""
    parts = [_format(tensor, separator=", ", prefix="Tensor(", suffix=",")]
    if _is_summarised(tensor) or (tensor.size == 0 and tensor.ndim > 1):
        parts.append(f"shape={tensor.shape}")
    if tensor.dtype.name not in _IMPLIED_DTYPES or tensor.size == 0:
        parts.append(f"dtype={tensor.dtype.name}")
    if tensor.device != "cpu":
        parts.append(f"device={tensor.device!r}")
    return f"Tensor({', '.join(parts)})"
