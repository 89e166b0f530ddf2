"""Arguments in the three small languages: einsum's, ncon's and that of subscripts."""

import math

import numpy as np

from tests.fuzz.arguments import BY_NAME
from tests.fuzz.values import Builder


def _options(draw, *names):
    return {name: BY_NAME[name](draw) for name in names if draw.chance(0.12)}


def _mutated(draw, items, alphabet):
    """Mostly unchanged, else with an item or two inserted, removed or replaced."""
    items = list(items)
    while draw.chance(0.2):
        at = draw.randint(0, len(items))
        items[at : at + draw.randint(0, 1)] = draw.choices(alphabet, k=draw.randint(0, 1))
    return items


def einsum(draw):
    extents = {label: draw.extent() for label in draw.sample("abcdAZ", draw.randint(1, 5))}
    batch = draw.new_shape()[:2]
    terms, operands = [], []
    for _ in range(draw.among(1, 1, 2, 2, 2, 3, 3, 4, 5)):
        term = draw.choices([*extents], k=draw.randint(0, 3))
        shape = [extents[label] for label in term]
        if draw.chance(0.2):
            at = draw.randint(0, len(term))
            term.insert(at, "...")
            shape[at:at] = [draw.among(n, n, 1) for n in batch[draw.randint(0, len(batch)) :]]
        terms.append(term)
        operands.append(draw.operand(tuple(shape)))
    used = list(dict.fromkeys(label for term in terms for label in term))
    output = draw.sample(used, draw.randint(0, len(used)))
    if "..." in used and "..." not in output and draw.chance(0.9):
        output.append("...")
    outputs = [output] * draw.chance(0.75)
    draw.shape = tuple(extents.get(label, 1) for label in output)
    options = _options(draw, "optimize", "dtype", "casting", "order", "out", "memory_limit")

    if draw.chance(0.75):
        text = "->".join([",".join(map("".join, terms)), *map("".join, outputs)])
        return ["".join(_mutated(draw, text, [*"abZ,.-> ", "...", "->"])), *operands], options
    numbers = {label: k for k, label in enumerate(sorted(extents))} | {"...": ...}
    lists = [_mutated(draw, map(numbers.get, term), [0, 1, 51, ...]) for term in terms + outputs]
    pairs = [item for pair in zip(operands, lists, strict=False) for item in pair]
    return pairs + lists[len(operands) :], options


def einsum_path(draw):
    args, options = einsum(draw)
    return args, {name: options[name] for name in ("optimize", "memory_limit") if name in options}


def ncon(draw):
    labels = [[] for _ in range(draw.randint(1, 5))]
    bonds = draw.sample(range(1, 9), draw.randint(0, 4))
    legs = draw.sample(range(-6, 0), draw.randint(0, 3))
    extents = {label: draw.extent() % 4 for label in bonds + legs}
    for label in bonds * 2 + legs:
        term = draw.choice(labels)
        term.insert(draw.randint(0, len(term)), label)
    tensors = [draw.operand(tuple(map(extents.get, term))) for term in labels]
    options = _options(draw, "optimize", "memory_limit")
    for name, given in ("order", bonds), ("forder", legs):
        if draw.chance(0.3):
            options[name] = _mutated(draw, given, [-1, 0, 1])
    k = draw.randrange(len(labels))
    labels[k] = _mutated(draw, labels[k], [-2, -1, 0, 1, 2])
    return [tensors, labels], options


def ncon_in_numpy(tensors, labels, order=None, forder=None, optimize=None, memory_limit=None):
    flat = [label for term in labels for label in term]
    bonds = sorted({label for label in flat if label > 0})
    legs = sorted((label for label in flat if label < 0), reverse=True)
    valid = (
        sorted(flat) == sorted(bonds * 2 + list(set(legs)))
        and (order is None or sorted(order) == bonds)
        and (forder is None or sorted(forder) == sorted(legs))
    )
    if not valid:
        raise ValueError("not an ncon network")
    number = {label: k for k, label in enumerate(bonds + legs)}
    terms = [[number[label] for label in term] for term in [*labels, forder or legs]]
    pairs = [item for pair in zip(tensors, terms[:-1], strict=True) for item in pair]
    return np.einsum(*pairs, terms[-1])


def _slice(draw, extent):
    start, stop = (draw.among(None, draw.integer(-extent - 2, extent + 2)) for _ in range(2))
    return slice(start, stop, draw.among(None, None, 1, -1, 2, -3, draw.integer(1, 9) - 1))


def _key(draw):
    common = tuple(extent % 4 for extent in draw.new_shape()[:2])
    key, rest = [], list(draw.shape)
    while draw.chance(0.9 if rest else 0.1) and len(key) < 6:
        extent = rest[0] if rest else 1
        taken = 1
        match draw.randrange(12):
            case 0 | 1:
                item = draw.integer(-extent, extent - 1)
            case 2 | 3 | 4:
                item = _slice(draw, extent)
            case 5 | 6 | 7:
                shape = tuple(draw.among(n, n, n, 1) for n in common[draw.chance(0.2) :])
                item = draw.indices(shape, extent)
            case 8:
                taken = draw.randint(0, min(len(rest), 3))
                item = draw.operand(tuple(n + draw.chance(0.03) for n in rest[:taken]), "bool")
            case 9:
                item, taken = ..., draw.randint(0, len(rest))
            case _:
                item, taken = draw.among(None, None, None, True, False), 0
        key.append(item)
        del rest[:taken]
    return key[0] if len(key) == 1 and draw.chance(0.7) else tuple(key)


def get_item(draw):
    return [draw.tensor(), _key(draw)], {}


def set_item(draw):
    (target, key), _ = get_item(draw)
    build = Builder(np)
    try:
        draw.shape = np.shape(build(target)[build(key)])
    except (IndexError, ValueError):
        draw.shape = ()
    if math.prod(draw.shape) > 10_000:
        draw.shape = ()
    return [target, key, draw.operand()], {}


def _in_c_order(value):
    """NumPy writes in the order of memory, which decides the last write to an element."""
    return value.copy() if isinstance(value, np.ndarray) else value


def set_item_in_numpy(a, key, values):
    a[tuple(map(_in_c_order, key if isinstance(key, tuple) else (key,)))] = _in_c_order(values)


def put_along_axis_in_numpy(arr, indices, values, axis):
    np.put_along_axis(arr, _in_c_order(indices), _in_c_order(values), axis)


def index_put(draw):
    return set_item(draw)[0], {"accumulate": draw.chance(0.7)}


def index_put_in_numpy(a, indices, values, accumulate=False):
    if not accumulate:
        set_item_in_numpy(a, indices, values)
        return a
    if not a.flags.writeable:
        raise ValueError("the target is read-only")
    # Through flat positions, since numpy.add.at crashes at high ranks.
    flat = a.flatten()
    positions = np.arange(a.size).reshape(a.shape)[indices]
    addends = np.empty(np.shape(positions), a.dtype)
    addends[...] = values
    np.add.at(flat, np.ravel(positions), addends.ravel())
    a[...] = flat.reshape(a.shape)
    return a
