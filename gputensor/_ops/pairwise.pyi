from collections.abc import Iterable
from typing import Any, TypeAlias, final

import numpy as np

from gputensor._tensor import Tensor

_Numbers: TypeAlias = tuple[int, ...]

@final
class Program:
    def __new__(cls, steps: Iterable[tuple[int, int, _Numbers, _Numbers, _Numbers]]) -> Program: ...
    def run(self, operation: str, slots: list[Tensor]) -> Tensor: ...

def gather(operation: str, operands: tuple[Any, ...]) -> list[Tensor]: ...
def result_dtype(tensors: list[Tensor]) -> np.dtype[Any]: ...
def layout_key(tensors: list[Tensor]) -> bytes: ...
