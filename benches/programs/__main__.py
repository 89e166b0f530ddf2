"""Time the examples on each library, from the same start, and check that the answers agree."""

import argparse
import math
import sys
import time

import gputensor as gt
from benches.libraries import Ours
from benches.programs import report
from benches.programs.contestants import CONTESTANTS, Outcome, library_of, run
from benches.programs.workloads import PROGRAMS
from command import count

OURS = [name for name in CONTESTANTS if library_of(name) == Ours.name]
DEFAULTS = {"cuda": [*OURS, "torch", "cupy", "cupy:gesvdp"], "cpu": [*OURS, "numpy"]}


def jobs_named(text: str) -> list[tuple[str, int]]:
    """Read "dmrg" or "dmrg:64,256"."""
    program, _, sizes = text.partition(":")
    if program not in PROGRAMS:
        raise argparse.ArgumentTypeError(f"no program is called {program}")
    chosen = map(count, sizes.split(",")) if sizes else PROGRAMS[program].sizes
    return [(program, size) for size in chosen]


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benches.programs", description=__doc__)
    add = parser.add_argument
    add(
        "jobs",
        nargs="*",
        type=jobs_named,
        default=[jobs_named(program) for program in PROGRAMS],
        help=f"some of {', '.join(PROGRAMS)}, with bond dimensions or qubits as in dmrg:64,256",
    )
    add("--contestants", nargs="+", choices=list(CONTESTANTS))
    add("--device", choices=list(DEFAULTS), help="default: cuda where there is a GPU")
    add("--length", type=count, default=32, help="sites in DMRG and TEBD (default: 32)")
    add("--seconds", type=float, default=math.inf, help="start no job after this long")
    options = parser.parse_args()
    options.device = options.device or ("cuda" if gt.cuda.is_available() else "cpu")
    options.contestants = options.contestants or DEFAULTS[options.device]
    return options


def race(program: str, size: int, options: argparse.Namespace) -> tuple[dict[str, float], bool]:
    """The times of the contestants that agree with the first, and whether all went well."""
    job = f"{program}:{size}"
    first: Outcome | None = None
    seconds = {}
    is_sound = True
    for name in options.contestants:
        if not CONTESTANTS[name].suits(PROGRAMS[program]):
            continue
        try:
            outcome = run(name, options.device, PROGRAMS[program], size, options.length)
        except gt.CaptureError as error:
            print(f"{report.label(job, name)}does not apply: {error}", flush=True)
            continue
        except Exception as error:
            print(f"{report.label(job, name)}fails: {type(error).__name__}: {error}", flush=True)
            is_sound &= name not in OURS
            continue
        first = first or outcome
        print(report.row(job, name, outcome, first), flush=True)
        if report.agrees(outcome, first):
            seconds[name] = outcome.seconds
        else:
            is_sound = False
    return seconds, is_sound


def main() -> int:
    options = read_options()
    deadline = time.perf_counter() + options.seconds
    print(f"device {options.device}, chains of {options.length} sites\n{report.HEADING}")
    seconds = {}
    failed = False
    for program, size in (job for jobs in options.jobs for job in jobs):
        if time.perf_counter() > deadline:
            print(f"{program}:{size} is left out for lack of time")
            continue
        seconds[f"{program}:{size}"], is_sound = race(program, size, options)
        failed |= not is_sound
    print(report.summary(seconds))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
