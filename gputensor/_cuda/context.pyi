from typing import Self

from typing_extensions import disjoint_base

from gputensor._core.backend import Backend

@disjoint_base
class Context(Backend):
    multiprocessors: int
    compute_capability: int
    max_shared_bytes: int
    total_bytes: int
    modules: dict[str, int]
    def __new__(cls, ordinal: int) -> Self: ...
    @property
    def model(self) -> str: ...
    def load_module(self, image: bytes) -> int: ...

def is_waiting_for_all_streams() -> bool: ...
