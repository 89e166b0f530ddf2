"""Type aliases for annotations."""

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex, TypeAlias

from numpy.typing import ArrayLike, DTypeLike

from gputensor._tensor import Tensor

__all__ = ["Axes", "DTypeLike", "Order", "Shape", "TensorLike"]

TensorLike: TypeAlias = Tensor | ArrayLike | Sequence[Any]
Shape: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Axes: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Order: TypeAlias = Literal["C", "F", "A", "K"]
