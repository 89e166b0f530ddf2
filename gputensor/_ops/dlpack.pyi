from typing import Any

from gputensor._core.backend import Backend
from gputensor._tensor import Tensor
from gputensor._typing import DTypeLike

def dlpack_device(backend: Backend) -> tuple[int, int]: ...
def export(
    tensor: Tensor,
    stream: int | None,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> Any: ...
def borrow(producer: Any) -> Tensor: ...
def lend_address(tensor: Tensor) -> tuple[int, bool]: ...
def borrow_address(
    operation: str,
    backend: Backend,
    address: int,
    dtype: DTypeLike,
    shape: tuple[int, ...],
    strides: tuple[int, ...] | None,
    owner: object,
    readonly: bool,
) -> Tensor: ...
