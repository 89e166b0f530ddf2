from typing_extensions import disjoint_base

from gputensor._core.backend import Backend

@disjoint_base
class CpuBackend(Backend): ...
