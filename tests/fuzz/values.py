"""Random arrays and other arguments, described once and then built for each library."""

import io
import math
import random
from dataclasses import dataclass

import numpy as np

import gputensor as gt
from tests.grid import COMPLEX, DTYPES, FLOATS, INTEGERS, LAYOUTS, arrangement

# No allocation of such a size can succeed, so trying one is harmless.
HUGE = [2**50, 2**62, 2**63 - 1, 2**63, 2**64, 10**30, -(2**63), -(2**63) - 1, -(2**64)]


@dataclass(frozen=True, eq=False)
class Array:
    """An operand. A "tensor" is a view of a larger storage; the others stay on the host."""

    stored: np.ndarray
    shape: tuple
    layout: str = "contiguous"
    form: str = "tensor"  # or "ndarray", "list" or "scalar"

    def view(self, stored):
        return arrangement(self.shape, self.layout)[1](stored)

    def __repr__(self):
        values = self.view(self.stored)
        text = values.tolist() if 0 < values.size <= 24 and values.ndim < 9 else "…"
        return f"<{self.layout} {values.dtype} {self.form} {self.shape} {text}>"


@dataclass(frozen=True)
class Function:
    """A function argument. `make(*parts)` gives it, from parts that are built first."""

    make: object
    parts: tuple = ()

    def __repr__(self):
        return f"<line {self.make.__code__.co_firstlineno} of {self.parts}>"


@dataclass(frozen=True)
class File:
    contents: bytes = b""


def walk(value):
    """Everything in nested arguments."""
    yield value
    if isinstance(value, slice):
        value = value.start, value.stop, value.step
    if isinstance(value, Function):
        value = value.parts
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from walk(item)


class Builder:
    """Makes real arguments for NumPy or gputensor, and keeps the storage that a call can change."""

    def __init__(self, library):
        self.library = library
        self.storages = {}

    def __call__(self, value):
        match value:
            case Array(form="tensor"):
                if value not in self.storages:
                    self.storages[value] = self.library.array(value.stored)
                return value.view(self.storages[value])
            case Array():
                array = value.view(value.stored.copy())
                if value.form == "list":
                    return array.tolist()
                return array[()] if value.form == "scalar" else array
            case Function():
                return value.make(*self(value.parts))
            case File():
                return io.BytesIO(value.contents)
            case slice():
                return slice(*self((value.start, value.stop, value.step)))
            case dict():
                return {key: self(item) for key, item in value.items()}
            case list() | tuple():
                return type(value)(map(self, value))
        return value


class Draw(random.Random):
    """The choices of one case. They share a shape and a dtype, so that most calls are valid."""

    def __init__(self, seed):
        super().__init__(seed)
        # Tame values are small and not negative, so that every cast of them is defined.
        self.tame = self.chance(0.4)
        self.shape = self.new_shape()
        self.dtype = self.new_dtype()
        self.arrays = []

    def chance(self, probability):
        return self.random() < probability

    def among(self, *options):
        return self.choice(options)

    def extent(self):
        return self.among(0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 7)

    def new_shape(self, least_rank=0):
        if self.chance(0.04):
            shape = [1] * self.among(33, 62, 63, 64)
            for axis in self.sample([0, 1, -2, -1, self.randrange(len(shape))], 3):
                shape[axis] = self.extent()
            return tuple(shape)
        rank = max(least_rank, self.among(0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4))
        shape = [self.extent() for _ in range(rank)]
        if 0 < rank < 4 and self.chance(0.06):
            long = self.among(16, 33, 64, 130, 257, 2100)
            # An outer product squares the size.
            shape[self.randrange(rank)] = min(long, 4200 // max(math.prod(shape), 1))
        return tuple(shape)

    def new_dtype(self):
        return self.choice(self.among(DTYPES, DTYPES, ["float64", "complex128", "int64"]))

    def related_shape(self):
        """Mostly the shared shape, or one that broadcasts or multiplies with it."""
        shape = self.shape
        match self.randrange(10):
            case 0:
                return self.new_shape()
            case 1:
                return shape[self.randint(0, len(shape)) :]
            case 2:
                return tuple(self.among(extent, 1) for extent in shape)
            case 3:
                return shape[:-2] + shape[-2:][::-1]
        return shape

    def _elements(self, count, dtype, bounds):
        rng = np.random.default_rng(self.getrandbits(32))
        if bounds:
            return rng.integers(*bounds, count).astype(dtype)
        if dtype == "bool":
            return rng.random(count) < 0.6
        lowest = 0 if self.tame or dtype.startswith("u") else -4
        if dtype in INTEGERS:
            values = rng.integers(lowest, 5, count).astype(dtype)
            special = [np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).max - 1]
        else:
            # Quarters are exact in every float, so that no comparison depends on rounding.
            real, imaginary = rng.integers(4 * lowest, 17, (2, count)) / 4
            values = (real + 1j * imaginary if dtype in COMPLEX else real).astype(dtype)
            special = [math.nan, math.inf, -math.inf, -0.0]
        if count and not self.tame and self.chance(0.25):
            for _ in range(self.randint(1, 3)):
                values[self.randrange(count)] = self.choice(special)
        return values

    def tensor(self, shape=None, dtype=None, bounds=None, form="tensor", layouts=LAYOUTS):
        """An array in any layout. `bounds` limits it to the integers of that range."""
        if shape is None:
            shape = self.related_shape() if self.arrays else self.shape
        if dtype is None:
            dtype = self.new_dtype() if self.arrays and self.chance(0.3) else self.dtype
        layout = self.choice(layouts) if self.chance(0.6) else "contiguous"
        stored_shape = arrangement(shape, layout)[0]
        stored = self._elements(math.prod(stored_shape), dtype, bounds).reshape(stored_shape)
        self.arrays.append(Array(stored, shape, layout, form))
        return self.arrays[-1]

    def operand(self, shape=None, dtype=None, bounds=None):
        """A tensor, at times an earlier one again, or data on the host."""
        if self.arrays and shape is dtype is None and self.chance(0.2):
            return self.choice(self.arrays) if self.chance(0.3) else self.number()
        form = self.among("ndarray", "list", "scalar") if self.chance(0.15) else "tensor"
        return self.tensor(shape, dtype, bounds, form)

    def number(self):
        if self.tame:
            return self.among(0, 1, 2, 3, True, 0.5, 2.0, 2.75, np.float32(1.5), np.int8(2))
        return self.among(
            *(0, 1, -1, 2, -3, 200, -129, 70_000, 2**31, 2**40, True, False),
            *(1e-10, 1e10, 0.5, -0.0, -2.5, 2.0, math.inf, math.nan, 1 - 2j),
            *(np.float32(-1.5), np.float64(2), np.int8(-2), np.uint8(3), np.uint64(2), np.True_),
        )

    def integer(self, lowest, highest):
        """Mostly within these limits, and at times of another integer type."""
        value = self.randint(lowest, max(lowest, highest))
        if self.chance(0.06):
            value = self.among(lowest - 1, highest + 1, highest + 2)
        if self.chance(0.06):
            return self.among(np.int64, np.int16, np.int8 if abs(value) < 128 else np.int32)(value)
        return value

    def axis(self):
        if len(self.shape) > 32:
            return self.among(0, 1, -2, -1, len(self.shape) - 1, len(self.shape))
        return self.integer(-len(self.shape), len(self.shape) - 1)

    def axes(self, count=None):
        """Mostly distinct axes."""
        rank = len(self.shape)
        count = self.randint(0, rank) if count is None else count
        axes = [
            axis - rank * self.chance(0.3) for axis in self.sample(range(rank), min(count, rank))
        ]
        if self.chance(0.08):
            axes[self.randint(0, len(axes)) :] = [self.axis()]
        return tuple(axes)

    def indices(self, shape, extent):
        """Integers, mostly within an axis of this extent."""
        dtype = self.among("int64", "int64", "int32", self.choice(INTEGERS))
        reach = max(1, min(extent, 127)) + self.chance(0.08)
        return self.operand(shape, dtype, (0 if dtype.startswith("u") else -reach, reach))

    def junk(self):
        """Something that is seldom right for any parameter."""
        huge = self.choice(HUGE)
        return self.among(
            *(None, ..., "", "x", b"x", object(), {}, {1: 2}, {1}, range(2), slice(1), len, int),
            *((), [], [[]], [None], [[1], [1, 2]], (1, "x"), (0,) * 65, [1] * 64, (-1, -1), [0.5]),
            *(-1, 0, 65, True, 1.5, -1e300, math.nan, math.inf, 1j, huge, huge, huge, (huge,)),
            *((0, huge), (huge, huge), [1, huge], np.uint64(2**64 - 1), np.int64(-(2**63))),
            *(np.array("x"), np.array([None]), np.ones(2, ">f8"), np.ones(2, np.longdouble)),
            *(np.dtype("U1"), np.dtype(">i4"), np.ones(1, "M8[s]"), np.array(1), np.array([0, 1])),
            *(self.tensor(shape, self.choice(["int64", "bool", *FLOATS])) for shape in [(), (2,)]),
            Function(lambda t: t.reshape(0, 2**50), (self.tensor((0,)),)),
            Function(lambda t: t.to("cuda:1") if type(t) is gt.Tensor else t, (self.tensor(),)),
        )
