"""Replaying a function as a CUDA graph."""

import functools
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from gputensor import _replay
from gputensor._cuda import recording
from gputensor._cuda.recording import CaptureError
from gputensor._devices import get_backend
from gputensor._ops import regions, tape
from gputensor._ops.transfer import operands
from gputensor._tensor import Tensor
from gputensor._trees import flatten

__all__ = ["CaptureError", "capture"]

GRAPHS_KEPT = 32

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def capture(f: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Return a version of `f` that is recorded as a CUDA graph, and replayed from then on.

    Python values that `f` closes over are frozen when it is recorded, and its Python side effects
    happen only then. Tensors that it closes over are held by storage: a replay sees in-place
    writes to them, but not a name that now refers to another tensor. Tensors on the cpu count as
    Python values, and the attributes of an argument such as ``self`` count as closed over.

    There is one graph for each signature: the shapes, strides, dtypes and device of the tensor
    arguments, which of them overlap, and the values of the other arguments. Each thread keeps
    its 32 most recent graphs. Arguments and results may be nested tuples, lists and dicts.

    Every call returns new tensors and makes its in-place writes once. On the cpu device, `f`
    is simply called.

    Raises
    ------
    CaptureError
        A RuntimeError, if `f` needs the host (`item`, a mask, printing), keeps a new tensor
        anywhere but in its result, returns anything but constants and tensors of its device, or
        changes a list, dict or NumPy array that it was given. None of its work on the GPU has
        then been done.
    """
    per_thread = threading.local()

    @functools.wraps(f)
    def captured(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        tensors: list[Tensor] = []
        skeleton = flatten((args, kwargs), tensors)
        backend = get_backend("capture", tensors[0].device if tensors else None)
        # An enclosing graph or tape must see each operation.
        if backend.is_host or recording.is_recording() or tape.current_recorder() is not None:
            return f(*args, **kwargs)

        groups = _replay.overlap_groups(tensors)
        key = (backend, _replay.value_key(skeleton), groups, *map(regions.layout_key, tensors))
        graphs = vars(per_thread).setdefault("graphs", OrderedDict())
        replay = graphs.get(key)
        if replay is None:
            operands("capture", tensors)
            replay = graphs[key] = _replay.Replay(backend, f, skeleton, tensors, groups)
            if len(graphs) > GRAPHS_KEPT:
                graphs.popitem(last=False)
        graphs.move_to_end(key)
        if replay.would_miss_a_write(tensors) or tape.would_refuse(tensors, replay.closed_over):
            return f(*args, **kwargs)
        result: _Result = replay.run(tensors)
        return result

    return captured
