from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from gputensor._tensor import Tensor

def as_index(operation: str, item: object, tensor: Tensor) -> Tensor | NDArray[Any]: ...
def nonzero(operation: str, mask: Tensor) -> tuple[Tensor, ...]: ...
def gather(
    operation: str,
    tensor: Tensor,
    indices: Sequence[Tensor | NDArray[Any] | None],
    axes: Sequence[int],
    place: int,
) -> Tensor: ...
def scatter(
    operation: str,
    target: Tensor,
    indices: Sequence[Tensor | NDArray[Any] | None],
    axes: Sequence[int],
    place: int,
    value: object,
    accumulate: bool,
) -> None: ...
def put(operation: str, tensor: Tensor, key: object, value: object, accumulate: bool) -> None: ...
