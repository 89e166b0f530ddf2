from typing import Any, SupportsIndex, final

from gputensor._tensor import Tensor
from gputensor._typing import DTypeLike, Shape

@final
class Stream:
    def __init__(self, key0: int, key1: int, draws: int = 0) -> None: ...
    def __reduce__(self) -> tuple[Any, ...]: ...
    def uniform(
        self,
        operation: str,
        size: Shape | None,
        dtype: DTypeLike,
        device: str | None,
        low: float = 0.0,
        high: float = 1.0,
    ) -> Tensor: ...
    def normal(
        self,
        operation: str,
        size: Shape | None,
        dtype: DTypeLike,
        device: str | None,
        loc: float = 0.0,
        scale: float = 1.0,
    ) -> Tensor: ...
    def integers(
        self,
        operation: str,
        low: SupportsIndex,
        high: SupportsIndex,
        endpoint: bool,
        size: Shape | None,
        dtype: DTypeLike,
        device: str | None,
    ) -> Tensor: ...
