from typing import final

from gputensor._core.factoriser import Factoriser

@final
class CudaFactoriser(Factoriser):
    def __init__(self, device: object) -> None: ...
