"""Prints the table, row by row, and its summary."""

import statistics
from collections.abc import Mapping, Sequence

from benches.runner import Row

NAME_WIDTH = 52


def _microseconds(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    value = seconds * 1e6
    return f"{value:.2f}" if value < 10 else f"{value:.1f}" if value < 1000 else f"{value:,.0f}"


def _line(name: str, cells: Sequence[str]) -> str:
    return f"{name:<{NAME_WIDTH}}" + "".join(f" {cell:>9}" for cell in cells)


def heading(group: str, peers: Sequence[str]) -> str:
    return "\n" + _line(f"{group} (µs)", ["ours", *peers, "limit", "vs best", "of limit"])


def row_text(row: Row, peers: Sequence[str]) -> str:
    cells = [_microseconds(row.seconds)]
    for peer in peers:
        cells.append("fails" if peer in row.failures else _microseconds(row.peer_seconds.get(peer)))
    cells.append(_microseconds(row.limit_seconds))
    cells.append("-" if row.speedup is None else f"{row.speedup:.2f}x")
    cells.append("-" if row.efficiency is None else f"{row.efficiency:.0%}")

    extras = {name: seconds for name, seconds in row.peer_seconds.items() if name not in peers}
    notes = [row.limited_by]
    notes += [f"{name} {_microseconds(seconds)}" for name, seconds in extras.items()]
    notes += [f"{name} differs" for name in row.disagreeing]
    if row.verdict != "right":
        notes.append(f"*** {row.verdict} ***" if row.is_bad else row.verdict)
    lines = [_line(row.name, cells) + " " + ", ".join(filter(None, notes))]
    lines += [f"    {name}: {reason}" for name, reason in row.failures.items()]
    return "\n".join(lines)


def _mean_and_worst(ratios: Sequence[float | None], style: str) -> list[str]:
    known = [ratio for ratio in ratios if ratio is not None]
    if not known:
        return ["-", "-"]
    return [style.format(statistics.geometric_mean(known)), style.format(min(known))]


def summary(rows: Sequence[Row], rates: Mapping[str, float]) -> str:
    lines = ["", _line("Geometric means", ["cases", "vs best", "worst", "of limit", "worst"])]
    for group in dict.fromkeys(row.group for row in rows):
        members = [row for row in rows if row.group == group]
        speedups = _mean_and_worst([row.speedup for row in members], "{:.2f}x")
        efficiencies = _mean_and_worst([row.efficiency for row in members], "{:.0%}")
        lines.append(_line(group, [str(len(members)), *speedups, *efficiencies]))
    if rates:
        lines.append("Limits: " + ", ".join(f"{rate:.3g} {name}" for name, rate in rates.items()))
    if unchecked := sum(row.verdict == "unchecked" for row in rows):
        lines.append(f"{unchecked} of {len(rows)} results were not checked")
    lines += [f"*** {row.verdict} *** {row.group}: {row.name}" for row in rows if row.is_bad]
    return "\n".join(lines)
