"""Checks and times one case on every library."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from benches.case import Case, Input
from benches.compare import TOLERANCES, parts, same_result
from benches.inputs import InputSource
from benches.libraries import Call, Library, NumPy, Ours
from benches.timing import time_once_each, time_repeated

Checking = Literal["auto", "always", "never"]
Verdict = Literal["right", "unchecked", "WRONG", "FAILED"]

# Where no peer gives a result, NumPy does on the host, if that is quick.
HOST_CHECK_ELEMENTS = 1 << 22
# The operands that measure the hardware's limits: float64 elements to copy, and a matrix's side.
COPY_ELEMENTS = {"cuda": 1 << 27, "cpu": 1 << 23}
GEMM_SIDE = {"cuda": 4096, "cpu": 512}


@dataclass
class Row:
    """What was found for one case. Times are in seconds."""

    group: str
    name: str
    verdict: Verdict = "unchecked"
    seconds: float | None = None
    peer_seconds: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    disagreeing: list[str] = field(default_factory=list)
    limit_seconds: float | None = None
    limited_by: str = ""

    @property
    def is_bad(self) -> bool:
        return self.verdict in ("WRONG", "FAILED")

    @property
    def speedup(self) -> float | None:
        """The best peer's time over ours."""
        if self.is_bad or not self.seconds or not self.peer_seconds:
            return None
        return min(self.peer_seconds.values()) / self.seconds

    @property
    def efficiency(self) -> float | None:
        """The hardware limit's time over ours."""
        if self.is_bad or not self.seconds or not self.limit_seconds:
            return None
        return self.limit_seconds / self.seconds


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:200]


class Runner:
    """Runs cases on one device, beside a fixed set of peers."""

    def __init__(
        self, device: str, peers: Sequence[Library], seed: int = 0, checking: Checking = "auto"
    ) -> None:
        self._ours = Ours(device)
        self._host = NumPy("cpu")
        self._peers = peers
        self._source = InputSource(device, seed)
        self._checking = checking
        # The hardware's limits, each measured when a case first needs it.
        self.rates: dict[str, float] = {}

    def run(self, case: Case) -> Row:
        row = Row(case.group, case.name)
        try:
            self._fill(row, case)
        except Exception as error:
            row.verdict = "FAILED"
            row.failures[self._ours.name] = _describe(error)
        self._source.forget_built()
        for library in (self._ours, *self._peers):
            library.release_memory()
        return row

    def _fill(self, row: Row, case: Case) -> None:
        function, arguments = self._bind(self._ours, case.call, case.inputs)
        result = function(*arguments)
        self._ours.wait(result)
        if case.check is not None and self._checking != "never":
            row.verdict = "right" if self._passes_own_check(case, result) else "WRONG"

        for name, peer, call in self._contestants(case):
            try:
                self._run_peer(row, case, result, name, peer, call)
            except Exception as error:
                row.failures[name] = _describe(error)
        if self._needs_host_check(row, case):
            call = case.peers.get(self._host.name) or case.call
            host_function, host_arguments = self._bind(self._host, call, case.inputs)
            self._compare(row, case, result, host_function(*host_arguments), self._host)
        if row.verdict == "unchecked" and row.disagreeing:
            row.verdict = "WRONG"

        arrays = [a for a in (*arguments[1:], *parts(result)) if hasattr(a, "dtype")]
        traffic = sum(a.size * a.dtype.itemsize for a in arrays)
        dtype = arrays[-1].dtype.name if arrays else "float64"
        # Only now, since a call that works in place changes the result that was compared.
        del result, arrays
        row.seconds = self._time(self._ours, case, function, arguments)
        self._set_limit(row, case, traffic, dtype)

    def _contestants(self, case: Case) -> Iterator[tuple[str, Library, Call]]:
        for peer in self._peers:
            for name, call in {peer.name: case.call, **case.peers}.items():
                if call is not None and name.partition(":")[0] == peer.name:
                    yield name, peer, call

    def _run_peer(
        self, row: Row, case: Case, ours: Any, name: str, peer: Library, call: Call
    ) -> None:
        function, arguments = self._bind(peer, call, case.inputs)
        theirs = function(*arguments)
        peer.wait(theirs)
        if row.verdict == "unchecked" and self._checking != "never":
            self._compare(row, case, ours, theirs, peer)
        del theirs
        row.peer_seconds[name] = self._time(peer, case, function, arguments)

    def _compare(self, row: Row, case: Case, ours: Any, theirs: Any, peer: Library) -> None:
        # Peers have faults too, so one that agrees settles it.
        if same_result(ours, theirs, peer, case.tolerance):
            row.verdict = "right"
        else:
            row.disagreeing.append(peer.name)

    def _needs_host_check(self, row: Row, case: Case) -> bool:
        if row.verdict != "unchecked" or self._checking == "never":
            return False
        if self._host.name in row.disagreeing or case.peers.get(self._host.name, True) is None:
            return False
        is_quick = sum(spec.size for spec in case.inputs) <= HOST_CHECK_ELEMENTS
        return is_quick or self._checking == "always"

    def _passes_own_check(self, case: Case, result: Any) -> bool:
        def on_host(item: Any) -> Any:
            if isinstance(item, tuple | list):
                return tuple(map(on_host, item))
            return None if item is None else self._ours.to_numpy(item)

        assert case.check is not None
        _, (_, *operands) = self._bind(self._host, case.call, case.inputs)
        return bool(case.check(on_host(result), *operands))

    def _bind(self, library: Library, call: Call, inputs: Sequence[Input]) -> tuple[Call, Any]:
        tensors = [self._source.make(spec, position) for position, spec in enumerate(inputs)]
        self._ours.wait(tensors)
        return library.bind(call, inputs, [library.adopt(tensor) for tensor in tensors])

    def _time(self, library: Library, case: Case, function: Call, arguments: Any) -> float:
        if not case.unseen:
            return time_repeated(function, arguments, library.wait)
        unseen = [self._bind(library, function, inputs)[1] for inputs in case.unseen]
        return time_once_each(function, unseen, library.wait)

    def _set_limit(self, row: Row, case: Case, traffic: float, dtype: str) -> None:
        if case.launches == 0:
            return
        traffic = traffic if case.bytes is None else case.bytes
        limits = {"launch": case.launches / self._launch_rate()}
        # No memory moves 64 KiB slower than a launch, so tiny cases need no copy to be measured.
        if traffic > 1 << 16:
            limits["memory"] = traffic / self._copy_rate()
        if case.flops:
            limits["flops"] = case.flops / self._gemm_rate(dtype)
        row.limited_by, row.limit_seconds = max(limits.items(), key=lambda item: item[1])

    def _launch_rate(self) -> float:
        return self._rate("launches/s", 1, Input((1,)), lambda xp, a: a + a)

    def _copy_rate(self) -> float:
        operand = Input((COPY_ELEMENTS[self._ours.device],))
        return self._rate("bytes/s copied", 16 * operand.size, operand, lambda xp, a: xp.copy(a))

    def _gemm_rate(self, dtype: str) -> float:
        dtype = dtype if dtype in TOLERANCES else "float64"
        side = GEMM_SIDE[self._ours.device]
        flops = (8 if np.dtype(dtype).kind == "c" else 2) * side**3
        return self._rate(f"{dtype} flop/s", flops, Input((side, side), dtype), lambda xp, a: a @ a)

    def _rate(self, name: str, work: float, operand: Input, call: Call) -> float:
        """The most `work` per second that we or the first peer reach with `call`."""
        if name not in self.rates:
            seconds = math.inf
            for library in (self._ours, *self._peers[:1]):
                function, arguments = self._bind(library, call, [operand])
                library.wait(function(*arguments))
                seconds = min(seconds, time_repeated(function, arguments, library.wait))
            self.rates[name] = work / seconds
        return self.rates[name]


def as_record(row: Row) -> dict[str, Any]:
    """The row and its ratios, ready for JSON."""
    return {**dataclasses.asdict(row), "speedup": row.speedup, "efficiency": row.efficiency}
