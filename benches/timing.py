"""Wall clock per call: the median of five batches of back-to-back calls, each ended by a sync."""

import statistics
from collections import deque
from collections.abc import Callable, Sequence
from itertools import repeat, starmap
from time import perf_counter
from typing import Any

BATCHES = 5
BATCH_SECONDS = 0.008
# Calls longer than a batch run fewer times: as many as fit in this.
SLOW_SECONDS = 0.1

Call = Callable[..., Any]
Wait = Callable[[Any], None]


def _batch(function: Call, arguments: Sequence[Any], wait: Wait) -> float:
    """Seconds per call. The loop runs in C, and frees each result before the next call."""
    calls = starmap(function, arguments[:-1])
    start = perf_counter()
    deque(calls, maxlen=0)
    wait(function(*arguments[-1]))
    return (perf_counter() - start) / len(arguments)


def time_repeated(function: Call, arguments: Any, wait: Wait) -> float:
    """Seconds per `function(*arguments)`, which the caller has already run once."""

    def batch(count: int) -> float:
        return _batch(function, list(repeat(arguments, count)), wait)

    count = 1
    seconds = batch(count)
    if seconds > SLOW_SECONDS:
        # That call may still have grown a memory pool.
        return min(seconds, batch(count)) if seconds < 5 * SLOW_SECONDS else seconds
    while seconds * count < BATCH_SECONDS / 8:
        count *= 4
        seconds = batch(count)
    seconds = min(seconds, batch(count))
    count = max(1, round(BATCH_SECONDS / seconds))
    batches = max(1, min(BATCHES, int(SLOW_SECONDS / seconds)))
    return statistics.median(batch(count) for _ in range(batches))


def time_once_each(function: Call, arguments: Sequence[Any], wait: Wait) -> float:
    """Seconds per call, where each tuple in `arguments` is used only once."""
    batches = [arguments[first::BATCHES] for first in range(min(BATCHES, len(arguments)))]
    return statistics.median(_batch(function, batch, wait) for batch in batches)
