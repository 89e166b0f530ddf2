"""Whether a backward pass has lost a block of some factorisation's gradient."""

from typing import Any

from gputensor._cuda import recording as graphs
from gputensor._tensor import Tensor
from gputensor.ufuncs import maximum


def _known(scalar: Tensor) -> Any:
    return scalar if graphs.is_recording() and scalar.device != "cpu" else scalar.item()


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
    is_cut
        Whether any was cut through zeros. That loses a block too, if there is a derivative at all.
    """

    def __init__(self) -> None:
        self.epsilon = 0.0
        self.shift: Any = 0.0
        self.is_lost: Any = False
        self.is_cut: Any = False
        self._largest_norm: Any = 0.0

    def largest_norm(self, norms: Tensor) -> Tensor:
        """Raise the norms of some vectors' cotangents to the largest that any has had before."""
        raised = maximum(norms, self._largest_norm)
        self._largest_norm = _known(raised.min())
        return raised

    def add_shifts(self, shifts: Tensor) -> None:
        self.shift = self.shift + _known(shifts.max())

    def add_losses(self, losses: Tensor) -> None:
        if self.is_lost is not True:
            self.is_lost = self.is_lost | _known(losses.any())

    def add_cuts(self, cuts: Tensor) -> None:
        self.is_cut = self.is_cut | _known(cuts.any())
