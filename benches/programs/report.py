"""Prints each run as it finishes, and the geometric means of the ratios at the end."""

from collections.abc import Mapping, Sequence
from statistics import geometric_mean

from benches.programs.contestants import CONTESTANTS, Outcome, library_of

TOLERANCE = 1e-7

HEADING = f"{'':<15}{'':<24}{'ms a round':>11}{'vs first':>10}{'differs':>9}  answer"

GPU_PEERS = [name for name in CONTESTANTS if library_of(name) in ("torch", "cupy")]
# A title, a contestant, and the rivals whose best time it is set against.
COMPARISONS: list[tuple[str, str, Sequence[str]]] = [
    ("as written, over the best of torch and cupy", "gputensor", GPU_PEERS),
    ("plain, over the best of torch and cupy", "gputensor:plain", GPU_PEERS),
    ("captured, over the best of torch and cupy", "gputensor:capture", GPU_PEERS),
    ("as written, over numpy", "gputensor", ["numpy"]),
    ("plain, over numpy", "gputensor:plain", ["numpy"]),
    ("what eigsh adds to plain", "gputensor:eigsh", ["gputensor:plain"]),
    ("what svd_truncated adds to plain", "gputensor:svd_truncated", ["gputensor:plain"]),
    ("what capture adds to as written", "gputensor:capture", ["gputensor"]),
]


def difference(outcome: Outcome, first: Outcome) -> float:
    return abs(outcome.answer - first.answer) / abs(first.answer)


def agrees(outcome: Outcome, first: Outcome) -> bool:
    return difference(outcome, first) <= TOLERANCE


def label(job: str, name: str) -> str:
    return f"{job:<15}{name:<24}"


def row(job: str, name: str, outcome: Outcome, first: Outcome) -> str:
    return (
        f"{label(job, name)}{outcome.seconds * 1e3:>11.3f}{outcome.seconds / first.seconds:>9.2f}x"
        f"{difference(outcome, first):>9.0e}  {outcome.answer:.12g}"
        + ("" if agrees(outcome, first) else "  *** DISAGREES ***")
    )


def summary(seconds: Mapping[str, Mapping[str, float]]) -> str:
    """`seconds` has each job's times by contestant."""
    lines = []
    for title, name, rivals in COMPARISONS:
        speedups = {
            job: min(times[rival] for rival in rivals if rival in times) / times[name]
            for job, times in seconds.items()
            if name in times and times.keys() & rivals
        }
        if speedups:
            mean, worst = geometric_mean(speedups.values()), min(speedups.values())
            lines.append(f"\n{title}: geometric mean {mean:.2f}x, worst {worst:.2f}x")
            lines.append("    " + "  ".join(f"{job} {x:.2f}x" for job, x in speedups.items()))
    return "\n".join(lines)
