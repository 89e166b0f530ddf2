"""Whether time and peak memory grow no faster than the work, at ten times the elements.

``python -m benches.scaling`` runs cases of each family at a benchmark's size and at ten times that.
"""

import argparse
import math
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import gputensor as gt
from benches.timing import time_repeated

GROWTH = 10
# For the timer's noise, the L2 cache's help to the smaller size, and allocations that round up.
TOLERANCE = 1.25


@dataclass(frozen=True)
class Scaled:
    """`call(*operands(n))`, whose first operand has about n elements, and its work n**exponent."""

    name: str
    elements: int
    operands: Callable[[int], tuple[Any, ...]]
    call: Callable[..., Any]
    exponent: float = 1


@dataclass(frozen=True)
class Growth:
    """One case's figures at the two sizes. Peak memory includes the operands."""

    case: Scaled
    elements: tuple[int, ...]
    seconds: tuple[float, ...]
    peak_bytes: tuple[int, ...]

    def ratios(self) -> tuple[float, float, float, float]:
        """By how much the work, the time, the elements and the memory grow."""
        elements, time, memory = (
            large / small for small, large in (self.elements, self.seconds, self.peak_bytes)
        )
        return elements**self.case.exponent, time, elements, memory

    @property
    def keeps_pace(self) -> bool:
        work, time, _, memory = self.ratios()
        return max(time, memory) <= TOLERANCE * work

    def __str__(self) -> str:
        work, time, elements, memory = self.ratios()
        return (
            f"{self.case.name:<24} elements {elements:4.1f}x, work {work:4.1f}x, "
            f"time {time:4.1f}x to {self.seconds[1] * 1e3:7.2f} ms, "
            f"memory {memory:4.1f}x to {self.peak_bytes[1] / 1e6:6.0f} MB"
            f"{'' if self.keeps_pace else ' *** OUTGROWS ***'}"
        )


def _random(*shape: int, dtype: str = "float64") -> gt.Tensor:
    return gt.random.default_rng(0).random(shape, dtype)


def _integers(stop: int, count: int) -> gt.Tensor:
    return gt.random.default_rng(0).integers(stop, size=count)


def _vector(n: int) -> tuple[gt.Tensor]:
    return (_random(n, dtype="float32"),)


def _square(n: int) -> tuple[gt.Tensor]:
    return (_random(math.isqrt(n), math.isqrt(n)),)


def _two_squares(n: int) -> tuple[gt.Tensor, ...]:
    return *_square(n), *_square(n)


def _high_rank(n: int) -> tuple[gt.Tensor]:
    return (_random(n >> 12, *[4] * 6).permute(3, 6, 0, 5, 2, 4, 1),)


def _rows_and_indices(n: int, width: int) -> tuple[gt.Tensor, gt.Tensor]:
    rows = n // width
    return _random(rows, width, dtype="float32"), _integers(rows, rows)


def _accumulate(values: gt.Tensor, index: gt.Tensor) -> gt.Tensor:
    return gt.zeros_like(values).index_put_(index, values, accumulate=True)


def _rows_and_counts(n: int) -> tuple[gt.Tensor, gt.Tensor, int]:
    counts = _integers(5, n // 16)
    return _random(n // 16, 16, dtype="float32"), counts, int(counts.sum())


def _environment(n: int) -> tuple[gt.Tensor, ...]:
    bond = math.isqrt(n // 5)
    return _random(bond, 5, bond), _random(bond, 2, bond), _random(5, 2, 2, 5)


CASES = [
    Scaled("permute, transpose", 1 << 26, _square, lambda a: a.T.contiguous()),
    Scaled("permute, rank 7", 1 << 26, _high_rank, lambda a: a.contiguous()),
    Scaled("map, exp", 1 << 26, _vector, gt.exp),
    Scaled("map, a + b.T", 1 << 26, _two_squares, lambda a, b: a + b.T),
    Scaled("reduce, sum", 1 << 26, _vector, gt.sum),
    Scaled("reduce, argmax(0)", 1 << 26, _square, lambda a: a.argmax(0)),
    Scaled(
        "trace",
        1 << 26,
        lambda n: (_random(4, n >> 10, 4, 64),),
        lambda a: gt.trace(a, 0, 0, 2),
    ),
    Scaled("gather, rows", 1 << 26, lambda n: _rows_and_indices(n, 64), lambda a, i: a[i]),
    Scaled("gather, elements", 1 << 26, lambda n: _rows_and_indices(n, 1), lambda a, i: a[i]),
    Scaled("accumulate, rows", 1 << 26, lambda n: _rows_and_indices(n, 64), _accumulate),
    Scaled("accumulate, elements", 1 << 24, lambda n: _rows_and_indices(n, 1), _accumulate),
    Scaled(
        "repeat",
        1 << 26,
        _rows_and_counts,
        lambda a, counts, total: gt.repeat(a, counts, 0, output_size=total),
    ),
    Scaled("scan", 1 << 26, _vector, gt.cumsum),
    Scaled("sort", 1 << 24, _vector, gt.sort),
    Scaled("contract, matrix-vector", 1 << 26, _square, lambda a: a @ a[0]),
    Scaled("contract, small matrices", 1 << 16, _two_squares, gt.matmul, 1.5),
    Scaled(
        "contract, gate",
        1 << 26,
        lambda n: (_random(n >> 12, 4, 1024), _random(4, 4)),
        lambda state, gate: gt.tensordot(state, gate, (1, 1)),
    ),
    Scaled("contract, large matrices", 1 << 22, _two_squares, gt.matmul, 1.5),
    Scaled(
        "contract, network",
        5 << 18,
        _environment,
        lambda env, site, mpo: gt.einsum("awb,asc,wstv,btd->cvd", env, site, mpo, site),
        1.5,
    ),
    *(
        Scaled(f"{factorise.__name__} from order {order}", order**2, _square, factorise, 1.5)
        for order in (256, 1024)
        for factorise in (gt.linalg.qr, gt.linalg.eigh, gt.linalg.svd)
    ),
]


def _measure(case: Scaled, elements: int) -> tuple[int, float, int]:
    operands = case.operands(elements)
    # Once unmeasured, since a first call may load modules and allocate lasting workspaces.
    case.call(*operands)
    gt.cuda.empty_cache()
    before = gt.cuda.memory_stats()["in_use"]
    case.call(*operands)
    added = gt.cuda.memory_stats()["peak"] - before
    held = sum(operand.nbytes for operand in operands if isinstance(operand, gt.Tensor))
    gt.synchronize()
    seconds = time_repeated(case.call, operands, lambda _: gt.synchronize())
    return operands[0].size, seconds, held + added


def measure(pattern: str = "", shrink: int = 1) -> Iterator[Growth]:
    """Measure the cases whose names match, with their elements divided by `shrink`."""
    for case in CASES:
        if re.search(pattern, case.name):
            small = max(case.elements // shrink, 1)
            figures = [_measure(case, elements) for elements in (small, GROWTH * small)]
            yield Growth(case, *zip(*figures, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benches.scaling", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--shrink", type=int, default=1, help="for a card with less than 24 GB")
    options = parser.parse_args()
    gt.set_default_device("cuda")
    outgrown = []
    for growth in measure(options.pattern, options.shrink):
        print(growth, flush=True)
        if not growth.keeps_pace:
            outgrown.append(growth.case.name)
    if outgrown:
        sys.exit(f"These grow faster than their work: {outgrown}")


if __name__ == "__main__":
    main()
