"""A long run of mixed operations and injected faults from several threads, on one GPU.

``python -m benches.soak`` fails unless every result is right and memory stays flat.
"""

import argparse
import contextlib
import ctypes
import gc
import mmap
import random
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

import gputensor as gt

THREADS = 4
SIDE = 96
CHECKS_GATHERED = 32
# The allocators of Python and C settle slowly. Over half a million operations this is 8 bytes each.
HOST_SLACK = 4 << 20
# The driver's pool grows in steps of this size.
POOL_SLACK = 32 << 20


class Operands:
    """The same data for NumPy and for the GPU, where all threads read it."""

    def __init__(self, convert: Callable[[Any], Any]) -> None:
        rng = np.random.default_rng(0)
        a, b, real, imaginary = rng.integers(-9, 10, (4, SIDE, SIDE)).astype(float)
        self.a, self.b, self.z = convert(a), convert(b), convert(real + 1j * imaginary)
        self.small = convert(real.astype("int8"))
        self.mask = convert(imaginary > 0)
        self.cube = convert(rng.integers(-9, 10, (SIDE, SIDE, 4)).astype(float))
        self.long = convert(rng.integers(-9, 10, 200_000).astype(float))
        self.index = convert(rng.integers(0, SIDE, SIDE))
        self.order = convert(rng.permutation(SIDE))


def _written(target: Any, key: Any, value: Any) -> Any:
    target[key] = value
    return target


def _accumulated(xp: Any, target: Any, index: Any, values: Any) -> Any:
    if xp is np:
        np.add.at(target, index, values)
        return target
    return target.index_put_(index, values, accumulate=True)


@gt.capture
def _replayed(a: gt.Tensor, b: gt.Tensor) -> gt.Tensor:
    return a @ b + a.sum(0)


def _gradient(xp: Any, a: Any, b: Any) -> Any:
    return 2 * a * b if xp is np else gt.grad(lambda x: (x * x * b).sum())(a)


# Each gives the m×n corner of its result for m = n = SIDE. So one answer from NumPy checks
# thousands of shapes, more than any plan cache holds. The data are whole numbers, so it is exact.
Operation = Callable[[Any, Operands, int, int], Any]
FREQUENT: dict[str, Operation] = {
    "add": lambda xp, d, m, n: d.a[:m, :n] + d.b.T[:m, :n],
    "mixed dtypes": lambda xp, d, m, n: d.small[:m, :n] * d.z[:m, :n],
    "where": lambda xp, d, m, n: xp.where(d.mask[:m, :n], d.a[:m, :n], 7.0),
    "cast": lambda xp, d, m, n: d.a[:m, :n].astype("float32"),
    "permute": lambda xp, d, m, n: d.a.T[:m, :n].copy(),
    "sum": lambda xp, d, m, n: d.cube[:m, :n].sum(2),
    "max": lambda xp, d, m, n: d.cube[:m, :n].max(2),
    "argmax": lambda xp, d, m, n: d.cube[:m, :n].argmax(2),
    "trace": lambda xp, d, m, n: d.cube.reshape(SIDE, SIDE, 2, 2)[:m, :n].trace(0, 2, 3),
    "matmul": lambda xp, d, m, n: d.a[:m] @ d.b[:, :n],
    "tensordot": lambda xp, d, m, n: xp.tensordot(d.z[:, :m], d.a[:n], (0, 1)),
    "gather": lambda xp, d, m, n: d.a[d.index[:m], :n],
    "repeat": lambda xp, d, m, n: d.a[:m, :n].repeat(2, 0)[:m],
    "cumsum": lambda xp, d, m, n: d.a[:m, :n].cumsum(1),
    "concatenate": lambda xp, d, m, n: xp.concatenate([d.a[:1, :n], d.a[1:m, :n]]),
}
OCCASIONAL: dict[str, Operation] = {
    "einsum": lambda xp, d, m, n: xp.einsum(
        "ij,jk,kl->il", d.a[:m], d.b, d.a[:, :n], optimize=True
    ),
    "assign": lambda xp, d, m, n: _written(d.a[:, :n].copy(), d.order, d.b[:, :n])[:m],
    "accumulate": lambda xp, d, m, n: _accumulated(xp, d.a[:, :n].copy(), d.index, d.b[:, :n])[:m],
    "sort": lambda xp, d, m, n: xp.sort(d.a[:m])[:, :n],
    "long sum": lambda xp, d, m, n: d.a[:m, :n] + d.long.sum(),
    "long dot": lambda xp, d, m, n: d.a[:m, :n] + d.long @ d.long,
    "upload": lambda xp, d, m, n: d.a[:m, :n] + np.arange(n),
    "gradient": lambda xp, d, m, n: _gradient(xp, d.a[:m, :n], d.b[:m, :n]),
    "replay": lambda xp, d, m, n: (d.a @ d.b + d.a.sum(0) if xp is np else _replayed(d.a, d.b))[
        :m, :n
    ],
}
FREQUENT_WEIGHT = 3


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise AssertionError(f"soak: {what}")


@contextlib.contextmanager
def _raises(expected: type[Exception]) -> Iterator[None]:
    try:
        yield
    except expected:
        return
    raise AssertionError(f"soak: no {expected.__name__} was raised")


class Check:
    """Gathers mismatches on the device, at one launch each, so that threads need not take turns."""

    def __init__(self, answer: gt.Tensor) -> None:
        self.answer = answer
        self.mismatches = gt.zeros((CHECKS_GATHERED, SIDE, SIDE), bool)
        self.used = 0
        self.failed = gt.zeros((), bool)

    def compare(self, result: gt.Tensor, m: int, n: int) -> None:
        _require(result.shape == (m, n), "a result has the wrong shape")
        gt.not_equal(result, self.answer[:m, :n], out=self.mismatches[self.used, :m, :n])
        self.used += 1
        if self.used == CHECKS_GATHERED:
            self.has_failed()

    def has_failed(self) -> gt.Tensor:
        self.failed |= self.mismatches[: self.used].any()
        self.used = 0
        return self.failed


class Events:
    """The injected faults, and the operations that wait for the GPU. Each checks itself."""

    def __init__(self, data: Operands) -> None:
        self.data = data
        self.too_many_bytes = gt.cuda.memory_stats()["total"]

    def bad_gather(self, size: int) -> None:
        with _raises(IndexError):
            self.data.a[self.data.order + size].numpy()

    def bad_scatter(self, size: int) -> None:
        target = self.data.a.copy()
        with _raises(IndexError):
            target.index_put_(self.data.order + size, self.data.b, accumulate=size % 2 == 0)
            gt.synchronize()
        _require(gt.array_equal(target, self.data.a), "a refused write changed its target")

    def failed_allocation(self, size: int) -> None:
        with _raises(MemoryError):
            gt.broadcast_to(self.data.small[size - 1, 0], self.too_many_bytes).copy()

    def aborted_capture(self, size: int) -> None:
        aborts: list[tuple[type[Exception], Callable[[], object]]] = [
            (gt.CaptureError, self.data.a[:1, :1].item),
            (ValueError, lambda: self.data.a @ self.data.long),
            (MemoryError, lambda: gt.empty(2 * self.too_many_bytes, "int8")),
        ]
        error, abort = aborts[size % len(aborts)]

        def spoil(target: gt.Tensor) -> None:
            target += target @ self.data.b
            abort()

        target = self.data.a.copy()
        with _raises(error):
            gt.capture(spoil)(target)
        _require(gt.array_equal(target, self.data.a), "an aborted capture did some of its work")

    def new_capture(self, size: int) -> None:
        a, b = self.data.a[:size], self.data.b
        _require(gt.array_equal(gt.capture(gt.matmul)(a, b), a @ b), "a new graph is wrong")

    def export(self, size: int) -> None:
        (self.data.a[:size] + 1).__dlpack__()

    def mask(self, size: int) -> None:
        a, mask = self.data.a[:size], self.data.mask[:size]
        _require(a[mask].sum() == (a * mask).sum(), "a masked selection is wrong")

    def factorisation(self, size: int) -> None:
        a = self.data.a[:size, :24]
        u, s, vh = gt.linalg.svd(a, full_matrices=False)
        values, vectors = gt.linalg.eigh(a.T @ a)
        q, r = gt.linalg.qr(a)
        residuals = [u * s @ vh - a, vectors * values @ vectors.T - a.T @ a, q @ r - a]
        _require(gt.abs(gt.concatenate(residuals)).max() < 1e-8, "a factorisation is wrong")


EVENTS = [name for name in vars(Events) if not name.startswith("_")]


@dataclass(frozen=True)
class Memory:
    """This process's memory in bytes, after so many operations."""

    operations: int
    host: int
    in_use: int
    reserved: int

    def __str__(self) -> str:
        return (
            f"{self.operations:>9,} operations: host {self.host / 2**20:.1f} MiB, "
            f"device {self.in_use:,} bytes in use, {self.reserved >> 20} MiB reserved"
        )


class Soak:
    """Runs in rounds, on the same threads throughout, and measures memory between rounds."""

    def __init__(self, seed: int = 0, event_rate: float = 1e-3) -> None:
        self.event_rate = event_rate
        self.data = Operands(gt.asarray)
        self.events = Events(self.data)
        self.operations = FREQUENT | OCCASIONAL
        host = Operands(np.asarray)
        self.answers = {
            name: gt.asarray(operation(np, host, SIDE, SIDE))
            for name, operation in self.operations.items()
        }
        self.generators = [random.Random(seed * THREADS + thread) for thread in range(THREADS)]
        self.threads = ThreadPoolExecutor(THREADS)
        self.start = threading.Barrier(THREADS)
        self.counts: Counter[str] = Counter()
        self.history: list[Memory] = []

    def _work(self, rng: random.Random, count: int) -> Counter[str]:
        names = rng.choices([*FREQUENT] * FREQUENT_WEIGHT + [*OCCASIONAL], k=count)
        for _ in range(round(count * self.event_rate)):
            names.insert(rng.randrange(count), rng.choice(EVENTS))
        if not self.history:
            # So that every workspace and graph exists before memory is first measured.
            names += [*self.operations, *EVENTS]
        rows, columns = (rng.choices(range(1, SIDE + 1), k=len(names)) for _ in range(2))
        checks = {name: Check(answer) for name, answer in self.answers.items()}
        self.start.wait()
        for name, m, n in zip(names, rows, columns, strict=True):
            if name in checks:
                checks[name].compare(self.operations[name](gt, self.data, m, n), m, n)
            else:
                getattr(self.events, name)(m)
        verdicts = gt.stack([check.has_failed() for check in checks.values()]).numpy()
        spoiled = [name for name, has_failed in zip(checks, verdicts, strict=True) if has_failed]
        _require(not spoiled, f"wrong results from {spoiled}")
        return Counter(names)

    def run_round(self, operations: int) -> Memory:
        """Run at least this many operations. Raises AssertionError if a result is wrong."""
        shares = [-(-operations // THREADS)] * THREADS
        for counts in list(self.threads.map(self._work, self.generators, shares)):
            self.counts += counts
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)  # or memory that is free would count
        resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
        device = gt.cuda.memory_stats()
        self.history.append(
            Memory(
                self.counts.total(),
                resident_pages * mmap.PAGESIZE,
                device["in_use"],
                device["reserved"],
            )
        )
        return self.history[-1]

    def growth(self) -> dict[str, int]:
        """How much higher each kind of memory gets in the second half than in the first."""
        middle = (len(self.history) + 1) // 2
        early, late = self.history[:middle], self.history[middle:] or self.history
        return {
            kind: max(map(attrgetter(kind), late)) - max(map(attrgetter(kind), early))
            for kind in ("host", "in_use", "reserved")
        }

    def is_flat(self) -> bool:
        allowed = {"host": HOST_SLACK, "in_use": 0, "reserved": POOL_SLACK}
        return all(grown <= allowed[kind] for kind, grown in self.growth().items())


def main() -> None:
    parser = argparse.ArgumentParser("python -m benches.soak", description=__doc__)
    parser.add_argument("--operations", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    gt.set_default_device("cuda")
    sys.setswitchinterval(1e-3)  # so that threads interrupt each other often
    soak = Soak(options.seed)
    for _ in range(options.rounds):
        print(soak.run_round(-(-options.operations // options.rounds)), flush=True)
    print("All results were right, with", {event: soak.counts[event] for event in EVENTS})
    print("Bytes gained in the second half:", soak.growth())
    if not soak.is_flat():
        sys.exit("Memory is not flat.")


if __name__ == "__main__":
    main()
