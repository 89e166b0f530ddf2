from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias

from numpy.typing import DTypeLike

from gputensor._tensor import Tensor

_Axes: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | None

def sum(
    a: Any,
    axis: _Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor: ...
def prod(
    a: Any,
    axis: _Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor: ...
def max(
    a: Any,
    axis: _Axes = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor: ...
def min(
    a: Any,
    axis: _Axes = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor: ...
def any(
    a: Any,
    axis: _Axes = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Tensor: ...
def all(
    a: Any,
    axis: _Axes = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Tensor: ...
def count_nonzero(a: Any, axis: _Axes = None, *, keepdims: bool = False) -> Tensor: ...
def mean(
    a: Any,
    axis: _Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Tensor: ...
def var(
    a: Any,
    axis: _Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float | None = None,
) -> Tensor: ...
def std(
    a: Any,
    axis: _Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float | None = None,
) -> Tensor: ...
def argmax(
    a: Any,
    axis: SupportsIndex | None = None,
    out: Tensor | None = None,
    *,
    keepdims: bool = False,
    dtype: DTypeLike | None = None,
) -> Tensor: ...
def argmin(
    a: Any,
    axis: SupportsIndex | None = None,
    out: Tensor | None = None,
    *,
    keepdims: bool = False,
    dtype: DTypeLike | None = None,
) -> Tensor: ...
def norm(a: Any, axis: _Axes = None, keepdims: bool = False) -> Tensor: ...
def trace(
    a: Any,
    offset: SupportsIndex = 0,
    axis1: SupportsIndex = 0,
    axis2: SupportsIndex = 1,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor: ...
def vdot(a: Any, b: Any, /) -> Tensor: ...
