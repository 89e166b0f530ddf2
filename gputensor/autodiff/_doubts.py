"""Whether a backward pass has lost a block of some factorisation's gradient."""

from typing import Any

from gputensor._cuda import recording as graphs
from gputensor._tensor import Tensor


def _known(scalar: Tensor) -> Any:
    return scalar if graphs.is_recording() else scalar.item()


class Doubts:
    """What the factorisations of one backward pass tell those that came before them.

    Attributes
    ----------
    epsilon
        The coarsest precision of those pulled back so far, and 0 before the first.
    shift
        How far, in total, they moved their matrices, relative to their size.
    is_lost
        Whether any had to divide noise by a gap that was too small. Like `shift`, it is a tensor
        in a graph, which cannot ask the host.
    """

    def __init__(self) -> None:
        self.epsilon = 0.0
        self.shift: Any = 0.0
        self.is_lost: Any = False

    def add_shifts(self, shifts: Tensor) -> None:
        self.shift = self.shift + _known(shifts.max())

    def add_losses(self, losses: Tensor) -> None:
        if self.is_lost is not True:
            self.is_lost = self.is_lost | _known(losses.any())
