from typing import SupportsIndex

from gputensor._tensor import Tensor
from gputensor._typing import DTypeLike, Shape, TensorLike

def new_tensor(
    operation: str,
    shape: Shape,
    dtype: DTypeLike | None,
    order: str,
    device: str | None,
    model: Tensor | None = None,
    number: complex | None = None,
) -> Tensor: ...
def triangle_mask(
    operation: str, shape: Shape, offset: SupportsIndex, upper: bool, device: str | None
) -> Tensor: ...
def new_ramp(
    operation: str, count: int, start: float, step: float, dtype: DTypeLike, device: str | None
) -> Tensor: ...
def join(
    operation: str,
    tensors: list[Tensor],
    axis: SupportsIndex,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    casting: str = "same_kind",
    *,
    new_axis: bool = False,
) -> Tensor: ...
def write(operation: str, target: Tensor, value: TensorLike) -> None: ...
def write_out(operation: str, result: Tensor, out: Tensor | None) -> Tensor: ...
def write_diagonal(matrix: Tensor, offset: SupportsIndex, value: TensorLike) -> None: ...
