"""One call with random arguments, and what it does in one library."""

import contextlib
import re
import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import gputensor as gt
from tests.fuzz import arguments
from tests.fuzz.targets import NOTATIONS, all_targets
from tests.fuzz.values import Array, Builder, Draw, walk

# The parsers have many more paths than one function has.
NOTATION_WEIGHT = 12
# A target gets new arguments until it accepts some, but no more often than this.
ATTEMPTS = 8


def schedule(pattern=""):
    """The names of one round's targets, each with a number to tell its repeats apart."""
    return [
        (name, repeat)
        for name, target in all_targets().items()
        for repeat in range(NOTATION_WEIGHT if target.short_name in NOTATIONS else 1)
        if re.search(pattern, name)
    ]


@dataclass
class Outcome:
    result: object  # with NumPy arrays for tensors
    error: Exception | None
    storages: dict  # each tensor argument's whole storage, afterwards
    is_view: bool  # whether the result lies in an argument's storage


def _on_host(value):
    if type(value) is gt.Tensor:
        if sorted(value.invmapper) != list(range(value.ndim)):
            raise AssertionError(f"{value.invmapper} is not an order of the axes")
        return value.numpy()
    return [_on_host(item) for item in value] if isinstance(value, list | tuple) else value


class Case:
    def __init__(self, name, seed, repeat, attempt):
        self.target = all_targets()[name]
        self.name = self.target.short_name
        self.seed = seed
        draw = Draw(f"{name} {seed} {repeat} {attempt}")
        self.args, self.kwargs = self.target.draw_arguments(draw)
        self.tame = draw.tame
        # Asked for 2**62 generators, spawn sets about making them, as NumPy's does.
        self.spoiled = attempt == 0 and draw.chance(0.5) and self.name != "spawn"
        if self.spoiled:
            arguments.spoil(draw, self.args, self.kwargs, keep=name.startswith("Tensor."))

    def __str__(self):
        given = [*map(repr, self.args), *(f"{k}={v!r}" for k, v in self.kwargs.items())]
        return f"seed {self.seed}: {self.target.name}({', '.join(given)})"

    @cached_property
    def parts(self):
        return list(walk((self.args, self.kwargs)))

    @cached_property
    def arrays(self):
        return [part for part in self.parts if isinstance(part, Array)]

    @cached_property
    def on_cpu(self):
        return self.run("cpu")

    def run(self, device, captured=False):
        """Call gputensor on a device, or NumPy if that is None."""
        library, call = (gt, self.target.ours) if device else (np, self.target.numpy)
        if device:
            gt.set_default_device(device)
        if captured:
            call = gt.capture(call)
        build = Builder(library)
        args, kwargs = build(self.args), build(self.kwargs)
        result = error = None
        is_view = False
        with warnings.catch_warnings(action="ignore"):
            try:
                returned = call(*args, **kwargs)
                result = _on_host(returned)
                if device:
                    gt.synchronize(device)
                if (
                    isinstance(returned, gt.Tensor | np.ndarray)
                    and returned.ndim
                    and not self.spoiled
                ):
                    storages = build.storages.values()
                    is_view = any(library.may_share_memory(returned, s) for s in storages)
            except Exception as raised:
                error = raised
                if device:  # a kernel may have met bad data before the call was refused
                    with contextlib.suppress(IndexError, ValueError):
                        gt.synchronize(device)
        storages = {array: np.asarray(stored) for array, stored in build.storages.items()}
        return Outcome(result, error, storages, is_view)


def attempts(name, seed, repeat):
    """A target's cases for one round. Each is yielded before it is first run."""
    for attempt in range(ATTEMPTS):
        case = Case(name, seed, repeat, attempt)
        yield case
        if case.on_cpu.error is None:
            return
