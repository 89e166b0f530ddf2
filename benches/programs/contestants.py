"""The ways to run a program, and the timing of one run."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import gputensor as gt
from benches.libraries import PEERS, Library, Ours, namespace
from benches.programs import plain
from benches.programs.workloads import Program, Setting

LIBRARIES: dict[str, type[Library]] = {Ours.name: Ours, **PEERS}
AS_WRITTEN = ("eigsh", "svd_truncated", "ncon")


@dataclass(frozen=True)
class Contestant:
    """`features` are taken from gputensor, and the rest from plain.py.

    A variant that is `about` one feature runs only the programs that use it.
    """

    features: tuple[str, ...] = ()
    svd: plain.Svd = plain.default_svd
    about: str | None = None

    def suits(self, program: Program) -> bool:
        return self.about is None or self.about in program.features

    def spellings(self, library: Library) -> Any:
        """The namespace that the examples get in place of `gputensor`."""
        xp = library.xp
        linalg = {
            "eigsh": partial(plain.eigsh, library),
            "svd_truncated": partial(plain.svd_truncated, partial(self.svd, xp)),
        }
        missing = {name: call for name, call in linalg.items() if name not in self.features}
        ncon = xp.ncon if "ncon" in self.features else plain.ncon
        return namespace(xp, linalg=namespace(xp.linalg, **missing), ncon=ncon)


CONTESTANTS = {
    "gputensor": Contestant(AS_WRITTEN),
    "gputensor:plain": Contestant(),
    "gputensor:eigsh": Contestant(("eigsh",), about="eigsh"),
    "gputensor:svd_truncated": Contestant(("svd_truncated",), about="svd_truncated"),
    "gputensor:capture": Contestant((*AS_WRITTEN, "capture"), about="capture"),
    "torch": Contestant(svd=plain.torch_svd),
    "torch:gesvdj": Contestant(about="svd_truncated"),
    "cupy": Contestant(),
    "cupy:gesvdp": Contestant(svd=plain.polar_svd, about="svd_truncated"),
    "numpy": Contestant(),
}


def library_of(contestant: str) -> str:
    return contestant.partition(":")[0]


@dataclass(frozen=True)
class Outcome:
    answer: complex
    seconds: float  # for one round


def run(name: str, device: str, program: Program, size: int, length: int) -> Outcome:
    """Warm a contestant up, and time its rounds with one wait at their end."""
    contestant = CONTESTANTS[name]
    library = LIBRARIES[library_of(name)](device)
    wrap: Any = gt.capture if "capture" in contestant.features else lambda function: function
    try:
        workload = program.prepare(Setting(contestant.spellings(library), size, length, wrap))
        for _ in range(program.warm_up):
            workload.advance()
        sizes = {workload.size()}
        library.wait(None)
        start = time.perf_counter()
        for _ in range(program.rounds):
            workload.advance()
        library.wait(None)
        seconds = time.perf_counter() - start
        sizes.add(workload.size())
        if sizes != {size}:
            raise ValueError(f"the program ran at size {min(sizes)}, not {size}")
        return Outcome(workload.answer(), seconds / program.rounds)
    finally:
        library.release_memory()
