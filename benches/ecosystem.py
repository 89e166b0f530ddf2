"""Times unchanged quimb and symmray scripts on gputensor and on its peers."""

import argparse
import cProfile
import pstats
import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import autoray
import numpy as np

import gputensor as gt
from benches import quimb_scripts
from benches.libraries import Library, Ours, load_peers

SCRIPTS = {"tebd": quimb_scripts.tebd, "circuit": quimb_scripts.circuit}


def _converter(library: Library) -> quimb_scripts.Convert:
    # quimb's gates are read-only arrays of its own subclass.
    return lambda a: library.xp.asarray(np.array(a) if isinstance(a, np.ndarray) else a)


def _timed(library: Library, job: Callable[[], Any]) -> tuple[float, Any]:
    library.wait(None)
    start = time.perf_counter()
    result = job()
    library.wait(None)
    return time.perf_counter() - start, result


def _infidelity(first: Any, second: Any) -> float:
    return float(abs(1 - abs(first.H @ second) ** 2 / abs((first.H @ first) * (second.H @ second))))


def run_script(name: str, libraries: list[Library], length: int, bond: int, steps: int) -> bool:
    """Print a row for each library, and say whether they all reached the same state."""
    finished: list[tuple[float, Any]] = []
    for library in libraries:
        try:
            job = SCRIPTS[name](_converter(library), length, bond)
            job(1)  # loads the kernels, and exponentiates the gates
            seconds, state = _timed(library, partial(job, steps))
        except Exception as error:
            if isinstance(library, Ours):
                raise
            print(f"{name:<9}{library.name:<11}{bond:>5}  fails: {type(error).__name__}: {error}")
            continue
        state.apply_to_arrays(library.to_numpy)
        finished.append((seconds, state))
        print(
            f"{name:<9}{library.name:<11}{state.max_bond():>5}{seconds:>10.3f}"
            f"{seconds / finished[0][0]:>9.2f}x{_infidelity(state, finished[0][1]):>12.1e}",
            flush=True,
        )
    return all(_infidelity(state, finished[0][1]) < 1e-6 for _, state in finished)


def _shares(job: Callable[[], Any]) -> str:
    """Where the host's time goes. Compiled calls count towards the Python function that calls."""
    profile = cProfile.Profile(builtins=False)
    profile.runcall(job)
    seconds: Counter[str] = Counter()
    for (file, _, function), (_, _, own, _, _) in pstats.Stats(profile).stats.items():  # type: ignore[attr-defined]
        seconds[f"{Path(file).stem}.{function}"] += own
    total = seconds.total()
    return ", ".join(f"{name} {own / total:.0%}" for name, own in seconds.most_common(6))


def run_symmray(libraries: list[Library], bond: int) -> None:
    """Print the times of one two-site update's contraction and split, and where ours go."""
    for library in libraries:
        try:
            left, right = quimb_scripts.symmetric_pair(_converter(library), bond)
            contract = partial(autoray.do, "tensordot", left, right, ((2,), (0,)))
            fuse = partial(contract().fuse, (0, 1), (2, 3))
            split = partial(fuse().svd_truncated, max_bond=bond, cutoff=1e-12, absorb=1)
            for name, job in [("contract", contract), ("fuse", fuse), ("split", split)]:
                job()
                seconds = min(_timed(library, job)[0] for _ in range(3))
                print(f"{name:<9}{library.name:<11}{bond:>5}{seconds * 1e3:>10.3f} ms", flush=True)
                if isinstance(library, Ours):
                    print(f"    {_shares(job)}")
        except Exception as error:
            if isinstance(library, Ours):
                raise
            print(f"symmray on {library.name} fails: {type(error).__name__}: {error}")


def main() -> int:
    parser = argparse.ArgumentParser("python -m benches.ecosystem", description=__doc__)
    add = parser.add_argument
    add("scripts", nargs="*", help="some of tebd, circuit and symmray")
    add("--device", choices=["cpu", "cuda"], help="default: cuda where there is a GPU")
    add("--peers", help="default: torch,cupy on cuda, and numpy on cpu")
    add("--bonds", type=int, nargs="+", default=[64, 256])
    add("--length", type=int, default=32)
    add("--steps", type=int, default=2)
    add("--symmetric-bond", type=int, default=1024)
    options = parser.parse_args()
    names = options.scripts or [*SCRIPTS, "symmray"]
    if unknown := set(names) - {*SCRIPTS, "symmray"}:
        parser.error(f"no script is called {', '.join(unknown)}")
    device = options.device or ("cuda" if gt.cuda.is_available() else "cpu")
    peers = options.peers or ("torch,cupy" if device == "cuda" else "numpy")
    libraries = [Ours(device), *load_peers([p for p in peers.split(",") if p != "none"], device)]

    print(f"device {device}, {options.length} sites, {options.steps} steps, complex128")
    print(f"{'':<20}{'bond':>5}{'seconds':>10}{'vs ours':>10}{'infidelity':>12}")
    agreed = [
        run_script(name, libraries, options.length, bond, options.steps)
        for bond in options.bonds
        for name in names
        if name in SCRIPTS
    ]
    if "symmray" in names:
        print("symmray, two U(1) sites of 30 blocks, float64")
        run_symmray(libraries, options.symmetric_bond)
    return int(not all(agreed))


if __name__ == "__main__":
    sys.exit(main())
