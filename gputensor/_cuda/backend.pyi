from typing_extensions import disjoint_base

from gputensor._cuda.device import Device

@disjoint_base
class CudaBackend(Device): ...
