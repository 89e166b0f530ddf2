"""Time what a first use costs on a new machine: `python -m benches.first_call`.

The driver compiles each PTX module when it is first loaded. This turns the driver's cache off and
reports, from fresh processes, the time for each module, and for the modules that the first call
of each operation loads.
"""

import argparse
import itertools
import multiprocessing
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, cast

import numpy as np

import gputensor as gt
from gputensor._cuda import modules
from gputensor._cuda.device import Device
from gputensor._devices import get_backend

BUDGET_SECONDS = 1.0
PTX_FOLDER = Path(gt.__file__).parent / "_cuda" / "ptx"

# Each takes a symmetric matrix.
OPERATIONS: dict[str, Callable[[Any], Any]] = {
    "a + a": lambda a: a + a,
    "a + a.T": lambda a: a + a.T,
    "a ** a": lambda a: a**a,
    "exp": lambda a: gt.exp(a),
    "astype": lambda a: a.T.astype("complex64"),
    "contiguous": lambda a: a.T.contiguous(),
    "sum": lambda a: a.sum(0),
    "argmax": lambda a: gt.argmax(a),
    "var": lambda a: gt.var(a),
    "norm": lambda a: gt.linalg.norm(a),
    "einsum": lambda a: gt.einsum("abc,bd->adc", a.reshape(-1, 4, 4), a[:4, :4]),
    "svd_truncated": lambda a: gt.linalg.svd_truncated(a, len(a) // 2, absorb="left"),
    "eigh": lambda a: gt.linalg.eigh(a),
    "qr": lambda a: gt.linalg.qr(a),
    "eigsh": lambda a: gt.linalg.eigsh(lambda v: a @ v, a[0], steps=4),
}


def module_names() -> list[str]:
    paths = sorted(PTX_FOLDER.rglob("*.ptx"))
    return [path.relative_to(PTX_FOLDER).with_suffix("").as_posix() for path in paths]


def _load_module(name: str) -> tuple[str, float, str]:
    modules.module_handle(cast(Device, get_backend("first_call", "cuda")), name)
    return name, modules.load_seconds()[name], ""


def _first_call(operation: str, dtype: str, side: int) -> tuple[str, float, str]:
    """This must be the first thing that its process does."""
    values = np.random.default_rng(0).random((side, side))
    OPERATIONS[operation](gt.asarray(values + values.T, dtype, device="cuda"))
    gt.synchronize()
    loaded = modules.load_seconds()
    return f"{operation}, {dtype}", sum(loaded.values()), " ".join(loaded)


def _print_slowest(title: str, rows: list[tuple[str, float, str]], count: int) -> None:
    print(f"\n{title}: {len(rows)} took {sum(row[1] for row in rows):.1f} s, of which the slowest")
    for name, seconds, note in sorted(rows, key=lambda row: -row[1])[:count]:
        flag = "*** OVER BUDGET *** " if seconds > BUDGET_SECONDS else ""
        print(f"{name:<44}{seconds:6.2f} s  {flag}{note}")


def main() -> int:
    parser = argparse.ArgumentParser("python -m benches.first_call", description=__doc__)
    add = parser.add_argument
    add("--jobs", type=int, default=max(1, (os.cpu_count() or 1) // 2), help="processes at once")
    add("--only", choices=["modules", "calls"], help="leave the other half out")
    add("--dtypes", nargs="+", default=["float64", "complex128"], help="for the first calls")
    add("--side", type=int, default=512, help="of their matrix, a multiple of 4")
    add("--top", type=int, default=20, help="how many rows to print")
    options = parser.parse_args()

    os.environ["CUDA_CACHE_DISABLE"] = "1"
    os.environ["GPUTENSOR_DEVICE"] = "cuda"
    # Workers fork from a server that has imported the package, which touches no GPU.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["gputensor"])
    rows = []
    if options.only != "calls":
        with ProcessPoolExecutor(options.jobs, context) as pool:
            loads = list(pool.map(_load_module, module_names()))
        _print_slowest("Modules", loads, options.top)
        rows += loads
    if options.only != "modules":
        with ProcessPoolExecutor(options.jobs, context, max_tasks_per_child=1) as pool:
            jobs = itertools.product(OPERATIONS, options.dtypes)
            futures = [pool.submit(_first_call, op, dtype, options.side) for op, dtype in jobs]
            calls = [future.result() for future in futures]
        _print_slowest("First calls", calls, options.top)
        rows += calls
    return int(any(seconds > BUDGET_SECONDS for _, seconds, _ in rows))


if __name__ == "__main__":
    sys.exit(main())
