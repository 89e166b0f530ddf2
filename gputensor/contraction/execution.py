"""Runs a plan on tensors."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from gputensor._ops.pairwise import result_dtype
from gputensor._tensor import Tensor
from gputensor.contraction.equations import Label, Term
from gputensor.contraction.plans import Plan
from gputensor.creation import empty


def _simplify(plan: Plan, tensors: list[Tensor]) -> None:
    common = result_dtype(tensors)
    real = np.finfo(common).dtype if common.kind == "c" else common
    for operand, diagonals, summed in plan.simplifications:
        tensor = tensors[operand]
        for first, second in diagonals:
            tensor = tensor.diagonal(0, first, second)
        if summed:
            tensor = tensor.sum(summed, common if tensor.dtype.kind == "c" else real)
        tensors[operand] = tensor


def _rearrange(plan: Plan, tensor: Tensor) -> Tensor:
    """A lone operand with the output's axes."""
    labels = plan.simplified[0]
    output = [label for label in plan.network.output if label not in plan.sliced]
    moving = [labels.index(label) for label in output if label in labels]
    units = [axis for axis, label in enumerate(labels) if label is None]
    result = tensor.permute(moving + units).reshape([plan.network.extents[each] for each in output])
    # A sum makes a new tensor, or a scalar, even if it has only one term.
    return result if 0 < len(output) == len(labels) else result.sum((), result.dtype)


def _too_large(operation: str, plan: Plan, dtype: np.dtype[Any]) -> str:
    return (
        f"{operation}: the largest intermediate takes {plan.largest * dtype.itemsize:,} bytes; "
        "pass memory_limit to contract the network in slices"
    )


def run_whole(operation: str, plan: Plan, tensors: list[Tensor]) -> Tensor:
    """Contract operands that need no slicing, or have had it."""
    slots = tensors.copy()
    if plan.simplifications:
        _simplify(plan, slots)
    if plan.program is None:
        if plan.steps:
            raise MemoryError(_too_large(operation, plan, result_dtype(tensors)))
        return _rearrange(plan, slots[0])
    try:
        return plan.program.run(operation, slots)
    except MemoryError as error:
        slots.clear()
        if not plan.largest:
            raise
        raise MemoryError(
            f"{_too_large(operation, plan, result_dtype(tensors))} ({error})"
        ) from None


def _index(term: Term, fixed: Mapping[Label, int]) -> tuple[Any, ...]:
    return (*[fixed.get(label, slice(None)) for label in term], ...)


def run_sliced(operation: str, plan: Plan, tensors: list[Tensor]) -> Tensor:
    """Contract one slice at a time. Sliced output labels fill the result piece by piece."""
    network = plan.network
    kept = [label for label in plan.sliced if label in network.output]
    summed = [label for label in plan.sliced if label not in network.output]

    def add_up(fixed: dict[Label, int], first: int, stop: int) -> Tensor:
        # Halving keeps the rounding error of many slices low.
        if stop - first > 1:
            middle = (first + stop) // 2
            return add_up(fixed, first, middle) + add_up(fixed, middle, stop)
        for label in summed:
            first, fixed[label] = divmod(first, network.extents[label])
        pairs = zip(tensors, network.inputs, strict=True)
        return run_whole(operation, plan, [tensor[_index(term, fixed)] for tensor, term in pairs])

    if not kept:
        return add_up({}, 0, network.size(summed))
    shape = [network.extents[label] for label in network.output]
    result = empty(shape, result_dtype(tensors), device=tensors[0].device)
    for values in itertools.product(*(range(network.extents[label]) for label in kept)):
        fixed = dict(zip(kept, values, strict=True))
        result[_index(network.output, fixed)] = add_up(fixed, 0, network.size(summed))
    return result
