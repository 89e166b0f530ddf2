"""The suites: each module here has `cases(rng)`, which yields `Case`s without allocating."""

import dataclasses
import importlib
import pkgutil
from collections.abc import Iterator, Sequence

import numpy as np

from benches.case import Case


def suite_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def select(filters: Sequence[str], seed: int) -> Iterator[Case]:
    """Yield the cases of the suites in `filters` whose group or name has any other word there."""
    suites = [word for word in filters if word in suite_names()]
    words = [word for word in filters if word not in suites]
    for suite in suites or suite_names():
        module = importlib.import_module(f"{__name__}.{suite}")
        for case in module.cases(np.random.default_rng(seed)):
            if not words or any(word in f"{case.group} {case.name}" for word in words):
                group = f"{suite}: {case.group}" if case.group else suite
                yield dataclasses.replace(case, group=group)
