"""Runs a plan on tensors."""

from collections.abc import Mapping, Sequence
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
    if plan.program is None and plan.steps:
        raise MemoryError(_too_large(operation, plan, result_dtype(tensors)))
    try:
        if plan.simplifications:
            _simplify(plan, slots)
        if plan.program is None:
            return _rearrange(plan, slots[0])
        return plan.program.run(operation, slots)
    except MemoryError as error:
        slots.clear()
        # Slicing cannot make the result any smaller.
        if plan.largest <= plan.network.size(plan.network.output) // 2:
            raise
        raise MemoryError(
            f"{_too_large(operation, plan, result_dtype(tensors))} ({error})"
        ) from None


def index_at(term: Term, fixed: Mapping[Label, int]) -> tuple[Any, ...]:
    """The index that gives some of a term's labels one value each."""
    return (*[fixed.get(label, slice(None)) for label in term], ...)


def sliced_labels(plan: Plan) -> tuple[list[Label], list[Label]]:
    """The sliced labels that the output keeps, and those that are summed."""
    kept = [label for label in plan.sliced if label in plan.network.output]
    return kept, [label for label in plan.sliced if label not in kept]


def values_at(plan: Plan, labels: Sequence[Label], number: int) -> dict[Label, int]:
    """One of the combinations of values that some labels take."""
    fixed = {}
    for label in labels:
        number, fixed[label] = divmod(number, plan.network.extents[label])
    return fixed


def halves(terms: range) -> tuple[range, range]:
    """How a sum of slices is split. Halving keeps the rounding error of many slices low."""
    return terms[: len(terms) // 2], terms[len(terms) // 2 :]


def add_slices(
    operation: str, plan: Plan, tensors: list[Tensor], piece: int, terms: range
) -> Tensor:
    """The sum of some of the slices that make up one piece of the result."""
    if len(terms) > 1:
        first, second = (
            add_slices(operation, plan, tensors, piece, half) for half in halves(terms)
        )
        return first + second
    kept, summed = sliced_labels(plan)
    fixed = values_at(plan, kept, piece) | values_at(plan, summed, terms[0])
    pairs = zip(tensors, plan.network.inputs, strict=True)
    return run_whole(operation, plan, [tensor[index_at(term, fixed)] for tensor, term in pairs])


def run_sliced(operation: str, plan: Plan, tensors: list[Tensor]) -> Tensor:
    """Contract one slice at a time. Sliced output labels fill the result piece by piece."""
    network = plan.network
    kept, summed = sliced_labels(plan)
    terms = range(network.size(summed))
    if not kept:
        return add_slices(operation, plan, tensors, 0, terms)
    shape = [network.extents[label] for label in network.output]
    result = empty(shape, result_dtype(tensors), device=tensors[0].device)
    for piece in range(network.size(kept)):
        index = index_at(network.output, values_at(plan, kept, piece))
        result[index] = add_slices(operation, plan, tensors, piece, terms)
    return result
