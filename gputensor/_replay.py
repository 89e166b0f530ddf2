"""One recorded call of a function, and how its arguments and results get in and out.

A graph has fixed addresses. So it is recorded on mirrors of the arguments, which each replay
fills first and, if the function writes to them, copies back. Results are copied out.
"""

import dataclasses
import gc
import traceback
from collections.abc import Callable
from enum import Enum
from numbers import Number
from typing import Any

import numpy as np

from gputensor._core.backend import Backend, Storage
from gputensor._cuda.recording import CaptureError
from gputensor._ops import regions
from gputensor._tensor import Tensor
from gputensor._trees import HOLE, Branch, flatten, unflatten

# Arguments that overlap: for each, its position in the call and its distance from the first.
Group = tuple[tuple[int, int], ...]

# Every replay can return the same one of these, since they never change and hide no tensor.
_CONSTANTS = (type(None), Number, str, bytes, Enum, np.generic, np.dtype)


def value_key(value: Any) -> tuple[Any, ...]:
    """Tells apart the equal values that act differently, such as 1 and True, or 0.0 and -0.0."""
    if type(value) is Branch:
        keys = value.keys and tuple(map(value_key, value.keys))
        return value.kind, keys, tuple([value_key(child) for child in value.children])
    if value is HOLE or type(value) in (int, str):
        return (value,)
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, value.tobytes()
    if isinstance(value, float | complex | slice):
        return type(value), repr(value)
    try:
        hash(value)
    except TypeError:
        raise TypeError(
            f"capture: an argument of type {type(value).__name__} is not hashable; "
            "tensors must be in tuples, lists or dicts"
        ) from None
    if isinstance(value, tuple | frozenset):
        return type(value), value, tuple(map(value_key, value))
    if dataclasses.is_dataclass(value) and type(value).__eq__ is not object.__eq__:
        compared = [field.name for field in dataclasses.fields(value) if field.compare]
        return type(value), value, tuple([value_key(getattr(value, name)) for name in compared])
    return type(value), value


def _check_constants(skeleton: Any) -> None:
    if type(skeleton) is Branch:
        for child in skeleton.children:
            _check_constants(child)
    elif skeleton is not HOLE and not isinstance(skeleton, _CONSTANTS):
        raise CaptureError(
            f"capture: the function returned an object of type {type(skeleton).__name__}, which "
            "a replay cannot make anew; return tensors and constants in tuples, lists or dicts"
        )


def overlap_groups(tensors: list[Tensor]) -> tuple[Group, ...]:
    """Group the tensors whose address ranges overlap, in a form that ignores where they are."""
    groups: list[list[tuple[int, int]]] = []
    origin = reach = 0
    for (start, stop), position in sorted((regions.span(t), k) for k, t in enumerate(tensors)):
        if start >= reach or not groups:
            groups.append([])
            origin = start
        groups[-1].append((position, start - origin))
        reach = max(reach, stop)
    return tuple(sorted(map(tuple, groups)))


def _overlap(first: tuple[int, int], second: tuple[int, int]) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def _public_call(error: BaseException) -> str:
    """The function of this package that the user's code was calling."""
    name = "the function"
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        if not frame.f_globals.get("__name__", "").startswith("gputensor"):
            break
        name = frame.f_code.co_name.rpartition(".")[2]
    masked = ("__getitem__", "__setitem__")
    return "indexing with a mask" if name in masked else name.strip("_")


class Replay:
    """A function's graph for one signature."""

    def __init__(
        self,
        backend: Backend,
        function: Callable[..., Any],
        skeleton: Any,
        tensors: list[Tensor],
        groups: tuple[Group, ...],
    ) -> None:
        from gputensor._cuda.graph import Graph  # which needs the CUDA bindings

        self.inputs = list(tensors)
        for group in groups:
            mirrors = regions.mirror([tensors[position] for position, _ in group])
            for (position, _), mirror in zip(group, mirrors, strict=True):
                self.inputs[position] = mirror
        self.graph = Graph(backend)
        self.outputs: list[Tensor] = []
        self.result_skeleton = self._record(function, skeleton)

        self.closed_over = self.graph.outside_storages()
        self.written = []
        for position, mirror in enumerate(self.inputs):
            storage = regions.storage_of(mirror)
            self.closed_over.pop(storage, None)
            if regions.version_of(storage) and regions.is_writable(mirror):
                self.written.append(position)
        self.closed_over_writes = [s for s, is_written in self.closed_over.items() if is_written]

        self.new_outputs: dict[Storage, list[int]] = {}
        self.argument_outputs: dict[int, int] = {}
        for index, output in enumerate(self.outputs):
            self._classify(index, output)
        self._check_nothing_escaped()
        _check_constants(self.result_skeleton)
        for output in self.outputs:
            if output.device != backend.name:
                raise CaptureError(
                    f"capture: the function returned a tensor on {output.device}, but the graph "
                    f"is for {backend.name}; the first tensor argument decides that"
                )

    def _record(self, function: Callable[..., Any], skeleton: Any) -> Any:
        args, kwargs = unflatten(skeleton, iter(self.inputs))
        before = value_key(skeleton)
        try:
            result = self.graph.record(lambda: function(*args, **kwargs))
        except CaptureError as error:
            error.args = (f"capture: {_public_call(error)} {error}",)
            raise
        after: list[Tensor] = []
        unchanged = value_key(flatten((args, kwargs), after)) == before
        if not unchanged or list(map(id, after)) != list(map(id, self.inputs)):
            raise CaptureError(
                "capture: the function changed a list, dict or NumPy array that it was given, "
                "which a replay cannot do; return new tensors, or write to old ones in place"
            )
        return flatten(result, self.outputs)

    def _classify(self, index: int, output: Tensor) -> None:
        storage = regions.storage_of(output)
        if self.graph.owns(storage):
            self.new_outputs.setdefault(storage, []).append(index)
            return
        start, stop = regions.span(output)
        for position, mirror in enumerate(self.inputs):
            low, high = regions.span(mirror)
            inside = start == stop or low <= start < stop <= high
            if regions.storage_of(mirror) is storage and inside:
                self.argument_outputs[index] = position
                if mirror is output:
                    return

    def _check_nothing_escaped(self) -> None:
        if self.graph.live_storages() > len(self.new_outputs):
            gc.collect()
        if self.graph.live_storages() > len(self.new_outputs):
            raise CaptureError(
                "capture: the function kept a new tensor outside its result, where the next "
                "replay would overwrite it; return it in a tuple, list or dict"
            )

    def would_miss_a_write(self, tensors: list[Tensor]) -> bool:
        """Whether an argument is also closed over, and one of the two is written to."""
        for position, tensor in enumerate(tensors):
            rivals = self.closed_over if position in self.written else self.closed_over_writes
            if any(_overlap(regions.span(tensor), regions.storage_span(s)) for s in rivals):
                return True
        return False

    def run(self, tensors: list[Tensor]) -> Any:
        """Do what the function would do with these tensors."""
        # Allocated first, so that running out of memory changes nothing.
        results = list(self.outputs)
        for indices in self.new_outputs.values():
            fresh = regions.mirror([self.outputs[index] for index in indices])
            for index, result in zip(indices, fresh, strict=True):
                results[index] = result

        for mirror, tensor in zip(self.inputs, tensors, strict=True):
            regions.copy_elements(mirror, tensor)
        self.graph.replay()
        for position in self.written:
            regions.copy_elements(tensors[position], self.inputs[position])
            regions.note_write(regions.storage_of(tensors[position]))
        for storage in self.closed_over_writes:
            regions.note_write(storage)

        for indices in self.new_outputs.values():
            for index in indices:
                regions.copy_elements(results[index], self.outputs[index])
        for index, position in self.argument_outputs.items():
            output, mirror, tensor = self.outputs[index], self.inputs[position], tensors[position]
            results[index] = (
                tensor if output is mirror else regions.relocate(output, mirror, tensor)
            )
        return unflatten(self.result_skeleton, iter(results))
