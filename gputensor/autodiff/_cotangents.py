"""The gradients that one backward pass has gathered so far, for each traced storage."""

from gputensor._ops.regions import is_writable, storage_of
from gputensor._ops.tape import Place, Trace
from gputensor._tensor import Tensor
from gputensor.autodiff._doubts import Doubts
from gputensor.creation import zeros
from gputensor.ufuncs import add


def _fitted(cotangent: Tensor, place: Place) -> Tensor:
    """Undo the broadcasting and the promotion that an operand went through."""
    shape, dtype = place.shape, place.dtype
    if dtype.kind != "c":
        cotangent = cotangent.real
    extra = cotangent.ndim - len(shape)
    if extra < 0:  # An assignment drops leading axes of extent 1.
        cotangent = cotangent[(None,) * -extra]
    padded = (1,) * extra + shape
    stretched = tuple([axis for axis, n in enumerate(cotangent.shape) if n != padded[axis]])
    if stretched:
        cotangent = cotangent.sum(stretched, keepdims=True)
    if extra > 0:
        cotangent = cotangent.reshape(shape)
    return cotangent.astype(dtype, copy=False)


class Cotangents:
    """While a storage has only been used whole, its cotangent is a tensor that is never written.

    The first use of a part replaces that by a mirror of the storage, which is updated in place.
    """

    def __init__(self) -> None:
        self.doubts = Doubts()
        self._wholes: dict[Trace, tuple[Place, Tensor]] = {}
        self._mirrors: dict[Trace, Tensor] = {}

    def add(self, place: Place, cotangent: Tensor, origin: Tensor | None) -> None:
        """Count one more use of a place. A cotangent is new, or else a view of `origin`."""
        if not place.fits(cotangent):
            cotangent = _fitted(cotangent, place)
        trace = place.trace
        if not place.is_whole or trace in self._mirrors:
            part = place.within(self._mirror(trace))
            add(part, cotangent, out=part)
            return
        if trace in self._wholes:
            earlier_place, earlier = self._wholes.pop(trace)
            is_own = is_writable(cotangent) and (
                origin is None or storage_of(cotangent) is not storage_of(origin)
            )
            earlier = place.rearranged(earlier, earlier_place)
            cotangent = add(cotangent, earlier, out=cotangent if is_own else None)
        self._wholes[trace] = place, cotangent

    def take(self, place: Place) -> Tensor | None:
        """The cotangent of a place, forgetting its whole storage. None stands for zeros."""
        trace = place.trace
        if trace in self._wholes:
            if place.is_whole:
                source, cotangent = self._wholes.pop(trace)
                return place.rearranged(cotangent, source)
            self._mirror(trace)
        mirror = self._mirrors.pop(trace, None)
        return None if mirror is None else place.within(mirror)

    def cut(self, place: Place) -> Tensor | None:
        """Like `take`, but the rest of the storage keeps its cotangent."""
        trace = place.trace
        if place.is_whole or not self.has(trace):
            return self.take(place)
        part = place.within(self._mirror(trace))
        cotangent = part.copy("K")
        part.fill(0)
        return cotangent

    def has(self, trace: Trace) -> bool:
        return trace in self._wholes or trace in self._mirrors

    def move(self, source: Trace, target: Trace) -> None:
        """Hand a cotangent over to a storage of the same size, which has none."""
        if source in self._wholes:
            self._wholes[target] = self._wholes.pop(source)
        elif source in self._mirrors:
            self._mirrors[target] = self._mirrors.pop(source)

    def _mirror(self, trace: Trace) -> Tensor:
        mirror = self._mirrors.get(trace)
        if mirror is None:
            mirror = self._mirrors[trace] = zeros(-(-trace.nbytes // 8), device=trace.device)
            if trace in self._wholes:
                place, cotangent = self._wholes.pop(trace)
                place.within(mirror).fill(cotangent)
        return mirror
