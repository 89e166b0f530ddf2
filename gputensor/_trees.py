"""Takes the tensors out of nested tuples, lists and dicts, and puts others in their place."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from gputensor._tensor import Tensor

HOLE = object()


class Branch(NamedTuple):
    """A container, with its tensors replaced by HOLE."""

    kind: type
    keys: tuple[Any, ...] | None
    children: tuple[Any, ...]


def flatten(tree: Any, tensors: list[Tensor]) -> Any:
    """Append the tensors in `tree` to `tensors`, and return what is left of it."""
    kind = type(tree)
    if kind is Tensor:
        tensors.append(tree)
        return HOLE
    if kind is dict:
        return Branch(kind, tuple(tree), tuple([flatten(item, tensors) for item in tree.values()]))
    if kind is list or kind is tuple or (isinstance(tree, tuple) and hasattr(tree, "_make")):
        return Branch(kind, None, tuple([flatten(item, tensors) for item in tree]))
    return tree


def unflatten(skeleton: Any, tensors: Iterator[Any]) -> Any:
    """Rebuild a tree in new containers, taking its tensors from `tensors`."""
    if skeleton is HOLE:
        return next(tensors)
    if type(skeleton) is not Branch:
        return skeleton
    children = [unflatten(child, tensors) for child in skeleton.children]
    if skeleton.keys is not None:
        return dict(zip(skeleton.keys, children, strict=True))
    return getattr(skeleton.kind, "_make", skeleton.kind)(children)
