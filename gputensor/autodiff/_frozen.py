"""Keeps a call as it is now, for making it again after a loop has moved on."""

import contextlib
import functools
from types import CellType, FunctionType
from typing import Any

import numpy as np

from gputensor._trees import Branch

# The copy of each variable, by the id of the original, so that functions go on sharing it.
Cells = dict[int, CellType]


def _cell_like(cell: CellType, cells: Cells) -> CellType:
    if id(cell) not in cells:
        cells[id(cell)] = copy = CellType()
        with contextlib.suppress(ValueError):  # The variable has no value yet.
            copy.cell_contents = _function_like(cell.cell_contents, cells)
    return cells[id(cell)]


def _function_like(f: Any, cells: Cells) -> Any:
    if type(f) is functools.partial:
        return functools.partial(_function_like(f.func, cells), *f.args, **f.keywords)
    if type(f) is not FunctionType or f.__closure__ is None:
        return f
    closure = tuple([_cell_like(cell, cells) for cell in f.__closure__])
    copy = FunctionType(f.__code__, f.__globals__, f.__name__, f.__defaults__, closure)
    copy.__kwdefaults__, copy.__dict__ = f.__kwdefaults__, f.__dict__
    return copy


def _skeleton_like(node: Any, cells: Cells) -> Any:
    if type(node) is Branch:
        return node._replace(children=tuple([_skeleton_like(n, cells) for n in node.children]))
    return node.copy() if isinstance(node, np.ndarray) else _function_like(node, cells)


def frozen(call: tuple[Any, Any]) -> tuple[Any, Any]:
    """Copy a function and its arguments' skeleton, with closures and NumPy arrays of their own."""
    cells: Cells = {}
    return _function_like(call[0], cells), _skeleton_like(call[1], cells)
