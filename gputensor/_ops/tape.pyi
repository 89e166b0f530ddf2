from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from gputensor._tensor import Tensor

def is_recording() -> bool: ...
def recording(
    recorder: Callable[[str, Tensor, tuple[Any, ...]], None] | None,
) -> AbstractContextManager[None]: ...
