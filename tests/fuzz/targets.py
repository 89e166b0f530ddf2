"""Every public function, method, operator and attribute, found by introspection."""

import functools
import inspect
import io
import operator
from dataclasses import dataclass

import numpy as np
import scipy.linalg

import gputensor as gt
from tests.fuzz import arguments, notations
from tests.grid import LAYOUTS


@dataclass(frozen=True)
class Target:
    name: str
    ours: object
    numpy: object  # None if there is no counterpart
    draw_arguments: object

    @property
    def short_name(self):
        return self.name.rpartition(".")[2]


def _overriding(function, **overrides):
    return lambda *args, **kwargs: function(*args, **kwargs | overrides)


NOTATIONS = {
    "einsum": notations.einsum,
    "einsum_path": notations.einsum_path,
    "ncon": notations.ncon,
    "index_put_": notations.index_put,
    "__getitem__": notations.get_item,
    "__setitem__": notations.set_item,
}

IN_NUMPY = {
    "ncon": notations.ncon_in_numpy,
    "index_put_": notations.index_put_in_numpy,
    "repeat_interleave": np.repeat,
    "argsort": _overriding(np.argsort, stable=None, kind="stable"),
    # NumPy's optimised path keeps its intermediates in the operands' narrower dtypes.
    "einsum": _overriding(np.einsum, optimize=False),
    "isin": _overriding(np.isin, assume_unique=False),
    "__setitem__": notations.set_item_in_numpy,
    "put_along_axis": notations.put_along_axis_in_numpy,
    "permute": np.ndarray.transpose,
    "contiguous": lambda a: np.asarray(a, order="C"),
    "numpy": np.array,
    "H": lambda a: a.mT.conj(),
    "is_contiguous": lambda a: a.flags.c_contiguous,
    "solve_triangular": scipy.linalg.solve_triangular,
    "expm": scipy.linalg.expm,
}

# Python's own way to reach the special methods that the operator module lacks.
BUILT_INS = {"bool": bool, "int": int, "float": float, "complex": complex, "len": len}
BUILT_INS |= {"iter": list, "divmod": divmod, "round": round, "repr": repr, "str": str}

# Other tests drive these protocols through the libraries that call them.
PROTOCOLS = {"__array_function__", "__array_ufunc__", "__dlpack__", "__cuda_array_interface__"}


def _parameters(function):
    return list(inspect.signature(function).parameters.values())


def _matrix(draw):
    """Mostly square, and far from singular, so that rounding decides nothing."""
    rows = draw.among(draw.extent(), draw.extent(), draw.among(9, 17, 40))
    columns = rows if draw.chance(0.7) else draw.extent()
    draw.shape = (*draw.new_shape()[: draw.among(0, 0, 1, 2)][:2], rows, columns)
    if max(draw.shape) > 40:
        draw.shape = draw.shape[-2:]
    draw.dtype = draw.among("float64", "complex128", "float32", "complex64", "int16", "uint64")
    draw.tame |= "int" in draw.dtype
    matrix = draw.tensor(layouts=[layout for layout in LAYOUTS if layout != "broadcast"])
    np.einsum("...ii->...i", matrix.view(matrix.stored)[..., :columns, :rows])[...] += 100
    return matrix


def _small_matrix(draw):
    return draw.tensor((*draw.new_shape()[:1], *[draw.extent()] * 2), bounds=(0, 2))


def _by_signature(name, parameters, first=None):
    def draw_arguments(draw):
        if name in NOTATIONS:
            return NOTATIONS[name](draw)
        leading = [first(draw)] if first else []
        args, kwargs = arguments.for_parameters(draw, name, parameters[len(leading) :])
        return leading + args, kwargs

    return draw_arguments


def _public_functions(module):
    for name in getattr(module, "__all__", dir(module)):
        value = getattr(module, name)
        if callable(value) and not isinstance(value, type) and not name.startswith("_"):
            yield name, value


def _saving(save):
    def contents(file, *args, **kwargs):
        if not isinstance(file, io.BytesIO):
            raise TypeError("the fuzzer writes no files")
        file.truncate(0)
        save(file, *args, **kwargs)
        loaded = np.load(io.BytesIO(file.getvalue()))
        return loaded if isinstance(loaded, np.ndarray) else list(loaded.values())

    return contents


def _applying(transform):
    return lambda x, *args, **kwargs: transform(*args, **kwargs)(x)


def _functions():
    for module, counterpart in (gt, np), (gt.linalg, np.linalg), (gt.cuda, None):
        for name, ours in _public_functions(module):
            parameters, first = _parameters(ours), None
            theirs = IN_NUMPY.get(name) or getattr(counterpart, name, None)
            if module is gt.linalg and parameters[0].name in ("a", "A") and name != "tensordot":
                first = _small_matrix if name == "expm" else _matrix
            elif name.startswith("save"):
                ours, theirs = _saving(ours), _saving(theirs)
            elif parameters and parameters[0].name == "f" and name != "vjp":
                ours, parameters, first = _applying(ours), [None, *parameters], _tensor
            path = f"{module.__name__}.{name}".removeprefix("gputensor.")
            yield Target(path, ours, theirs, _by_signature(name, parameters, first))


def _random_functions():
    def seeded(library, name):
        def call(*args, **kwargs):
            library.random.seed(0)
            return getattr(library.random, name)(*args, **kwargs)

        return call

    def of_generator(library, name):
        return lambda *args, **kwargs: getattr(library.random.default_rng(0), name)(*args, **kwargs)

    for name, method in _public_functions(gt.random.Generator):
        draw_arguments = _by_signature(name, _parameters(method)[1:])
        calls = of_generator(gt, name), of_generator(np, name)
        yield Target(f"random.Generator.{name}", *calls, draw_arguments)
    for name, function in _public_functions(gt.random):
        model = getattr(gt.random.Generator, "integers" if name == "randint" else name, None)
        parameters = _parameters(model)[1:] if model else _parameters(function)
        yield Target(f"random.{name}", seeded(gt, name), None, _by_signature(name, parameters))


def _tensor(draw):
    return draw.tensor()


def _special(name):
    """The function through which Python reaches a special method, or None."""
    bare = name.strip("_")
    if function := BUILT_INS.get(bare) or getattr(operator, name, None):
        return function
    if bare.startswith("r") and (forward := _special(f"__{bare[1:]}__")):
        return lambda right, left: forward(left, right)
    return None


def _call_method(name, self, *args, **kwargs):
    return getattr(self, name)(*args, **kwargs)


def _members():
    inherited = set(dir(object)) - {"__repr__", "__str__", "__eq__", "__ne__"}
    inherited |= {"__delitem__"}  # which comes with __setitem__, and always raises
    inherited -= {"__lt__", "__le__", "__gt__", "__ge__"}
    for name in sorted(set(dir(gt.Tensor)) - inherited - PROTOCOLS):
        member = getattr(gt.Tensor, name)
        if name.startswith("_") and not (name.endswith("__") and callable(member)):
            continue
        if not callable(member):
            call, parameters = operator.attrgetter(name), []
        elif name.startswith("__") and (call := _special(name)):
            unary = name.strip("_") in {*BUILT_INS, "abs", "neg", "pos", "invert", "index"}
            parameters = _parameters(
                operator.neg if unary and "divmod" not in name else operator.add
            )
        else:
            call, parameters = functools.partial(_call_method, name), _parameters(member)
            if parameters[-1].kind is inspect.Parameter.VAR_KEYWORD:
                parameters = _parameters(getattr(gt, name))
        theirs = IN_NUMPY.get(name) or (call if hasattr(np.ndarray, name) else None)
        first = arguments.BY_FUNCTION.get((name, "a"), _tensor)
        yield Target(f"Tensor.{name}", call, theirs, _by_signature(name, parameters, first))


@functools.cache
def all_targets():
    return {target.name: target for target in [*_functions(), *_random_functions(), *_members()]}
