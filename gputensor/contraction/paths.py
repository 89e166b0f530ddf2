"""Decides which tensors to contract when, and which labels to slice.

A path is in NumPy's form: each step names two positions in the list of tensors, which are removed,
and their contraction goes at the end. opt_einsum and cotengra are imported only when needed.
"""

import functools
import operator
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from gputensor.contraction.equations import Label, Network, Path, Term, distinct
from gputensor.contraction.regrouping import regroup


class GivenPath(NamedTuple):
    """The caller's own steps, and the (operand, axis) of each label that they want sliced."""

    steps: tuple[tuple[int, ...], ...]
    sliced: tuple[tuple[int, int], ...] = ()


class BondOrder(NamedTuple):
    """ncon's way to give a path: the summed labels in turn."""

    labels: Term


def _from_tree(tree: Any) -> GivenPath:
    places = {label: (i, j) for i, term in enumerate(tree.inputs) for j, label in enumerate(term)}
    return GivenPath(tuple(tree.get_path()), tuple(places[label] for label in tree.sliced_inds))


def as_strategy(optimize: Any) -> Hashable:
    """An `optimize` argument in a form that can be the key of a cache."""
    if optimize is None or optimize is True:
        return "auto"
    if isinstance(optimize, str | bool):
        return optimize
    if callable(optimize):
        return optimize if isinstance(optimize, Hashable) else functools.partial(optimize)
    if hasattr(optimize, "sliced_inds"):
        return _from_tree(optimize)
    try:
        steps = [step for step in optimize if step != "einsum_path"]
        return GivenPath(tuple(tuple(map(operator.index, step)) for step in steps))
    except TypeError:
        raise TypeError(
            f"einsum: optimize must be a bool, a name, a path or an optimiser, not {optimize!r}"
        ) from None


def _in_pairs(steps: Iterable[Sequence[int]], count: int) -> Path:
    """Check a path, and break up the steps that take more or fewer tensors than two."""
    listed = list(range(count))  # the tensors as `steps` sees them
    actual = list(range(count))
    pairs = []
    for step in steps:
        if not step or len(set(step)) < len(step) or not 0 <= min(step) <= max(step) < len(listed):
            raise ValueError(f"einsum: the path's step {step} is invalid for {len(listed)} tensors")
        first, *others = [listed[position] for position in step]
        for other in others:
            pairs.append((actual.index(first), actual.index(other)))
            actual.remove(first)
            actual.remove(other)
            actual.append(first)
        listed = [tensor for tensor in listed if tensor != first and tensor not in others] + [first]
    if len(listed) > 1:
        raise ValueError(f"einsum: the path leaves {len(listed)} tensors uncontracted")
    return tuple(pairs)


def _follow_bonds(network: Network, bonds: Term) -> list[Sequence[int]]:
    tensors = [set(term) for term in network.inputs]
    steps: list[Sequence[int]] = []
    for bond in bonds:
        holders = [position for position, labels in enumerate(tensors) if bond in labels]
        if len(holders) == 2:
            steps.append(holders)
            tensors.append(tensors.pop(holders[1]) | tensors.pop(holders[0]))
    return [*steps, range(len(tensors))]


def _spelled(network: Network) -> tuple[list[str], str, dict[str, int], dict[str, Label]]:
    """The inputs, output and extents with a character for each label, and what each stands for."""
    from opt_einsum import get_symbol

    labels = distinct(label for term in network.inputs for label in term)
    symbols = {label: get_symbol(number) for number, label in enumerate(labels)}

    def spell(term: Term) -> str:
        return "".join([symbols[label] for label in distinct(term) if label in symbols])

    # The optimisers take logarithms of sizes.
    extents = {symbols[label]: max(network.extents[label], 1) for label in labels}
    meanings = {symbol: label for label, symbol in symbols.items()}
    return list(map(spell, network.inputs)), spell(network.output), extents, meanings


def _named_optimiser(name: str) -> Any:
    from opt_einsum.paths import get_path_fn

    try:
        return get_path_fn(name)
    except KeyError:
        import cotengra  # noqa: F401 (it registers its own optimisers with opt_einsum)
    try:
        return get_path_fn(name)
    except KeyError:
        raise ValueError(f"einsum: there is no path optimiser named {name!r}") from None


def find_path(network: Network, strategy: Hashable) -> tuple[Path, Term]:
    """The path that a strategy gives, and the labels that it asks to have sliced."""
    count = len(network.inputs)
    if isinstance(strategy, GivenPath):
        path = _in_pairs(strategy.steps, count)
        return path, distinct(network.inputs[operand][axis] for operand, axis in strategy.sliced)
    if isinstance(strategy, BondOrder):
        return _in_pairs(_follow_bonds(network, strategy.labels), count), ()
    if strategy == "auto" and count > 2:
        return regroup(network, find_path(network, _named_optimiser("auto"))[0]), ()
    if isinstance(strategy, str) and strategy != "auto":
        strategy = _named_optimiser(strategy)
    if count <= 2 or not callable(strategy):
        return _in_pairs([range(count)], count), ()
    inputs, output, extents, meanings = _spelled(network)
    if hasattr(strategy, "search"):
        tree = strategy.search(list(map(tuple, inputs)), tuple(output), extents)
        return _in_pairs(tree.get_path(), count), tuple(meanings[each] for each in tree.sliced_inds)
    steps = strategy(list(map(frozenset, inputs)), frozenset(output), extents, None)
    return _in_pairs(steps, count), ()


def find_slices(network: Network, path: Path, largest: int) -> Term:
    """Labels whose removal leaves no intermediate with more than `largest` elements."""
    from cotengra import ContractionTree

    inputs, output, extents, meanings = _spelled(network)
    tree = ContractionTree.from_path(list(map(tuple, inputs)), tuple(output), extents, path=path)
    sliced = tree.slice(target_size=largest, seed=0).sliced_inds
    return tuple(meanings[symbol] for symbol in sliced)
