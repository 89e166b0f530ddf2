"""Arguments for any signature, chosen by the parameters' names. An unknown name gets an operand."""

import inspect
import io
import math

import numpy as np

import gputensor as gt
from tests.fuzz.values import Array, File, Function

Parameter = inspect.Parameter


def _shape(draw):
    """A shape with as many elements as the shared one, one that it stretches to, or any."""
    shape = list(draw.shape)
    match draw.randrange(5):
        case 0:
            shape = [*draw.new_shape()[:1], *(3 if extent == 1 else extent for extent in shape[:5])]
        case 1:
            cut = draw.randint(0, len(shape))
            shape = [math.prod(shape[:cut]), *[1] * draw.randint(0, 2), math.prod(shape[cut:])]
        case 2:
            draw.shuffle(shape)
        case 3:
            return draw.among(math.prod(shape), -1, draw.new_shape())
    if shape and draw.chance(0.2):
        shape[draw.randrange(len(shape))] = -1
    return draw.among(tuple, tuple, list)(shape)


def _dtype(draw):
    name = draw.among(draw.dtype, draw.new_dtype())
    return draw.among(name, name, np.dtype(name), np.dtype(name).type, draw.among(int, float, bool))


def _out(draw):
    """Of a shape that a map, a reduction or a product may have."""
    if draw.arrays and draw.chance(0.15):
        return draw.arrays[0] if draw.arrays[0].form == "tensor" else None
    shape, k = draw.shape, draw.randrange(len(draw.shape) or 1)
    shapes = [shape, shape, shape, (), shape[:k] + shape[k + 1 :], (math.prod(shape),)]
    return draw.tensor(draw.choice(shapes), draw.among(draw.dtype, draw.new_dtype()))


def _some(draw, make, count=None):
    """One value, or a tuple of them."""
    if draw.chance(0.5):
        return make()
    return tuple(make() for _ in range(draw.randint(0, 3) if count is None else count))


def _extent(draw):
    return draw.choice(draw.shape or (1,))


def _indices(draw):
    shape = draw.among(draw.related_shape(), draw.related_shape(), (draw.extent(),), ())
    return draw.indices(shape, min(draw.shape, default=1))


def _repeats(draw):
    if draw.chance(0.4):
        return draw.integer(0, 3)
    count = draw.among(_extent(draw), math.prod(draw.shape), 1)
    return draw.operand((count,), draw.among("int64", "int32", "uint8"), (-draw.chance(0.1), 4))


def _pairs(draw, make):
    return draw.among(make(), (make(), make()), [(make(), make()) for _ in draw.shape[:5]])


def _operands(draw):
    return [draw.operand() for _ in range(draw.among(0, 1, 2, 2, 2, 3, 3, 4))]


def _operator(draw):
    """A Hermitian map of tensors of the shared shape."""
    field = np.arange(1.0, 1 + math.prod(draw.shape)).reshape(draw.shape)
    return Function(lambda field: lambda v: field * v, (Array(field, draw.shape),))


def _file(draw):
    """An .npy file, at times damaged."""
    file = io.BytesIO()
    array = draw.tensor()
    np.save(file, array.view(array.stored))
    contents = bytearray(file.getvalue())
    if draw.chance(0.3):
        del contents[draw.randrange(len(contents)) :]
    return File(bytes(contents))


def _sorted_vector(draw):
    values = np.sort(draw.tensor().stored, None)
    draw.shape = values.shape
    return Array(values, values.shape)


def _ends(draw):
    return draw.operand() if draw.chance(0.3) else draw.number()


def _flag(draw):
    return draw.chance(0.5)


def _words(*words):
    return lambda draw: draw.choice(words) if draw.chance(0.95) else "other"


def _tolerance(draw):
    return draw.among(0.0, 1e-3, 0.3)


_BY_NAMES = {
    "axis": lambda draw: draw.among(draw.axis(), draw.axis(), draw.axes(), None),
    "axis1 axis2": lambda draw: draw.axis(),
    "axes": lambda draw: draw.axes(len(draw.shape)),
    "left_axes": lambda draw: draw.axes(),
    "source destination": lambda draw: draw.among(draw.axis(), draw.axes(2)),
    "shape shapes size": _shape,
    "dimensions": lambda draw: draw.shape,
    "dtype type type1 type2 arg1 arg2 from_ to": _dtype,
    "arrays_and_dtypes": lambda draw: draw.among(_dtype(draw), draw.tensor(), draw.number()),
    "out": _out,
    "dst": lambda draw: draw.tensor(),
    "where condition": lambda draw: draw.operand(draw.related_shape(), "bool"),
    "indices": _indices,
    "repeats": _repeats,
    "indices_or_sections": lambda draw: _some(draw, lambda: draw.integer(-1, 4)),
    "reps": lambda draw: _some(draw, lambda: draw.integer(0, 3)),
    "shift": lambda draw: _some(draw, lambda: draw.integer(-9, 9)),
    "pad_width": lambda draw: _pairs(draw, lambda: draw.integer(0, 2 if draw.shape[4:] else 5)),
    "constant_values": lambda draw: _pairs(draw, draw.number),
    "arrays tup": _operands,
    "xi": lambda draw: draw.operand(draw.new_shape()[:1]),
    "k offset decimals ndigits": lambda draw: draw.integer(-3, 3),
    "n ddof correction argnums": lambda draw: draw.integer(0, 2),
    "N M num output_size seed n_children": lambda draw: draw.integer(0, 6),
    "max_bond min_bond ncv maxiter steps": lambda draw: draw.integer(1, 6),
    "initial t": lambda draw: draw.number(),
    "start stop step": lambda draw: draw.among(draw.integer(-9, 9), draw.randint(-20, 20) / 4),
    "low high loc scale": lambda draw: draw.among(draw.integer(0, 9), draw.number()),
    "nan posinf neginf base": lambda draw: draw.among(0.5, 2, 3.0),
    "rtol atol tol rcond cutoff": _tolerance,
    "memory_limit": lambda draw: draw.among(16, 64, 200, 1e9),
    "op": _operator,
    "f": lambda draw: Function(lambda: lambda x, *rest: gt.sum(gt.real(x * x))),
    "file": _file,
    "memo": lambda draw: {},
    "ord": _words(None, 0, 1, -1, 2, -2, 3, 0.5, math.inf, -math.inf, "fro", "nuc"),
    "order": _words("C", "F", "A", "K"),
    "casting": _words("no", "equiv", "safe", "same_kind", "unsafe"),
    "device": _words(None, "cpu", "cuda", "cuda:0"),
    "stream api_version max_version dl_device": _words(None),
    "kind": lambda draw: "stable",
    "side": _words("left", "right"),
    "indexing": _words("xy", "ij"),
    "UPLO": _words("L", "U"),
    "trans": _words(0, 1, 2, "N", "T", "C"),
    "which": _words("SA", "LA", "LM", "SR", "LR"),
    "absorb": _words(None, "left", "right", "both"),
    "cutoff_mode": _words("rsum2", "sum2", "rsum1", "sum1", "rel", "abs"),
    "copy": lambda draw: draw.among(None, True, False),
    "optimize": lambda draw: draw.among(True, False, "greedy", "optimal"),
}
BY_NAME = {name: make for names, make in _BY_NAMES.items() for name in names.split()}

# Where a name means something else in one function.
BY_FUNCTION = {
    ("take", "mode"): _words("raise", "wrap", "clip"),
    ("pad", "mode"): _words("constant", "edge", "wrap", "reflect", "symmetric"),
    ("qr", "mode"): _words("reduced", "complete", "r"),
    ("isdtype", "kind"): _words("bool", "integral", "numeric", ("real floating", np.int8)),
    ("isdtype", "dtype"): lambda draw: np.dtype(draw.dtype),
    ("tensordot", "axes"): lambda draw: draw.among(draw.integer(0, 2), (draw.axes(),) * 2),
    ("matrix_power", "n"): lambda draw: draw.integer(-1, 3),
    ("put_along_axis", "arr"): lambda draw: draw.tensor(),
    ("searchsorted", "a"): _sorted_vector,
    ("searchsorted", "sorter"): lambda draw: np.arange(math.prod(draw.shape)),
    ("linspace", "start"): _ends,
    ("linspace", "stop"): _ends,
}


def _value(draw, function, parameter):
    make = BY_FUNCTION.get((function, parameter.name)) or BY_NAME.get(parameter.name)
    if make is None and (type(parameter.default) is bool or parameter.name == "stable"):
        make = _flag
    return make(draw) if make else draw.operand()


def for_parameters(draw, function, parameters):
    """The positional and the keyword arguments of one call."""
    args, kwargs = [], {}
    optional_chance = min(0.5, 1.5 / max(len(parameters), 1))
    for parameter in parameters:
        if parameter.kind is Parameter.VAR_POSITIONAL:
            args += [_value(draw, function, parameter) for _ in range(draw.among(0, 1, 1, 2, 3))]
        elif parameter.kind is Parameter.VAR_KEYWORD:
            continue
        elif parameter.default is Parameter.empty:
            args.append(_value(draw, function, parameter))
        elif parameter.kind is Parameter.POSITIONAL_ONLY:
            args += [_value(draw, function, parameter)] * draw.chance(0.9)
        elif draw.chance(optional_chance):
            kwargs[parameter.name] = _value(draw, function, parameter)
    return args, kwargs


def spoil(draw, args, kwargs, keep):
    """Replace one argument, or one item of a sequence among them, with junk. Spares `keep` args."""
    places = [(args, k) for k in range(keep, len(args))] + [(kwargs, name) for name in kwargs]
    if places:
        holder, key = draw.choice(places)
        old = holder[key]
        if isinstance(old, list | tuple) and old and draw.chance(0.5):
            items = list(old)
            items[draw.randrange(len(old))] = draw.junk()
            holder[key] = type(old)(items)
        else:
            holder[key] = draw.junk()
