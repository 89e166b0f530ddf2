from typing import final

from gputensor._core.factoriser import Factoriser

@final
class CpuFactoriser(Factoriser): ...
