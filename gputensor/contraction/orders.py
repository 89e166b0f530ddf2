"""Chooses the memory order of each contraction's result.

Our own kernels write any order at the same cost, while a large matrix product must have its rows
and its columns each in one piece. So the cheap steps do the permuting for the expensive ones.
"""

from typing import NamedTuple

from gputensor.contraction.equations import Network, Term

# These mirror, roughly, where the GPU's planner turns from our kernels to cuBLAS.
THIN_SIDE = 32
LIBRARY_PRODUCTS = 1 << 26
# Up to this many elements, a final result is worth having in C order.
SMALL_RESULT = 1 << 20


class Pairing(NamedTuple):
    """The labels of a pairwise contraction, each group in its operand's memory order."""

    larger: Term
    batch: Term
    rows: Term  # of the larger operand
    columns: Term
    terms: Term


def pair_up(network: Network, left: Term, right: Term, kept: frozenset[object]) -> Pairing:
    larger, smaller = (left, right) if network.size(left) >= network.size(right) else (right, left)
    return Pairing(
        larger,
        batch=tuple([label for label in larger if label in kept and label in smaller]),
        rows=tuple([label for label in larger if label not in smaller]),
        columns=tuple([label for label in smaller if label not in larger]),
        terms=tuple([label for label in larger if label not in kept]),
    )


def _is_matrix_product(network: Network, pairing: Pairing) -> bool:
    m, n, k = map(network.size, (pairing.rows, pairing.columns, pairing.terms))
    return min(m, n, k) >= THIN_SIDE and m * n * k * network.size(pairing.batch) >= LIBRARY_PRODUCTS


def _matrix_orders(pairing: Pairing) -> tuple[Term, Term]:
    batch, rows, columns = pairing.batch, pairing.rows, pairing.columns
    return batch + rows + columns, batch + columns + rows


def _cheapest_order(network: Network, pairing: Pairing) -> Term:
    """A gate's new labels take the places of the summed ones, so that the rest do not move."""
    if not pairing.terms or network.size(pairing.columns) > 2 * THIN_SIDE:
        return _matrix_orders(pairing)[0]
    columns = list(pairing.columns)
    order = []
    for label in pairing.larger:
        if label not in pairing.terms:
            order.append(label)
        elif label == pairing.terms[-1]:
            order += columns
        elif columns:
            order.append(columns.pop(0))
    return tuple(order)


def final_order(network: Network, pairing: Pairing, on_host: bool) -> Term:
    """C order where that is nearly free, since a caller's reshape is then a view."""
    wanted = tuple([label for label in network.output if network.extents[label] != 1])
    orders = _matrix_orders(pairing)
    if wanted in orders:
        return wanted
    if on_host or _is_matrix_product(network, pairing):
        return orders[0]
    return wanted if network.size(wanted) <= SMALL_RESULT else _cheapest_order(network, pairing)


def intermediate_order(
    network: Network, pairing: Pairing, partner: Term, kept_next: frozenset[object], on_host: bool
) -> Term:
    """An order that suits the result's own contraction with `partner`, as far as that is free."""
    summed = tuple([label for label in partner if label not in kept_next])
    if on_host or _is_matrix_product(network, pairing):
        orders = _matrix_orders(pairing)
        count = len(summed)
        return max(orders, key=lambda order: summed in (order[:count], order[-count:]))
    order = _cheapest_order(network, pairing)
    if not _is_matrix_product(network, pair_up(network, order, partner, kept_next)):
        return order
    batch = tuple([label for label in partner if label in kept_next and label in order])
    free = tuple([label for label in order if label not in partner])
    if set(free) <= set(network.output):
        free = tuple(sorted(free, key=network.output.index))
    return batch + (summed + free if order[-1] == free[-1] else free + summed)
