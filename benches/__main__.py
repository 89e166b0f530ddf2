"""Check each case's result, then time it beside the peers and the hardware's limit."""

import argparse
import dataclasses
import itertools
import json
import math
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

import gputensor as gt
from benches import report
from benches.case import Case
from benches.cases import select, suite_names
from benches.libraries import PEERS, load_peers
from benches.runner import Checking, Row, Runner, as_record
from gputensor._cuda.tuning import forced

DEFAULT_PEERS = {"cuda": ["torch", "cupy", "jax"], "cpu": ["numpy"]}


def _peer_names(text: str) -> list[str]:
    names = [] if text == "none" else text.split(",")
    if not set(names) <= set(PEERS):
        raise argparse.ArgumentTypeError(f"{text!r} is not 'none' or some of {', '.join(PEERS)}")
    return names


def _choices(text: str) -> list[tuple[str, int]]:
    name, _, values = text.partition("=")
    return [(name, int(value)) for value in values.split(",")]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benches", description=__doc__)
    add = parser.add_argument
    add("filters", nargs="*", help=f"suites ({', '.join(suite_names())}), or parts of case names")
    add("--device", choices=list(DEFAULT_PEERS), help="default: cuda where there is a GPU")
    add("--peers", type=_peer_names, help="default: torch,cupy,jax on cuda and numpy on cpu")
    add("--seed", type=int, default=0, help="draws the random cases and all values")
    add("--json", type=Path, help="write the rows to this file too")
    add("--list", action="store_true", help="name the cases without running them")
    add("--seconds", type=float, default=math.inf, help="start no case after this long")
    add(
        "--check",
        choices=get_args(Checking),
        default="auto",
        help="auto skips large cases that no peer ran, since NumPy takes long over them",
    )
    add(
        "--sweep",
        type=_choices,
        action="append",
        default=[],
        metavar="CHOICE=1,2",
        help="run each case with a planner's choice forced to each value",
    )
    return parser


def _run(runner: Runner, case: Case, sweeps: Sequence[Sequence[tuple[str, int]]]) -> Iterator[Row]:
    for setting in itertools.product(*sweeps):
        label = "".join(f" {name.rpartition('.')[2]}={value}" for name, value in setting)
        with forced(dict(setting)):
            row = runner.run(case)
        yield dataclasses.replace(row, name=row.name + label)


def main(arguments: Sequence[str] | None = None) -> int:
    deadline = time.monotonic()
    parser = _parser()
    options = parser.parse_args(arguments)
    deadline += options.seconds
    cases = list(select(options.filters, options.seed))
    if not cases:
        parser.error(f"no case matches {options.filters}")
    if options.list:
        print("\n".join(f"{case.group}: {case.name}" for case in cases))
        return 0

    device = options.device or ("cuda" if gt.cuda.is_available() else "cpu")
    peers = load_peers(DEFAULT_PEERS[device] if options.peers is None else options.peers, device)
    names = [peer.name for peer in peers]
    runner = Runner(device, peers, options.seed, options.check)
    versions = {peer.name: sys.modules[peer.name].__version__ for peer in peers}
    print(f"device {device}, seed {options.seed}", *map(" ".join, versions.items()), sep=", ")

    rows: list[Row] = []
    for done, case in enumerate(cases):
        if time.monotonic() > deadline:
            print(f"Out of time: {len(cases) - done} cases were not run")
            break
        if not rows or rows[-1].group != case.group:
            print(report.heading(case.group, names))
        for row in _run(runner, case, options.sweep):
            rows.append(row)
            print(report.row_text(row, names), flush=True)
    print(report.summary(rows, runner.rates))
    if options.json:
        run = {"device": device, "seed": options.seed, "peers": versions, "limits": runner.rates}
        options.json.write_text(json.dumps({**run, "rows": list(map(as_record, rows))}, indent=1))
    return int(any(row.is_bad for row in rows))


if __name__ == "__main__":
    sys.exit(main())
