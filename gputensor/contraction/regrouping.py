"""Mends a path that was chosen by its arithmetic alone.

A large tensor that meets two small ones in turn crosses memory twice. If the small ones are joined
first it crosses once, which is worth some more arithmetic.
"""

from collections import Counter
from itertools import permutations
from typing import NamedTuple

from gputensor.contraction.equations import Label, Network, Path, count_uses, distinct

# The multiply-adds that moving an element is worth. An H100 does more than this in the time, but
# a higher figure would join gates until they are too wide to stream.
ELEMENT_COST = 16
# A smaller intermediate takes no longer than its launch.
LEAST_SIZE = 1 << 14


class _Subtree(NamedTuple):
    holders: Counter[Label]  # for each label that is still open, how many of the operands have it
    size: int
    cost: int = 0  # of the last step
    parts: tuple[int, ...] = ()


def _as_path(subtrees: dict[int, _Subtree], operands: int) -> Path:
    listed = list(range(operands))
    path = []
    for number, subtree in subtrees.items():
        if subtree.parts:
            left, right = subtree.parts
            path.append((listed.index(left), listed.index(right)))
            listed.remove(left)
            listed.remove(right)
            listed.append(number)
    return tuple(path)


def regroup(network: Network, path: Path) -> Path:
    """Turn (x a) b into x (a b) wherever that is cheaper and needs no larger intermediate."""
    uses = count_uses(network)
    subtrees: dict[int, _Subtree] = {}  # in the order of their last steps
    for number, term in enumerate(network.inputs):
        holders = Counter([label for label in distinct(term) if uses[label] > 1])
        subtrees[number] = _Subtree(holders, network.size(holders))

    def join(left: _Subtree, right: _Subtree, *parts: int) -> _Subtree:
        both = left.holders + right.holders
        holders = Counter({label: count for label, count in both.items() if count < uses[label]})
        size = network.size(holders)
        cost = network.size(both) + ELEMENT_COST * (left.size + right.size + size)
        return _Subtree(holders, size, cost, parts)

    def choose(left: int, right: int) -> tuple[_Subtree, dict[int, _Subtree]]:
        """The step that joins two subtrees, and what replaces one of them."""
        best, replaced, gain = join(subtrees[left], subtrees[right], left, right), {}, 0
        given = best.cost
        for inner, b in [(left, right), (right, left)]:
            old = subtrees[inner]
            if old.size < LEAST_SIZE:
                continue
            for x, a in permutations(old.parts, 2):
                new = join(subtrees[a], subtrees[b], a, b)
                outer = join(subtrees[x], new, x, inner)
                saved = old.cost + given - new.cost - outer.cost
                if saved > gain and new.size <= old.size:
                    best, replaced, gain = outer, {inner: new}, saved
        return best, replaced

    listed = list(subtrees)
    for first, second in path:
        left, right = listed[first], listed[second]
        step, replaced = choose(left, right)
        for number, subtree in replaced.items():
            del subtrees[number]
            subtrees[number] = subtree
        listed.remove(left)
        listed.remove(right)
        listed.append(len(subtrees))
        subtrees[len(subtrees)] = step
    return _as_path(subtrees, len(network.inputs))
