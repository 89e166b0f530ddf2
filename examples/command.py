"""What the examples' command lines share."""

import argparse
import math
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np


def count(text: str) -> int:
    """An option that is a whole number from 1 up."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def positive(text: str) -> float:
    """An option that is a real number above 0."""
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be positive and finite, not {text}")
    return float(text)


def picture(text: str) -> Path:
    """An option that names a file to plot to. It is checked now, so that no run is wasted."""
    if find_spec("matplotlib") is None:
        raise argparse.ArgumentTypeError("needs matplotlib: pip install matplotlib")
    path = Path(text)
    if path.suffix not in (".png", ".pdf", ".svg") or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(
            f"must be a .png, .pdf or .svg file in a folder that exists, not {text}"
        )
    return path


def new_parser(description: str) -> argparse.ArgumentParser:
    """A parser whose help shows the defaults."""
    return argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )


def show_curve(
    names: tuple[str, str],
    xs: Sequence[float],
    ys: Sequence[float],
    exact: Callable[[float], float],
    path: Path | None,
) -> None:
    """Print the points beside their exact values and, given a path, plot them there."""
    print(f"{names[0]:>10}{names[1]:>17}{'exact':>17}{'error':>10}")
    for x, y in zip(xs, ys, strict=True):
        print(f"{x:>10.6f}{y:>17.12f}{exact(x):>17.12f}{y - exact(x):>10.1e}")
    if path is None:
        return
    from matplotlib.figure import Figure

    figure: Any = Figure(layout="constrained")
    axes = figure.add_subplot(xlabel=names[0], ylabel=names[1])
    fine = np.linspace(min(xs), max(xs), 400).tolist()
    axes.plot(fine, [exact(x) for x in fine], label="exact")
    axes.plot(xs, ys, "o", markersize=4, label="gputensor")
    axes.legend()
    figure.savefig(path)
