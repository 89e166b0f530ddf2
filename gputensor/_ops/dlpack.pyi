from typing import Any

from gputensor._core.backend import Backend
from gputensor._tensor import Tensor

def dlpack_device(backend: Backend) -> tuple[int, int]: ...
def export(
    tensor: Tensor,
    stream: int | None,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> Any: ...
def borrow(producer: Any) -> Tensor: ...
