"""Runs a plan on tensors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gputensor._ops.pairwise import result_dtype
from gputensor._tensor import Tensor
from gputensor.contraction.equations import Label, Term
from gputensor.contraction.plans import Plan
from gputensor.creation import empty


def _simplify(plan: Plan, tensors: list[Tensor], shared: bool) -> None:
    common = result_dtype(tensors)
    real = np.finfo(common).dtype if common.kind == "c" else common
    for operand, diagonals, summed in plan.simplifications:
        if (operand in plan.shared.operands) != shared:
            continue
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


def _explained(error: MemoryError, operation: str, plan: Plan, slots: list[Tensor]) -> MemoryError:
    """The error to raise, once the intermediates in `slots` have been freed."""
    dtype = result_dtype(slots)
    slots.clear()
    # Slicing cannot make the result any smaller.
    if plan.largest <= plan.network.size(plan.network.output) // 2:
        return error
    return MemoryError(f"{_too_large(operation, plan, dtype)} ({error})")


def run_whole(operation: str, plan: Plan, tensors: list[Tensor]) -> Tensor:
    """Contract operands that need no slicing, or one slice of what `run_shared` gave."""
    slots = tensors.copy()
    if plan.program is None and plan.steps:
        raise MemoryError(_too_large(operation, plan, result_dtype(tensors)))
    try:
        if plan.simplifications:
            _simplify(plan, slots, shared=False)
        if plan.program is None:
            return _rearrange(plan, slots[0])
        return plan.program.run(operation, slots)
    except MemoryError as error:
        raise _explained(error, operation, plan, slots) from None


def run_shared(operation: str, plan: Plan, tensors: list[Tensor]) -> list[Tensor]:
    """The slots that every slice starts from."""
    slots = tensors.copy()
    try:
        _simplify(plan, slots, shared=True)
        if plan.shared.program is not None:
            plan.shared.program.run(operation, slots)
    except MemoryError as error:
        raise _explained(error, operation, plan, slots) from None
    return slots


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


def add_slices(operation: str, plan: Plan, slots: list[Tensor], piece: int, terms: range) -> Tensor:
    """The sum of some of the slices that make up one piece of the result, after `run_shared`."""
    if len(terms) > 1:
        first, second = (add_slices(operation, plan, slots, piece, half) for half in halves(terms))
        return first + second
    kept, summed = sliced_labels(plan)
    fixed = values_at(plan, kept, piece) | values_at(plan, summed, terms[0])
    slots = slots.copy()
    for operand, term in enumerate(plan.network.inputs):
        if operand not in plan.shared.operands:
            slots[operand] = slots[operand][index_at(term, fixed)]
    return run_whole(operation, plan, slots)


def run_sliced(operation: str, plan: Plan, tensors: list[Tensor]) -> Tensor:
    """Contract one slice at a time. Sliced output labels fill the result piece by piece."""
    network = plan.network
    kept, summed = sliced_labels(plan)
    terms = range(network.size(summed))
    slots = run_shared(operation, plan, tensors)
    if not kept:
        return add_slices(operation, plan, slots, 0, terms)
    shape = [network.extents[label] for label in network.output]
    result = empty(shape, result_dtype(tensors), device=tensors[0].device)
    for piece in range(network.size(kept)):
        index = index_at(network.output, values_at(plan, kept, piece))
        result[index] = add_slices(operation, plan, slots, piece, terms)
    return result
