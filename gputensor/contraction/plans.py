"""Turns an equation and its operands' layouts into a plan. Nothing here touches a tensor."""

import functools
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from gputensor._ops.pairwise import Program
from gputensor.contraction import orders
from gputensor.contraction.equations import (
    Equation,
    Label,
    Network,
    Path,
    Term,
    build_network,
    count_uses,
    distinct,
    parse_subscripts,
)
from gputensor.contraction.paths import find_path, find_slices

CACHED_PLANS = 4096

ProgramStep: TypeAlias = tuple[int, int, tuple[int, ...], tuple[int, ...], tuple[int, ...]]


class Simplification(NamedTuple):
    """What one operand needs before it meets another: diagonals, then a sum."""

    operand: int
    diagonals: tuple[tuple[int, int], ...]
    summed: tuple[int, ...]


class Step(NamedTuple):
    """The tensors in two slots give one with the labels `kept`, which goes in the left slot."""

    left: int
    right: int
    left_labels: Term
    right_labels: Term
    kept: Term


class Shared(NamedTuple):
    """What is the same in every slice, and so is done once."""

    operands: frozenset[int] = frozenset()  # these are simplified, and then go through the program
    steps: int = 0  # how many of the plan's first steps the program does
    program: Program | None = None


class Plan(NamedTuple):
    """How to contract one slice of a network, which is all of it unless labels are `sliced`."""

    network: Network
    path: Path
    sliced: Term
    simplifications: tuple[Simplification, ...]
    simplified: tuple[Term, ...]
    steps: tuple[Step, ...]
    program: Program | None  # None if there is no pair to contract, or the plan could never run
    shared: Shared

    @property
    def sums(self) -> dict[int, Term]:
        """The labels that are left of each operand that is summed by itself first."""
        summed = [each.operand for each in self.simplifications if each.summed]
        return {operand: distinct(self.simplified[operand]) for operand in summed}

    @property
    def largest(self) -> int:
        """The elements of the largest intermediate."""
        sums = self.sums.values() if self.steps else ()
        return max([_largest(self.network, self.steps), *map(self.network.size, sums)])


def _largest(network: Network, steps: Sequence[Step]) -> int:
    return max([network.size(step.kept) for step in steps[:-1]], default=0)


def _read_layouts(key: bytes) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """The shape and invmapper of each operand in a `layout_key`."""
    numbers = tuple(memoryview(key).cast("q"))
    start = 2
    while start <= len(numbers):
        ndim = numbers[start - 1]
        yield numbers[start : start + ndim], numbers[start + ndim : start + 2 * ndim]
        start += 2 * ndim + 1


def _simplify(operand: int, term: Term, uses: Counter[Label]) -> tuple[Simplification, Term]:
    labels = list(term)
    diagonals = []
    for label in distinct(term):
        while labels.count(label) > 1:
            first = labels.index(label)
            second = labels.index(label, first + 1)
            diagonals.append((first, second))
            del labels[second], labels[first]
            labels.append(label)
    summed = tuple([axis for axis, label in enumerate(labels) if uses[label] == 1])
    rest = tuple([label for label in labels if uses[label] != 1])
    return Simplification(operand, tuple(diagonals), summed), rest


def _list_steps(network: Network, terms: Sequence[Term], path: Path) -> list[Step]:
    """Each step keeps the labels that the output or another tensor still needs."""
    uses = count_uses(network)
    held = list(map(distinct, terms))
    slots = list(range(len(terms)))
    steps = []
    for first, second in path:
        left, right = slots[first], slots[second]
        slots.remove(left)
        slots.remove(right)
        slots.append(left)
        both = held[left] + held[right]
        uses.subtract(both)
        kept = tuple([label for label in distinct(both) if uses[label]])
        uses.update(kept)
        steps.append(Step(left, right, held[left], held[right], kept))
        held[left] = kept
    return steps


def _share_steps(
    network: Network, steps: Sequence[Step], varying: set[int], sums: dict[int, Term]
) -> tuple[frozenset[int], list[Step], list[Step]]:
    """Find subtrees that no `varying` operand reaches: their operands, their steps and the rest.

    Their results are held throughout, so together they may be only as large as one intermediate.
    """
    varying = varying.copy()
    subtrees = {slot: {slot} for slot in range(len(network.inputs)) if slot not in varying}
    sizes = {slot: network.size(labels) for slot, labels in sums.items()}
    room = max([_largest(network, steps), *sizes.values()])
    roots: dict[int, int] = {}  # for each invariant step, by number, its left slot
    for number, step in enumerate(steps):
        if step.left in varying or step.right in varying:
            varying.add(step.left)
        else:
            subtrees[step.left] |= subtrees.pop(step.right)
            sizes[step.left] = network.size(step.kept)
            roots[number] = step.left
    operands: set[int] = set()
    for root in sorted(subtrees, key=lambda slot: sizes.get(slot, 0)):
        room -= sizes.get(root, 0)
        if room >= 0:
            operands |= subtrees[root]
    once = {number for number, slot in roots.items() if slot in operands}
    rest = [step for number, step in enumerate(steps) if number not in once]
    return frozenset(operands), [steps[number] for number in sorted(once)], rest


def _next_use(steps: Sequence[Step], number: int) -> tuple[Step, int, Term]:
    """The step that takes the result of step `number`, and the slot and labels of its partner."""
    slot = steps[number].left
    step = next(step for step in steps[number + 1 :] if slot in (step.left, step.right))
    if step.left == slot:
        return step, step.right, step.right_labels
    return step, step.left, step.left_labels


def _numbered(result: Term, left: Term, right: Term) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The operands' labels as a `Program` takes them. Each None becomes a label of its own."""
    numbers = {label: number for number, label in enumerate(result)}

    def numbered(term: Term) -> tuple[int, ...]:
        keys = [object() if label is None else label for label in term]
        return tuple([numbers.setdefault(key, len(numbers)) for key in keys])

    return numbered(left), numbered(right)


def _compile(
    network: Network, steps: Sequence[Step], axes: list[Term], in_memory: list[Term], on_host: bool
) -> list[ProgramStep]:
    """`axes` and `in_memory` hold each slot's labels in logical and in memory order."""
    compiled = []
    for number, (left, right, _, _, kept) in enumerate(steps):
        pairing = orders.pair_up(network, in_memory[left], in_memory[right], frozenset(kept))
        if number == len(steps) - 1:
            result = network.output
            moving = iter(orders.final_order(network, pairing, on_host))
            order = tuple([next(moving) if label in kept else label for label in result])
        else:
            following, slot, partner = _next_use(steps, number)
            if set(in_memory[slot]) == set(partner):
                partner = in_memory[slot]
            kept_next = frozenset(following.kept)
            result = order = orders.intermediate_order(
                network, pairing, partner, kept_next, on_host
            )
        invmapper = tuple(map(result.index, order))
        compiled.append((left, right, *_numbered(result, axes[left], axes[right]), invmapper))
        axes[left] = in_memory[left] = result
    return compiled


def _plan_slice(
    whole: Network, path: Path, sliced: Term, in_memory: Sequence[Term], on_host: bool
) -> Plan:
    network = whole.without(sliced) if sliced else whole
    uses = count_uses(network)
    simplified = [_simplify(operand, term, uses) for operand, term in enumerate(network.inputs)]
    terms = [term for _, term in simplified]
    steps = _list_steps(network, terms, path)
    needed = tuple([each for each, _ in simplified if each.diagonals or each.summed])
    plan = Plan(whole, path, sliced, needed, tuple(terms), tuple(steps), None, Shared())
    if not steps or _largest(network, steps) >= 1 << 58:
        return plan
    operands: frozenset[int] = frozenset()
    once: list[Step] = []
    if varying := {slot for slot, term in enumerate(whole.inputs) if term != network.inputs[slot]}:
        operands, once, rest = _share_steps(network, steps, varying, plan.sums)
        steps = once + rest
    present = [
        tuple([label for label in distinct(order) if label in term])
        for order, term in zip(in_memory, terms, strict=True)
    ]
    compiled = _compile(network, steps, list(terms), present, on_host)
    shared = Shared(operands, len(once), Program(compiled[: len(once)]) if once else None)
    return plan._replace(steps=tuple(steps), program=Program(compiled[len(once) :]), shared=shared)


def _slice_further(plan: Plan, largest: int) -> Term:
    """Add to a plan's sliced labels until no intermediate has more than `largest` elements."""
    network, sliced = plan.network, plan.sliced
    if _largest(network, plan.steps) > largest:
        sliced += find_slices(network.without(sliced), plan.path, largest)
    # cotengra does not count an operand's own sum as an intermediate.
    for labels in plan.sums.values():
        rest = [label for label in labels if label not in sliced]
        rest.sort(key=network.extents.__getitem__)
        while network.size(rest) > largest:
            sliced += (rest.pop(),)
    return sliced


def _rounded(extent: int) -> int:
    """An extent above 8 to two significant bits: 8, 12, 16, 24, 32 and so on."""
    unit = 1 << (extent.bit_length() - 2) if extent > 8 else 1
    return (extent + unit // 2) // unit * unit


@functools.lru_cache(CACHED_PLANS)
def _plan_for_similar(
    inputs: tuple[Term, ...],
    output: Term,
    extents: tuple[tuple[Label, int], ...],
    in_memory: tuple[Term, ...],
    on_host: bool,
) -> Plan:
    """Truncation gives every step new bond dimensions. Rounded, they share a few plans."""
    network = Network(inputs, output, dict(extents))
    return _plan_slice(network, find_path(network, "auto")[0], (), in_memory, on_host)


@functools.lru_cache(CACHED_PLANS)
def make_plan(
    operation: str, equation: str | Equation, key: bytes, strategy: Hashable, largest: int | None
) -> Plan:
    """Plan for operands with this `layout_key`, with no intermediate over `largest` elements."""
    if isinstance(equation, str):
        equation = parse_subscripts(equation)
    on_host = any(key[:8])
    layouts = list(_read_layouts(key))
    network = build_network(operation, equation, [shape for shape, _ in layouts])
    in_memory = [
        tuple([term[axis] for axis in invmapper])
        for term, (_, invmapper) in zip(network.inputs, layouts, strict=True)
    ]
    if strategy == "auto" and largest is None:
        extents = tuple([(label, _rounded(extent)) for label, extent in network.extents.items()])
        plan = _plan_for_similar(network.inputs, network.output, extents, tuple(in_memory), on_host)
        return plan._replace(network=network)
    path, sliced = find_path(network, strategy)
    if 0 in network.extents.values():
        return _plan_slice(network, path, (), in_memory, on_host)
    plan = _plan_slice(network, path, sliced, in_memory, on_host)
    if largest is not None and plan.largest > largest:
        plan = _plan_slice(network, path, _slice_further(plan, largest), in_memory, on_host)
    return plan
