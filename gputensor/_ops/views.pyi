from typing import Any

from numpy.typing import NDArray

from gputensor._tensor import Tensor
from gputensor._typing import Shape

def broadcast_to(tensor: Tensor, shape: Shape) -> Tensor: ...
def may_share_memory(a: Tensor, b: Tensor) -> bool: ...
def addresses_only(tensor: Tensor) -> NDArray[Any]: ...
