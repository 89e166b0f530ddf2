"""Draws the performance page's charts from its tables."""

import csv
from pathlib import Path

from matplotlib import pyplot


def _rows(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def programs() -> None:
    rows = _rows("programs.csv")
    _, axes = pyplot.subplots(figsize=(7, 4.5), layout="constrained")
    names = [f"{row['Program']}, {row['Size']}" for row in rows]
    axes.bar_label(axes.barh(names, [float(row["Speed-up"]) for row in rows]), padding=3)
    axes.invert_yaxis()
    axes.margins(x=0.08, y=0.02)
    axes.set_xlabel("speed-up over the faster of PyTorch and CuPy")


def svd() -> None:
    rows = _rows("svd.csv")
    _, axes = pyplot.subplots(figsize=(7, 4), layout="constrained")
    orders = [int(row.pop("Order")) for row in rows]
    for name in rows[0]:
        axes.loglog(orders, [float(row[name]) for row in rows], "o-", label=name)
    axes.set(xlabel="order", ylabel="milliseconds")
    axes.set_xticks(orders, map(str, orders))
    axes.minorticks_off()
    axes.legend()
