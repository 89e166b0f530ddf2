"""Time the DMRG of examples/dmrg.py on each library: `python -m benches.dmrg`.

Every contestant runs the example's own class from the same state, whose bonds are at full size
from the first step. The peers have neither `eigsh` for tensors nor `svd_truncated`, so they get
the plain forms below, which read from the device once per step and use their fastest SVD driver.
"""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scipy.linalg import eigh_tridiagonal

sys.path.append(str(Path(__file__).parent.parent / "examples"))

import gputensor as gt
from benches.gesvdp import gesvdp
from benches.libraries import PEERS, Library, Ours
from bethe import exact_energy
from dmrg import LANCZOS_STEPS, SWEEPS, Direction, Dmrg


def plain_lanczos(library: Library, operator: Callable[[Any], Any], start: Any) -> tuple[Any, Any]:
    """The lowest Ritz pair after a fixed number of steps of the three-term recurrence."""
    xp = library.xp
    basis = [start / xp.linalg.norm(start)]
    alphas: list[Any] = []
    betas: list[Any] = []
    while True:
        w = operator(basis[-1])
        alphas.append(xp.vdot(basis[-1], w))
        if len(alphas) == LANCZOS_STEPS:
            break
        w -= alphas[-1] * basis[-1]
        if betas:
            w -= betas[-1] * basis[-2]
        betas.append(xp.linalg.norm(w))
        basis.append(w / betas[-1])
    entries = library.to_numpy(xp.stack(alphas + betas))
    values, vectors = eigh_tridiagonal(entries[:LANCZOS_STEPS], entries[LANCZOS_STEPS:])
    first, *others = vectors[:, 0].tolist()
    lowest = first * basis[0]
    for weight, vector in zip(others, basis[1:], strict=True):
        lowest += weight * vector
    return values[0], lowest


def default_svd(xp: Any, a: Any) -> Any:
    return xp.linalg.svd(a, full_matrices=False)


def torch_svd(xp: Any, a: Any) -> Any:
    """On an H100, gesvdj takes 0.5 ms to gesvd's 0.9 at n=32, and 3.0 to 2.3 at n=64."""
    driver = "gesvd" if a.is_cuda and min(a.shape) > 32 else None
    return xp.linalg.svd(a, full_matrices=False, driver=driver)


def polar_svd(xp: Any, a: Any) -> Any:
    """On an H100, gesvdp takes 3.4 ms to gesvd's 2.3 at n=64, and 5.4 to 7.5 at n=128."""
    return gesvdp(xp, a) if min(a.shape) > 64 else default_svd(xp, a)


@dataclass(frozen=True)
class Contestant:
    """How a library does the two solves. Without `svd`, it calls our `svd_truncated`."""

    svd: Callable[[Any, Any], Any] | None = default_svd
    has_eigsh: bool = False


LIBRARIES: dict[str, type[Library]] = {Ours.name: Ours, **PEERS}
CONTESTANTS = {
    "gputensor": Contestant(svd=None, has_eigsh=True),
    "gputensor:plain": Contestant(),
    "gputensor:eigsh": Contestant(has_eigsh=True),
    "gputensor:svd_truncated": Contestant(svd=None),
    "torch": Contestant(torch_svd),
    "torch:gesvdj": Contestant(),
    "cupy": Contestant(),
    "cupy:gesvdp": Contestant(polar_svd),
    "numpy": Contestant(),
}
DEFAULTS = {
    "cuda": ["gputensor", "gputensor:plain", "torch", "cupy", "cupy:gesvdp"],
    "cpu": ["gputensor", "gputensor:plain", "numpy"],
}


class PortedDmrg(Dmrg):
    """The example, with its library and its solvers replaced."""

    def __init__(self, library: Library, contestant: Contestant, length: int, bond: int) -> None:
        self.xp = library.xp
        self._library = library
        self._contestant = contestant
        super().__init__(length, bond)

    def lowest(self, hamiltonian: Callable[[Any], Any], theta: Any) -> tuple[Any, Any]:
        if self._contestant.has_eigsh:
            return super().lowest(hamiltonian, theta)
        return plain_lanczos(self._library, hamiltonian, theta)

    def split(self, theta: Any, towards: Direction) -> tuple[Any, Any]:
        if self._contestant.svd is None:
            return super().split(theta, towards)
        left, *_, right = theta.shape
        u, s, vh = self._contestant.svd(self.xp, theta.reshape(2 * left, 2 * right))
        u, s, vh = u[:, : self.max_bond], s[: self.max_bond], vh[: self.max_bond]
        if towards == "left":
            u = u * s
        else:
            vh = s[:, None] * vh
        return u.reshape(left, 2, -1), vh.reshape(-1, 2, right)


@dataclass(frozen=True)
class Outcome:
    energy: float
    seconds: float
    largest_bond: int


def run(name: str, device: str, length: int, bond: int, sweeps: int) -> Outcome:
    """Time the sweeps of one contestant."""
    library = LIBRARIES[name.partition(":")[0]](device)
    dmrg = PortedDmrg(library, CONTESTANTS[name], length, bond)
    library.wait(None)
    start = time.perf_counter()
    for _ in range(sweeps):
        list(dmrg.sweep())
    library.wait(None)
    seconds = time.perf_counter() - start
    return Outcome(float(dmrg.energy), seconds, max(site.shape[0] for site in dmrg.state))


def main() -> int:
    parser = argparse.ArgumentParser("python -m benches.dmrg", description=__doc__)
    add = parser.add_argument
    add("contestants", nargs="*", help=f"some of {', '.join(CONTESTANTS)}")
    add("--device", choices=list(DEFAULTS), help="default: cuda where there is a GPU")
    add("--length", type=int, default=32)
    add("--bonds", type=int, nargs="+", default=[64, 256])
    add("--sweeps", type=int, default=SWEEPS)
    options = parser.parse_args()
    if unknown := set(options.contestants) - set(CONTESTANTS):
        parser.error(f"no contestant is called {', '.join(unknown)}")
    device = options.device or ("cuda" if gt.cuda.is_available() else "cpu")

    exact = exact_energy(options.length)
    failed = False
    print(f"device {device}, {options.length} sites, {options.sweeps} sweeps")
    print(f"{'':<24}{'bond':>6}{'energy':>16}{'error':>10}{'seconds':>9}{'vs first':>10}")
    for bond in options.bonds:
        # A short chain that has a step of every size loads all the kernels that the long one uses.
        warm_length = min(options.length, 2 * bond.bit_length() + 2)
        times = []
        for name in options.contestants or DEFAULTS[device]:
            try:
                run(name, device, warm_length, bond, 1)
                outcome = run(name, device, options.length, bond, options.sweeps)
            except Exception as error:
                print(f"{name:<24}{bond:>6}  fails: {type(error).__name__}: {error}")
                failed |= name.startswith(Ours.name)
                continue
            times.append(outcome.seconds)
            print(
                f"{name:<24}{outcome.largest_bond:>6}{outcome.energy:>16.10f}"
                f"{outcome.energy - exact:>10.1e}{outcome.seconds:>9.3f}"
                f"{outcome.seconds / times[0]:>9.2f}x",
                flush=True,
            )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
