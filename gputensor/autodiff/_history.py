"""What one run of a function did, for a second run at nearby arguments to follow or refuse."""

from __future__ import annotations

from gputensor._ops.regions import storage_of, version_of
from gputensor._tensor import Tensor
from gputensor.autodiff._nearby import unrecoverable


class History:
    """The effects and the choices of a run, which may repeat a `first`.

    Attributes
    ----------
    is_repeat
        Values that are still equal in a repeat cannot be split by the arguments. So they are not
        moved, which would disturb the small gaps that have opened elsewhere.
    bonds
        How many values each truncation kept.
    """

    def __init__(self, first: History | None = None) -> None:
        if first is not None and first.has_drawn:
            raise unrecoverable("it draws random numbers, which it could take as arguments")
        self.is_repeat = first is not None
        self.has_drawn: bool = False
        self.bonds: list[int] = []
        self._first = first
        self._versions: dict[int, int] = {}  # by the id of a storage, so as not to keep it alive

    def note_write(self, target: Tensor) -> None:
        """Refuse, before it happens, a write to a storage that the first run left written."""
        storage = storage_of(target)
        key, version = id(storage), version_of(storage)
        left = {} if self._first is None else self._first._versions
        if key not in self._versions and version > left.get(key, version):
            raise unrecoverable("it writes in place to a tensor from outside")
        self._versions[key] = version

    def bond(self, chosen: int) -> int:
        """How many values to keep: as in the first run, whose gradient is the one wanted."""
        earlier = [] if self._first is None else self._first.bonds
        self.bonds.append(earlier[len(self.bonds)] if len(self.bonds) < len(earlier) else chosen)
        return self.bonds[-1]
