"""einsum, einsum_path and ncon."""

import functools
import operator
from collections.abc import Hashable, Iterable, Sequence
from numbers import Real
from typing import Any

from numpy.typing import DTypeLike

from gputensor._core.dtypes import can_cast, canonical_dtype, promote_types
from gputensor._ops.copies import write_out
from gputensor._ops.pairwise import Shortcuts, gather, layout_key, result_dtype
from gputensor._tensor import Tensor
from gputensor.contraction.equations import Equation, Term, parse_interleaved, parse_ncon
from gputensor.contraction.execution import run_sliced, run_whole
from gputensor.contraction.paths import BondOrder, as_strategy
from gputensor.contraction.plans import CACHED_PLANS, Plan, make_plan
from gputensor.contraction.report import PathInfo, describe

shortcuts = Shortcuts(CACHED_PLANS)


def read_arguments(arguments: tuple[Any, ...]) -> tuple[str | Equation, list[Tensor]]:
    if len(arguments) > 1 and isinstance(arguments[0], str):
        return arguments[0], gather("einsum", arguments[1:])
    equation, operands = parse_interleaved(arguments)
    return equation, gather("einsum", operands)


def _most_elements(operation: str, tensors: list[Tensor], memory_limit: float) -> int:
    if not isinstance(memory_limit, Real):
        raise TypeError(f"{operation}: memory_limit is a number of bytes, not {memory_limit!r}")
    dtype = result_dtype(tensors)
    if not memory_limit >= dtype.itemsize:
        raise ValueError(
            f"{operation}: a memory_limit of {memory_limit} bytes is less than one {dtype}"
        )
    return int(min(memory_limit, 1 << 62)) // dtype.itemsize


def plan_for(
    operation: str,
    equation: str | Equation,
    tensors: list[Tensor],
    strategy: Hashable,
    memory_limit: float | None,
) -> Plan:
    largest = None if memory_limit is None else _most_elements(operation, tensors, memory_limit)
    return make_plan(operation, equation, layout_key(tensors), strategy, largest)


def _cast(
    tensors: list[Tensor], out: Tensor | None, dtype: DTypeLike | None, casting: Any
) -> list[Tensor]:
    if dtype is None and isinstance(out, Tensor):
        dtype = promote_types(result_dtype(tensors), out.dtype)
    elif dtype is None and casting in ("safe", "same_kind", "unsafe"):
        return tensors
    elif dtype is None:
        dtype = result_dtype(tensors)
    if isinstance(out, Tensor) and not can_cast(dtype, out.dtype, casting):
        raise TypeError(f"einsum: cannot cast {dtype} to out's {out.dtype} under {casting!r}")
    dtype = canonical_dtype("einsum", dtype)
    for number, tensor in enumerate(tensors):
        if not can_cast(tensor.dtype, dtype, casting):
            raise TypeError(
                f"einsum: cannot cast operand {number} from {tensor.dtype} to {dtype} "
                f"under the rule {casting!r}"
            )
    return [tensor.astype(dtype, copy=False) for tensor in tensors]


def einsum(
    *operands: Any,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    order: str = "K",
    casting: str = "safe",
    optimize: Any = "auto",
    memory_limit: float | None = None,
) -> Tensor:
    """Evaluate an Einstein sum of any number of tensors, without synchronising.

    Call it as ``einsum("ij,jk->ik", a, b)`` or as ``einsum(a, [0, 1], b, [1, 2], [0, 2])``. A
    label is any character, or in the second form any hashable value. The plan is cached.

    Parameters
    ----------
    *operands
        The equation and the tensors. Only the axes of ``...`` broadcast.
    out : Tensor, optional
        Where to write the result.
    dtype : dtype, optional
        The operands are cast to this, if `casting` allows.
    order : {"K", "C", "F", "A"}
        The result's memory order. "K" takes whichever is cheapest.
    casting : str
        One of NumPy's casting rules.
    optimize : str, bool, path or optimiser
        The name of an opt_einsum or cotengra optimiser, such an optimiser itself, a cotengra
        tree, or a path from `einsum_path`. False contracts from left to right.
    memory_limit : int, optional
        Labels are sliced until no intermediate has more bytes than this.

    Returns
    -------
    Tensor
        A new tensor, or a view if there is one operand and nothing to sum. A diagonal is read-only.

    Raises
    ------
    ValueError
        If a label has two extents.
    MemoryError
        If an intermediate does not fit on the device.
    """
    strategy = optimize if type(optimize) is str else as_strategy(optimize)
    casts = out is not None or dtype is not None or casting != "safe"
    is_plain = not casts and order == "K" and strategy == "auto" and memory_limit is None
    if is_plain and (result := shortcuts.run(operands)) is not None:
        return result
    equation, tensors = read_arguments(operands)
    if casts:
        tensors = _cast(tensors, out, dtype, casting)
    if order not in ("K", "C", "F", "A"):
        raise ValueError(f"einsum: order must be 'K', 'C', 'F' or 'A', not {order!r}")
    plan = plan_for("einsum", equation, tensors, strategy, memory_limit)
    if is_plain and type(equation) is str and plan.program and not plan.simplifications:
        shortcuts.add(equation, tensors, plan.program)
    result = (run_sliced if plan.sliced else run_whole)("einsum", plan, tensors)
    if out is not None:
        return write_out("einsum", result, out)
    if order == "K":
        return result
    fortran = order == "F" or (order == "A" and all(tensor.T.is_contiguous for tensor in tensors))
    return result.T.contiguous().T if fortran else result.contiguous()


def einsum_path(
    *operands: Any, optimize: Any = "auto", memory_limit: float | None = None
) -> tuple[list[Any], PathInfo]:
    """Plan an `einsum` without running it.

    Only the operands' shapes, layouts and dtypes matter, so broadcast views will do.

    Returns
    -------
    path : list
        ``["einsum_path", (i, j), ...]``, which `einsum` takes as `optimize`.
    info : PathInfo
        The operations, the peak memory and the slices. It prints as a table.
    """
    equation, tensors = read_arguments(operands)
    plan = plan_for("einsum", equation, tensors, as_strategy(optimize), memory_limit)
    return ["einsum_path", *(plan.path or [(0,)])], describe(plan, result_dtype(tensors))


@functools.lru_cache(CACHED_PLANS)
def _read_ncon(
    labels: tuple[Term, ...], order: Term | None, forder: Term | None
) -> tuple[Equation, BondOrder | None]:
    equation = parse_ncon(labels, forder)
    if order is None:
        return equation, None
    bonds = {label for term in labels for label in term if operator.gt(label, 0)}  # type: ignore[arg-type]
    if len(order) != len(bonds) or set(order) != bonds:
        raise ValueError(f"ncon: order {order} is not an order of the positive labels {bonds}")
    return equation, BondOrder(order)


def ncon(
    tensors: Iterable[Any],
    labels: Iterable[Sequence[int]],
    order: Sequence[int] | None = None,
    forder: Sequence[int] | None = None,
    *,
    optimize: Any = "auto",
    memory_limit: float | None = None,
) -> Tensor:
    """Contract a network whose axes are labelled with integers, without synchronising.

    Parameters
    ----------
    tensors : sequence of Tensor
        The network.
    labels : sequence of sequence of int
        One for each axis. A positive label appears twice and is summed. The negative ones are the
        result's axes, in the order -1, -2, ...
    order : sequence of int, optional
        The positive labels in the order to contract them. By default `optimize` finds one.
    forder : sequence of int, optional
        The negative labels in the order of the result's axes.
    optimize, memory_limit
        As for `einsum`.

    Returns
    -------
    Tensor
        A new tensor, or a view if there is one tensor and nothing to sum.
    """
    if isinstance(tensors, Tensor):
        raise TypeError("ncon: the tensors must be in a list, even if there is only one")
    operands = gather("ncon", tuple(tensors))
    if not operands:
        raise ValueError("ncon: there are no tensors to contract")
    try:
        terms = tuple(map(tuple, labels))
    except TypeError:
        raise TypeError(f"ncon: each tensor needs a sequence of labels, not {labels!r}") from None
    try:
        bond_order = None if order is None else tuple(order)
        open_order = None if forder is None else tuple(forder)
        equation, bonds = _read_ncon(terms, bond_order, open_order)
    except TypeError:
        raise TypeError(
            f"ncon: labels must be integers, in sequences, but labels={terms}, {order=}, {forder=}"
        ) from None
    plan = plan_for("ncon", equation, operands, bonds or as_strategy(optimize), memory_limit)
    return (run_sliced if plan.sliced else run_whole)("ncon", plan, operands)
