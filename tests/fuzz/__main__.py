"""Calls the whole public interface with random arguments, on cpu and on the emulator.

Each seed is one round over all the targets. The cases run in a second process, so that a crash or
a hang is reported like any other fault, and the run goes on.
"""

import argparse
import ctypes
import faulthandler
import multiprocessing
import sys

from gputensor._cuda.tuning import forced
from tests import emulator
from tests.fuzz.cases import Case, attempts, schedule
from tests.fuzz.verdicts import judge

# Long enough for the emulator to compile a kernel module.
HANG_SECONDS = 30


class Progress(ctypes.Structure):
    """Shared with the worker, so that it outlives a crash."""

    _fields_ = [(name, ctypes.c_int64) for name in ("turn", "attempt", "cases", "faults")]


def _turn(options, names, number):
    rounds, place = divmod(number, len(names))
    name, repeat = names[place]
    return name, options.seed + rounds, repeat


def _report(progress, case, fault):
    print(f"{case}\n    {fault}", flush=True)
    progress.faults += 1


def _work(options, names, progress):
    emulator.install(multiprocessors=4)
    faulthandler.enable()
    with forced({"memory.checked": True}):
        while progress.turn < options.rounds * len(names):
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
            for attempt, case in enumerate(attempts(*_turn(options, names, progress.turn))):
                progress.attempt = attempt
                progress.cases += 1
                if fault := judge(case):
                    _report(progress, case, fault)
            progress.turn += 1


def main():
    parser = argparse.ArgumentParser("python -m tests.fuzz", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--rounds", type=int, default=200)
    options = parser.parse_args()
    names = schedule(options.pattern)
    if not names:
        parser.error(f"no target matches {options.pattern!r}")
    context = multiprocessing.get_context("fork")
    progress = context.RawValue(Progress)
    while progress.turn < options.rounds * len(names):
        worker = context.Process(target=_work, args=(options, names, progress))
        worker.start()
        while worker.join(30) or worker.is_alive():
            print(f"{progress.turn // len(names)} of {options.rounds} rounds", file=sys.stderr)
        if worker.exitcode:
            case = Case(*_turn(options, names, progress.turn), progress.attempt)
            _report(progress, case, f"crashes or hangs, with status {worker.exitcode}")
            progress.turn += 1
    print(f"{progress.cases:,} cases of {len(dict(names))} targets: {progress.faults} faults")
    sys.exit(progress.faults > 0)


if __name__ == "__main__":
    main()
