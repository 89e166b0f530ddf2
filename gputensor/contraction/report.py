"""What a plan will cost."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gputensor.contraction.equations import Term, distinct
from gputensor.contraction.plans import Plan


@dataclass(frozen=True)
class PathInfo:
    """The cost of a contraction path. Printing it gives a table of the steps.

    Attributes
    ----------
    flops
        Real operations over all slices: 2 for a multiply-add, or 8 for a complex one.
    largest_intermediate
        In bytes. The operands and the result do not count.
    peak_memory
        The most bytes that the intermediates and the result hold at once. A step may briefly
        need a permuted copy of its operands or result as well.
    sliced
        The labels that are looped over.
    slices
        How many times the steps run. Those that no sliced label reaches come first, and run once.
    steps
        Each step's equation, its operations and the bytes of its result, for one slice.
    """

    flops: int
    largest_intermediate: int
    peak_memory: int
    sliced: Term
    slices: int
    steps: tuple[tuple[str, int, int], ...]

    def __str__(self) -> str:
        lines = [
            f"Operations:           {self.flops:,}",
            f"Largest intermediate: {self.largest_intermediate:,} bytes",
            f"Peak memory:          {self.peak_memory:,} bytes",
            f"Slices:               {self.slices:,}",
            f"{'operations':>20} {'result bytes':>16}  step",
        ]
        lines += [f"{flops:>20,} {nbytes:>16,}  {text}" for text, flops, nbytes in self.steps]
        return "\n".join(lines)


def _spell(term: Term) -> str:
    names = list(map(str, term))
    return "".join(names) if all(len(name) == 1 for name in names) else f"[{' '.join(names)}]"


def describe(plan: Plan, dtype: np.dtype[Any]) -> PathInfo:
    """The cost of a plan, if every tensor has the result's dtype."""
    network = plan.network
    held = {slot: network.size(labels) * dtype.itemsize for slot, labels in plan.sums.items()}
    peak = sum(held.values())
    steps: list[tuple[str, int, int]] = []
    kept_throughout = 0
    for left, right, left_labels, right_labels, kept in plan.steps:
        if len(steps) == plan.shared.steps:
            kept_throughout = sum([held.pop(slot, 0) for slot in plan.shared.operands])
        products = network.size(distinct(left_labels + right_labels))
        nbytes = network.size(kept) * dtype.itemsize
        peak = max(peak, kept_throughout + sum(held.values()) + nbytes)
        held.pop(right, None)
        held[left] = nbytes
        text = f"{_spell(left_labels)},{_spell(right_labels)}->{_spell(kept)}"
        steps.append((text, products * (8 if dtype.kind == "c" else 2), nbytes))

    slices = network.size(plan.sliced)
    pieces = network.size(set(plan.sliced) & set(network.output))
    result = network.size(network.output) * dtype.itemsize
    # The sum over slices keeps a partial result at each level of its tree.
    peak += (slices // pieces - 1).bit_length() * result // pieces + (result if pieces > 1 else 0)
    counts = [flops for _, flops, _ in steps]
    flops = sum(counts[: plan.shared.steps]) + slices * sum(counts[plan.shared.steps :])
    return PathInfo(flops, plan.largest * dtype.itemsize, peak, plan.sliced, slices, tuple(steps))
