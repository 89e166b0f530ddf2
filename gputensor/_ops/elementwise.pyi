from typing import final

from gputensor._tensor import Tensor
from gputensor._typing import DTypeLike, TensorLike

@final
class Operation:
    name: str
    nin: int
    def __call__(
        self, *arguments: TensorLike, out: Tensor | None = None, dtype: DTypeLike | None = None
    ) -> Tensor: ...

def divide_with_remainder(x1: TensorLike, x2: TensorLike) -> tuple[Tensor, Tensor]: ...
def operation(name: str, doc: str | None = None) -> Operation: ...
